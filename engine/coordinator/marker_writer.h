// Writes the markers of ended transactions to every partition, and retries for as long as needed.
// It waits for a commit's markers to be synced, but not for an abort's.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "common/worker.h"
#include "coordinator/live_transaction.h"

namespace inlog::internal {

// Never blocks: it relies on the partitions' watchers to learn when it can continue. Only the
// worker's thread may use it, or any one thread while the worker is not running.
class MarkerWriter {
 public:
  using Transactions = std::vector<std::shared_ptr<LiveTransaction>>;

  // `on_complete` receives the transactions whose markers are finished in every partition.
  MarkerWriter(const Env& env, Reporter& reporter, Worker& worker,
               std::function<void(const Transactions&)> on_complete);

  // The next Drive starts on all of the transaction's partitions, even if it was added before.
  void Add(const std::shared_ptr<LiveTransaction>& transaction);
  // Does all that is possible now, and arranges for the worker to call Drive again when there is
  // more.
  void Drive();
  // Drops all unfinished work, and with it the references to the partitions.
  void Clear() { endings_.clear(); }

 private:
  struct Alarm;
  struct Task {
    std::shared_ptr<Partition> partition;
    // The marker, or a later record.
    std::optional<AppendInfo> written{};
  };
  struct Ending {
    std::shared_ptr<LiveTransaction> transaction;
    std::vector<Task> tasks;
  };

  // Returns whether the task is done.
  absl::StatusOr<bool> Advance(const LiveTransaction& transaction, Task& task);

  const Env& env_;
  Reporter& reporter_;
  Worker& worker_;
  const std::function<void(const Transactions&)> on_complete_;
  const std::shared_ptr<Watcher> alarm_;
  std::map<ProducerStamp, Ending> endings_;
  Worker::Timer retry_{Instant::Never(), 0};
};

}  // namespace inlog::internal
