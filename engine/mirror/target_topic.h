#pragma once

#include "inlog/mirror.h"

namespace inlog::internal {

// Creates the target's topic like `source`, or gives it as many partitions.
absl::Status PrepareTargetTopic(Admin& target, const TopicDescription& source,
                                const MirrorOptions& options);

}  // namespace inlog::internal
