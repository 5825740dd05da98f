#include "listener/member.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/check.h"
#include "inlog/status_macros.h"
#include "listener/failure.h"

namespace inlog::internal {

absl::Status ListenerMember::Subscribe(Cluster& cluster) {
  const ListenerOptions& options = context_.options;
  const auto numbered = [&](const std::string& id) {
    return id.empty() ? id : absl::StrCat(id, "-", index_);
  };
  const ConsumerOptions consumer_options{
      .group = options.group,
      .start_from = options.start_from,
      .max_poll_records = options.max_batch_records,
      .client_id = numbered(options.client_id),
      .instance_id = numbered(options.instance_id),
      .session_timeout = options.session_timeout,
      // Evicting a member with a slow handler would only start another handler on that record.
      .max_poll_interval = absl::InfiniteDuration(),
      .assignor = options.assignor,
      .return_on_progress = true,
  };
  INLOG_ASSIGN_OR_RETURN(consumer_, cluster.NewConsumer(consumer_options));
  RebalanceCallbacks callbacks{
      .on_assigned = [this](const Names& names) { Assigned(names); },
      .on_revoked = [this](const Names& names) { Revoked(names); },
      .on_lost = [this](const Names& names) { Drop(names); },
      .on_retry = [this](const Names& names) { Order(names, AtStuckRecord::kRetry); },
      .on_skip = [this](const Names& names) { Order(names, AtStuckRecord::kSkip); }};
  return options.topics.empty()
             ? consumer_->SubscribePattern(options.topic_pattern, std::move(callbacks))
             : consumer_->Subscribe(options.topics, std::move(callbacks));
}

absl::Status ListenerMember::Spawn() {
  const absl::StatusOr<std::shared_ptr<Task>> task =
      context_.Spawn("inlog-listener", [this] { context_.commit_timer->Stop(Run()); });
  task_ = task.value_or(nullptr);
  return task.status();
}

void ListenerMember::Tick() {
  // Interrupt first: if the member's thread holds the consumer now, the lock below fails, but that
  // thread then commits before it calls the handler.
  Interrupt();
  if (const absl::StatusOr<Mutex::Guard> guard = mutex_.Lock(Instant{}); guard.ok()) CommitAsync();
}

void ListenerMember::Finish() {
  INLOG_CHECK(context_.commit_timer->stopping());
  if (task_ != nullptr) task_->Join();
  slots_.clear();
  std::unique_ptr<Consumer> consumer;
  const ScopedLock lock(wake_mutex_);
  consumer.swap(consumer_);
}

void ListenerMember::Interrupt() {
  interrupted_.store(true);
  interruption_.Notify();
  call_.Notify();
  const ScopedLock lock(wake_mutex_);
  if (consumer_ != nullptr) consumer_->Wake();
}

absl::Status ListenerMember::Run() {
  INLOG_ASSIGN_OR_RETURN(Mutex::Guard guard, mutex_.Lock());
  while (true) {
    if (interrupted_.load() && interrupted_.exchange(false)) {
      wake_is_pending_ = !std::exchange(poll_was_woken_, false);
      for (auto& [name, slot] : slots_) {
        slot.worker.Obey(*consumer_);
        Place(slot);
      }
      PassHiddenOffsets();
      if (context_.commit_timer->stopping()) return consumer_->Close();
      CommitAsync();
    }
    INLOG_RETURN_IF_ERROR(Poll());
    if (line_.empty()) continue;
    INLOG_RETURN_IF_ERROR(WorkInLine(guard));
    for (Slot* slot : std::exchange(line_, {})) {
      // No slot is in the line twice.
      INLOG_CHECK(slot->in_line);
      slot->in_line = false;
      Place(*slot);
    }
  }
}

absl::Status ListenerMember::WorkInLine(Mutex::Guard& guard) {
  using enum CrashRecovery::Mode;
  const auto found = std::ranges::find_if(line_, [](const Slot* slot) {
    return slot->can_work() && slot->recovery.mode() == kByRecord;
  });
  Slot* const suspect = found != line_.end() ? *found : nullptr;
  Mutex::Guard turn;
  if (suspect != nullptr) {
    INLOG_ASSIGN_OR_RETURN(turn, context_.suspect_turn.Lock());
  }
  if (interrupted_.load()) return absl::OkStatus();

  std::vector<Slot*> watched;
  for (Slot* slot : line_) {
    if (!slot->can_work() || slot->recovery.mode() == kRunning) continue;
    if (suspect != nullptr && slot != suspect) continue;
    if (slot->worker.done() == PartitionWorker::kNothingDone)
      slot->worker.StartAt(slot->worker.next_offset());
    slot->recovery.BeforeWork();
    slot->took.reset();
    watched.push_back(slot);
  }
  if (!watched.empty()) CommitNow();

  const int32_t attempts_used = suspect != nullptr ? suspect->recovery.attempts_used() : 0;
  guard.reset();
  if (suspect == nullptr) {
    Work();
  } else if (!interrupted_.load() && context_.runtime->status().ok()) {
    context_.commit_timer->NoteWork();
    suspect->worker.WorkOnSuspect(attempts_used);
    suspect->took = call_.took();
  }
  INLOG_ASSIGN_OR_RETURN(guard, mutex_.Lock());
  for (Slot* slot : watched) slot->recovery.AfterWork(slot->took, slot->worker.done());
  // The record is innocent, and must not be blamed for a crash in the next member's turn.
  if (suspect != nullptr) CommitNow();
  return absl::OkStatus();
}

absl::Status ListenerMember::Poll() {
  const absl::Duration timeout = EndDueBackoffs();
  absl::StatusOr<Records> records = consumer_->Poll(line_.empty() ? timeout : absl::ZeroDuration());
  if (!records.ok()) return PollFailed(records.status());
  failed_polls_ = 0;
  if (!records->empty()) {
    Deal(*std::move(records));
  } else if (interrupted_.load()) {
    poll_was_woken_ = true;
  } else if (!std::exchange(wake_is_pending_, false) && line_.empty()) {
    // The poll may have passed aborted records, and does not say in which partition.
    all_may_lag_ = true;
    context_.commit_timer->NoteWork();
  }
  return absl::OkStatus();
}

void ListenerMember::PassHiddenOffsets() {
  const bool all = std::exchange(all_may_lag_, false);
  for (auto& [name, slot] : slots_) {
    slot.may_lag |= all;
    if (!slot.may_lag || slot.worker.has_records() || slot.worker.held_up()) continue;
    slot.may_lag = false;
    const absl::StatusOr<Position> position = consumer_->GetPosition(name);
    if (position.ok() && slot.worker.done() != PartitionWorker::kNothingDone &&
        position->offset > slot.worker.done())
      slot.worker.StartAt(position->offset);
  }
}

absl::Status ListenerMember::PollFailed(const absl::Status& error) {
  if (absl::IsCancelled(error)) return error;
  const std::optional<TopicPartition> name = PartitionOf(error);
  const auto found = name ? slots_.find(*name) : slots_.end();
  if (ReasonOf(error) == Reason::kOffsetOutOfRange || ReasonOf(error) == Reason::kStalePosition) {
    const std::optional<OffsetRange> gone = UnreadableRange(error);
    if (gone && found != slots_.end()) {
      found->second.worker.RecordsGone(*gone);
      // The offset that was last committed can now stand for other records, so commit it again.
      found->second.commit_sent = PartitionWorker::kNothingDone;
      context_.commit_timer->NoteWork();
    }
    context_.Report({ListenerFailure::Step::kRead, ListenerFailure::Outcome::kGone, name,
                     gone ? std::optional(gone->start) : std::nullopt, error});
    return absl::OkStatus();
  }
  if (found != slots_.end()) {
    found->second.worker.ReadFailed(error);
    Place(found->second);
    return absl::OkStatus();
  }
  context_.Report({.step = ListenerFailure::Step::kRead, .error = error});
  Runtime& runtime = *context_.runtime;
  const absl::Status waited =
      runtime.Await(interruption_, runtime.Now() + Backoff(context_.options.retry, ++failed_polls_),
                    [&] { return interrupted_.load(); });
  return absl::IsCancelled(waited) ? waited : absl::OkStatus();
}

void ListenerMember::Deal(Records records) {
  const auto owner = std::make_shared<const Records>(std::move(records));
  for (auto first = owner->begin(); first != owner->end();) {
    const auto end = std::partition_point(first, owner->end(), [&](const RecordView& record) {
      return record.partition == first->partition && record.topic == first->topic;
    });
    Slot& slot = slots_.at(first->topic_partition());
    slot.worker.Take(owner, {first, end});
    slot.may_lag = true;
    // Place would pause the partition. Most workers are empty again by the next poll, so they need
    // no pause.
    if (!std::exchange(slot.in_line, true)) line_.push_back(&slot);
    first = end;
  }
}

void ListenerMember::Work() {
  auto next = line_.begin();
  for (; next != line_.end() && context_.runtime->status().ok(); ++next) {
    if (interrupted_.load()) break;
    if (!(*next)->can_work()) continue;
    context_.commit_timer->NoteWork();
    (*next)->worker.Work(interrupted_);
    (*next)->took = call_.took();
  }
  std::rotate(line_.begin(), next, line_.end());
}

void ListenerMember::Place(Slot& slot) {
  const PartitionWorker& worker = slot.worker;
  const bool fetches = !worker.held_up() && !worker.has_records();
  if (std::exchange(slot.fetching, fetches) != fetches) {
    const absl::Status told =
        fetches ? consumer_->Resume(worker.name()) : consumer_->Pause(worker.name());
    if (!told.ok()) {
      // Stop, because further polls could skip the records that the worker still holds.
      context_.commit_timer->Stop(told);
      interrupted_.store(true);
    }
  }
  if (slot.reported ? *slot.reported != worker.stuck() : !worker.stuck().error.empty()) {
    slot.reported = worker.stuck();
    // The report only informs operators, and Kafka has no place for it.
    consumer_->ReportStuck(worker.stuck()).IgnoreError();
  }
  if (worker.retry_at().value_or(Instant::Never()) != Instant::Never()) {
    backoffs_.emplace(*worker.retry_at(), worker.name());
  }
  if (slot.can_work() && !std::exchange(slot.in_line, true)) line_.push_back(&slot);
}

absl::Duration ListenerMember::EndDueBackoffs() {
  while (!backoffs_.empty()) {
    const absl::Duration left = backoffs_.begin()->first - context_.runtime->Now();
    if (left > absl::ZeroDuration()) return left;
    const auto [due, name] = std::move(backoffs_.extract(backoffs_.begin()).value());
    const auto found = slots_.find(name);
    if (found == slots_.end() || found->second.worker.retry_at() != due) continue;
    found->second.worker.EndBackoff(*consumer_);
    Place(found->second);
  }
  return absl::InfiniteDuration();
}

std::vector<CommittedOffset> ListenerMember::TakeCommits() {
  const int64_t failed = context_.commit_timer->failed_commits();
  const bool resend = std::exchange(failed_commits_seen_, failed) != failed;
  std::vector<CommittedOffset> offsets;
  for (auto& [name, slot] : slots_) {
    const Offset done = slot.worker.done();
    if (done == PartitionWorker::kNothingDone) continue;
    std::string metadata = context_.CommitMetadata(slot.recovery.Metadata(), name, done);
    if (done == slot.commit_sent && metadata == slot.metadata_sent && !resend) continue;
    offsets.push_back({name, slot.commit_sent = done, slot.metadata_sent = std::move(metadata)});
  }
  // If a commit of this member failed, it has lost those partitions since, so clear the error.
  if (offsets.empty() && resend) context_.commit_timer->NoteCommit(index_, absl::OkStatus());
  return offsets;
}

// If it fails, the handler still runs. A crash is then not counted.
void ListenerMember::CommitNow() {
  std::vector<CommittedOffset> offsets = TakeCommits();
  if (!offsets.empty())
    context_.commit_timer->NoteCommit(index_, consumer_->Commit(std::move(offsets)));
}

void ListenerMember::CommitAsync() {
  std::vector<CommittedOffset> offsets = TakeCommits();
  if (offsets.empty()) return;
  const auto note = [commit_timer = context_.commit_timer, member = index_](
                        const absl::Status& outcome) { commit_timer->NoteCommit(member, outcome); };
  if (const absl::Status sent = consumer_->CommitAsync(std::move(offsets), note); !sent.ok()) {
    note(sent);
  }
}

void ListenerMember::Order(const Names& names, AtStuckRecord action) {
  for (const TopicPartition& name : names) {
    if (action == AtStuckRecord::kRetry) context_.state.Resume(name);
    // This fails only if the application has just given an order of its own.
    if (action == AtStuckRecord::kSkip) context_.state.Skip(name).IgnoreError();
  }
  context_.commit_timer->NoteWork();
  Interrupt();
}

void ListenerMember::Assigned(const Names& names) {
  const bool from_latest = context_.options.start_from == StartFrom::kLatest;
  for (const TopicPartition& name : names) {
    Slot& slot =
        slots_.try_emplace(name, context_, call_, ListenerState::MemberPartition(name, index_))
            .first->second;
    const absl::StatusOr<std::optional<CommittedOffset>> last = consumer_->Committed(name);
    if (last.ok() && last->has_value()) slot.recovery.Start(MarkIn((*last)->metadata));
    if (slot.recovery.mode() != CrashRecovery::Mode::kUnmarked) {
      if (const auto offsets = consumer_->Offsets(name); offsets.ok())
        slot.recovery.SetEnd(offsets->end);
    }
    if (from_latest) {
      // The group has started in this topic before, so the partition was added since.
      if (last.ok() && !last->has_value() && context_.resumed_topics.contains(name.topic))
        consumer_->SeekToBeginning(name).IgnoreError();
      // Commit the starting position. Otherwise the next owner would start at a later end of the
      // log, and skip the records in between.
      const absl::StatusOr<Position> position = consumer_->GetPosition(name);
      if (position.ok()) slot.worker.StartAt(position->offset);
    }
    slot.worker.Obey(*consumer_);
    Place(slot);
  }
  if (from_latest) CommitAsync();
}

void ListenerMember::Revoked(const Names& names) {
  std::vector<CommittedOffset> offsets;
  for (const TopicPartition& name : names) {
    const Offset done = slots_.at(name).worker.done();
    if (done == PartitionWorker::kNothingDone) continue;
    // A consumer that has read nothing yet moves back from a lost tail without reporting it, so its
    // position can be below `done`.
    const absl::StatusOr<Position> position = consumer_->GetPosition(name);
    const Offset offset = position.ok() ? std::min(done, position->offset) : done;
    offsets.push_back({name, offset, context_.CommitMetadata("", name, offset)});
  }
  Drop(names);
  if (offsets.empty()) return;
  const absl::Status outcome = consumer_->Commit(std::move(offsets));
  context_.commit_timer->NoteCommit(index_, outcome);
  if (context_.commit_timer->stopping()) context_.commit_timer->Stop(outcome);
}

void ListenerMember::Drop(const Names& names) {
  for (const TopicPartition& name : names) slots_.at(name).in_line = false;
  std::erase_if(line_, [](const Slot* slot) { return !slot->in_line; });
  for (const TopicPartition& name : names) slots_.erase(name);
}

}  // namespace inlog::internal
