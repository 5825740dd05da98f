#include "bench/plan.h"

#include <algorithm>

#include "bench/flag_values.h"
#include "bench/percentiles.h"

namespace inlog::load {
namespace {

bool IsBadLength(std::optional<absl::Duration> length) {
  return length && (*length < absl::Milliseconds(10) || *length > absl::Hours(720));
}

}  // namespace

std::vector<cli::Flag> MethodFlags::flags() {
  std::vector<std::string> labels;
  for (const Percentile& known : kPercentiles) labels.emplace_back(known.label);
  return {
      {"--duration", "DURATION", &duration, "Of writing (default 5s; 1s each in the standard set)"},
      {"--records,--num-records,--messages", "N", &records, "Or how many to write"},
      {"--warmup", "DURATION", &warmup, "First run this long without measuring"},
      {"--warmup-records", "N", &warmup_records, "Or for this many records"},
      {"--latency-bound", "DURATION", &latency_bound, "Find the highest rate within this latency"},
      {.name = "--percentile",
       .value_name = "P",
       .target = &percentile,
       .help = "To which that bound applies: 50, 90, 99 (default), 99.9 or 99.99",
       .choices = labels},
  };
}

absl::Status Plan::Check() const {
  const bool search = method.latency_bound.has_value();
  INLOG_RETURN_IF_ERROR(cli::FirstMistake({
      {IsBadLength(method.duration), "--duration is from 10ms to 720h"},
      {method.records == 0, "--records is at least 1"},
      {method.warmup != absl::ZeroDuration() && IsBadLength(method.warmup),
       "--warmup is 0, or from 10ms to 720h"},
      {method.latency_bound == absl::ZeroDuration(), "--latency-bound is more than 0"},
      {search && method.records, "--latency-bound takes --duration, not --records"},
      {search && (workload.replay || workload.backlog),
       "--latency-bound does not go with --replay or --backlog"},
      {method.percentile && !search, "--percentile needs --latency-bound"},
  }));
  return workload.Check();
}

std::string Plan::Describe() const {
  // The length of a run is left out, so that runs of different lengths compare as the same.
  Plan shown = *this;
  shown.method.duration.reset();
  shown.method.records.reset();
  return SpellFlags(cli::Joined(shown.workload.flags(), shown.method.flags()));
}

std::optional<LatencyBound> Plan::Bound() const {
  if (!method.latency_bound) return std::nullopt;
  const Percentile& percentile =
      *std::ranges::find(kPercentiles, method.percentile.value_or("99"), &Percentile::label);
  return LatencyBound{
      std::string(workload.groups == 0 ? "ack_" : "end_to_end_") + percentile.figure,
      absl::ToInt64Nanoseconds(*method.latency_bound)};
}

absl::StatusOr<Workload> Plan::Resolve() const {
  INLOG_ASSIGN_OR_RETURN(Workload resolved, workload.Resolve());
  resolved.limit = {
      method.duration.value_or(method.records ? absl::InfiniteDuration() : default_duration),
      method.records};
  if (method.warmup != absl::ZeroDuration() && method.warmup_records != 0 &&
      (method.warmup || method.warmup_records)) {
    resolved.warmup = {method.warmup.value_or(absl::InfiniteDuration()), method.warmup_records};
  }
  resolved.latency_allowed = method.latency_bound.value_or(absl::ZeroDuration());
  return resolved;
}

std::vector<Plan> StandardSet(bool for_kafka) {
  const std::string fast = "process-crash";
  std::vector<Plan> set = {
      {"durable-append", {.append = 1}},
      {"durable-threads", {.producers = 16, .append = 1}},
      {"durable-send", {.durability = "power-loss"}},
      {"durable-paced", {.rate = "10000"}},
      {"fast-append", {.durability = fast, .append = 1}},
      {"fast-1KiB", {.record_size = 1024, .durability = fast}},
      {"fast-paced", {.durability = fast, .rate = "10000", .append = 1}},
  };
  if (!for_kafka) {
    set.push_back({"durable-queue", {.consumers = 4, .share_groups = true, .max_lag = 20'000}});
    set.push_back(
        {"durable-by-key", {.keys = 1000, .rate = "10000", .key_index = true, .key_readers = 1}});
  }
  for (Plan& plan : set) plan.default_duration = absl::Seconds(1);
  return set;
}

}  // namespace inlog::load
