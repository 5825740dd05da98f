// Sees one partition's batches into the log and acknowledged, in order and once each, whatever
// becomes of its leaders meanwhile.
#pragma once

#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "broker/partition.h"
#include "client/producer/send_failures.h"
#include "coordinator/live_transaction.h"

namespace inlog::internal {

struct SendBatch {
  struct Callback {
    int32_t index;
    int64_t timestamp_ms;
    SendCallback done;
  };

  // While it is being gathered.
  uint64_t id = 0;
  BatchBuilder records;
  std::shared_ptr<LiveTransaction> transaction;
  bool open = true;
  Instant due;
  size_t charged_bytes = 0;
  std::vector<Callback> callbacks;
  std::vector<ThreadToken> senders;
  const void* last_sender = nullptr;
  // Some record has no callback.
  bool silent = false;

  // While it is being written.
  Instant deadline;
  std::optional<AppendInfo> written;
  std::vector<AppendInfo> earlier_tries;
  absl::Status failure;
};

using SendBatches = std::list<SendBatch>;

// Belongs to the sender thread.
class BatchWriter {
 public:
  BatchWriter(std::shared_ptr<Partition> partition, Acks acks, Compression compression)
      : partition_(std::move(partition)), acks_(acks), compression_(compression) {}

  bool empty() const { return batches_.empty(); }
  const SendBatches& batches() const { return batches_; }
  // When Drive must be called at the latest.
  Instant deadline() const { return empty() ? Instant::Never() : batches_.front().deadline; }

  void Add(SendBatches batches, Instant deadline);
  // Does what can be done without waiting, and moves the batches that have their outcome to
  // `settled`. If any remain, `watcher` is told when there is more to do. Returns an error if a
  // batch was refused: none that was waiting behind it may be written, or the log would have a gap.
  absl::Status Drive(Scheduler& client, const std::shared_ptr<Watcher>& watcher,
                     SendBatches& settled);

 private:
  absl::Status WriteAll(Scheduler& client, const std::shared_ptr<Watcher>& watcher);
  // False if it is still pending.
  bool Settle(SendBatch& batch, Scheduler& client, const std::shared_ptr<Watcher>& watcher);

  const std::shared_ptr<Partition> partition_;
  const Acks acks_;
  const Compression compression_;
  SendBatches batches_;
  // In which those that are written are known to be in the leader's log.
  LeaderEpoch epoch_ = kNoEpoch;
};

}  // namespace inlog::internal
