#include "listener/share_member.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "inlog/status_macros.h"
#include "listener/failure.h"

namespace inlog::internal {
namespace {

// A claim that is past the end of any poll.
constexpr size_t kAllClaimed = SIZE_MAX / 2;

}  // namespace

absl::Duration TickInterval(const ListenerOptions& options) {
  if (options.sharing == Sharing::kNone) return options.commit_interval;
  return std::min(options.commit_interval, options.lock_duration / 4);
}

absl::Status ShareGroupMember::Subscribe(Cluster& cluster) {
  const ListenerOptions& options = context_.options;
  const ShareGroupSettings settings{.start_from = options.start_from,
                                    .order_by_key = options.sharing == Sharing::kOrderedByKey,
                                    .lock_duration = options.lock_duration,
                                    .retry = options.retry,
                                    .dead_letter_topic = options.dead_letter_topic,
                                    .max_unfinished_records = options.max_unfinished_records};
  const std::string id =
      options.client_id.empty() ? "" : absl::StrCat(options.client_id, "-", index_);
  INLOG_ASSIGN_OR_RETURN(consumer_, cluster.NewShareConsumer({options.group, settings, id}));
  return consumer_->Subscribe(options.topics);
}

absl::Status ShareGroupMember::Spawn() {
  const auto run = [this] {
    context_.commit_timer->Stop(Run());
    ended_ = true;
    signal_.Notify();
  };
  INLOG_ASSIGN_OR_RETURN(task_, context_.Spawn("inlog-listener", run));
  return absl::OkStatus();
}

// The engine stores the acknowledgements by itself. The first member finds out at each tick whether
// that works. The others ask less often, because each commit can cost a sync. Without their
// commits, they would doubt their old acknowledgements when the directory's holder dies.
void ShareGroupMember::ConfirmAcknowledgements() {
  constexpr int kTicksBetweenCommits = 10;
  if (index_ != 0) {
    if (!has_unconfirmed_) return;
    context_.commit_timer->NoteWork();
    if (++ticks_unconfirmed_ < kTicksBetweenCommits) return;
  }
  has_unconfirmed_ = false;
  const absl::Status stored = consumer_->Commit();
  if (ReasonOf(stored) != Reason::kLockLost) context_.commit_timer->NoteCommit(index_, stored);
  if (stored.ok()) {
    ticks_unconfirmed_ = 0;
  } else {
    has_unconfirmed_ = true;
  }
}

void ShareGroupMember::Tick() {
  const bool stopping = context_.commit_timer->stopping();
  if (stopping) Interrupt();
  if (!stopping && consumer_ != nullptr) ConfirmAcknowledgements();
  const absl::StatusOr<Mutex::Guard> guard = mutex_.Lock();
  if (!guard.ok() || records_.empty()) return;
  context_.commit_timer->NoteWork();
  const Instant now = context_.runtime->Now();
  if (now - polled_at_ < std::min(absl::Milliseconds(10), TickInterval(context_.options))) return;
  GiveBackFrom(claimed_.exchange(kAllClaimed));
  Commit();
  if (now - renewed_at_ < context_.options.lock_duration / 4) return;
  const absl::Status renewed = consumer_->Renew(records_.subspan(acknowledged_));
  if (renewed.ok()) renewed_at_ = now;
  if (ReasonOf(renewed) == Reason::kLockLost) call_.SetLockLost(true);
}

bool ShareGroupMember::AwaitLastTick(Instant deadline) {
  const auto has_ended = [this] { return task_ == nullptr || ended_; };
  return !absl::IsDeadlineExceeded(context_.runtime->Await(signal_, deadline, has_ended));
}

void ShareGroupMember::Finish() {
  if (task_ != nullptr) task_->Join();
  std::unique_ptr<ShareConsumer> consumer;
  const ScopedLock lock(wake_mutex_);
  consumer.swap(consumer_);
}

void ShareGroupMember::Interrupt() {
  interrupted_.store(true);
  signal_.Notify();
  call_.Notify();
  const ScopedLock lock(wake_mutex_);
  if (consumer_ != nullptr) consumer_->Wake();
}

absl::Status ShareGroupMember::Run() {
  const ListenerOptions& options = context_.options;
  SharePollOptions poll{.max_records = options.on_batch ? options.max_batch_records : 1};
  bool paused = false;
  while (true) {
    if (interrupted_.load() && interrupted_.exchange(false)) {
      if (context_.commit_timer->stopping()) return consumer_->Close();
      const std::optional<std::vector<TopicPartition>> names = context_.state.PausedPartitions();
      paused = !names;
      poll.paused = names.value_or(std::vector<TopicPartition>());
    }
    if (paused) {
      INLOG_RETURN_IF_ERROR(AwaitInterruption(absl::InfiniteDuration()));
      continue;
    }
    absl::StatusOr<ShareRecords> records = consumer_->Poll(absl::InfiniteDuration(), poll);
    if (!records.ok()) {
      INLOG_RETURN_IF_ERROR(PollFailed(records.status()));
    } else if (!records->empty()) {
      if (std::exchange(failed_polls_, 0) >= options.retry.max_attempts)
        context_.state.SetPollError(index_, absl::OkStatus());
      INLOG_ASSIGN_OR_RETURN(poll.max_records, Work(*std::move(records)));
    }
  }
}

absl::Status ShareGroupMember::AwaitInterruption(absl::Duration timeout) {
  Runtime& runtime = *context_.runtime;
  const absl::Status waited =
      runtime.Await(signal_, runtime.Now() + timeout, [&] { return interrupted_.load(); });
  return absl::IsCancelled(waited) ? waited : absl::OkStatus();
}

absl::Status ShareGroupMember::PollFailed(const absl::Status& error) {
  if (absl::IsCancelled(error)) return error;
  const std::optional<OffsetRange> range = UnreadableRange(error);
  const bool gone = ReasonOf(error) == Reason::kOffsetOutOfRange;
  const ListenerFailure failure{
      ListenerFailure::Step::kRead,
      gone ? ListenerFailure::Outcome::kGone : ListenerFailure::Outcome::kRetrying,
      PartitionOf(error), range ? std::optional(range->start) : std::nullopt, error};
  context_.Report(failure);
  if (gone) return absl::OkStatus();
  if (++failed_polls_ >= context_.options.retry.max_attempts)
    context_.state.SetPollError(index_, ToStatus(failure));
  // The group leaves a partition that cannot be read alone for a while, and serves the others.
  if (failure.partition) return absl::OkStatus();
  return AwaitInterruption(Backoff(context_.options.retry, failed_polls_));
}

absl::StatusOr<size_t> ShareGroupMember::Work(ShareRecords polled) {
  const ListenerOptions& options = context_.options;
  std::span<const ShareRecord> records(polled.begin(), polled.end());
  {
    INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, mutex_.Lock());
    polled_ = std::move(polled);
    records_ = records;
    claimed_ = handled_ = acknowledged_ = 0;
    polled_at_ = renewed_at_ = context_.runtime->Now();
    call_.SetLockLost(false);
  }
  context_.commit_timer->NoteWork();

