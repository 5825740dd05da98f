// What a run counted, and the figures that follow from it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "bench/histogram.h"
#include "bench/result.h"
#include "bench/tally.h"
#include "bench/workload.h"

namespace inlog::load {

struct Latencies {
  Histogram ack{};
  Histogram end_to_end{};
  Histogram lookup{};
};

// How the slowest group caught up with a backlog.
struct BacklogDrain {
  int64_t took_ns = 0;
  int64_t records = 0;
  bool while_writing = false;
};

// It leaves out the warm-up.
struct Measurement {
  Tally backlog{};
  Tally produced{};
  // By group. They include the backlog.
  std::vector<Tally> consumed{};
  Latencies latencies{};
  int64_t lookups_found = 0;
  std::optional<BacklogDrain> drain{};

  // From the start until every record was acknowledged, and until it was on the disk.
  int64_t writing_ns = 0;
  std::optional<int64_t> synced_ns{};
  // From when consumers could begin until the last had finished.
  int64_t reading_ns = 0;
  int64_t looking_up_ns = 0;
  int64_t elapsed_ns = 0;

  int64_t cpu_ns = 0;
  int64_t memory_bytes = 0;
  std::optional<int64_t> disk_bytes{};
  bool ran_out_of_disk = false;
  bool interrupted = false;
  // Whether the interrupt stopped the consumers before they had everything.
  bool left_unread = false;
  std::vector<Moment> timeline{};
};

// Fails unless each group consumed exactly what was produced, or was interrupted.
absl::StatusOr<Result> Summarize(const Workload& workload, const Measurement& measurement);

}  // namespace inlog::load
