// Every error is an absl::Status whose message names the cause. These let code test the cause too.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "inlog/types.h"

namespace inlog {

enum class Reason : uint8_t {
  kNone,   // The status is OK.
  kOther,  // The status did not come from inlog.

  kInvalidArgument,
  kInvalidTopicName,
  kInvalidSetting,  // Unknown, or out of range.
  kRecordTooLarge,
  kMisuse,  // The call makes no sense in the handle's present state.

  kUnknownTopic,
  kUnknownPartition,
  kTopicExists,
  kUnexpectedEnd,  // A conditional append found another end offset.
  kBufferFull,

  kUnknownBroker,
  kPartitionOffline,   // It has no leader.
  kNotEnoughReplicas,  // Fewer than min.insync.replicas, or the one asked for, are in sync.
  kNoMajority,         // Too few copies of the metadata are at hand.

  kOffsetOutOfRange,
  kNoCommittedOffset,
  kStalePosition,  // From a deleted topic or a lost tail.
  kNotAssigned,    // The consumer does not hold that partition, or no longer does.
  kUnknownGroup,
  kGroupNotEmpty,
  kInstanceInUse,  // A live member has that instance id.
  kUndecodable,    // A record's bytes are not what its serde expects.

  kTransactionAborted,  // Nothing of it is visible. Call AbortTransaction, and begin again.
  kFenced,              // A newer producer has the transactional id.
  kUnknownTransaction,

  kUnsupported,    // By a Kafka cluster, by librdkafka, or on this filesystem.
  kNotAuthorized,  // By a Kafka cluster.

  kDirectoryLocked,
  kForeignDirectory,  // It holds files that are not inlog's.
  kUnsupportedFormat,
  kNotFound,  // No such file or directory.
  kDiskFull,
  kReadOnly,        // A read-only filesystem, or no permission to write.
  kOutOfResources,  // Descriptors, mappings or memory.
  kIoError,
  kCorruption,

  kTimedOut,
  kClosed,  // The handle or its engine.
  kKilled,  // By the testing kit.
};

Reason ReasonOf(const absl::Status& status);

// "UnknownTopic" for kUnknownTopic.
std::string_view ReasonName(Reason reason);

// An error with this reason and the absl::StatusCode that goes with it.
absl::Status MakeError(Reason reason, std::string_view message);

// For a failed write or commit: false if it is certainly not stored, true if it may be.
bool MayBeWritten(const absl::Status& status);

// For a failed read: the offsets that cannot be read. Reading can go on at the range's end. With
// kStalePosition they are those that were lost: new records took them, so go on at its start.
std::optional<OffsetRange> UnreadableRange(const absl::Status& status);

// The partition that a failed poll is about, if it is about just one. The others can go on.
std::optional<TopicPartition> PartitionOf(const absl::Status& status);

namespace internal {

// `error` with another message, and the same code and payloads. OK stays OK.
absl::Status Reworded(const absl::Status& error, std::string_view message);
// The exception that is being handled, as an error that starts with `who`.
absl::Status CaughtError(std::string_view who);

}  // namespace internal
}  // namespace inlog
