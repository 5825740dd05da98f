#pragma once

#include "inlog/mirror.h"

namespace inlog::internal {

// Creates the target's topic like `source`, unless it exists. Returns whether it was missing.
absl::StatusOr<bool> CreateTargetTopicIfAbsent(Admin& target, const TopicDescription& source,
                                               const MirrorOptions& options);

// Gives `topic` as many partitions as `source`, if the mirror `created` it. Any other topic with
// too few is an error: more partitions would move its keys, and cannot be removed again.
absl::Status GrowTargetTopic(Admin& target, const TopicDescription& topic,
                             const TopicDescription& source, bool created);

// Fails if `target` deletes records by age sooner than `source`. Copies keep their timestamps, so
// it may delete old ones as soon as they arrive.
absl::Status CheckTargetRetention(const TopicDescription& source, const TopicDescription& target);

// Removes the topic's limit on future timestamps, if that limit refuses `timestamp_ms` and is only
// the default. Returns whether it did. A limit that somebody set stays.
absl::StatusOr<bool> LiftDefaultTimestampLimit(Cluster& target, const std::string& topic,
                                               int64_t timestamp_ms);

}  // namespace inlog::internal
