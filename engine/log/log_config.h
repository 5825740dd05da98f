#pragma once

#include <cstdint>

#include "env/disk.h"
#include "inlog/types.h"

namespace inlog::internal {

// The topic settings that shape a log's files.
struct LogConfig {
  Durability durability = Durability::kPowerLoss;
  int64_t segment_bytes = int64_t{1} << 30;
  int64_t segment_ms = int64_t{7} * 24 * 60 * 60 * 1000;
  int64_t index_interval_bytes = 4096;
  bool key_index = false;
};

// The segment.bytes setting, or less if the disk budget needs smaller segments.
inline int64_t SegmentBytesMax(const LogConfig& config, const Disk& disk) {
  return disk.budget == nullptr ? config.segment_bytes
                                : std::min(config.segment_bytes, disk.budget->segment_bytes_max());
}

}  // namespace inlog::internal
