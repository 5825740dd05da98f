#include "listener/partition_worker.h"

#include "absl/cleanup/cleanup.h"
#include "base/check.h"
#include "listener/failure.h"

namespace inlog::internal {

PartitionWorker::PartitionWorker(ListenerContext& context, HandlerCall& call,
                                 ListenerState::MemberPartition member_partition)
    : context_(context), call_(call), member_partition_(std::move(member_partition)) {
  context_.state.Add(member_partition_);
}

void PartitionWorker::Take(std::shared_ptr<const Records> owner,
                           std::span<const RecordView> records) {
  // The partition is paused while the worker has records, so none is overwritten here.
  INLOG_CHECK(!has_records() && !records.empty());
  owner_ = std::move(owner);
  records_ = records;
  one_by_one_ = false;
  PullBack(records.front().offset);
  ForgetFailures();
}

void PartitionWorker::ReadFailed(const absl::Status& error) {
  // Kafka can report an error for a partition that is paused. It must not replace the failure that
  // the partition is waiting on.
  if (has_records() || retry_at_ == Instant::Never()) return;
  unreadable_ = UnreadableRange(error);
  const bool gives_up = ++failures_ >= context_.options.retry.max_attempts && unreadable_;
  Fail(Step::kRead, gives_up ? Outcome::kPaused : Outcome::kRetrying,
       unreadable_ ? std::optional(unreadable_->start) : std::nullopt, error);
}

void PartitionWorker::RecordsGone(const OffsetRange& gone) {
  PullBack(gone.start);
  ForgetFailures();
}

void PartitionWorker::EndBackoff(Consumer& consumer) {
  retry_at_.reset();
  // With nothing left to read, no record would come to show that reading works again.
  if (read_error_posted_ && consumer.Lag(name()).value_or(1) == 0) WithdrawReadError();
}

void PartitionWorker::Obey(Consumer& consumer) {
  const ListenerState::Requests requests = context_.state.TakeRequests(member_partition_);
  paused_ = requests.paused;
  if (requests.order == ListenerState::Order::kNone) return;
  if (requests.order == ListenerState::Order::kSkip) {
    if (has_records()) {
      Advance(1);
    } else if (consumer.Seek(name(), unreadable_->end).ok()) {  // Or the next read fails again.
      done_.store(unreadable_->end);
    }
  }
  ForgetFailures();
}

void PartitionWorker::Work(const std::atomic<bool>& interrupted) {
  Handle(one_by_one_ ? 1 : records_.size(), interrupted);
}

void PartitionWorker::WorkOnSuspect(int32_t attempts_used) {
  failures_ = std::max<int64_t>(failures_, attempts_used);
  if (attempts_used < context_.options.retry.max_attempts) return Handle(1, std::atomic<bool>());
  HandlerFailed(
      Permanent(MakeError(Reason::kOther, "the process died while it handled the record")),
      /*blames_one=*/true);
}

void PartitionWorker::Handle(size_t count, const std::atomic<bool>& interrupted) {
  INLOG_CHECK(has_records() && !held_up());
  if (!dead_letter_error_.ok()) return WriteDeadLetter();
  const bool for_each = context_.options.on_record != nullptr;
  call_.SetAttempt(static_cast<int32_t>(std::min<int64_t>(failures_ + 1, INT32_MAX)));
  const absl::Status handled =
      call_.Run([&] { return for_each ? CallForEach(count, interrupted) : CallForBatch(count); });
  if (!handled.ok()) HandlerFailed(handled, for_each || count == 1);
}

absl::Status PartitionWorker::CallForEach(size_t count, const std::atomic<bool>& interrupted) {
  const RecordHandler& handler = context_.options.on_record;
  size_t succeeded = 0;
  const absl::Cleanup advance = [&] { Succeed(succeeded); };
  for (const RecordView& record : records_.first(count)) {
    if (absl::Status handled = handler(record); !handled.ok()) [[unlikely]] {
      return handled;
    }
    if (++succeeded == 1) call_.SetAttempt(1);
    // Stored for each record, so that the offset is committed even if the next call hangs.
    done_.store(record.offset + 1, std::memory_order_release);
    if (interrupted.load(std::memory_order_acquire)) break;
  }
  return absl::OkStatus();
}

absl::Status PartitionWorker::CallForBatch(size_t count) {
  absl::Status handled = context_.options.on_batch(records_.first(count));
  if (handled.ok()) Succeed(count);
  return handled;
}

void PartitionWorker::Succeed(size_t count) {
  context_.counters.records_handled += count;
  Advance(count);
}

void PartitionWorker::HandlerFailed(const absl::Status& error, bool blames_one) {
  INLOG_CHECK(has_records() && dead_letter_error_.ok());
  // If the runtime has cancelled the handler's waits, the record is not the cause of the failure.
  if (!context_.runtime->status().ok()) return;
  if (const std::optional<size_t> index = FailedIndex(error);
      !blames_one && index && *index < records_.size()) {
    Succeed(*index);
    blames_one = true;
  }
  if (call_.WasStopped(error) || IsPostponed(error)) {
    retry_at_ = context_.runtime->Now() + RetryDelay(error).value_or(absl::ZeroDuration());
    return;
  }
  ++context_.counters.handler_failures;
  const RecordView& record = records_.front();
  const bool has_attempts = ++failures_ < context_.options.retry.max_attempts;
  if (IsOutage(error) || (has_attempts && !IsPermanent(error))) {
    Fail(Step::kHandle, Outcome::kRetrying, record.offset, error);
  } else if (!blames_one) {
    one_by_one_ = true;
    ForgetFailures();
    context_.Report({Step::kHandle, Outcome::kRetrying, name(), record.offset, error});
  } else if (context_.dead_letters.Accepts(record)) {
    ForgetFailures();
    dead_letter_error_ = error;
    WriteDeadLetter();
  } else {
    Fail(Step::kHandle, Outcome::kPaused, record.offset, error);
  }
}

void PartitionWorker::WriteDeadLetter() {
  INLOG_CHECK(has_records() && !dead_letter_error_.ok());
  const Offset offset = records_.front().offset;
  const absl::Status error = dead_letter_error_;
  const absl::Status written = context_.dead_letters.Write(records_.front(), error);
  if (written.ok()) {
    Advance(1);
    context_.Report({Step::kHandle, Outcome::kDeadLettered, name(), offset, error});
  } else if (!absl::IsCancelled(written)) {
    ++failures_;
    const bool too_large = ReasonOf(written) == Reason::kRecordTooLarge;
    Fail(Step::kDeadLetter, too_large ? Outcome::kPaused : Outcome::kRetrying, offset, written);
  }
}

void PartitionWorker::Advance(size_t count) {
  INLOG_CHECK(count <= records_.size());
  if (count == 0) return;
  done_.store(records_[count - 1].offset + 1, std::memory_order_release);
  records_ = records_.subspan(count);
  if (records_.empty()) owner_ = nullptr;
  ForgetFailures();
}

void PartitionWorker::PullBack(Offset offset) {
  if (done() > offset) done_.store(offset, std::memory_order_release);
}

void PartitionWorker::ForgetFailures() {
  failures_ = 0;
  retry_at_.reset();
  dead_letter_error_ = absl::OkStatus();
  unreadable_.reset();
  if (!stuck_.error.empty()) context_.state.SetStuck(member_partition_, absl::OkStatus());
  stuck_.offset = 0;
  stuck_.error.clear();
  WithdrawReadError();
}

void PartitionWorker::WithdrawReadError() {
  if (std::exchange(read_error_posted_, false)) {
    context_.state.SetReadError(member_partition_, absl::OkStatus());
  }
}

void PartitionWorker::Fail(Step step, Outcome outcome, std::optional<Offset> offset,
                           const absl::Status& error) {
  const ListenerFailure failure{step, outcome, name(), offset, error};
  const bool pauses = outcome == Outcome::kPaused;
  // A partition pauses only at something that the application can skip.
  INLOG_CHECK(pauses ? has_records() || unreadable_ : outcome == Outcome::kRetrying);
  const absl::Duration backoff = Backoff(context_.options.retry, failures_);
  retry_at_ =
      pauses ? Instant::Never() : context_.runtime->Now() + RetryDelay(error).value_or(backoff);
  const bool out_of_attempts = failures_ >= context_.options.retry.max_attempts;
  if (pauses || step == Step::kDeadLetter || (IsOutage(error) && out_of_attempts)) {
    context_.state.SetStuck(member_partition_, ToStatus(failure));
    stuck_ = {name(), offset.value_or(0), std::string(error.message())};
    if (stuck_.error.empty()) stuck_.error = error.ToString();
  } else if (step == Step::kRead && out_of_attempts) {
    read_error_posted_ = true;
    context_.state.SetReadError(member_partition_, ToStatus(failure));
  }
  context_.Report(failure);
}

}  // namespace inlog::internal
