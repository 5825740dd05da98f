#include "rdkafka/errors.h"

#include <array>
#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"

namespace inlog::internal::rdkafka {
namespace {

thread_local Code last_error = kNoError;

struct ErrnoOfCode {
  Code code;
  int number;
};
constexpr std::array kErrnos{ErrnoOfCode{RD_KAFKA_RESP_ERR__INVALID_ARG, EINVAL},
                             ErrnoOfCode{RD_KAFKA_RESP_ERR__CONFLICT, EBUSY},
                             ErrnoOfCode{RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC, ENOENT},
                             ErrnoOfCode{RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION, ESRCH},
                             ErrnoOfCode{RD_KAFKA_RESP_ERR__TIMED_OUT, ETIMEDOUT},
                             ErrnoOfCode{RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE, EMSGSIZE},
                             ErrnoOfCode{RD_KAFKA_RESP_ERR__QUEUE_FULL, ENOBUFS},
                             ErrnoOfCode{RD_KAFKA_RESP_ERR__FATAL, ECANCELED},
                             ErrnoOfCode{RD_KAFKA_RESP_ERR__STATE, ENOEXEC}};

// "_QUEUE_FULL" gives "Local: Queue full".
std::string DescriptionOf(std::string_view name) {
  if (name == "NO_ERROR") return "Success";
  const bool is_local = name.starts_with('_');
  std::string words = absl::AsciiStrToLower(
      absl::StrReplaceAll(std::string(name.substr(is_local ? 1 : 0)),
                          {{"_", " "}, {"MSG", "MESSAGE"}, {"_OR_PART", " OR PARTITION"}}));
  words.front() = absl::ascii_toupper(static_cast<unsigned char>(words.front()));
  return (is_local ? "Local: " : "Broker: ") + words;
}

// One entry for each number from the first code to the last. Unused numbers have no name.
const std::vector<rd_kafka_err_desc>& AllCodes() {
  static const auto* const all = [] {
    auto* const codes =
        new std::vector<rd_kafka_err_desc>(RD_KAFKA_RESP_ERR_END_ALL - RD_KAFKA_RESP_ERR__BEGIN);
    const auto add = [&](Code code, const char* name) {
      if (code != RD_KAFKA_RESP_ERR__BEGIN && code != RD_KAFKA_RESP_ERR__END)
        (*codes)[static_cast<size_t>(code - RD_KAFKA_RESP_ERR__BEGIN)] = {
            code, name, MallocCopy(DescriptionOf(name))};
    };
// The build lists the codes that the installed header has.
#define INLOG_ERROR_CODE(name) add(RD_KAFKA_RESP_ERR_##name, #name);
#include <rdkafka_error_codes.inc>
#undef INLOG_ERROR_CODE
    return codes;
  }();
  return *all;
}

const char* TextOfCode(Code code, const char* rd_kafka_err_desc::* field) {
  // The caller may pass any number, so this avoids comparing it as an enumeration.
  int number = 0;
  std::memcpy(&number, &code, sizeof number);
  const auto index = static_cast<size_t>(int64_t{number} - RD_KAFKA_RESP_ERR__BEGIN);
  if (index < AllCodes().size() && AllCodes()[index].*field != nullptr)
    return AllCodes()[index].*field;
  thread_local std::array<char, 32> unknown;
  CopyOut(Formatted("ERR_%d?", number), unknown.data(), unknown.size());
  return unknown.data();
}

bool IsKind(const rd_kafka_error_t* error, Failure::Kind kind) {
  return error != nullptr && Failure::Of(error).kind == kind;
}

}  // namespace

Failure::Failure(const absl::Status& status, Kind how)
    : Failure(CodeOf(status), std::string(status.message()), how) {}

Code CodeOf(const absl::Status& status) {
  switch (ReasonOf(status)) {
    case Reason::kNone:
      return kNoError;
    case Reason::kInvalidArgument:
      return RD_KAFKA_RESP_ERR_INVALID_REQUEST;
    case Reason::kInvalidTopicName:
      return RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION;
    case Reason::kInvalidSetting:
      return RD_KAFKA_RESP_ERR_INVALID_CONFIG;
    case Reason::kRecordTooLarge:
      return RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE;
    case Reason::kMisuse:
      return RD_KAFKA_RESP_ERR__STATE;
    case Reason::kUnknownTopic:
    case Reason::kUnknownPartition:
      return RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
    case Reason::kTopicExists:
      return RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS;
    case Reason::kBufferFull:
      return RD_KAFKA_RESP_ERR__QUEUE_FULL;
    case Reason::kUnknownBroker:
      return RD_KAFKA_RESP_ERR_BROKER_NOT_AVAILABLE;
    case Reason::kPartitionOffline:
      return RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
    case Reason::kNotEnoughReplicas:
      return RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS;
    case Reason::kNoMajority:
      return RD_KAFKA_RESP_ERR_COORDINATOR_NOT_AVAILABLE;
    case Reason::kOffsetOutOfRange:
    case Reason::kStalePosition:
      return RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE;
    case Reason::kNotAssigned:
      return RD_KAFKA_RESP_ERR_ILLEGAL_GENERATION;
    case Reason::kUnknownGroup:
      return RD_KAFKA_RESP_ERR_GROUP_ID_NOT_FOUND;
    case Reason::kGroupNotEmpty:
      return RD_KAFKA_RESP_ERR_NON_EMPTY_GROUP;
    case Reason::kInstanceInUse:
      return RD_KAFKA_RESP_ERR_FENCED_INSTANCE_ID;
    case Reason::kTransactionAborted:
      return RD_KAFKA_RESP_ERR_INVALID_TXN_STATE;
    case Reason::kFenced:
      return RD_KAFKA_RESP_ERR__FENCED;
    case Reason::kUnsupported:
      return RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE;
    case Reason::kNotAuthorized:
      return RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED;
    case Reason::kDiskFull:
    case Reason::kReadOnly:
    case Reason::kIoError:
      return RD_KAFKA_RESP_ERR_KAFKA_STORAGE_ERROR;
    case Reason::kOutOfResources:
      return RD_KAFKA_RESP_ERR__CRIT_SYS_RESOURCE;
    case Reason::kCorruption:
      return RD_KAFKA_RESP_ERR__BAD_MSG;
    case Reason::kTimedOut:
      return RD_KAFKA_RESP_ERR__TIMED_OUT;
    default:
      return IsTransient(status) ? RD_KAFKA_RESP_ERR__TRANSPORT : RD_KAFKA_RESP_ERR__FAIL;
  }
}

bool IsEngineGone(const absl::Status& status) { return absl::IsCancelled(status); }

bool IsTransient(const absl::Status& status) {
  const Reason reason = ReasonOf(status);
  return IsEngineGone(status) || reason == Reason::kPartitionOffline ||
         reason == Reason::kNotEnoughReplicas || reason == Reason::kNoMajority ||
         reason == Reason::kTimedOut || reason == Reason::kDisconnected ||
         reason == Reason::kDirectoryLocked;
}

int SetLastError(Code code) {
  last_error = code;
  if (code == kNoError) return 0;
  const auto* const known = std::ranges::find(kErrnos, code, &ErrnoOfCode::code);
  errno = known != kErrnos.end() ? known->number : EINVAL;
  return -1;
}

extern "C" {

void rd_kafka_get_err_descs(const rd_kafka_err_desc** errdescs, size_t* cntp) {
  *errdescs = AllCodes().data();
  *cntp = AllCodes().size();
}
const char* rd_kafka_err2str(Code err) { return TextOfCode(err, &rd_kafka_err_desc::desc); }
const char* rd_kafka_err2name(Code err) { return TextOfCode(err, &rd_kafka_err_desc::name); }
Code rd_kafka_last_error() { return last_error; }
int rd_kafka_errno() { return errno; }
Code rd_kafka_errno2err(int errnox) {
  const auto* const known = std::ranges::find(kErrnos, errnox, &ErrnoOfCode::number);
  return known != kErrnos.end() ? known->code : RD_KAFKA_RESP_ERR__FAIL;
}

rd_kafka_error_t* rd_kafka_error_new(Code code, const char* fmt, ...) {
  char* text = nullptr;
  va_list arguments;
  va_start(arguments, fmt);
  if (fmt == nullptr || vasprintf(&text, fmt, arguments) < 0) text = nullptr;
  va_end(arguments);
  auto* const failure = new Failure(code, std::string(Text(text)));
  std::free(text);
  return failure->handle();
}
void rd_kafka_error_destroy(rd_kafka_error_t* error) {
  if (error != nullptr) delete &Failure::Of(error);
}
Code rd_kafka_error_code(const rd_kafka_error_t* error) {
  return error != nullptr ? Failure::Of(error).code : kNoError;
}
const char* rd_kafka_error_name(const rd_kafka_error_t* error) {
  return error != nullptr ? rd_kafka_err2name(Failure::Of(error).code) : "";
}
const char* rd_kafka_error_string(const rd_kafka_error_t* error) {
  if (error == nullptr) return "";
  const Failure& failure = Failure::Of(error);
  return failure.text.empty() ? rd_kafka_err2str(failure.code) : failure.text.c_str();
}
int rd_kafka_error_is_fatal(const rd_kafka_error_t* error) {
  return IsKind(error, Failure::Kind::kFatal);
}
int rd_kafka_error_is_retriable(const rd_kafka_error_t* error) {
  return IsKind(error, Failure::Kind::kRetriable);
}
int rd_kafka_error_txn_requires_abort(const rd_kafka_error_t* error) {
  return IsKind(error, Failure::Kind::kAbortable);
}

}  // extern "C"
}  // namespace inlog::internal::rdkafka
