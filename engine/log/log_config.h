#pragma once

#include <cstdint>

#include "inlog/types.h"

namespace inlog::internal {

// The topic settings that shape a log's files.
struct LogConfig {
  Durability durability = Durability::kPowerLoss;
  int64_t segment_bytes = int64_t{1} << 30;
  int64_t segment_ms = int64_t{7} * 24 * 60 * 60 * 1000;
  int64_t index_interval_bytes = 4096;
};

}  // namespace inlog::internal
