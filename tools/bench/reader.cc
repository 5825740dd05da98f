#include "bench/reader.h"

#include "absl/strings/str_format.h"
#include "inlog/status_macros.h"

namespace inlog::load {

std::string GroupName(const Workload& workload, size_t group) {
  return absl::StrFormat("%s-%d", workload.topic.name, group + 1);
}

Reader::Reader(const Workload& workload, size_t group, RunState& run_state)
    : workload_(workload),
      group_(group),
      run_state_(run_state),
      latency_(run_state.end_to_end_feeds.emplace_back()) {}

absl::Status Reader::Run(int64_t timed_from_ns, const std::atomic<bool>& stop) {
  timed_from_ns_ = timed_from_ns;
  for (int32_t polls_after_stop = 0; polls_after_stop < 2;) {
    const bool last = stop;
    if (last) ++polls_after_stop;  // A Wake may cut one of the two short.
    const int64_t before = tally_.records;
    INLOG_RETURN_IF_ERROR(Poll(absl::Milliseconds(last || workload_.spin ? 0 : 100)));
    if (primers_ > 0) run_state_.groups[group_].primers += std::exchange(primers_, 0);
    if (tally_.records > before) Publish(tally_.records - before);
  }
  return absl::OkStatus();
}

void Reader::Publish(int64_t count) {
  end_ns_ = NowNs();
  RunState::Group& progress = run_state_.groups[group_];
  const int64_t consumed = progress.consumed += count;
  // Some records are always on their way, so the lag need not ever be zero.
  if (progress.draining && run_state_.produced - consumed <= *workload_.backlog / 100 &&
      progress.draining.exchange(false)) {
    progress.drained_ns = end_ns_;
    progress.consumed_when_drained = consumed;
  }
}

}  // namespace inlog::load
