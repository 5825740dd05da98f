// Passes the polled records of one partition to the listener's handler, and deals with failures:
//
//   What failed                  Then
//   the handler                  retry; after the last attempt, the dead-letter topic or a pause
//   a batch, not saying where    retry; after the last attempt, the same records one by one
//   the handler, by an Outage    retry for ever; after the last attempt, Health shows it
//   the dead letter's write      retry it for ever, without calling the handler again
//   the same, as it is too large a pause
//   a read, on damage            retry; after the last attempt, a pause
//   any other read               retry for ever; after the last attempt, Health shows it
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <span>

#include "listener/handler_call.h"

namespace inlog::internal {

// Only the member's thread may use a worker, except that any thread may call done().
class PartitionWorker {
 public:
  static constexpr Offset kNothingDone = -1;

  PartitionWorker(ListenerContext& context, HandlerCall& call,
                  ListenerState::MemberPartition member_partition);
  PartitionWorker(const PartitionWorker&) = delete;
  PartitionWorker& operator=(const PartitionWorker&) = delete;
  ~PartitionWorker() { context_.state.Remove(member_partition_); }

  const TopicPartition& name() const { return member_partition_.first; }
  // The offset to commit.
  Offset done() const { return done_.load(std::memory_order_acquire); }
  bool has_records() const { return !records_.empty(); }
  // Whether the application or a failure has paused the partition.
  bool held_up() const { return paused_ || retry_at_.has_value(); }
  // When to retry after a failure. Never() means: only when the application orders it.
  std::optional<Instant> retry_at() const { return retry_at_; }

  // The record that can be skipped. Its error is empty if the partition is not stuck.
  const StuckRecord& stuck() const { return stuck_; }

  // Makes `offset` the one to commit until a record is done.
  void StartAt(Offset offset) { done_.store(offset); }
  // Needs !has_records().
  void Take(std::shared_ptr<const Records> owner, std::span<const RecordView> records);
  void ReadFailed(const absl::Status& error);
  // The consumer continues after `gone`, or at its start if `gone` is a lost tail. Needs
  // !has_records(), which holds because a partition is not read while its worker has records.
  void RecordsGone(const OffsetRange& gone);
  void EndBackoff(Consumer& consumer);
  // Applies the application's pause, retry or skip, taken from the ListenerState.
  void Obey(Consumer& consumer);
  // Makes at least one attempt, and goes on until a failure, the last record or `interrupted`.
  void Work(const std::atomic<bool>& interrupted);
  // Like Work, for the next record only. Crashes have used `attempts_used` of its attempts.
  void WorkOnSuspect(int32_t attempts_used);
  // Needs has_records().
  Offset next_offset() const { return records_.front().offset; }

 private:
  using Step = ListenerFailure::Step;
  using Outcome = ListenerFailure::Outcome;

  // Handles at most the first `count` records.
  void Handle(size_t count, const std::atomic<bool>& interrupted);
  absl::Status CallForEach(size_t count, const std::atomic<bool>& interrupted);
  absl::Status CallForBatch(size_t count);
  // `blames_one` means that the handler had only the first record.
  void HandlerFailed(const absl::Status& error, bool blames_one);
  void WriteDeadLetter();
  void Succeed(size_t count);
  void Advance(size_t count);
  // Lowers done() to at most `offset`, because the log has lost its tail from there on.
  void PullBack(Offset offset);
  void ForgetFailures();
  void WithdrawReadError();
  // Pauses the partition or schedules a retry, as `outcome` says, and reports the failure.
  void Fail(Step step, Outcome outcome, std::optional<Offset> offset, const absl::Status& error);

  ListenerContext& context_;
  HandlerCall& call_;
  const ListenerState::MemberPartition member_partition_;
  std::shared_ptr<const Records> owner_;
  std::span<const RecordView> records_;
  std::atomic<Offset> done_{kNothingDone};
  bool paused_ = false;
  bool one_by_one_ = false;

  // These are about the first record that is not done.
  int64_t failures_ = 0;
  std::optional<Instant> retry_at_;
  absl::Status dead_letter_error_;  // Not OK: the handler has had its last attempt.
  std::optional<OffsetRange> unreadable_;
  bool read_error_posted_ = false;
  StuckRecord stuck_{name()};
};

}  // namespace inlog::internal
