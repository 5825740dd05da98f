#pragma once

#include "inlog/mirror.h"

namespace inlog::internal {

// Creates the target's topic like `source`, or gives it as many partitions.
absl::Status PrepareTargetTopic(Admin& target, const TopicDescription& source,
                                const MirrorOptions& options);

// Removes the topic's limit on future timestamps, if that limit refuses `timestamp_ms` and is only
// the default. Returns whether it did. A limit that somebody set stays.
absl::StatusOr<bool> LiftDefaultTimestampLimit(Cluster& target, const std::string& topic,
                                               int64_t timestamp_ms);

}  // namespace inlog::internal
