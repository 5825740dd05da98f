#pragma once

#include "broker/readable_partition.h"
#include "inlog/status.h"

namespace inlog::internal {

// A Watcher that notifies a Signal, for a thread that waits for a partition.
struct SignalWatcher final : Watcher {
  explicit SignalWatcher(const char* what) : signal(what) {}
  void OnProgress() override { signal.Notify(); }

  Signal signal;
};

// Waits until `deadline` for a failover that is in progress. Fails if the partition then has no
// leader, or if the caller is cancelled.
inline absl::Status AwaitLeader(ReadablePartition& partition, Scheduler& caller, Instant deadline) {
  const auto watcher = std::make_shared<SignalWatcher>("a failover");
  absl::Status waited = caller.Await(watcher->signal, deadline, [&] {
    partition.WatchChanges(watcher);
    return ReasonOf(partition.leader().status()) != Reason::kPartitionOffline ||
           partition.state().leader == kNoBroker;
  });
  partition.Unwatch(watcher.get());
  if (!waited.ok() && !absl::IsDeadlineExceeded(waited)) return waited;
  return partition.leader().status();
}

}  // namespace inlog::internal
