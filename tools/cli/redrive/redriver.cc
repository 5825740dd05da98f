#include "cli/redrive/redriver.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "cli/console.h"
#include "cli/interrupt.h"
#include "cli/text.h"
#include "inlog/status.h"

namespace inlog::cli {
namespace {

// It is not a flag, because a run under another name would send every letter again.
constexpr char kRedriveGroup[] = "inlog-redrive";
constexpr int64_t kLettersPerTransaction = 1000;
// How often in a row a step may fail, if it can succeed later.
constexpr int kRedriveTriesMax = 50;
constexpr absl::Duration kRedrivePause = absl::Milliseconds(100);

absl::Status InDoubt(const absl::Status& cause, size_t letters) {
  return absl::UnknownError(absl::StrFormat(
      "%s\n%d more letters may have been sent. Run the command again: it repeats none.",
      cause.message(), letters));
}

}  // namespace

absl::Status Redriver::Run() {
  for (int failures = 0;;) {
    const int64_t before = sent_;
    const absl::Status status = Attempt();
    producer_.reset();  // Aborts a transaction that is still open.
    failures = sent_ > before ? 0 : failures + 1;
    if (ReasonOf(status) == Reason::kFenced)
      return Invalid("another redrive of %s has taken over", topic_);
    const bool may_pass = ReasonOf(status) == Reason::kTransactionAborted ||
                          ReasonOf(status) == Reason::kDisconnected;
    if (!may_pass || dry_run_ || failures == kRedriveTriesMax || Interrupted()) {
      if (doubt_) return InDoubt(status, doubt_->letters);
      return may_pass && Interrupted() ? absl::OkStatus() : status;
    }
    INLOG_RETURN_IF_ERROR(cluster_.runtime().Sleep(kRedrivePause));
  }
}

absl::Status Redriver::Attempt() {
  INLOG_ASSIGN_OR_RETURN(const TopicDescription topic, cluster_.admin().DescribeTopic(topic_));
  if (filter_.partition() >= std::ssize(topic.partitions))
    return Invalid("topic %s has no partition %d", topic_, *filter_.partition());
  if (!dry_run_) {
    // Open the producer before reading any progress. That ends the transaction of a run that was
    // killed, and fences a run that is still going.
    constexpr size_t kIdBytesMax = 255;
    const std::string id = absl::StrFormat("%s-%s", kRedriveGroup, topic_).substr(0, kIdBytesMax);
    INLOG_ASSIGN_OR_RETURN(producer_, cluster_.NewProducer({.transactional_id = id}));
  }
  INLOG_ASSIGN_OR_RETURN(consumer_, cluster_.NewConsumer({.group = kRedriveGroup}));
  INLOG_ASSIGN_OR_RETURN(ledger_, RedriveLedger::Load(cluster_.admin(), *consumer_, topic));
  if (ledger_.incomplete() && !dry_run_) {
    // Kafka writes a transaction's markers some time after the commit has returned.
    return MakeError(Reason::kTransactionAborted,
                     "an earlier transaction is still open in " + ledger_.topic());
  }
  INLOG_RETURN_IF_ERROR(SettleDoubt());
  for (const PartitionDescription& each : topic.partitions) {
    if (filter_.partition().value_or(each.partition) != each.partition) continue;
    const TopicPartition partition = {topic_, each.partition};
    INLOG_ASSIGN_OR_RETURN(const OffsetRange offsets, consumer_->Offsets(partition));
    ends_.try_emplace(partition, offsets.end);
  }
  for (const auto& [partition, end] : ends_) INLOG_RETURN_IF_ERROR(Drain(partition, end));
  return absl::OkStatus();
}

// A transaction sends all of its letters or none, so its first letter shows the outcome.
absl::Status Redriver::SettleDoubt() {
  if (!doubt_) return absl::OkStatus();
  const TopicPartition partition = {topic_, doubt_->partition};
  const Offset first = doubt_->first;
  INLOG_ASSIGN_OR_RETURN(const std::optional<CommittedOffset> committed,
                         consumer_->Committed(partition));
  INLOG_ASSIGN_OR_RETURN(const Records letter, consumer_->Read(partition, {first, first + 1}));
  if ((committed && committed->offset > first) || (!letter.empty() && ledger_.Has(letter[0])))
    sent_ += static_cast<int64_t>(doubt_->letters);
  doubt_.reset();
  return absl::OkStatus();
}

absl::Status Redriver::Drain(const TopicPartition& partition, Offset end) {
  INLOG_ASSIGN_OR_RETURN(const std::optional<CommittedOffset> committed,
                         consumer_->Committed(partition));
  INLOG_ASSIGN_OR_RETURN(const OffsetRange offsets, consumer_->Offsets(partition));
  INLOG_ASSIGN_OR_RETURN(
      const Offset resumed,
      committed ? committed->offset : ledger_.StartWithoutCommit(partition, *consumer_));
  Offset stored = std::max(offsets.start, resumed);
  std::optional<Offset> first_waiting;
  for (Offset next = stored; next < end && !Interrupted();) {
    const OffsetRange range = {next, std::min(end, next + kLettersPerTransaction)};
    next = range.end;
    INLOG_ASSIGN_OR_RETURN(const Records letters, consumer_->Read(partition, range));
    std::vector<Delivery> deliveries;
    const RecordView* before_waiting = nullptr;
    for (const RecordView& letter : letters) {
      if (!ledger_.Has(letter)) {
        INLOG_ASSIGN_OR_RETURN(std::optional<Record> original, Choose(letter));
        if (original) {
          deliveries.push_back({&letter, *std::move(original)});
        } else if (!first_waiting) {
          first_waiting = letter.offset;
        }
      }
      if (!first_waiting) before_waiting = &letter;
    }
    const Offset waiting = first_waiting.value_or(next);
    if (dry_run_) {
      for (const Delivery& delivery : deliveries) dry_run_(*delivery.letter);
    } else if (!deliveries.empty() || waiting > stored) {
      INLOG_RETURN_IF_ERROR(Send(deliveries, {partition, waiting}, before_waiting));
      stored = waiting;
    }
    sent_ += std::ssize(deliveries);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::optional<Record>> Redriver::Choose(const RecordView& letter) {
  // A wrong --topic makes every record a refusal. The command ends with their number.
  constexpr size_t kRefusalsShown = 20;
  if (!filter_.Matches(letter)) return std::nullopt;
  const auto refuse = [&](absl::string_view cause) {
    if (refused_.emplace(letter.partition, letter.offset).second &&
        refused_.size() <= kRefusalsShown) {
      PrintError(Invalid("cannot send back offset %d of %s: %s", letter.offset,
                         letter.topic_partition().ToString(), cause));
    }
    return std::nullopt;
  };
  absl::StatusOr<Record> original = OriginalOf(letter);
  if (!original.ok()) return refuse(original.status().message());
  if (to_topic_) original->topic = *to_topic_;
  // A write that fails would abort the other letters' transaction, so find such letters first.
  INLOG_ASSIGN_OR_RETURN(const Destination destination, DestinationOf(original->topic));
  // The letters of one partition stay together, and so keep their order.
  if (to_topic_ && destination.partitions > 0)
    *original->partition %= static_cast<int32_t>(destination.partitions);
  if (*original->partition < 0 ||
      std::cmp_greater_equal(*original->partition, destination.partitions)) {
    return refuse(absl::StrFormat("there is no partition %d of topic %.300s", *original->partition,
                                  OneLine(original->topic)));
  }
  if (internal::PayloadSize(*original) > destination.record_bytes_max) {
    return refuse(
        absl::StrFormat("it is larger than the max.message.bytes of %s", original->topic));
  }
  return *std::move(original);
}

absl::StatusOr<Redriver::Destination> Redriver::DestinationOf(std::string_view topic) {
  if (const auto known = destinations_.find(topic); known != destinations_.end())
    return known->second;
  absl::StatusOr<TopicDescription> found = cluster_.admin().DescribeTopic(topic);
  const Reason reason = ReasonOf(found.status());
  Destination destination;
  if (reason != Reason::kUnknownTopic && reason != Reason::kInvalidTopicName) {
    INLOG_RETURN_IF_ERROR(found.status());
    destination.partitions = found->partitions.size();
    if (size_t limit = 0; absl::SimpleAtoi(found->effective_settings["max.message.bytes"], &limit))
      destination.record_bytes_max = limit;
  }
  return destinations_[std::string(topic)] = destination;
}

absl::Status Redriver::Send(const std::vector<Delivery>& deliveries, const CommittedOffset& waiting,
                            const RecordView* before_waiting) {
  INLOG_RETURN_IF_ERROR(producer_->BeginTransaction());
  for (const Delivery& delivery : deliveries) {
    INLOG_RETURN_IF_ERROR(producer_->Send(delivery.original));
    if (delivery.letter->offset > waiting.offset)
      INLOG_RETURN_IF_ERROR(ledger_.Add(*delivery.letter, cluster_.admin(), *producer_));
  }
  INLOG_RETURN_IF_ERROR(
      ledger_.ForgetBefore(waiting.partition.partition, waiting.offset, *producer_));
  if (before_waiting != nullptr)
    INLOG_RETURN_IF_ERROR(ledger_.NoteAllSentUpTo(*before_waiting, cluster_.admin(), *producer_));
  INLOG_RETURN_IF_ERROR(producer_->AddOffsets(*consumer_, std::vector{waiting}));
  absl::Status committed = producer_->CommitTransaction();
  // While the outcome is not known, calling again asks for it.
  for (int tries = 1; !committed.ok() && MayBeWritten(committed); ++tries) {
    // The next holder does not know the transaction, but the next attempt reads what it stored.
    if (ReasonOf(committed) == Reason::kDisconnected) {
      if (!deliveries.empty())
        doubt_ = {waiting.partition.partition, deliveries[0].letter->offset, deliveries.size()};
      break;
    }
    if (tries == kRedriveTriesMax || Interrupted()) return InDoubt(committed, deliveries.size());
    INLOG_RETURN_IF_ERROR(cluster_.runtime().Sleep(kRedrivePause));
    committed = producer_->CommitTransaction();
  }
  return committed;
}

}  // namespace inlog::cli
