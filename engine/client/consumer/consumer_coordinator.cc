#include "client/consumer/consumer_coordinator.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "base/check.h"
#include "base/formatted.h"
#include "client/contract.h"

namespace inlog::internal {

absl::Status ConsumerCoordinator::Subscribe(Subscription subscription,
                                            RebalanceCallbacks callbacks) {
  INLOG_RETURN_IF_ERROR(CheckHasGroup(options_));
  if (session_ == nullptr && !fetcher_.empty()) return Misuse(kSubscribeAfterAssign);
  INLOG_RETURN_IF_ERROR(client_.CheckWritable());
  for (const std::string& topic : subscription.topics()) {
    INLOG_RETURN_IF_ERROR(client_.FindOrCreateTopic(topic).status());
  }
  if (options_.start_from == StartFrom::kLatest) NoteEnds(subscription);
  subscription_ = std::move(subscription);
  callbacks_ = std::move(callbacks);
  if (session_ == nullptr) return Join();
  // If the member was evicted, the next poll rejoins with the new subscription.
  client_.coordinator().Resubscribe(*session_, subscription_);
  return absl::OkStatus();
}

void ConsumerCoordinator::NoteEnds(const Subscription& subscription) {
  ends_changed_ = true;
  for (const std::shared_ptr<const Topic>& topic : client_.catalog().All()) {
    const std::string& name = topic->row.name;
    if (!subscription.Includes(name) || (session_ != nullptr && subscription_.Includes(name)))
      continue;
    for (const std::shared_ptr<Partition>& partition : topic->partitions) {
      std::optional<Position>& end =
          ends_at_subscribing_[{topic->row.id, partition->name().partition}];
      const absl::StatusOr<OffsetRange> offsets = partition->offsets(options_.isolation);
      end = offsets.ok() ? std::optional(Position{topic->row.id, offsets->end,
                                                  partition->EpochBefore(offsets->end)})
                         : std::nullopt;
    }
  }
}

MemberSpec ConsumerCoordinator::Spec() const {
  return {options_.group,
          options_.client_id,
          options_.instance_id,
          options_.session_timeout,
          options_.max_poll_interval,
          options_.assignor,
          [wakeup = wakeup_] { wakeup->Wake(); },
          resume_token_,
          /*stand_in_until_ms=*/0,
          options_.rebalance_protocol,
          options_.fallback_assignors,
          options_.replace_instance};
}

absl::Status ConsumerCoordinator::Join() {
  INLOG_CHECK(fetcher_.empty());
  INLOG_ASSIGN_OR_RETURN(session_, client_.coordinator().Join(Spec(), subscription_));
  return absl::OkStatus();
}

absl::Status ConsumerCoordinator::Restore(int64_t resume_token, bool keeps_place,
                                          std::optional<Subscription> subscription,
                                          RebalanceCallbacks callbacks,
                                          const ConsumerProgress& progress) {
  INLOG_CHECK(session_ == nullptr && fetcher_.empty());
  resume_token_ = resume_token;
  fetcher_.TrackChanges();
  ends_at_subscribing_ = progress.ends_at_subscribing.value_or(EndsAtSubscribing());
  dropped_midway_ = progress.dropped_midway;
  if (subscription) {
    INLOG_RETURN_IF_ERROR(CheckHasGroup(options_));
    subscription_ = *std::move(subscription);
    callbacks_ = std::move(callbacks);
    session_ = client_.coordinator().Resume(Spec(), subscription_);
    if (!keeps_place) client_.coordinator().Leave(*session_, /*keep_place=*/false);
  }
  // The next poll drops the partitions that the member no longer owns, as after an eviction.
  for (const FetchProgress& held : progress.held) {
    if (fetcher_.Holds(held.partition)) continue;
    const auto partition = client_.reader().FindPartition(held.partition).value_or(nullptr);
    if (partition != nullptr && partition->topic_id() == held.topic_id) {
      INLOG_RETURN_IF_ERROR(Take(partition));
      (*fetcher_.Find(held.partition))->Restore(held);
      INLOG_RETURN_IF_ERROR(fetcher_.SetPaused(held.partition, held.paused));
      continue;
    }
    fetcher_.NoteChange(held.partition);
    if (session_ != nullptr) untold_lost_.push_back(held.partition);
    if (session_ == nullptr)
      restore_failure_.Update(WithPartition(NoSuchTopic(held.partition.topic), held.partition));
  }
  return absl::OkStatus();
}

ConsumerProgress ConsumerCoordinator::TakeProgress() {
  ConsumerProgress progress = fetcher_.TakeChanges();
  progress.dropped_midway = dropped_midway_;
  if (std::exchange(ends_changed_, false)) progress.ends_at_subscribing = ends_at_subscribing_;
  return progress;
}

absl::Status ConsumerCoordinator::ReportStuck(const StuckRecord& record) {
  INLOG_RETURN_IF_ERROR(fetcher_.Find(record.partition).status());
  if (session_ == nullptr) return Misuse("only a subscribed consumer can report a stuck record");
  return client_.coordinator().ReportStuck(*session_, record);
}

absl::Status ConsumerCoordinator::Assign(const std::vector<TopicPartition>& names) {
  if (session_ != nullptr) return Misuse(kAssignAfterSubscribe);
  std::map<TopicPartition, std::shared_ptr<ReadablePartition>> wanted;
  for (const TopicPartition& name : names) {
    INLOG_ASSIGN_OR_RETURN(wanted[name], client_.reader().FindPartition(name));
  }
  std::vector<TopicPartition> dropped = fetcher_.names();
  std::erase_if(dropped, [&](const TopicPartition& name) {
    const auto found = wanted.find(name);
    if (found == wanted.end() || found->second != (*fetcher_.Find(name))->partition()) return false;
    wanted.erase(found);
    return true;
  });
  if (options_.auto_commit) AutoCommit(dropped);
  Drop(dropped);
  for (auto& [name, partition] : wanted) INLOG_RETURN_IF_ERROR(Take(std::move(partition)));
  return absl::OkStatus();
}

absl::Status ConsumerCoordinator::Take(std::shared_ptr<ReadablePartition> partition) {
  INLOG_ASSIGN_OR_RETURN(
      const std::optional<OffsetRow> row,
      client_.reader().AwaitAccepted(options_.group, *partition, client_.runtime()));
  unconfirmed_.Forget([&](const PartitionCommit& old) { return old.partition == partition; });
  std::optional<Position> committed;
  if (row) committed = row->position();
  StartFrom start_from = options_.start_from;
  if (!committed && start_from == StartFrom::kLatest && session_ != nullptr) {
    // A partition with no noted end is newer than the subscription, and so are all of its records.
    const auto noted =
        ends_at_subscribing_.find({partition->topic_id(), partition->name().partition});
    if (noted == ends_at_subscribing_.end()) start_from = StartFrom::kEarliest;
    if (noted != ends_at_subscribing_.end()) committed = noted->second;
  }
  fetcher_.Add(
      PartitionFetchState(std::move(partition), committed, start_from, options_.isolation));
  return absl::OkStatus();
}

void ConsumerCoordinator::Drop(const std::vector<TopicPartition>& names) {
  ApplyStoredCommits();
  for (const TopicPartition& name : names) {
    if ((*fetcher_.Find(name))->HasUncommitted()) dropped_midway_ = name;
  }
  fetcher_.Remove(names);
}

absl::Status ConsumerCoordinator::Reconcile() {
  INLOG_CHECK(session_ != nullptr);
  std::optional<Reconciliation> step = client_.coordinator().Reconcile(*session_);
  // If a callback throws or rejoining fails, the next poll starts here again.
  absl::Cleanup retry = [this] { session_->MarkChanged(); };
  DropLost(step ? step->owned : Partitions());
  if (!step && session_->replaced) {
    return Error(Reason::kFenced, "another consumer has taken the instance id %s in group %s",
                 Quoted(options_.instance_id), Quoted(options_.group));
  }
  if (!step) {
    INLOG_RETURN_IF_ERROR(Join());
    std::move(retry).Cancel();
    return absl::OkStatus();
  }

  INLOG_DCHECK(std::is_sorted(step->to_revoke.begin(), step->to_revoke.end()));
  std::vector<TopicPartition> held = step->to_revoke;
  std::erase_if(held, [&](const TopicPartition& name) { return !fetcher_.Holds(name); });
  Revoke(held, step->announces_revoked);
  client_.coordinator().FinishRevoking(*session_, *step);

  std::vector<TopicPartition> gained;
  // If on_assigned does not finish, remove the new partitions. The callback may have had to Seek,
  // so no record may be returned from them.
  absl::Cleanup undo = [&] { fetcher_.Remove(gained); };
  for (const std::shared_ptr<Partition>& partition : step->owned) {
    const TopicPartition& name = partition->name();
    if (fetcher_.Holds(name) ||
        std::binary_search(step->to_revoke.begin(), step->to_revoke.end(), name)) {
      continue;
    }
    INLOG_RETURN_IF_ERROR(Take(partition));
    gained.push_back(name);
  }
  Call(callbacks_.on_assigned, gained, step->announces_assigned);
  std::move(undo).Cancel();
  Call(callbacks_.on_retry, client_.coordinator().TakeOrders(*session_, AtStuckRecord::kRetry));
  Call(callbacks_.on_skip, client_.coordinator().TakeOrders(*session_, AtStuckRecord::kSkip));
  std::move(retry).Cancel();
  return absl::OkStatus();
}

void ConsumerCoordinator::DropLost(const Partitions& owned) {
  std::vector<TopicPartition> lost = fetcher_.names();
  auto next = owned.begin();
  std::erase_if(lost, [&](const TopicPartition& name) {
    while (next != owned.end() && (*next)->name() < name) ++next;
    return next != owned.end() && *next == (*fetcher_.Find(name))->partition();
  });
  Drop(lost);
  untold_lost_.insert(untold_lost_.end(), lost.begin(), lost.end());
  Call(callbacks_.on_lost, untold_lost_);
  untold_lost_.clear();
}

void ConsumerCoordinator::Revoke(const std::vector<TopicPartition>& names, bool even_if_none) {
  const uint64_t commits_before = link_->commits;
  Call(callbacks_.on_revoked, names, even_if_none);
  if (options_.auto_commit) AutoCommit(names);
  RewindIfDue();
  // An application that has just committed knows which records it leaves to the next owner, so the
  // partitions do not count as dropped midway.
  link_->commits == commits_before ? Drop(names) : fetcher_.Remove(names);
}

absl::Status ConsumerCoordinator::Quit(bool keep_place) {
  absl::Status committed;
  if (session_ != nullptr) {
    const std::optional<Reconciliation> step = client_.coordinator().Reconcile(*session_);
    DropLost(step ? step->owned : Partitions());
    Call(callbacks_.on_revoked, fetcher_.names());
  }
  if (options_.auto_commit) {
    committed = Commit(Positions(fetcher_.names()));
  } else if (committed_async_) {
    committed = AwaitAsyncCommits();
  }
  Leave(keep_place || client_.killed());
  return committed;
}

absl::Status ConsumerCoordinator::AwaitAsyncCommits() {
  // An empty commit waits for the earlier ones.
  return client_.AwaitStored([&](CommitDone done) {
    return client_.coordinator().Commit(options_.group, nullptr, {}, std::move(done));
  });
}

void ConsumerCoordinator::Leave(bool keep_place) {
  Drop(fetcher_.names());
  if (session_ != nullptr) client_.coordinator().Leave(*session_, keep_place);
  session_ = nullptr;
  callbacks_ = {};
  untold_lost_.clear();
  ends_at_subscribing_.clear();
  ends_changed_ = true;
}

void ConsumerCoordinator::Call(const RebalanceCallbacks::Callback& callback,
                               const std::vector<TopicPartition>& names, bool even_if_none) {
  if (!callback || (names.empty() && !even_if_none)) return;
  CheckNoLockHeld();
  INLOG_CHECK(!in_callback_);
  in_callback_ = true;
  const absl::Cleanup left = [this] { in_callback_ = false; };
  callback(names);
}

std::vector<PartitionCommit> ConsumerCoordinator::Positions(
    const std::vector<TopicPartition>& names) {
  std::vector<PartitionCommit> commits;
  for (const TopicPartition& name : names) {
    const PartitionFetchState& fetch_state = **fetcher_.Find(name);
    const absl::StatusOr<Position> position = fetch_state.position();
    if (!position.ok() || ReasonOf(fetch_state.partition()->status()) == Reason::kUnknownTopic)
      continue;
    // A position that has not moved keeps its metadata.
    auto before = client_.reader().FindAccepted(options_.group, *fetch_state.partition());
    commits.push_back({fetch_state.partition(), position->offset, position->leader_epoch,
                       before && before->offset == position->offset ? before->metadata : ""});
  }
  return commits;
}

absl::StatusOr<std::vector<PartitionCommit>> ConsumerCoordinator::Resolve(
    std::vector<CommittedOffset> offsets) {
  std::vector<PartitionCommit> commits;
  for (CommittedOffset& offset : offsets) {
    // Prefer the partition that is held, because its topic may have been deleted and created again.
    std::shared_ptr<ReadablePartition> partition;
    std::optional<Position> position;
    if (const PartitionFetchState* fetch_state =
            fetcher_.Holds(offset.partition) ? *fetcher_.Find(offset.partition) : nullptr) {
      partition = fetch_state->partition();
      position = fetch_state->PassedPosition(offset.offset);
    } else {
      INLOG_ASSIGN_OR_RETURN(partition, client_.reader().FindPartition(offset.partition));
    }
    INLOG_RETURN_IF_ERROR(position ? partition->status() : CheckOffset(*partition, offset.offset));
    if (!position)
      position = {partition->topic_id(), offset.offset, partition->EpochBefore(offset.offset)};
    INLOG_RETURN_IF_ERROR(CheckCommitMetadata(offset.metadata));
    commits.push_back(
        {partition, position->offset, position->leader_epoch, std::move(offset.metadata)});
  }
  return commits;
}

absl::Status ConsumerCoordinator::Submit(std::vector<PartitionCommit> commits,
                                         OffsetChange change) {
  const Env& env = client_.context().env;
  const auto confirm = unconfirmed_.Add(commits);
  change.done = [&env, confirm, started = env.scheduler->Now(),
                 done = std::move(change.done)](const absl::Status& status) mutable {
    confirm(status.ok());
    if (status.ok()) env.meters->commit.Note(env.scheduler->Now() - started);
    done(status);
  };
  absl::Status submitted = client_.coordinator().Commit(options_.group, session_.get(),
                                                        std::move(commits), std::move(change));
  if (!submitted.ok()) confirm(false);
  return submitted;
}

absl::Status ConsumerCoordinator::Commit(std::vector<PartitionCommit> commits) {
  INLOG_RETURN_IF_ERROR(CheckMayCommit(options_, link_->in_transaction));
  INLOG_RETURN_IF_ERROR(client_.Enter(kStepCommit));
  INLOG_RETURN_IF_ERROR(client_.CheckWritable());
  INLOG_RETURN_IF_ERROR(client_.AwaitStored([&](CommitDone done) {
    INLOG_RETURN_IF_ERROR(Submit(std::move(commits), {.attended = true, .done = std::move(done)}));
    client_.coordinator().offsets().Write();
    return absl::OkStatus();
  }));
  ++link_->commits;
  return Acknowledge(client_.runtime(), kStepCommitted);
}

absl::Status ConsumerCoordinator::CommitAsync(std::vector<PartitionCommit> commits,
                                              DoneCallback done) {
  INLOG_RETURN_IF_ERROR(CheckMayCommit(options_, link_->in_transaction));
  INLOG_RETURN_IF_ERROR(client_.Enter(kStepCommit));
  INLOG_RETURN_IF_ERROR(client_.CheckWritable());
  const auto start = [&](DoneCallback complete) {
    auto stored = [runtime = client_.shared_runtime(),
                   complete = std::move(complete)](const absl::Status& status) {
      complete(status.ok() ? Acknowledge(*runtime, kStepCommitted) : status);
    };
    return Submit(std::move(commits), {.done = std::move(stored)});
  };
  INLOG_RETURN_IF_ERROR(wakeup_->callbacks().StartAsync("a CommitAsync callback", std::move(done),
                                                        CommitBytes(commits), start));
  committed_async_ = true;
  ++link_->commits;
  return absl::OkStatus();
}

void ConsumerCoordinator::AutoCommit(const std::vector<TopicPartition>& names) {
  if (names.empty()) return;
  const auto report = [&reporter = client_.context().reporter,
                       group = options_.group](const absl::Status& status) {
    if (status.ok() || absl::IsCancelled(status)) return;
    reporter.Report({.kind = Event::Kind::kBackgroundError,
                     .message = Formatted("an automatic commit of group %s failed: %s",
                                          Quoted(group), status.message())});
  };
  report(CommitAsync(Positions(names), report));
}

absl::StatusOr<std::shared_ptr<TransactionConsumerLink>> ConsumerCoordinator::Link() {
  INLOG_RETURN_IF_ERROR(CheckMayJoinTransaction(options_));
  return link_;
}

absl::StatusOr<GroupCommit> ConsumerCoordinator::OfferToTransaction(
    const std::optional<std::vector<PartitionCommit>>& commits) {
  INLOG_CHECK(!options_.auto_commit && !options_.group.empty());
  ApplyStoredCommits();
  for (const TopicPartition& name : fetcher_.names()) {
    if ((*fetcher_.Find(name))->LostUncommitted())
      return Error(Reason::kTransactionAborted, "%s lost records that the consumer had read",
                   name.ToString());
  }
  if (!dropped_midway_)
    return GroupCommit{options_.group, session_, commits ? *commits : Positions(fetcher_.names())};
  client_.core().env.RarePath("transaction lost a partition");
  return LostMidway(*dropped_midway_);
}

UnconfirmedCommits<PartitionCommit>::Confirm ConsumerCoordinator::ExpectCommit(
    std::vector<PartitionCommit> commits) {
  return [confirm = unconfirmed_.Add(std::move(commits)), link = link_](bool stored) {
    if (stored) ++link->commits;
    confirm(stored);
  };
}

void ConsumerCoordinator::ApplyStoredCommits() {
  unconfirmed_.TakeStored([this](const PartitionCommit& commit) {
    const ReadablePartition& partition = *commit.partition;
    PartitionFetchState* const fetch_state =
        fetcher_.Holds(partition.name()) ? *fetcher_.Find(partition.name()) : nullptr;
    if (fetch_state == nullptr || fetch_state->partition() != commit.partition) return;
    fetch_state->NoteCommit({partition.topic_id(), commit.offset, commit.leader_epoch});
    fetcher_.NoteChange(partition.name());
  });
}

void ConsumerCoordinator::Rewind() {
  link_->rewind_due = false;
  // Where to rewind to depends on whether the asynchronous commits succeed.
  if (!unconfirmed_.empty()) AwaitAsyncCommits().IgnoreError();
  ApplyStoredCommits();
  dropped_midway_.reset();
  for (const TopicPartition& name : fetcher_.names()) (*fetcher_.FindToSeek(name))->Rewind();
}

}  // namespace inlog::internal
