// The records that Send has accepted and that have no outcome yet.
//
// Each partition has a queue of batches. A full batch is written at once. The last batch stays open
// to more records while an earlier batch waits for its acknowledgement. So batches form under load,
// and a single record does not wait.
//
// The engine's sender thread does the writing. If writes are acknowledged at once and records keep
// coming, that thread rests between its turns. Otherwise it would take a few records at a time, and
// compete with the producer for the lock.
//
// A batch that fills up is compressed by the thread whose Send found it full, so compression uses
// as many processors as there are sending threads. The sender thread compresses the other batches.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "base/lock.h"
#include "client/client.h"
#include "client/producer/batch_writer.h"
#include "client/producer/router.h"
#include "client/producer/send_failures.h"
#include "format/record_encoder.h"
#include "inlog/producer.h"

namespace inlog::internal {

// One producer's Send buffer. It relies on the core's sender thread to write and on a CallbackQueue
// to run callbacks. Safe to call from any thread. The client's core must outlive every call. Tasks
// on the core's own threads are safe too, because the core stops those threads.
class RecordAccumulator : public std::enable_shared_from_this<RecordAccumulator> {
 public:
  static std::shared_ptr<RecordAccumulator> Make(const Client& client,
                                                 const ProducerOptions& options);
  RecordAccumulator(const Client& client, const ProducerOptions& options);

  CallbackQueue& callbacks() { return *callbacks_; }
  size_t buffer_bytes() const { return buffer_bytes_; }
  size_t held_bytes();

  // False once every record that was sent has an outcome.
  bool has_queues() const { return has_queues_.load(std::memory_order_acquire); }

  // The producer's lock.
  ProducerMutex& mutex() INLOG_RETURNS(mutex_) { return mutex_; }

  bool HasRoom(const Record& record) const INLOG_REQUIRES(mutex_) {
    return held_bytes_ + PayloadSize(record) <= buffer_bytes_ || held_bytes_ == 0;
  }
  // AwaitRoom and AwaitSettled release the lock while they wait. Add releases it while it
  // compresses, which is after it has accepted the record.
  absl::Status AwaitRoom(const Record& record) INLOG_REQUIRES(mutex_);
  // Waits until every record that was sent to the partition so far has an outcome.
  absl::Status AwaitSettled(const Partition& partition, absl::Duration timeout)
      INLOG_REQUIRES(mutex_) {
    return partition_queues_.empty() ? absl::OkStatus() : AwaitQueue(partition, timeout);
  }
  absl::Status Add(const std::shared_ptr<Partition>& partition, const Record& record,
                   int64_t timestamp_ms, SendCallback done) INLOG_REQUIRES(mutex_);
  // OK until the producer or its engine is closed.
  const absl::Status& status() const INLOG_REQUIRES(mutex_) { return closed_; }
  // Returns the open transaction that the producer's writes belong to, or null for a producer
  // without a transactional id. Fails if a transactional producer has no open transaction.
  absl::StatusOr<std::shared_ptr<LiveTransaction>> AdmitLocked() const INLOG_REQUIRES(mutex_);

  // Closes all open batches. A transaction that is not null also clears the earlier failures.
  void SetTransaction(std::shared_ptr<LiveTransaction> transaction);
  std::shared_ptr<LiveTransaction> transaction();

  absl::Status Flush(absl::Duration timeout);
  absl::Status FlushAsync(DoneCallback done);
  // Posts `job` to the queue of callbacks, once the earlier Sends have finished as for Flush.
  void PostAfterFlush(std::function<void()> job);
  // Waits until no record lacks an outcome, but not for callbacks. Call this only while no record
  // can be added.
  absl::Status AwaitOutcomes();
  // Refuses further records with `why`, unless they are refused already.
  void Close(const absl::Status& why);
  // Called when the producer is destroyed. Flushes, and raises an event for a failure that neither
  // a Flush nor a callback has reported.
  void Abandon();
  bool IsAbandonedAndIdle();
  // Refuses further records, and waits for those already accepted. Returns a failure that neither a
  // Flush nor a callback has reported.
  absl::Status Drain();
  // Drain calls `finish` at its end, without the lock. This replaces any earlier function.
  void SetOnDrained(std::function<void()> finish);

 private:
  // One partition's batches: first those in `writer`, then those in `waiting`.
  struct PartitionQueue final : Watcher, std::enable_shared_from_this<PartitionQueue> {
    PartitionQueue(std::weak_ptr<RecordAccumulator> owner, const std::shared_ptr<Partition>& target,
                   Acks acks, Compression compression)
        : queue(std::move(owner)), partition(target), writer(target, acks, compression) {}
    void OnProgress() override;

    const std::weak_ptr<RecordAccumulator> queue;
    const std::shared_ptr<Partition> partition;
    SendBatches waiting;
    // The ids of the last batch that was started, and of the last batch that has an outcome.
    uint64_t last_id = 0;
    uint64_t settled_id = 0;
    bool scheduled = false;
    // Only the sender thread uses these.
    BatchWriter writer;
    Worker::Timer timer{Instant::Never(), 0};
  };

