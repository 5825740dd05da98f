// A workload as the command line gives it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "bench/workload.h"
#include "cli/command.h"

namespace inlog::load {

struct WorkloadFlags {
  // The returned flags point into this object.
  std::vector<cli::Flag> flags();
  // The flags that are set, as they would be typed. Empty if none is.
  std::string ToString() const;
  // The first flag that is out of range or contradicts another.
  absl::Status Check() const;
  // Reads the payload file. Does not set the workload's duration or number of records.
  absl::StatusOr<Workload> Resolve() const;

  std::optional<int32_t> record_size{};
  std::optional<std::string> payload_file{};
  std::optional<int32_t> keys{};
  std::optional<std::string> skew{};
  std::optional<int32_t> headers{};

  std::optional<int32_t> partitions{};
  std::optional<int32_t> replicas{};
  std::optional<std::string> durability{};
  std::vector<std::string> config{};

  std::optional<int32_t> producers{};
  bool share_producer = false;
  std::optional<int64_t> rate{};
  std::optional<int32_t> append{};
  std::optional<int32_t> batch_bytes{};
  std::optional<int32_t> linger_ms{};
  std::optional<std::string> codec{};
  std::optional<int32_t> transaction{};

  std::optional<int32_t> groups{};
  std::optional<int32_t> consumers{};
  std::optional<std::string> commit{};
  std::optional<int32_t> poll_records{};
  std::optional<int64_t> max_lag{};
  bool spin = false;
  bool replay = false;
};

struct NamedWorkload {
  std::string name;
  WorkloadFlags flags;
};

// What runs when no flag describes a workload.
std::vector<NamedWorkload> StandardSet();

}  // namespace inlog::load
