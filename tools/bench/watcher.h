// How a run tells a person what it is doing, and learns that it should stop.
#pragma once

#include <cstdint>
#include <string_view>

#include "absl/time/time.h"
#include "bench/result.h"

namespace inlog::load {

// What happened since the last report, or since the stage began.
struct Interval {
  // "warm-up" or "backlog". Empty while the run is measured.
  std::string_view stage{};
  // Since the stage began.
  int64_t end_ns = 0;
  int64_t length_ns = 0;
  int64_t produced = 0;
  int64_t produced_bytes = 0;
  // Unset if there are no groups.
  std::optional<int64_t> consumed{};
  int64_t lag = 0;
  Latency ack{};
  Latency end_to_end{};
  Latency lookup{};
};

// It is called only on the thread that runs the trial. This base class ignores everything.
class Watcher {
 public:
  virtual ~Watcher() = default;

  virtual bool Interrupted() { return false; }
  // `activity` ends with the unit of the two counts. A `total` of 0 is unknown.
  virtual void Progress(std::string_view /*activity*/, int64_t /*done*/, int64_t /*total*/) {}
  // Whether to call Report now, for an interval of this length.
  virtual bool WantsReport(absl::Duration /*length*/) { return false; }
  virtual void Report(const Interval& /*interval*/) {}
};

}  // namespace inlog::load
