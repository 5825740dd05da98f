// Every error is an absl::Status whose message names the cause. ReasonOf lets code test the cause.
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
  kMisuse,  // The call is not allowed in the object's current state.

  kUnknownTopic,
  kUnknownPartition,
  kTopicExists,
  kUnexpectedEnd,        // A conditional append found another end offset.
  kUnexpectedKeyOffset,  // A conditional append found the key's last record at another offset.
  kBufferFull,

  kUnknownBroker,
  kPartitionOffline,   // The partition has no leader.
  kNotEnoughReplicas,  // Fewer than min.insync.replicas are in sync, or the chosen one is not.
  kNoMajority,         // Too few copies of the metadata are available.

  kOffsetOutOfRange,
  kNoCommittedOffset,
  kStalePosition,  // The position's topic was deleted, or records before it were lost.
  kNotAssigned,    // The consumer does not hold that partition, or no longer does.
  kUnknownGroup,
  kGroupNotEmpty,
  kInstanceInUse,  // A live member has that instance id.
  kLockLost,       // A share group's member does not hold that record, or no longer does.
  kUndecodable,    // A record's bytes are not what its serde expects.
  kLateRecord,     // A record reached an operator of a topology after its window had closed.

  kTransactionAborted,  // None of its writes is visible. Call AbortTransaction, and begin again.
  kFenced,              // A newer producer has the transactional id.
  kUnknownTransaction,

  kUnsupported,    // Not supported by the Kafka cluster, librdkafka or this filesystem.
  kNotAuthorized,  // The Kafka cluster denied access.

  kDirectoryLocked,
  kForeignDirectory,  // The directory holds files that are not inlog's.
  kUnsupportedFormat,
  kNotFound,  // No such file or directory.
  kDiskFull,
  kReadOnly,        // A read-only engine or filesystem, or no permission to write.
  kOutOfResources,  // Out of file descriptors, mappings or memory.
  kIoError,
  kCorruption,

  kTimedOut,
  kDisconnected,  // The process that held the directory died, or stopped answering.
  kClosed,        // The object or its engine is closed.
  kKilled,        // The testing kit killed the client or its process.
};

Reason ReasonOf(const absl::Status& status);

// "UnknownTopic" for kUnknownTopic.
std::string_view ReasonName(Reason reason);

// An error with this reason and the absl::StatusCode that goes with it.
absl::Status MakeError(Reason reason, std::string_view message);

// For a failed write or commit: false if it is certainly not stored, true if it may be.
bool MayBeWritten(const absl::Status& status);

// For a failed read: the offsets that cannot be read. Reading can continue at the range's end. With
// kStalePosition, the range is the offsets whose records were lost. New records reuse those
// offsets, so continue at the range's start.
std::optional<OffsetRange> UnreadableRange(const absl::Status& status);

// For kUnexpectedKeyOffset: the offset of the key's last record, or kNoRecord if it has none.
std::optional<Offset> ActualKeyOffset(const absl::Status& status);

// The partition that made a poll fail, if there is exactly one. Other partitions stay readable.
std::optional<TopicPartition> PartitionOf(const absl::Status& status);

namespace internal {

// `error` with another message, and the same code and payloads. OK stays OK.
absl::Status Reworded(const absl::Status& error, std::string_view message);
// The exception that is being handled, as an error that starts with `who`.
absl::Status CaughtError(std::string_view who);

}  // namespace internal
}  // namespace inlog
