#pragma once

#include "inlog/consumer.h"
#include "rdkafka/consumer/assignment.h"

namespace inlog::internal::rdkafka {

// Applies auto.offset.reset. If that is "error", fails with kNoCommittedOffset, and says `why`.
absl::StatusOr<Offset> ResetOffset(const Topic& topic, OffsetRange offsets, const std::string& why);

// Moves `consumer`, which holds the partition, to where `wanted` says that reading starts. Returns
// that offset. Fails as ResetOffset does, and as the consumer's calls do.
absl::StatusOr<Offset> SeekToStart(Consumer& consumer, Assignment& assignment,
                                   const Assignment::Wanted& wanted);

}  // namespace inlog::internal::rdkafka
