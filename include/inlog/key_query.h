// Reading the records of one key. See Cluster::ReadKey.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>

#include "absl/time/time.h"
#include "inlog/result.h"
#include "inlog/types.h"

namespace inlog {

enum class Direction : uint8_t {
  kForward,   // The oldest record first.
  kBackward,  // The newest record first.
};

// It does not own its bytes, so write it as an argument of the call that takes it.
struct INLOG_VIEW KeyQuery {
  std::string_view topic{};
  // Unset: PartitionForKey, where a producer writes the key unless it is told otherwise.
  std::optional<int32_t> partition{};
  std::string_view key{};
  // The offset at which to start, which is included and need not have a record of the key. Unset:
  // the oldest record, or the newest for kBackward.
  std::optional<Offset> from{};
  Direction direction = Direction::kForward;
  // The most records to return.
  size_t limit = std::numeric_limits<size_t>::max();
  // How long to wait for a failover, or for a transaction to end.
  absl::Duration timeout = absl::Seconds(10);
};

}  // namespace inlog