  absl::Duration took;
  for (bool whole_batch = options.on_batch != nullptr;; whole_batch = false) {
    const absl::Status handled =
        call_.Run([&] { return whole_batch ? CallForBatch(records) : CallForEach(records); });
    took += call_.took();
    if (handled.ok()) break;
    if (whole_batch && records.size() > 1) {
      INLOG_ASSIGN_OR_RETURN(const size_t to_try, BatchFailed(handled));
      records = records.first(to_try);
    } else {
      INLOG_RETURN_IF_ERROR(HandlerFailed(handled));
    }
  }

  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, mutex_.Lock());
  GiveBackFrom(handled_);
  Commit();
  records_ = {};
  polled_ = {};
  if (options.on_batch) return options.max_batch_records;
  const double fit =
      absl::FDivDuration(absl::Milliseconds(1), took) * static_cast<double>(handled_);
  const auto most = static_cast<double>(std::min(2 * records.size(), options.max_batch_records));
  return fit >= 1 ? static_cast<size_t>(std::min(fit, most)) : 1;
}

absl::Status ShareGroupMember::CallForEach(std::span<const ShareRecord> records) {
  const ListenerOptions& options = context_.options;
  while (!interrupted_.load(std::memory_order_acquire)) {
    const size_t index = claimed_.fetch_add(1);
    if (index >= records.size()) break;
    const RecordView& record = records[index];
    call_.SetAttempt(records[index].delivery_count);
    absl::Status handled =
        options.on_record ? options.on_record(record) : options.on_batch({&record, 1});
    if (!handled.ok()) [[unlikely]]
      return handled;
    handled_.store(index + 1, std::memory_order_release);
  }
  return absl::OkStatus();
}

