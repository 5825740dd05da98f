#include "client/contract.h"

#include <algorithm>

#include "base/errors.h"
#include "coordinator/assignors.h"
#include "format/batch.h"
#include "inlog/cluster.h"

namespace inlog::internal {

absl::Status Misuse(std::string_view message) { return MakeError(Reason::kMisuse, message); }

absl::Status CheckProducerOptions(const ProducerOptions& options) {
  constexpr size_t kIdBytesMax = 255;
  if (options.buffer_bytes == 0 || options.batch_bytes == 0 ||
      options.batch_bytes > kBatchBytesMax) {
    return Error(Reason::kInvalidArgument,
                 "buffer_bytes must be at least 1, and batch_bytes from 1 to %d", kBatchBytesMax);
  }
  if (options.compression > Compression::kZstd)
    return Error(Reason::kInvalidArgument, "the compression is not a known codec");
  if (options.transactional_id.empty()) return absl::OkStatus();
  if (options.transactional_id.size() > kIdBytesMax) {
    return Error(Reason::kInvalidArgument, "a transactional id has %d bytes; the limit is %d",
                 options.transactional_id.size(), kIdBytesMax);
  }
  if (options.acks != Acks::kAll || options.transaction_timeout <= absl::ZeroDuration())
    return Error(Reason::kInvalidArgument,
                 "transactions need Acks::kAll and a positive transaction_timeout");
  return absl::OkStatus();
}

absl::Status NoRecords() {
  return Error(Reason::kInvalidArgument, "a batch needs at least one record");
}

absl::Status TwoTopics(std::string_view first, std::string_view second) {
  return Error(Reason::kInvalidArgument, "a batch must go to one topic, not to both %s and %s",
               Quoted(first), Quoted(second));
}

absl::Status TwoPartitions(std::string_view topic, int32_t first, int32_t second) {
  return Error(Reason::kInvalidArgument,
               "a batch must go to one partition, but its records point to both %d and %d of %s",
               first, second, topic);
}

absl::Status InvalidTimestamp(int64_t timestamp_ms) {
  return Error(Reason::kInvalidArgument, "a record's timestamp cannot be %s: %d",
               timestamp_ms < 0 ? "negative and not -1, which means none" : "so great",
               timestamp_ms);
}

absl::Status ProducerClosed() { return Error(Reason::kClosed, "the producer is closed"); }

absl::Status BufferFull(size_t buffer_bytes) {
  return Error(Reason::kBufferFull, "the producer's buffer of %d bytes is full", buffer_bytes);
}

Event UnheardFailure(const absl::Status& failure) {
  return {.kind = Event::Kind::kSendFailed,
          .message = Formatted("a producer was destroyed without learning that a Send failed: %s",
                               failure.message())};
}

absl::Status FlushTimedOut(absl::Duration timeout) {
  return WithMayBeWritten(Error(Reason::kTimedOut, "some Sends were still unacknowledged after %s",
                                absl::FormatDuration(timeout)));
}

absl::Status CheckConsumerOptions(const ConsumerOptions& options) {
  const auto invalid = [](std::string_view what) {
    return MakeError(Reason::kInvalidArgument, what);
  };
  if (!options.group.empty()) INLOG_RETURN_IF_ERROR(CheckGroupName(options.group));
  if (options.group.empty() && (options.auto_commit || !options.instance_id.empty())) {
    return invalid("auto_commit and instance_id need a group");
  }
  if (options.max_poll_records == 0 || options.max_poll_bytes == 0) {
    return invalid("max_poll_records and max_poll_bytes must be at least 1");
  }
  if (options.max_poll_interval <= absl::ZeroDuration() ||
      options.session_timeout < absl::ZeroDuration()) {
    return invalid("max_poll_interval must be positive, and session_timeout not negative");
  }
  for (const std::string& name : options.fallback_assignors) {
    if (!BuiltInAssignor(name)) return invalid(Quoted(name) + " is not a built-in assignor");
  }
  return options.assignor.assign ? absl::OkStatus() : invalid("the assignor has no function");
}

absl::Status CheckHasGroup(const ConsumerOptions& options) {
  if (!options.group.empty()) return absl::OkStatus();
  return Misuse("subscribing and committing need a group: set ConsumerOptions::group");
}

absl::Status CheckGroupOffsets(const GroupMetadata& member,
                               const std::vector<CommittedOffset>& offsets) {
  INLOG_RETURN_IF_ERROR(CheckGroupName(member.group));
  for (const CommittedOffset& offset : offsets) {
    INLOG_RETURN_IF_ERROR(CheckCommitMetadata(offset.metadata));
    if (offset.offset < 0) {
      return Error(Reason::kInvalidArgument, "cannot commit the negative offset %d in %s",
                   offset.offset, offset.partition.ToString());
    }
  }
  return absl::OkStatus();
}

absl::Status CheckCommitMetadata(std::string_view metadata) {
  constexpr size_t kMetadataBytesMax = 4096;
  if (metadata.size() <= kMetadataBytesMax) return absl::OkStatus();
  return Error(Reason::kInvalidArgument, "a commit's metadata has %d bytes; the limit is %d",
               metadata.size(), kMetadataBytesMax);
}

absl::Status CheckMayCommit(const ConsumerOptions& options, bool in_transaction) {
  if (!in_transaction) return CheckHasGroup(options);
  return Misuse(
      "the consumer is in a transaction, which commits its offsets; use CommitTransaction");
}

absl::Status CheckMayJoinTransaction(const ConsumerOptions& options) {
  if (!options.auto_commit) return CheckHasGroup(options);
  return Misuse("a consumer with auto_commit cannot take part in a transaction; turn that off");
}

absl::Status CheckIsRange(OffsetRange range) {
  if (range.start >= 0 && range.end >= range.start) return absl::OkStatus();
  return Error(Reason::kInvalidArgument, "offsets %d up to %d are not a range", range.start,
               range.end);
}

absl::Status CheckInRange(const TopicPartition& partition, OffsetRange offsets, Offset offset) {
  if (offset >= offsets.start && offset <= offsets.end) return absl::OkStatus();
  return Error(Reason::kOffsetOutOfRange,
               "offset %d is out of range: %s starts at %d and ends at %d", offset,
               partition.ToString(), offsets.start, offsets.end);
}

absl::Status ConsumerClosed() { return Error(Reason::kClosed, "the consumer is closed"); }

absl::Status InRebalanceCallback(std::string_view step) {
  return Error(Reason::kMisuse, "a rebalance callback cannot %s", step);
}

absl::Status NotHeld(const TopicPartition& partition) {
  return Error(Reason::kNotAssigned, "this consumer does not hold the partition %s",
               Quoted(partition.ToString()));
}

absl::Status NowhereToStart(const TopicPartition& partition) {
  return Error(Reason::kNoCommittedOffset, "%s has no committed offset to start from; seek first",
               partition.ToString());
}

absl::Status DeletedUnread(const TopicPartition& partition, OffsetRange lost) {
  return WithUnreadableRange(
      Error(Reason::kOffsetOutOfRange, "%s: offsets %d to %d were deleted before they were read",
            partition.ToString(), lost.start, lost.end - 1),
      partition, lost);
}

absl::Status LostMidway(const TopicPartition& partition) {
  return Error(Reason::kNotAssigned, "cannot commit: the consumer lost %s with records uncommitted",
               partition.ToString());
}

absl::Status CheckGroupName(std::string_view name) {
  constexpr size_t kBytesMax = 255;
  if (!name.empty() && name.size() <= kBytesMax) return absl::OkStatus();
  return Error(Reason::kInvalidArgument, "a group's name must have 1 to %d bytes, not %d",
               kBytesMax, name.size());
}

absl::StatusOr<Offset> PlanReset(
    const OffsetReset& reset, const TopicPartition& partition, OffsetRange offsets,
    std::optional<Offset> committed,
    absl::FunctionRef<absl::StatusOr<std::optional<Offset>>()> offset_for_time) {
  switch (reset.to) {
    case OffsetReset::To::kEarliest:
      return offsets.start;
    case OffsetReset::To::kLatest:
      return offsets.end;
    case OffsetReset::To::kOffset:
      return std::clamp(reset.offset, offsets.start, offsets.end);
    case OffsetReset::To::kShift:
      if (!committed)
        return Error(Reason::kNoCommittedOffset, "%s has no committed offset to shift",
                     partition.ToString());
      return *committed +
             std::clamp(reset.offset, offsets.start - *committed, offsets.end - *committed);
    case OffsetReset::To::kTime:
      break;
  }
  INLOG_ASSIGN_OR_RETURN(const std::optional<Offset> found, offset_for_time());
  return found.value_or(offsets.end);
}

}  // namespace inlog::internal

