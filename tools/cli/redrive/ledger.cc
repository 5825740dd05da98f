// An entry's key is "PARTITION:OFFSET" of the letter, and its value is the letter's identity.
// The entry "PARTITION:-1" is for the last letter before the group's offset, and its value is
// "OFFSET IDENTITY".
#include "cli/redrive/ledger.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "cli/errors.h"
#include "cli/text.h"
#include "inlog/status.h"

namespace inlog::cli {
namespace {

constexpr Offset kAllSentEntry = -1;

}  // namespace

absl::StatusOr<RedriveLedger> RedriveLedger::Load(Admin& admin, Consumer& consumer,
                                                  const TopicDescription& letters) {
  RedriveLedger ledger;
  ledger.spec_ = {.name = letters.name + ".redriven",
                  .replication_factor = letters.replication_factor,
                  .settings = {{"cleanup.policy", "compact"}}};
  ledger.letters_id_ = letters.id.ToString();
  ledger.offsets_expire_ = letters.id == TopicId();  // Only Kafka gives no topic id.
  const absl::StatusOr<TopicDescription> found = admin.DescribeTopic(ledger.topic());
  // If the name is too long, the ledger cannot exist. That matters only once it is needed.
  const Reason reason = ReasonOf(found.status());
  if (reason == Reason::kUnknownTopic || reason == Reason::kInvalidTopicName) return ledger;
  INLOG_RETURN_IF_ERROR(found.status());
  ledger.exists_ = true;
  const TopicPartition partition = {ledger.topic(), 0};
  INLOG_ASSIGN_OR_RETURN(const OffsetRange range, consumer.Offsets(partition));
  ledger.incomplete_ = range.end < found->partitions.front().offsets.end;
  constexpr int64_t kStep = 65'536;
  for (Offset first = range.start; first < range.end; first += kStep) {
    INLOG_ASSIGN_OR_RETURN(const Records entries,
                           consumer.Read(partition, {first, std::min(first + kStep, range.end)}));
    for (const RecordView& entry : entries) INLOG_RETURN_IF_ERROR(ledger.Apply(entry));
  }
  return ledger;
}

absl::Status RedriveLedger::Apply(const RecordView& entry) {
  const std::pair<absl::string_view, absl::string_view> parts =
      absl::StrSplit(ForAbseil(entry.key.value_or("")), absl::MaxSplits(':', 1));
  Place place;
  if (!absl::SimpleAtoi(parts.first, &place.first) ||
      !absl::SimpleAtoi(parts.second, &place.second)) {
    return Invalid(
        "redrive needs the topic %s for itself, but did not write the record at offset %d", topic(),
        entry.offset);
  }
  entry.value ? void(identities_[place] = *entry.value) : void(identities_.erase(place));
  return absl::OkStatus();
}

// An offset is used again if the topic is created again, or loses its newest records. Kafka gives
// no topic id, so the timestamp is needed too.
std::string RedriveLedger::IdentityOf(const RecordView& letter) const {
  return absl::StrCat(letters_id_, " ", letter.timestamp_ms);
}

bool RedriveLedger::Has(const RecordView& letter) const {
  const auto found = identities_.find({letter.partition, letter.offset});
  return found != identities_.end() && found->second == IdentityOf(letter);
}

absl::StatusOr<Offset> RedriveLedger::StartWithoutCommit(const TopicPartition& partition,
                                                         Consumer& consumer) const {
  const auto found = identities_.find({partition.partition, kAllSentEntry});
  if (found == identities_.end()) return 0;
  const std::pair<std::string, std::string> parts =
      absl::StrSplit(found->second, absl::MaxSplits(' ', 1));
  Offset last = 0;
  if (!absl::SimpleAtoi(parts.first, &last) || last < 0 || last == INT64_MAX)
    return Invalid("redrive needs the topic %s for itself, but did not write all of it", topic());
  INLOG_ASSIGN_OR_RETURN(const Records letter, consumer.Read(partition, {last, last + 1}));
  return !letter.empty() && IdentityOf(letter[0]) == parts.second ? last + 1 : 0;
}

absl::Status RedriveLedger::Write(Place place, const std::string& value, Admin& admin,
                                  Producer& producer) {
  if (!exists_) INLOG_RETURN_IF_ERROR(admin.CreateTopicIfAbsent(spec_));
  exists_ = true;
  return producer.Send({.topic = topic(),
                        .partition = 0,
                        .key = absl::StrCat(place.first, ":", place.second),
                        .value = value});
}

absl::Status RedriveLedger::Add(const RecordView& letter, Admin& admin, Producer& producer) {
  return Write({letter.partition, letter.offset}, IdentityOf(letter), admin, producer);
}

absl::Status RedriveLedger::NoteAllSentUpTo(const RecordView& letter, Admin& admin,
                                            Producer& producer) {
  if (!offsets_expire_) return absl::OkStatus();
  return Write({letter.partition, kAllSentEntry},
               absl::StrCat(letter.offset, " ", IdentityOf(letter)), admin, producer);
}

absl::Status RedriveLedger::ForgetBefore(int32_t partition, Offset offset, Producer& producer) {
  const auto end = identities_.lower_bound({partition, offset});
  for (auto entry = identities_.lower_bound({partition, 0}); entry != end;
       entry = identities_.erase(entry)) {
    INLOG_RETURN_IF_ERROR(
        producer.Send({.topic = topic(),
                       .partition = 0,
                       .key = absl::StrCat(partition, ":", entry->first.second)}));
  }
  return absl::OkStatus();
}

}  // namespace inlog::cli
