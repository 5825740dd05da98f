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
  // The first flag that is out of range or contradicts another.
  absl::Status Check() const;
  // Call it after Check. Reads the payload file. Does not set the workload's limit or warm-up.
  absl::StatusOr<Workload> Resolve() const;

  // The values of the flags that are not plain numbers or words.
  absl::StatusOr<std::vector<RecordSize>> ParseSizes() const;
  absl::StatusOr<double> ParseSkew() const;
  absl::StatusOr<std::optional<int64_t>> ParseRate() const;
  absl::StatusOr<Acks> ParseAcks() const;
  absl::StatusOr<Compression> ParseCodec() const;

  std::optional<int32_t> record_size{};
  std::optional<std::string> record_sizes{};
  std::optional<std::string> payload_file{};
  std::optional<std::string> payload_delimiter{};
  std::optional<int32_t> keys{};
  std::optional<std::string> skew{};
  std::optional<int32_t> headers{};

  std::optional<int32_t> topics{};
  std::optional<int32_t> partitions{};
  std::optional<int32_t> replicas{};
  std::optional<std::string> durability{};
  std::vector<std::string> config{};

  std::optional<int32_t> producers{};
  bool share_producer = false;
  std::optional<std::string> rate{};
  std::optional<std::string> acks{};
  std::optional<int32_t> append{};
  std::optional<int32_t> batch_bytes{};
  std::optional<int64_t> buffer_bytes{};
  std::optional<int32_t> linger_ms{};
  std::optional<std::string> codec{};
  std::optional<int32_t> transaction{};
  std::optional<int32_t> transaction_ms{};
  // TurnPropertiesIntoFlags must empty this before Check.
  std::vector<std::string> properties{};

  std::optional<int32_t> groups{};
  std::optional<int32_t> consumers{};
  bool share_groups = false;
  bool order_by_key = false;
  std::optional<std::string> commit{};
  std::optional<int32_t> poll_records{};
  std::optional<int64_t> fetch_size{};
  std::optional<int64_t> max_lag{};
  bool spin = false;
  bool replay = false;
  std::optional<int64_t> backlog{};

  bool key_index = false;
  bool conditional = false;
  std::optional<int32_t> key_readers{};
  std::optional<int32_t> lookup_records{};
};

}  // namespace inlog::load
