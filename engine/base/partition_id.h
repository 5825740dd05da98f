#pragma once

#include <cstdint>
#include <utility>

#include "inlog/types.h"

namespace inlog::internal {

// Unlike a partition's name, it is never used again once its topic is deleted.
using PartitionId = std::pair<TopicId, int32_t>;

}  // namespace inlog::internal
