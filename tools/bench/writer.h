#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "bench/histogram.h"
#include "bench/record_source.h"
#include "bench/run_state.h"
#include "bench/tally.h"
#include "bench/workload.h"
#include "inlog/producer.h"

namespace inlog::load {

// One producer thread's share of a workload.
class Writer {
 public:
  Writer(const Workload& workload, int32_t index, std::shared_ptr<Producer> producer,
         std::string_view noise, RunState& run_state);

  // Writes a record without a value to each of this writer's partitions, and returns how many.
  absl::StatusOr<int64_t> Prime();
  // Writes from `start_ns` on, until it has written its share or `stop` is set. No callback runs
  // after Run has returned.
  absl::Status Run(int64_t start_ns, const std::atomic<bool>& stop);

  // Call these three only after Run has returned.
  const Tally& tally() const { return tally_; }
  const Histogram& latency() const { return latency_; }
  int64_t end_ns() const { return end_ns_; }

 private:
  absl::Status WriteAll(int64_t start_ns, const std::atomic<bool>& stop);
  // How many calls the next timed call represents.
  int64_t ChooseWeight(int64_t last_weight, int64_t last_took_ns);
  absl::Status Write(const Stamp* stamp);
  absl::Status Commit();
  void Acknowledge(Stamp stamp) { latency_.Add(run_state_.NowNs() - stamp.due_ns, stamp.weight); }
  void Publish();

  const Workload& workload_;
  const int32_t index_;
  const int64_t quota_;
  const std::shared_ptr<Producer> producer_;
  RunState& run_state_;
  RecordSource source_;
  Random random_;
  Tally tally_;
  int64_t published_ = 0;
  int64_t uncommitted_ = 0;
  std::vector<Stamp> uncommitted_stamps_;
  int64_t end_ns_ = 0;
  // Send's callbacks write to it from another thread.
  alignas(64) Histogram latency_;
};

}  // namespace inlog::load
