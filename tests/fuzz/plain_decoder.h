// Kafka's batch format, decoded the slow and obvious way. It shares no code with the engine's.
#pragma once

#include <map>
#include <optional>
#include <string_view>

#include "fuzz/log_world.h"

namespace inlog::test {

struct PlainBatch {
  size_t size = 0;
  OffsetRange offsets{};
  LeaderEpoch epoch = 0;
  // Up to the first that is malformed.
  std::map<Offset, PlainRecord> records{};
  bool malformed = false;
};

// The batch that `bytes` start with, if it is whole and its checksum holds.
std::optional<PlainBatch> DecodePlainly(std::string_view bytes);

}  // namespace inlog::test
