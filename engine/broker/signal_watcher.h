#pragma once

#include "broker/readable_partition.h"

namespace inlog::internal {

// A Watcher that notifies a Signal, for a thread that waits for a partition.
struct SignalWatcher final : Watcher {
  explicit SignalWatcher(const char* what) : signal(what) {}
  void OnProgress() override { signal.Notify(); }

  Signal signal;
};

}  // namespace inlog::internal
