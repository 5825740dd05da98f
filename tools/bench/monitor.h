#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "bench/histogram.h"
#include "bench/measurement.h"
#include "bench/run_state.h"
#include "bench/watcher.h"

namespace inlog::load {

// Follows one stage of a run. It gathers the clients' latencies and counts into the whole stage's
// histograms, into a timeline, and into the watcher's reports.
class Monitor {
 public:
  // `length` is how long the stage is expected to take, and may be infinite.
  Monitor(RunState& run_state, Watcher& watcher, std::string_view stage, int64_t start_ns,
          absl::Duration length);

  // Call it many times a second.
  void Tick();
  // Fills in the latencies, the timeline and the memory. Call it once the clients are idle.
  void Finish(Measurement& measurement);

 private:
  // The counts at the start of a span of time, and the latencies since then.
  struct Span {
    int64_t start_ns = 0;
    int64_t produced = 0;
    int64_t produced_bytes = 0;
    int64_t consumed = 0;
    Latencies latencies{};
  };

  Span SpanFrom(int64_t start_ns) const;
  void Gather();
  void AddMoment(int64_t now_ns);
  void SendReport(int64_t now_ns);

  RunState& run_state_;
  Watcher& watcher_;
  const std::string_view stage_;
  const int64_t expected_ns_;
  Span whole_;
  Span moment_;
  Span report_;
  std::vector<Moment> timeline_;
  int64_t memory_bytes_ = 0;
};

}  // namespace inlog::load
