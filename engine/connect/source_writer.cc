#include "connect/source_writer.h"

#include "absl/strings/numbers.h"
#include "base/formatted.h"
#include "connect/common.h"
#include "connect/position_topic.h"
#include "inlog/status_macros.h"
#include "listener/failure.h"

namespace inlog::connect {
namespace {

// Leaves `number` as it is if the topic has no such setting.
template <typename Number>
void ReadSetting(const TopicDescription& topic, const char* name, Number& number) {
  const auto found = topic.effective_settings.find(name);
  Number parsed = 0;
  if (found != topic.effective_settings.end() && absl::SimpleAtoi(found->second, &parsed))
    number = parsed;
}

// Trying again cannot mend these.
absl::Status PermanentIfRefused(const absl::Status& error) {
  switch (ReasonOf(error)) {
    case Reason::kInvalidArgument:
    case Reason::kInvalidTopicName:
    case Reason::kRecordTooLarge:
    case Reason::kUnknownTopic:
    case Reason::kUnknownPartition:
    case Reason::kUnsupported:
    case Reason::kNotAuthorized:
      return Permanent(error);
    default:
      return error;
  }
}

}  // namespace

absl::StatusOr<SourcePositions> SourceWriter::Recover() {
  Clear();
  limits_.clear();
  // If a commit is in doubt, creating a producer settles it.
  if (producer_ != nullptr && !producer_->AbortTransaction().ok()) producer_ = nullptr;
  if (producer_ == nullptr) {
    if (claim_) {
      INLOG_RETURN_IF_ERROR(CheckClaim(cluster_, options_.name, *claim_));
    } else {
      INLOG_ASSIGN_OR_RETURN(claim_, Claim(cluster_, options_.name));
    }
    // Without a linger, the sending thread takes a few records at a time. A commit ends the linger.
    INLOG_ASSIGN_OR_RETURN(
        producer_, cluster_.NewProducer(
                       {.linger = absl::Milliseconds(5), .transactional_id = IdOf(options_.name)}));
  }
  return ReadSettledPositions(cluster_, options_.name);
}

absl::StatusOr<SourceWriter::Tally> SourceWriter::Commit() {
  const std::string topic = PositionTopic(options_.name);
  for (const auto& [key, value] : positions_)
    INLOG_RETURN_IF_ERROR(Send({.topic = topic, .partition = 0, .key = key, .value = value}));
  INLOG_RETURN_IF_ERROR(refusal_);
  if (begun_) INLOG_RETURN_IF_ERROR(PermanentIfRefused(producer_->CommitTransaction()));
  for (const ListenerFailure& failure : failures_) Report(options_.on_failure, failure);
  const Tally tally = tally_;
  Clear();
  return tally;
}

void SourceWriter::Abort() {
  // Recover repeats the abort. This one only spares readers the wait until then.
  if (begun_) producer_->AbortTransaction().IgnoreError();
  Clear();
}

absl::Status SourceWriter::ExplainFencing(const absl::Status& fenced) {
  Clear();
  producer_ = nullptr;
  if (claim_) INLOG_RETURN_IF_ERROR(CheckClaim(cluster_, options_.name, *claim_));
  return MakeError(
      Reason::kTransactionAborted,
      internal::Formatted("the cluster has ended the transaction, as after a timeout: %s",
                          fenced.message()));
}

void SourceWriter::Clear() {
  begun_ = false;
  at_position_ = true;
  refusal_ = absl::OkStatus();
  positions_.clear();
  tally_ = {};
  failures_.clear();
}

absl::Status SourceWriter::Add(const Record& record) {
  if (!CheckFits(record).ok()) {
    limits_.clear();  // The topic may have changed.
    INLOG_RETURN_IF_ERROR(CheckFits(record));
  }
  INLOG_RETURN_IF_ERROR(Send(record));
  ++tally_.records;
  return absl::OkStatus();
}

absl::Status SourceWriter::Reject(NullableBytes input, const absl::Status& why) {
  if (broken()) return internal::Reworded(refusal_, {why.message().data(), why.message().size()});
  const std::string group = IdOf(options_.name);
  const std::string error = internal::ErrorText(why);
  const Record letter{.topic = options_.dead_letter_topic,
                      .value = input,
                      .headers = {{kDeadLetterGroup, group}, {kDeadLetterError, error}}};
  if (letter.topic.empty() || !CheckFits({.topic = letter.topic, .value = input}).ok())
    return Permanent(why);
  INLOG_RETURN_IF_ERROR(Send(letter));
  ++tally_.dead_letters;
  failures_.push_back({.outcome = ListenerFailure::Outcome::kDeadLettered, .error = why});
  return absl::OkStatus();
}

void SourceWriter::SetPosition(std::string key, std::optional<std::string> value) {
  positions_[std::move(key)] = std::move(value);
  at_position_ = true;
  ++changes_;
}

void SourceWriter::ReportGone(const absl::Status& what) {
  failures_.push_back({.step = ListenerFailure::Step::kRead,
                       .outcome = ListenerFailure::Outcome::kGone,
                       .error = what});
}

absl::Status SourceWriter::CheckFits(const Record& record) {
  auto found = limits_.find(record.topic);
  if (found == limits_.end()) {
    found = limits_.emplace(record.topic, Limits()).first;
    // If this fails, the write will say why.
    if (const auto topic = cluster_.admin().DescribeTopic(record.topic); topic.ok()) {
      found->second.partitions = std::ssize(topic->partitions);
      ReadSetting(*topic, "max.message.bytes", found->second.record_bytes);
      const auto type = topic->effective_settings.find("message.timestamp.type");
      if (type == topic->effective_settings.end() || type->second != "LogAppendTime")
        ReadSetting(*topic, "message.timestamp.after.max.ms", found->second.future_ms);
    }
  }
  Limits& limits = found->second;
  if (const size_t size = internal::PayloadSize(record); size > limits.record_bytes) {
    return Permanent(MakeError(
        Reason::kRecordTooLarge,
        internal::Formatted("the record has %d bytes, but max.message.bytes of '%s' is %d", size,
                            found->first, limits.record_bytes)));
  }
  if (record.partition && *record.partition >= limits.partitions) {
    return Permanent(MakeError(
        Reason::kUnknownPartition,
        internal::Formatted("topic '%s' has no partition %d", found->first, *record.partition)));
  }
  if (record.timestamp_ms > limits.known_fitting_ms) {
    if (*record.timestamp_ms - cluster_.runtime().WallTimeMs() > limits.future_ms) {
      return Permanent(
          MakeError(Reason::kInvalidArgument,
                    internal::Formatted("the timestamp %d is further ahead than "
                                        "message.timestamp.after.max.ms of '%s' allows",
                                        *record.timestamp_ms, found->first)));
    }
    limits.known_fitting_ms = *record.timestamp_ms;
  }
  return absl::OkStatus();
}

absl::Status SourceWriter::Send(const Record& record) {
  if (!begun_ && !broken()) {
    refusal_ = producer_->BeginTransaction();
    begun_ = refusal_.ok();
  }
  if (broken()) return refusal_;
  at_position_ = false;
  ++changes_;
  if (const absl::Status sent = producer_->Send(record); !sent.ok())
    refusal_ = PermanentIfRefused(sent);
  return refusal_;
}

}  // namespace inlog::connect