namespace inlog {

Result<Records> Cluster::ReadKey(const KeyQuery& /*query*/) {
  return MakeError(Reason::kUnsupported, "ReadKey is not supported by this cluster");
}

absl::Status Consumer::ReportStuck(const StuckRecord& /*record*/) {
  return MakeError(Reason::kUnsupported, "ReportStuck is not supported by this cluster");
}

absl::StatusOr<GroupMetadata> Consumer::GetGroupMetadata() {
  return MakeError(Reason::kUnsupported, "GetGroupMetadata is not supported by this cluster");
}

absl::Status Producer::AddGroupOffsets(const GroupMetadata& /*member*/,
                                       // NOLINTNEXTLINE(performance-unnecessary-value-param)
                                       std::vector<CommittedOffset> /*offsets*/) {
  return MakeError(Reason::kUnsupported, "AddGroupOffsets is not supported by this cluster");
}

absl::StatusOr<ClusterDescription> Admin::DescribeCluster() {
  return MakeError(Reason::kUnsupported, "DescribeCluster is not supported by this cluster");
}

absl::Status Admin::CommitOffsets(const GroupMetadata& /*member*/,
                                  // NOLINTNEXTLINE(performance-unnecessary-value-param)
                                  std::vector<CommittedOffset> /*offsets*/) {
  return MakeError(Reason::kUnsupported, "CommitOffsets is not supported by this cluster");
}

absl::StatusOr<StuckRecord> Admin::ResumePartition(std::string_view /*group*/,
                                                   const TopicPartition& /*partition*/,
                                                   AtStuckRecord /*action*/) {
  return MakeError(Reason::kUnsupported, "ResumePartition is not supported by this cluster");
}

}  // namespace inlog
