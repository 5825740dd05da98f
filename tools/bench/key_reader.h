#pragma once

#include <atomic>
#include <cstdint>

#include "absl/status/status.h"
#include "bench/key_source.h"
#include "bench/run_state.h"
#include "bench/workload.h"
#include "inlog/cluster.h"

namespace inlog::load {

// A thread that reads the newest records of one key after another, through the key index.
class KeyReader {
 public:
  KeyReader(Cluster& cluster, const Workload& workload, int32_t index, RunState& run_state);

  // Reads at least once, and until `stop` is set. Fails with DataLoss if a read gives a record of
  // another key, or records out of order.
  absl::Status Run(const std::atomic<bool>& stop);

  // How many reads of the last Run gave a record. Call it only after Run has returned.
  int64_t found() const { return found_; }

 private:
  Cluster& cluster_;
  const Workload& workload_;
  RunState& run_state_;
  LatencyFeed& latency_;
  KeySource keys_;
  int64_t found_ = 0;
};

}  // namespace inlog::load
