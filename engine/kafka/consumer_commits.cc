// The part of ConsumerCoordinator that commits offsets, directly or through a transaction.
#include "base/utf8.h"
#include "client/contract.h"
#include "coordinator/group_coordinator.h"
#include "kafka/consumer_coordinator.h"

namespace inlog::internal::kafka {
namespace {

// Kafka would store the other partitions of a commit whose metadata is too large. It also stores
// metadata as text, which librdkafka reads up to the first zero byte.
absl::Status CheckMetadataForKafka(const std::string& metadata) {
  INLOG_RETURN_IF_ERROR(CheckCommitMetadata(metadata));
  if (IsUtf8(metadata) && metadata.find('\0') == std::string::npos) return absl::OkStatus();
  return Unsupported("a commit's metadata that is not UTF-8, or that has a zero byte,");
}

absl::Status OutcomeOfCommit(rd_kafka_resp_err_t error, size_t partitions) {
  const absl::Status status = ToStatus(error, "commit");
  // Kafka can refuse single partitions for these reasons. librdkafka does not tell which.
  const bool partial = partitions > 1 && (error == RD_KAFKA_RESP_ERR_OFFSET_METADATA_TOO_LARGE ||
                                          error == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED ||
                                          error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART);
  if (partial)
    return WithMayBeWritten(
        WithContext(status, "Kafka may have stored the offsets of the other partitions"));
  // librdkafka retries, so an earlier try may have been stored before the coordinator failed.
  const Reason reason = ReasonOf(status);
  return WithMayBeWritten(status, reason == Reason::kTimedOut || reason == Reason::kIoError ||
                                      reason == Reason::kPartitionOffline);
}

}  // namespace

absl::StatusOr<std::vector<CommittedOffset>> ConsumerCoordinator::Committed(
    const Names& partitions) {
  std::vector<CommittedOffset> offsets;
  if (options_.group.empty() || partitions.empty()) return offsets;
  INLOG_RETURN_IF_ERROR(Connect());
  const RdList list = ToList(partitions, RD_KAFKA_OFFSET_INVALID);
  INLOG_RETURN_IF_ERROR(connection_.Until("fetch committed offsets", [&]() -> absl::StatusOr<bool> {
    const rd_kafka_resp_err_t error =
        rd_kafka_committed(client(), list.get(), connection_.timeout_ms());
    if (error == RD_KAFKA_RESP_ERR_UNSTABLE_OFFSET_COMMIT ||
        error == RD_KAFKA_RESP_ERR_NOT_COORDINATOR ||
        error == RD_KAFKA_RESP_ERR_COORDINATOR_LOAD_IN_PROGRESS)
      return false;
    INLOG_RETURN_IF_ERROR(connection_.Explain(ToStatus(error, "fetch committed offsets")));
    return true;
  }));
  INLOG_RETURN_IF_ERROR(FirstError(*list, "fetch the committed offset"));
  for (const rd_kafka_topic_partition_t& item : ItemsOf(*list)) {
    if (item.offset >= 0) offsets.push_back(OffsetOf(item));
  }
  return offsets;
}

absl::StatusOr<std::vector<CommittedOffset>> ConsumerCoordinator::Resolve(
    const std::optional<std::vector<CommittedOffset>>& offsets) {
  INLOG_RETURN_IF_ERROR(Connect());
  if (!offsets) {
    std::vector<CommittedOffset> positions;
    for (const auto& [name, fetch_state] : fetch_states_) {
      if (fetch_state.position()) positions.push_back({name, *fetch_state.position()});
    }
    return positions;
  }
  for (const auto& [name, offset, metadata] : *offsets) {
    INLOG_RETURN_IF_ERROR(CheckMetadataForKafka(metadata));
    // Kafka checks neither that the offset is in the log nor that the member holds the partition.
    const auto held = fetch_states_.find(name);
    if (held == fetch_states_.end() || offset < 0 || offset > held->second.position().value_or(-1))
      INLOG_RETURN_IF_ERROR(connection_.CheckOffset(name, offset));
    if (held == fetch_states_.end() && subscribed_)
      return Error(Reason::kNotAssigned, "cannot commit: this member does not hold %s",
                   name.ToString());
  }
  return *offsets;
}

absl::Status ConsumerCoordinator::SendCommit(const std::vector<CommittedOffset>& offsets,
                                             bool member, Instant asked) {
  if (offsets.empty()) return absl::OkStatus();
  Scheduler& scheduler = connection_.scheduler();
  // Commits that wait in line time out together, but not while the line moves.
  const Instant deadline = std::max(asked, last_commit_answered_) + connection_.timeout();
  const auto left_ms = [&] { return Milliseconds(deadline - scheduler.Now()); };
  const auto timed_out = [&] {
    return connection_.Explain(ToStatus(RD_KAFKA_RESP_ERR__TIMED_OUT, "commit"));
  };
  if (left_ms() == 0) return timed_out();
  // The queue belongs to another client, because librdkafka takes any wait on one of a consumer's
  // queues for a poll. After it, a poll that still waits would count as time between polls.
  const RdQueue answers(rd_kafka_queue_new(connection_.client()));
  const RdList list = ToList(offsets);
  rd_kafka_resp_err_t error = RD_KAFKA_RESP_ERR_NO_ERROR;
  const auto submit = [&] {
    error = member && rd_kafka_assignment_lost(client()) != 0
                ? RD_KAFKA_RESP_ERR__ASSIGNMENT_LOST
                : rd_kafka_commit_queue(client(), list.get(), answers.get(), nullptr, nullptr);
  };
  const auto round_trip = [&] {
    // Only the wait matters. If the coordinator refuses, the commit gets the same refusal.
    rd_kafka_committed(client(), ToList({&offsets.front().partition, 1}, 0).get(), left_ms());
    return left_ms() == 0 ? timed_out() : absl::OkStatus();
  };
  if (member) {
    INLOG_RETURN_IF_ERROR(watch().Submit(scheduler, deadline, round_trip, submit));
  } else {
    submit();
  }
  if (error == RD_KAFKA_RESP_ERR_NO_ERROR) {
    RdEvent answer;
    while (answer == nullptr && left_ms() > 0)
      answer.reset(rd_kafka_queue_poll(answers.get(), left_ms()));
    if (answer == nullptr) return WithMayBeWritten(timed_out());
    error = rd_kafka_event_error(answer.get());
  }
  const absl::Status outcome = OutcomeOfCommit(error, offsets.size());
  if (ReasonOf(outcome) != Reason::kTimedOut) last_commit_answered_ = scheduler.Now();
  return member || ReasonOf(outcome) != Reason::kNotAssigned ? outcome
                                                             : GroupIsActive(options_.group);
}

absl::Status ConsumerCoordinator::Commit(const std::optional<std::vector<CommittedOffset>>& offsets,
                                         std::optional<DoneCallback> done) {
  INLOG_RETURN_IF_ERROR(CheckMayCommit(options_, link_->in_transaction));
  INLOG_ASSIGN_OR_RETURN(const std::vector<CommittedOffset> resolved, Resolve(offsets));
  const auto commit = [this, resolved, member = subscribed_, now = connection_.scheduler().Now()] {
    return SendCommit(resolved, member, now);
  };
  if (!done) {
    AwaitCommits();
    absl::Status committed = commit();
    ExpectCommit(resolved)(committed.ok());
    return committed;
  }
  const auto start = [&](DoneCallback complete) -> absl::Status {
    if (!committer_)
      committer_.emplace(connection_.shared_scheduler()).StartOnDemand("inlog-offsets");
    INLOG_RETURN_IF_ERROR(committer_->StartNow());
    committer_->Post(
        [commit, confirm = unconfirmed_.Add(resolved), complete = std::move(complete)] {
          const absl::Status committed = commit();
          confirm(committed.ok());
          complete(committed);
        });
    ++link_->commits;
    return absl::OkStatus();
  };
  return callback_queue_->StartAsync("a CommitAsync callback", *std::move(done),
                                     CommitBytes(resolved), start);
}

void ConsumerCoordinator::AwaitCommits() { committer_.reset(); }

absl::StatusOr<std::shared_ptr<TransactionConsumerLink>> ConsumerCoordinator::Link() {
  INLOG_RETURN_IF_ERROR(CheckMayJoinTransaction(options_));
  return link_;
}

absl::StatusOr<std::vector<CommittedOffset>> ConsumerCoordinator::OfferToTransaction(
    const std::optional<std::vector<CommittedOffset>>& offsets) {
  if (!dropped_midway_) return Resolve(offsets);
  return LostMidway(*dropped_midway_);
}

UnconfirmedCommits<CommittedOffset>::Confirm ConsumerCoordinator::ExpectCommit(
    std::vector<CommittedOffset> offsets) {
  return [confirm = unconfirmed_.Add(std::move(offsets)), link = link_](bool stored) {
    if (stored) ++link->commits;
    confirm(stored);
  };
}

void ConsumerCoordinator::ApplyStoredCommits() {
  unconfirmed_.TakeStored([this](const CommittedOffset& offset) {
    if (const auto held = fetch_states_.find(offset.partition); held != fetch_states_.end())
      held->second.SetRewindPosition(offset.offset);
  });
}

absl::Status ConsumerCoordinator::LearnDoubtfulCommit() {
  Names partitions;
  for (const CommittedOffset& offset : link_->doubtful) partitions.push_back(offset.partition);
  // Kafka answers this only when the transaction has ended.
  INLOG_ASSIGN_OR_RETURN(const std::vector<CommittedOffset> stored, Committed(partitions));
  for (const CommittedOffset& offset : std::exchange(link_->doubtful, {})) {
    const auto held = fetch_states_.find(offset.partition);
    const auto found = std::ranges::find(stored, offset.partition, &CommittedOffset::partition);
    if (held != fetch_states_.end() && found != stored.end() && found->offset == offset.offset)
      held->second.SetRewindPosition(offset.offset);
  }
  return absl::OkStatus();
}

absl::Status ConsumerCoordinator::RewindIfDue() {
  const bool due = link_->rewind_due;
  // Where to rewind to depends on whether the asynchronous commits succeed.
  if (due) AwaitCommits();
  ApplyStoredCommits();
  if (!due) return absl::OkStatus();
  INLOG_RETURN_IF_ERROR(LearnDoubtfulCommit());
  dropped_midway_.reset();
  for (auto& [name, fetch_state] : fetch_states_) {
    if (fetch_state.rewind_position())
      INLOG_RETURN_IF_ERROR(Seek(fetch_state, *fetch_state.rewind_position()));
  }
  link_->rewind_due = false;
  return absl::OkStatus();
}

}  // namespace inlog::internal::kafka
