// The part of ConsumerCoordinator that commits offsets, directly or through a transaction.
#include "client/contract.h"
#include "coordinator/group_coordinator.h"
#include "kafka/consumer_coordinator.h"

namespace inlog::internal::kafka {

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

absl::Status ConsumerCoordinator::Commit(const std::optional<std::vector<CommittedOffset>>& offsets,
                                         std::optional<DoneCallback> done) {
  INLOG_RETURN_IF_ERROR(CheckMayCommit(options_, link_->in_transaction));
  INLOG_ASSIGN_OR_RETURN(const std::vector<CommittedOffset> resolved, Resolve(offsets));
  const auto commit = [this, resolved, member = subscribed_] {
    if (resolved.empty()) return absl::OkStatus();
    const absl::Status status =
        ToStatus(rd_kafka_commit(client(), ToList(resolved).get(), /*async=*/0), "commit");
    if (member || ReasonOf(status) != Reason::kNotAssigned)
      return WithMayBeWritten(status, ReasonOf(status) == Reason::kTimedOut);
    return GroupIsActive(options_.group);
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

absl::Status ConsumerCoordinator::RewindIfDue() {
  const bool due = link_->rewind_due;
  // Where to rewind to depends on whether the asynchronous commits succeed.
  if (due) AwaitCommits();
  ApplyStoredCommits();
  if (!due) return absl::OkStatus();
  dropped_midway_.reset();
  for (auto& [name, fetch_state] : fetch_states_) {
    if (fetch_state.rewind_position())
      INLOG_RETURN_IF_ERROR(Seek(fetch_state, *fetch_state.rewind_position()));
  }
  link_->rewind_due = false;
  return absl::OkStatus();
}

}  // namespace inlog::internal::kafka
