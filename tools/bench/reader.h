#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "bench/histogram.h"
#include "bench/run_state.h"
#include "bench/tally.h"
#include "bench/workload.h"
#include "inlog/consumer.h"

namespace inlog::load {

// One member of a group. It polls its consumer, tallies the records and measures their latency.
class Reader {
 public:
  Reader(const Workload& workload, size_t group, std::unique_ptr<Consumer> consumer,
         RunState& run_state);

  absl::Status Subscribe();
  // Polls until `stop` is set, and then once more, to detect any extra record.
  absl::Status Run(const std::atomic<bool>& stop);
  absl::Status Close() { return consumer_->Close(); }

  size_t group() const { return group_; }
  // Safe to call from any thread.
  int64_t partitions_held() const { return partitions_held_; }

  // Call these three only after Run has returned.
  const Tally& tally() const { return tally_; }
  const Histogram& latency() const { return latency_; }
  // When the reader had handled its last record.
  int64_t end_ns() const { return end_ns_; }

 private:
  absl::Status Handle(const Records& records);

  const Workload& workload_;
  const size_t group_;
  RunState& run_state_;
  std::atomic<int64_t> partitions_held_ = 0;
  // By partition.
  std::vector<Offset> next_offsets_;
  Tally tally_;
  Histogram latency_;
  int64_t end_ns_ = 0;
  const std::unique_ptr<Consumer> consumer_;
};

}  // namespace inlog::load
