// A workload with a name, and how it is to be measured.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "bench/rate_search.h"
#include "bench/workload.h"
#include "bench/workload_flags.h"

namespace inlog::load {

// These flags do not describe the load, so they also go with the standard set.
struct MethodFlags {
  // The returned flags point into this object.
  std::vector<cli::Flag> flags();

  std::optional<absl::Duration> duration{};
  std::optional<int64_t> records{};
  std::optional<absl::Duration> warmup{};
  std::optional<int64_t> warmup_records{};
  std::optional<absl::Duration> latency_bound{};
  std::optional<std::string> percentile{};
};

struct Plan {
  // The returned flags point into this object.
  std::vector<cli::Flag> flags() { return cli::Joined(method.flags(), workload.flags()); }
  // The first flag that is out of range or contradicts another.
  absl::Status Check() const;
  // The flags, as a result shows them.
  std::string Describe() const;
  // If there is one, the plan is a search, and the workload's rate is the highest to try.
  std::optional<LatencyBound> Bound() const;
  // Call it after Check. Reads the payload file.
  absl::StatusOr<Workload> Resolve() const;

  std::string name{};
  WorkloadFlags workload{};
  MethodFlags method{};
  absl::Duration default_duration = absl::Seconds(5);
};

// What runs when no flag describes a workload. For Kafka, it leaves out what only inlog can do.
std::vector<Plan> StandardSet(bool for_kafka);

}  // namespace inlog::load
