// The argument checks and error messages of Producer, Consumer and Admin. The engine's clients and
// the Kafka clients share them, so that both refuse the same calls with the same errors.
#pragma once

#include <optional>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "inlog/admin.h"
#include "inlog/consumer.h"
#include "inlog/event.h"
#include "inlog/producer.h"

namespace inlog::internal {

// ---- Errors for calls that are not allowed in a handle's current state.

[[gnu::cold]] absl::Status Misuse(std::string_view message);
inline constexpr std::string_view kNothingToPoll =
    "there is nothing to poll: Subscribe or Assign first";
inline constexpr std::string_view kSubscribeAfterAssign =
    "a consumer cannot both Assign and Subscribe; Unsubscribe first";
inline constexpr std::string_view kAssignAfterSubscribe =
    "a consumer cannot both Subscribe and Assign; Unsubscribe first";
inline constexpr std::string_view kFlushInCallback =
    "a callback cannot Flush, which waits for callbacks; use FlushAsync";
inline constexpr std::string_view kCloseInCallback =
    "a callback cannot Close a producer, which waits for callbacks; use FlushAsync";
inline constexpr std::string_view kCallbackWaitsForCaller =
    "cannot wait for this producer's callbacks, because one of them is waiting for this thread";
inline constexpr std::string_view kNotTransactional =
    "transactions need ProducerOptions::transactional_id to be set";
inline constexpr std::string_view kNoTransaction =
    "no transaction is open; call BeginTransaction first";
inline constexpr std::string_view kTransactionOpen =
    "a transaction is already open; commit or abort it first";
inline constexpr std::string_view kAbortedAdvice = "the transaction was aborted, so begin again";
inline constexpr std::string_view kSecondConsumer =
    "a transaction takes the offsets of only one consumer";
inline constexpr std::string_view kConsumerInOtherTransaction =
    "the consumer is in another producer's transaction; end that first";
inline constexpr std::string_view kWriteOutsideTransaction =
    "a producer with a transactional id writes only within a transaction; call BeginTransaction "
    "first";
inline constexpr std::string_view kAbortAfterCommit =
    "cannot abort: CommitTransactionAsync came first, and the transaction was committed";
inline constexpr std::string_view kForeignConsumer =
    "a transaction takes only a consumer of its own cluster";
inline constexpr std::string_view kCommitInCallback =
    "a callback cannot commit a transaction, which waits for callbacks; use CommitTransactionAsync";

// ---- Producers. The errors are marked cold to keep their code out of an inlined append.

absl::Status CheckProducerOptions(const ProducerOptions& options);
[[gnu::cold]] absl::Status NoRecords();
[[gnu::cold]] absl::Status TwoTopics(std::string_view first, std::string_view second);
[[gnu::cold]] absl::Status TwoPartitions(std::string_view topic, int32_t first, int32_t second);
// A batch stores the differences between timestamps, and those differences must not overflow.
inline bool IsValidTimestamp(int64_t timestamp_ms) {
  return timestamp_ms >= -1 && timestamp_ms < INT64_MAX;
}
[[gnu::cold]] absl::Status InvalidTimestamp(int64_t timestamp_ms);
absl::Status ProducerClosed();
absl::Status BufferFull(size_t buffer_bytes);
// The event for a failed Send whose producer is destroyed before anything has reported the failure.
Event UnheardFailure(const absl::Status& failure);
absl::Status FlushTimedOut(absl::Duration timeout);

// ---- Consumers.

absl::Status CheckConsumerOptions(const ConsumerOptions& options);
absl::Status CheckHasGroup(const ConsumerOptions& options);
absl::Status CheckGroupOffsets(const GroupMetadata& member,
                               const std::vector<CommittedOffset>& offsets);
absl::Status CheckCommitMetadata(std::string_view metadata);
absl::Status CheckMayCommit(const ConsumerOptions& options, bool in_transaction);
absl::Status CheckMayJoinTransaction(const ConsumerOptions& options);
absl::Status CheckIsRange(OffsetRange range);
// Fails unless `offset` is within `offsets` or equals offsets.end.
absl::Status CheckInRange(const TopicPartition& partition, OffsetRange offsets, Offset offset);
[[gnu::cold]] absl::Status ConsumerClosed();
[[gnu::cold]] absl::Status InRebalanceCallback(std::string_view step);
absl::Status NotHeld(const TopicPartition& partition);
absl::Status NowhereToStart(const TopicPartition& partition);
absl::Status DeletedUnread(const TopicPartition& partition, OffsetRange lost);
absl::Status LostMidway(const TopicPartition& partition);

// ---- Groups.

absl::Status CheckGroupName(std::string_view name);
// Returns the offset to which `reset` moves a group in one partition. Changes nothing.
absl::StatusOr<Offset> PlanReset(
    const OffsetReset& reset, const TopicPartition& partition, OffsetRange offsets,
    std::optional<Offset> committed,
    absl::FunctionRef<absl::StatusOr<std::optional<Offset>>()> offset_for_time);

}  // namespace inlog::internal
