// What Send has taken and not yet answered for.
//
// Each partition has a lane of batches. A full batch is written at once. The last one stays open to
// more records for as long as an earlier one awaits its acknowledgement, so load forms batches and
// a lone record waits for nothing. The engine's sender thread does the writing. Where that is
// acknowledged at once, it rests between turns while records keep coming, or it would take them a
// few at a time and fight the producer for its lock.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "client/client.h"
#include "client/producer/batch_writer.h"
#include "client/producer/router.h"
#include "client/producer/send_failures.h"
#include "format/record_encoder.h"
#include "inlog/producer.h"

namespace inlog::internal {

// Safe to call from any thread. `core` outlives all use but that by its own workers, which it
// stops.
class RecordAccumulator : public std::enable_shared_from_this<RecordAccumulator> {
 public:
  RecordAccumulator(Core& core, std::shared_ptr<Runtime> runtime, const ProducerOptions& options);

  // False once all that was sent has its outcome.
  bool has_queues() const { return has_queues_.load(std::memory_order_acquire); }

  // The producer's lock, which the next five need.
  RankedMutex<Rank::kProducer>& mutex() { return mutex_; }

  bool HasRoom(const Record& record) const {
    return held_bytes_ + PayloadSize(record) <= buffer_bytes_ || held_bytes_ == 0;
  }
  // This and the next release `lock` for a while.
  absl::Status AwaitRoom(const Record& record, ProducerLock& lock);
  // Returns once all that was sent to the partition so far has its outcome.
  absl::Status AwaitSettled(const Partition& partition, absl::Duration timeout,
                            ProducerLock& lock) {
    return partition_queues_.empty() ? absl::OkStatus() : AwaitQueue(partition, timeout, lock);
  }
  absl::Status Add(const std::shared_ptr<Partition>& partition, const Record& record,
                   int64_t timestamp_ms, SendCallback done);
  // The one that takes the producer's writes. Null for a producer that has no transactional id.
  absl::StatusOr<std::shared_ptr<LiveTransaction>> AdmitLocked() const;

  // Setting one forgets the failures of those before it.
  void SetTransaction(std::shared_ptr<LiveTransaction> transaction);
  std::shared_ptr<LiveTransaction> transaction();

  absl::Status Flush(absl::Duration timeout);
  absl::Status FlushAsync(DoneCallback done);
  // The producer is going. Flushes, and reports as an event a failure that nobody has heard of.
  void Abandon();
  bool IsAbandonedAndIdle();
  // Refuses further records, and waits for the rest. Returns a failure that nobody has heard of.
  absl::Status Drain();

 private:
  struct PartitionQueue final : Watcher, std::enable_shared_from_this<PartitionQueue> {
    PartitionQueue(std::weak_ptr<RecordAccumulator> owner, const std::shared_ptr<Partition>& target,
                   Acks acks, Compression compression)
        : queue(std::move(owner)), partition(target), writer(target, acks, compression) {}
    void OnProgress() override;

    const std::weak_ptr<RecordAccumulator> queue;
    const std::shared_ptr<Partition> partition;
    SendBatches waiting;
    // Of the last batch that was started, and of the last that has its outcome.
    uint64_t last_id = 0;
    uint64_t settled_id = 0;
    bool scheduled = false;
    // The sender thread's own.
    BatchWriter writer;
    Worker::Timer timer{Instant::Never(), 0};
  };

  struct PendingFlush {
    uint64_t last_id;
    ThreadToken thread;
    DoneCallback done;
  };

  absl::Status AwaitQueue(const Partition& partition, absl::Duration timeout, ProducerLock& lock);
  // Waits until `done()`, which is called under the lock.
  absl::Status Await(Scheduler& scheduler, Instant deadline, ProducerLock& lock,
                     absl::FunctionRef<bool()> done);

  PartitionQueue& QueueLocked(const std::shared_ptr<Partition>& partition);
  SendBatch& StartBatchLocked(PartitionQueue& partition_queue, bool expect_full);
  // With `may_gather`, the lane has only a batch that is still open.
  void ScheduleLocked(PartitionQueue& partition_queue, bool may_gather = false);
  // Closes every batch, so that none lingers. Returns the last one's id.
  uint64_t CloseAllLocked();
  void AnswerFlushesLocked();
  bool FinishedLocked(uint64_t id) const {
    return unfinished_.empty() || unfinished_.begin()->first > id;
  }

  // On the sender thread.
  void ServeScheduled();
  void Serve(PartitionQueue& partition_queue);
  SendBatches TakeDue(PartitionQueue& partition_queue);
  void Conclude(PartitionQueue& partition_queue, SendBatches settled, const absl::Status& refusal);
  void PlanNextTurn(PartitionQueue& partition_queue);
  // On the delivery thread if the batch has callbacks.
  void Finish(SendBatch& batch, int32_t partition);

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
  Signal progress_{"Sends to be acknowledged"};

  RankedMutex<Rank::kProducer> mutex_;
  // Those with work. Never iterated.
  absl::flat_hash_map<const Partition*, std::shared_ptr<PartitionQueue>> partition_queues_;
  PartitionQueue* last_queue_ = nullptr;
  std::atomic<bool> has_queues_{false};
  std::vector<std::shared_ptr<PartitionQueue>> scheduled_;
  // The sender has been asked to serve those now; or it is at work or resting, and will look again.
  bool turn_posted_ = false;
  bool turn_planned_ = false;
  Worker::Timer rest_{Instant::Never(), 0};
  std::map<uint64_t, std::weak_ptr<PartitionQueue>> unfinished_;  // By batch id.
  uint64_t batches_made_ = 0;
  size_t held_bytes_ = 0;
  std::vector<BatchBuilder> spare_buffers_;
  std::deque<PendingFlush> flushes_;
  SendFailures failures_;
  std::shared_ptr<LiveTransaction> transaction_;
  bool closed_ = false;
  bool abandoned_ = false;
};

}  // namespace inlog::internal
