// Writes one partition's batches and waits for their acknowledgements. Each batch is written in
// order and only once, even if the leader changes meanwhile.
#pragma once

#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "broker/partition.h"
#include "client/producer/send_failures.h"
#include "coordinator/live_transaction.h"

namespace inlog::internal {

// The records of consecutive Sends to one partition, and their outcome.
struct SendBatch {
  struct Callback {
    int32_t index;
    int64_t timestamp_ms;
    SendCallback done;
  };

  // Set while the batch collects records.
  uint64_t id = 0;
  BatchBuilder records;
  std::shared_ptr<LiveTransaction> transaction;
  bool open = true;
  // True while a thread in Send has taken `records` away, to compress them.
  bool compressing = false;
  Instant due;
  size_t charged_bytes = 0;
  Instant started;
  // The RecordAccumulator owns the callbacks, so that it can fail them if the batch is lost.
  std::vector<Callback>* callbacks = nullptr;
  bool has_callbacks = false;
  std::vector<ThreadToken> senders;
  const void* last_sender = nullptr;
  // True if some record has no callback.
  bool silent = false;

  // Set while the batch is being written.
  Instant deadline;
  std::optional<AppendInfo> written;
  std::vector<AppendInfo> earlier_tries;
  absl::Status failure;
};

using SendBatches = std::list<SendBatch>;

// Relies on Partition::Append to recognize a batch's earlier tries after a change of leader. Only
// the sender thread may use it.
class BatchWriter {
 public:
  BatchWriter(std::shared_ptr<Partition> partition, Acks acks, Compression compression)
      : partition_(std::move(partition)), acks_(acks), compression_(compression) {}

  bool empty() const { return batches_.empty(); }
  const SendBatches& batches() const { return batches_; }
  // The latest time at which Drive must be called.
  Instant deadline() const { return empty() ? Instant::Never() : batches_.front().deadline; }

  void Add(SendBatches batches, Instant deadline);
  // Does all that is possible without waiting, and moves the batches that have an outcome to
  // `settled`. If batches remain, `watcher` is notified when there is more to do. Returns an error
  // if a batch was refused. No batch that was waiting behind the refused one may then be written,
  // because the log would have a gap.
  absl::Status Drive(Scheduler& client, const std::shared_ptr<Watcher>& watcher,
                     SendBatches& settled);

 private:
  absl::Status WriteAll(Scheduler& client, const std::shared_ptr<Watcher>& watcher);
  // Returns false if the batch has no outcome yet.
  bool Settle(SendBatch& batch, Scheduler& client, const std::shared_ptr<Watcher>& watcher);

  const std::shared_ptr<Partition> partition_;
  const Acks acks_;
  const Compression compression_;
  SendBatches batches_;
  // The leader epoch in which the written batches are known to be in the leader's log.
  LeaderEpoch epoch_ = kNoEpoch;
};

}  // namespace inlog::internal
