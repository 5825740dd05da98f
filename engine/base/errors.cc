#include "base/errors.h"

#include <array>
#include <cerrno>
#include <exception>
#include <system_error>
#include <vector>

#include "absl/strings/cord.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"

namespace inlog {
namespace {

constexpr const char* kReasonPayload = "inlog/reason";
constexpr const char* kMayBeWrittenPayload = "inlog/may-be-written";
constexpr const char* kUnreadablePayload = "inlog/unreadable";
constexpr const char* kPartitionPayload = "inlog/partition";
constexpr const char* kKeyOffsetPayload = "inlog/key-offset";
constexpr const char* kErrnoPayload = "inlog/errno";

struct ReasonRow {
  Reason reason;
  const char* name;
  absl::StatusCode code;
};

using Code = absl::StatusCode;
constexpr auto kReasons = std::to_array<ReasonRow>({
    {Reason::kNone, "None", Code::kOk},
    {Reason::kOther, "Other", Code::kUnknown},
    {Reason::kInvalidArgument, "InvalidArgument", Code::kInvalidArgument},
    {Reason::kInvalidTopicName, "InvalidTopicName", Code::kInvalidArgument},
    {Reason::kInvalidSetting, "InvalidSetting", Code::kInvalidArgument},
    {Reason::kRecordTooLarge, "RecordTooLarge", Code::kInvalidArgument},
    {Reason::kMisuse, "Misuse", Code::kFailedPrecondition},
    {Reason::kUnknownTopic, "UnknownTopic", Code::kNotFound},
    {Reason::kUnknownPartition, "UnknownPartition", Code::kNotFound},
    {Reason::kTopicExists, "TopicExists", Code::kAlreadyExists},
    {Reason::kUnexpectedEnd, "UnexpectedEnd", Code::kAborted},
    {Reason::kUnexpectedKeyOffset, "UnexpectedKeyOffset", Code::kAborted},
    {Reason::kBufferFull, "BufferFull", Code::kResourceExhausted},
    {Reason::kUnknownBroker, "UnknownBroker", Code::kNotFound},
    {Reason::kPartitionOffline, "PartitionOffline", Code::kUnavailable},
    {Reason::kNotEnoughReplicas, "NotEnoughReplicas", Code::kUnavailable},
    {Reason::kNoMajority, "NoMajority", Code::kUnavailable},
    {Reason::kOffsetOutOfRange, "OffsetOutOfRange", Code::kOutOfRange},
    {Reason::kNoCommittedOffset, "NoCommittedOffset", Code::kFailedPrecondition},
    {Reason::kStalePosition, "StalePosition", Code::kFailedPrecondition},
    {Reason::kNotAssigned, "NotAssigned", Code::kFailedPrecondition},
    {Reason::kUnknownGroup, "UnknownGroup", Code::kNotFound},
    {Reason::kGroupNotEmpty, "GroupNotEmpty", Code::kFailedPrecondition},
    {Reason::kInstanceInUse, "InstanceInUse", Code::kAlreadyExists},
    {Reason::kLockLost, "LockLost", Code::kFailedPrecondition},
    {Reason::kUndecodable, "Undecodable", Code::kInvalidArgument},
    {Reason::kLateRecord, "LateRecord", Code::kOutOfRange},
    {Reason::kTransactionAborted, "TransactionAborted", Code::kAborted},
    {Reason::kFenced, "Fenced", Code::kFailedPrecondition},
    {Reason::kUnknownTransaction, "UnknownTransaction", Code::kNotFound},
    {Reason::kUnsupported, "Unsupported", Code::kUnimplemented},
    {Reason::kNotAuthorized, "NotAuthorized", Code::kPermissionDenied},
    {Reason::kDirectoryLocked, "DirectoryLocked", Code::kUnavailable},
    {Reason::kForeignDirectory, "ForeignDirectory", Code::kFailedPrecondition},
    {Reason::kUnsupportedFormat, "UnsupportedFormat", Code::kUnimplemented},
    {Reason::kNotFound, "NotFound", Code::kNotFound},
    {Reason::kDiskFull, "DiskFull", Code::kResourceExhausted},
    {Reason::kReadOnly, "ReadOnly", Code::kPermissionDenied},
    {Reason::kOutOfResources, "OutOfResources", Code::kResourceExhausted},
    {Reason::kIoError, "IoError", Code::kUnavailable},
    {Reason::kCorruption, "Corruption", Code::kDataLoss},
    {Reason::kTimedOut, "TimedOut", Code::kDeadlineExceeded},
    {Reason::kDisconnected, "Disconnected", Code::kUnavailable},
    {Reason::kClosed, "Closed", Code::kCancelled},
    {Reason::kKilled, "Killed", Code::kCancelled},
});

constexpr bool RowsFollowTheEnum() {
  for (size_t i = 0; i < kReasons.size(); ++i) {
    if (static_cast<size_t>(kReasons[i].reason) != i) return false;
  }
  return kReasons.back().reason == Reason::kKilled;
}
static_assert(RowsFollowTheEnum());

Reason ReasonForErrno(int error_number) {
  switch (error_number) {
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
      return Reason::kDiskFull;
    case EROFS:
    case EACCES:
    case EPERM:
      return Reason::kReadOnly;
    case EMFILE:
    case ENFILE:
    case ENOMEM:
      return Reason::kOutOfResources;
    case ENOENT:
      return Reason::kNotFound;
    default:
      return Reason::kIoError;
  }
}

}  // namespace

Reason ReasonOf(const absl::Status& status) {
  if (status.ok()) return Reason::kNone;
  if (const auto name = status.GetPayload(kReasonPayload)) {
    for (const ReasonRow& row : kReasons) {
      if (*name == row.name) return row.reason;
    }
  }
  // A wait times out without a payload, so that it allocates nothing.
  return absl::IsDeadlineExceeded(status) ? Reason::kTimedOut : Reason::kOther;
}

std::string_view ReasonName(Reason reason) { return kReasons.at(static_cast<size_t>(reason)).name; }

absl::Status MakeError(Reason reason, std::string_view message) {
  const ReasonRow& row = kReasons.at(static_cast<size_t>(reason));
  absl::Status status(row.code, {message.data(), message.size()});
  status.SetPayload(kReasonPayload, absl::Cord(row.name));
  return status;
}

bool MayBeWritten(const absl::Status& status) {
  return status.GetPayload(kMayBeWrittenPayload).has_value();
}

std::optional<OffsetRange> UnreadableRange(const absl::Status& status) {
  const auto payload = status.GetPayload(kUnreadablePayload);
  if (!payload) return std::nullopt;
  const std::pair<std::string, std::string> ends = absl::StrSplit(std::string(*payload), ' ');
  OffsetRange range;
  if (!absl::SimpleAtoi(ends.first, &range.start) || !absl::SimpleAtoi(ends.second, &range.end)) {
    return std::nullopt;
  }
  return range;
}

std::optional<Offset> ActualKeyOffset(const absl::Status& status) {
  const auto payload = status.GetPayload(kKeyOffsetPayload);
  Offset offset = 0;
  if (!payload || !absl::SimpleAtoi(std::string(*payload), &offset)) return std::nullopt;
  return offset;
}

std::optional<TopicPartition> PartitionOf(const absl::Status& status) {
  const auto payload = status.GetPayload(kPartitionPayload);
  if (!payload) return std::nullopt;
  const std::pair<std::string, std::string> parts = absl::StrSplit(std::string(*payload), ' ');
  TopicPartition partition{parts.first};
  if (!absl::SimpleAtoi(parts.second, &partition.partition)) return std::nullopt;
  return partition;
}

namespace internal {

absl::Status ErrnoError(int error_number, std::string_view action, std::string_view path) {
  absl::Status status = Error(ReasonForErrno(error_number), "cannot %s %s: %s", action, path,
                              std::generic_category().message(error_number));
  const std::string number = std::to_string(error_number);
  status.SetPayload(kErrnoPayload, absl::Cord(number));
  return status;
}

absl::Status WithActualKeyOffset(absl::Status status, Offset offset) {
  const std::string number = std::to_string(offset);
  status.SetPayload(kKeyOffsetPayload, absl::Cord(number));
  return status;
}

int ErrnoOf(const absl::Status& status) {
  const auto payload = status.GetPayload(kErrnoPayload);
  int number = 0;
  return payload && absl::SimpleAtoi(std::string(*payload), &number) ? number : 0;
}

absl::Status Reworded(const absl::Status& error, std::string_view message) {
  absl::Status result(error.code(), {message.data(), message.size()});
  error.ForEachPayload(
      [&](absl::string_view name, const absl::Cord& value) { result.SetPayload(name, value); });
  return result;
}

absl::Status CaughtError(std::string_view who) {
  try {
    throw;
  } catch (const std::exception& error) {
    return Error(Reason::kOther, "%s threw: %s", who, error.what());
  } catch (...) {
    return Error(Reason::kOther, "%s threw something that is not a std::exception", who);
  }
}

absl::Status WithContext(const absl::Status& status, std::string_view context) {
  return Reworded(status, internal::Formatted("%s: %s", context, status.message()));
}

absl::Status AsCancelled(const absl::Status& status) {
  absl::Status result = absl::CancelledError(status.message());
  status.ForEachPayload(
      [&](absl::string_view name, const absl::Cord& value) { result.SetPayload(name, value); });
  return result;
}

absl::Status WithMayBeWritten(absl::Status status, bool may_be_written) {
  if (may_be_written) {
    status.SetPayload(kMayBeWrittenPayload, absl::Cord("yes"));
  } else {
    status.ErasePayload(kMayBeWrittenPayload);
  }
  return status;
}

absl::Status WithUnreadableRange(absl::Status status, const TopicPartition& partition,
                                 OffsetRange range) {
  status = WithPartition(std::move(status), partition);
  // Here and below, the string is a named variable. Clang and GCC give different symbols to Cord's
  // constructor from a temporary string, and Abseil is built with GCC.
  const std::string text = internal::Formatted("%d %d", range.start, range.end);
  status.SetPayload(kUnreadablePayload, absl::Cord(text));
  return status;
}

absl::Status WithPartition(absl::Status status, const TopicPartition& partition) {
  const std::string text = internal::Formatted("%s %d", partition.topic, partition.partition);
  status.SetPayload(kPartitionPayload, absl::Cord(text));
  return status;
}

std::string Quoted(std::string_view text) {
  constexpr size_t kShownMax = 300;
  const std::string_view shown = text.substr(0, kShownMax);
  return internal::Formatted("\"%s%s\"", absl::CHexEscape({shown.data(), shown.size()}),
                             shown.size() < text.size() ? "..." : "");
}

}  // namespace internal
}  // namespace inlog
