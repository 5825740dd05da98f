#include "bench/monitor.h"

#include <algorithm>
#include <utility>

#include "bench/machine.h"

namespace inlog::load {
namespace {

// Moments cannot be merged later, because their percentiles would be lost. So they grow with the
// stage: 200 cover the expected time, and 140 more each doubling of it.
constexpr int64_t kMomentNsMin = 100'000'000;
constexpr int64_t kMoments = 200;

Latency Digest(const Histogram& histogram) {
  if (histogram.samples() == 0) return {};
  return {histogram.SupportedQuantile(0.5), histogram.SupportedQuantile(0.99),
          histogram.Quantile(1)};
}

}  // namespace

Monitor::Monitor(RunState& run_state, Watcher& watcher, std::string_view stage, int64_t start_ns,
                 absl::Duration length)
    : run_state_(run_state),
      watcher_(watcher),
      stage_(stage),
      expected_ns_(length == absl::InfiniteDuration() ? 0 : absl::ToInt64Nanoseconds(length)),
      whole_(SpanFrom(start_ns)),
      moment_(whole_),
      report_(whole_) {}

Monitor::Span Monitor::SpanFrom(int64_t start_ns) const {
  return {start_ns, run_state_.produced, run_state_.produced_bytes, run_state_.Consumed()};
}

void Monitor::Tick() {
  const int64_t now_ns = run_state_.NowNs();
  const int64_t moment_ns =
      std::max(kMomentNsMin, std::max(expected_ns_, now_ns - whole_.start_ns) / kMoments);
  if (now_ns - moment_.start_ns >= moment_ns) AddMoment(now_ns);
  if (watcher_.WantsReport(absl::Nanoseconds(now_ns - report_.start_ns))) SendReport(now_ns);
}

void Monitor::Finish(Measurement& measurement) {
  AddMoment(run_state_.NowNs());
  measurement.latencies = std::move(whole_.latencies);
  measurement.timeline = std::move(timeline_);
  measurement.memory_bytes = memory_bytes_;
}

void Monitor::Gather() {
  const auto gather = [&](LatencyFeeds& feeds, Histogram Latencies::* kind) {
    Histogram fresh;
    for (LatencyFeed& feed : feeds) feed.MoveInto(fresh);
    for (Span* span : {&whole_, &moment_, &report_}) (span->latencies.*kind).Merge(fresh);
  };
  gather(run_state_.ack_feeds, &Latencies::ack);
  gather(run_state_.end_to_end_feeds, &Latencies::end_to_end);
  gather(run_state_.lookup_feeds, &Latencies::lookup);
  memory_bytes_ = std::max(memory_bytes_, AnonymousMemoryBytes());
}

void Monitor::AddMoment(int64_t now_ns) {
  Span next = SpanFrom(now_ns);
  Gather();
  timeline_.push_back({.time_ns = now_ns - whole_.start_ns,
                       .produced = next.produced - whole_.produced,
                       .consumed = next.consumed - whole_.consumed,
                       .lag = std::max<int64_t>(next.produced - next.consumed, 0),
                       .ack = Digest(moment_.latencies.ack),
                       .end_to_end = Digest(moment_.latencies.end_to_end),
                       .lookup = Digest(moment_.latencies.lookup)});
  moment_ = std::move(next);
}

void Monitor::SendReport(int64_t now_ns) {
  Span next = SpanFrom(now_ns);
  Gather();
  Interval interval{.stage = stage_,
                    .end_ns = now_ns - whole_.start_ns,
                    .length_ns = now_ns - report_.start_ns,
                    .produced = next.produced - report_.produced,
                    .produced_bytes = next.produced_bytes - report_.produced_bytes,
                    .lag = std::max<int64_t>(next.produced - next.consumed, 0),
                    .ack = Digest(report_.latencies.ack),
                    .end_to_end = Digest(report_.latencies.end_to_end),
                    .lookup = Digest(report_.latencies.lookup)};
  if (!run_state_.groups.empty()) interval.consumed = next.consumed - report_.consumed;
  watcher_.Report(interval);
  report_ = std::move(next);
}

}  // namespace inlog::load
