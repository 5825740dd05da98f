#pragma once

#include <cstdint>
#include <utility>

#include "inlog/types.h"

namespace inlog::internal {

// Identifies a partition. Unlike a partition's name, an id is never used again after its topic is
// deleted.
using PartitionId = std::pair<TopicId, int32_t>;

}  // namespace inlog::internal
