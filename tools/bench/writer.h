#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "absl/status/status.h"
#include "bench/record_source.h"
#include "bench/run_state.h"
#include "bench/tally.h"
#include "bench/workload.h"
#include "inlog/producer.h"

namespace inlog::load {

// What all writers together do in one stage of a run.
struct Schedule {
  int64_t start_ns = 0;
  std::optional<int64_t> records{};
  std::optional<int64_t> rate{};
  std::optional<int64_t> max_lag{};
};

// One producer thread's share of a workload.
class Writer {
 public:
  Writer(const Workload& workload, int32_t index, std::shared_ptr<Producer> producer,
         std::string_view noise, RunState& run_state);

  // Writes a record without a value to each of this writer's partitions, and returns how many.
  absl::StatusOr<int64_t> Prime();
  // Writes until it has written its share or `stop` is set. No callback runs after Run has
  // returned.
  absl::Status Run(const Schedule& schedule, const std::atomic<bool>& stop);

  // Call these two only after Run has returned. The tally covers every Run so far.
  const Tally& tally() const { return tally_; }
  int64_t end_ns() const { return end_ns_; }

 private:
  absl::Status WriteAll(const Schedule& schedule, const std::atomic<bool>& stop);
  // How many calls the next timed call represents.
  int64_t ChooseWeight(int64_t last_weight, int64_t last_took_ns);
  absl::Status Write(const Stamp* stamp);
  absl::Status Append(std::span<const Record> records);
  absl::Status Commit();
  void Acknowledge(Stamp stamp) { latency_.Add(run_state_.NowNs() - stamp.due_ns, stamp.weight); }
  void Publish();

  const Workload& workload_;
  const int32_t index_;
  const std::shared_ptr<Producer> producer_;
  RunState& run_state_;
  RecordSource source_;
  Random random_;
  LatencyFeed& latency_;
  Tally tally_;
  // Run ends when the tally has this many records.
  int64_t quota_ = 0;
  // The tally at the last commit, and as the run's counts have it.
  Tally committed_;
  Tally published_;
  int64_t uncommitted_ = 0;
  int64_t transaction_start_ns_ = 0;
  std::vector<Stamp> uncommitted_stamps_;
  int64_t end_ns_ = 0;
  // For conditional appends: the offset of each key's last record, by the key's number.
  std::unordered_map<int32_t, Offset> key_offsets_;
};

}  // namespace inlog::load
