// Finds the records that an application has still to process.
#pragma once

#include <string>

#include "streams/manifest.h"

namespace inlog::streams::internal {

// Whether `range` has anything but markers and aborted records.
absl::StatusOr<bool> HasRecords(Consumer& consumer, const TopicPartition& partition,
                                OffsetRange range);

// Fails if records wait in a repartition topic that the new topology drops, or reads in another
// way.
absl::Status CheckUnreadRecords(Cluster& cluster, const std::string& id, const Manifest& before,
                                const Manifest& now);

}  // namespace inlog::streams::internal