absl::Status ShareGroupMember::CallForBatch(std::span<const ShareRecord> records) {
  if (interrupted_.load() || claimed_.fetch_add(records.size()) != 0) return absl::OkStatus();
  call_.SetAttempt(std::ranges::max(records, {}, &ShareRecord::delivery_count).delivery_count);
  INLOG_RETURN_IF_ERROR(
      context_.options.on_batch(std::vector<RecordView>(records.begin(), records.end())));
  handled_ = records.size();
  return absl::OkStatus();
}

absl::StatusOr<size_t> ShareGroupMember::BatchFailed(const absl::Status& error) {
  std::optional<size_t> index = FailedIndex(error);
  INLOG_ASSIGN_OR_RETURN(Mutex::Guard guard, mutex_.Lock());
  if (index && *index >= records_.size()) index.reset();
  if (!index && (call_.WasStopped(error) || IsPostponed(error))) {
    GiveBackFrom(0, RetryDelay(error));
    claimed_ = kAllClaimed;
    return 0;
  }
  // All records wait for a delay that the handler asks for. The attempt counts against the first,
  // so that the retries end. But only a call for that record alone may set it aside.
  if (!index && RetryDelay(error)) {
    GiveBackFrom(1, RetryDelay(error));
    if (records_.front().delivery_count < context_.options.retry.max_attempts) index = 0;
  }
  if (index) {
    handled_ = *index;
    GiveBackFrom(*index + 1);
    claimed_ = kAllClaimed;
    guard.reset();
    INLOG_RETURN_IF_ERROR(HandlerFailed(error));
    return 0;
  }
  // Nobody knows which record is to blame, so none uses an attempt. They now go one by one.
  claimed_ = 0;
  const std::span<const ShareRecord> left = records_;
  guard.reset();
  ++context_.counters.handler_failures;
  context_.Report(
      {.partition = left.front().topic_partition(), .offset = left.front().offset, .error = error});
  return left.size();
}

absl::Status ShareGroupMember::HandlerFailed(const absl::Status& error) {
  using Type = Acknowledgement::Type;
  const ListenerOptions& options = context_.options;
  INLOG_RETURN_IF_ERROR(context_.runtime->status());
  INLOG_ASSIGN_OR_RETURN(Mutex::Guard guard, mutex_.Lock());
  AcceptHandled();
  const ShareRecord& record = records_[acknowledged_];
  handled_ = ++acknowledged_;
  const bool failed = !call_.WasStopped(error) && !IsPostponed(error);
  const bool gives_up = IsPermanent(error) || record.delivery_count >= options.retry.max_attempts;
  Type type = Type::kPostpone;
  if (failed) type = gives_up ? Type::kReject : Type::kRelease;
  INLOG_RETURN_IF_ERROR(consumer_->Acknowledge({&record, 1}, {type, error, RetryDelay(error)}));
  guard.reset();
  if (!failed) return absl::OkStatus();

  ++context_.counters.handler_failures;
  using enum ListenerFailure::Outcome;
  const std::string& letters = options.dead_letter_topic;
  const auto set_aside = letters.empty() || letters == record.topic ? kParked : kDeadLettered;
  context_.Report({ListenerFailure::Step::kHandle, gives_up ? set_aside : kRetrying,
                   record.topic_partition(), record.offset, error});
  return absl::OkStatus();
}

void ShareGroupMember::AcceptHandled() {
  const size_t first = std::exchange(acknowledged_, handled_.load(std::memory_order_acquire));
  context_.counters.records_handled += acknowledged_ - first;
  // This fails only once the cluster has stopped, which the next poll finds.
  consumer_->Acknowledge(records_.subspan(first, acknowledged_ - first), {}).IgnoreError();
}

void ShareGroupMember::GiveBackFrom(size_t first, std::optional<absl::Duration> delay) {
  if (first >= records_.size()) return;
  consumer_->Acknowledge(records_.subspan(first), {Acknowledgement::Type::kPostpone, {}, delay})
      .IgnoreError();
  records_ = records_.first(first);
}

void ShareGroupMember::Commit() {
  AcceptHandled();
  const absl::Status sent = consumer_->CommitAsync();
  has_unconfirmed_ = true;
  context_.commit_timer->NoteWork();
  if (sent.ok() || absl::IsCancelled(sent)) return;
  // The records come again when their locks have expired.
  context_.commit_timer->NoteLostWork(sent);
}

}  // namespace inlog::internal
