// Sees the markers of ended transactions into every partition and synced, however long that takes.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "common/worker.h"
#include "coordinator/live_transaction.h"

namespace inlog::internal {

// Belongs to the worker's thread, or to any one thread while that is not running. It never waits.
class MarkerWriter {
 public:
  using Transactions = std::vector<std::shared_ptr<LiveTransaction>>;

  // `on_complete` gets those that no longer lack a durable marker anywhere.
  MarkerWriter(const Env& env, Reporter& reporter, Worker& worker,
               std::function<void(const Transactions&)> on_complete);

  // Starts anew with all of its participants, at the next Drive.
  void Add(const std::shared_ptr<LiveTransaction>& transaction);
  // Does what can be done now, and has the worker call it again when there is more.
  void Drive();
  // Lets go of the partitions.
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

  // Returns whether it is done.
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