  // A batch that has no outcome yet, or whose callbacks have not returned.
  struct Unfinished {
    std::weak_ptr<PartitionQueue> queue;
    std::vector<SendBatch::Callback> callbacks{};
  };

  struct PendingFlush {
    uint64_t last_id;
    ThreadToken thread;
    DoneCallback done;
  };

  absl::Status AwaitQueue(const Partition& partition, absl::Duration timeout)
      INLOG_REQUIRES(mutex_);
  // Waits until `done()` is true. `done` is called under the lock.
  absl::Status Await(Scheduler& scheduler, Instant deadline, absl::FunctionRef<bool()> done)
      INLOG_REQUIRES(mutex_);

  // Waits until the batches up to `last_id` are finished. Fails with kMisuse if that can never be.
  absl::Status AwaitFinished(uint64_t last_id, Instant deadline) INLOG_REQUIRES(mutex_);

  PartitionQueue& QueueLocked(const std::shared_ptr<Partition>& partition) INLOG_REQUIRES(mutex_);
  BatchBuilder NewBufferLocked(bool expect_full) INLOG_REQUIRES(mutex_);
  SendBatch& StartBatchLocked(PartitionQueue& partition_queue, BatchBuilder records)
      INLOG_REQUIRES(mutex_);
  // Releases the lock meanwhile. `batch` is closed, and is in the queue's `waiting`.
  void CompressFull(PartitionQueue& partition_queue, SendBatch& batch) INLOG_REQUIRES(mutex_);
  // Asks the sender thread to serve the queue. `may_gather` means that the queue has only an open
  // batch, which can wait for a turn that is already planned.
  void ScheduleLocked(PartitionQueue& partition_queue, bool may_gather = false)
      INLOG_REQUIRES(mutex_);
  // Closes every batch, so that none waits for more records. Returns the id of the last batch.
  uint64_t CloseAllLocked() INLOG_REQUIRES(mutex_);
  void AnswerFlushesLocked() INLOG_REQUIRES(mutex_);
  bool FinishedLocked(uint64_t id) const INLOG_REQUIRES(mutex_) {
    return unfinished_.empty() || unfinished_.begin()->first > id;
  }

  // These run on the sender thread.
  void ServeScheduled();
  void Serve(PartitionQueue& partition_queue);
  SendBatches TakeDue(PartitionQueue& partition_queue);
  void Conclude(PartitionQueue& partition_queue, SendBatches settled, const absl::Status& refusal);
  void PlanNextTurn(PartitionQueue& partition_queue);
  // Runs on the queue of callbacks if the batch has any, and otherwise on the sender thread.
  void Finish(SendBatch& batch, int32_t partition);
  // Runs on the queue of callbacks, once the engine has stopped for lack of memory.
  void FailCallbacks(const absl::Status& why);

  Core& core_;
  const std::shared_ptr<Runtime> runtime_;
  const size_t buffer_bytes_;
  const size_t batch_bytes_;
  const absl::Duration max_block_;
  const absl::Duration linger_;
  const Acks acks_;
  const Compression compression_;
  const absl::Duration delivery_timeout_;
  const bool transactional_;
  const std::shared_ptr<CallbackQueue> callbacks_;
  Signal& progress_ = callbacks_->progress().signal;
  // The batches that have no outcome yet.
  std::atomic<int64_t> unsettled_{0};
  // Only the sender thread uses it.
  Worker::Timer rest_{Instant::Never(), 0};

  ProducerMutex mutex_;
  // The queues that have work. Never iterated, so the order of the hash map affects nothing.
  absl::flat_hash_map<const Partition*, std::shared_ptr<PartitionQueue>> partition_queues_
      INLOG_GUARDED_BY(mutex_);
  PartitionQueue* last_queue_ INLOG_GUARDED_BY(mutex_) = nullptr;
  std::atomic<bool> has_queues_{false};
  std::vector<std::shared_ptr<PartitionQueue>> scheduled_ INLOG_GUARDED_BY(mutex_);
  // turn_posted_: the sender thread has been asked to serve `scheduled_` now. turn_planned_: the
  // sender thread is working or resting, and will check `scheduled_` again.
  bool turn_posted_ INLOG_GUARDED_BY(mutex_) = false;
  bool turn_planned_ INLOG_GUARDED_BY(mutex_) = false;
  std::map<uint64_t, Unfinished> unfinished_ INLOG_GUARDED_BY(mutex_);  // By batch id.
  uint64_t batches_made_ INLOG_GUARDED_BY(mutex_) = 0;
  size_t held_bytes_ INLOG_GUARDED_BY(mutex_) = 0;
  std::vector<BatchBuilder> spare_buffers_ INLOG_GUARDED_BY(mutex_);
  std::deque<PendingFlush> flushes_ INLOG_GUARDED_BY(mutex_);
  SendFailures failures_ INLOG_GUARDED_BY(mutex_);
  std::shared_ptr<LiveTransaction> transaction_ INLOG_GUARDED_BY(mutex_);
  absl::Status closed_ INLOG_GUARDED_BY(mutex_);
  bool abandoned_ INLOG_GUARDED_BY(mutex_) = false;
  std::function<void()> on_drained_ INLOG_GUARDED_BY(mutex_);
};

}  // namespace inlog::internal
