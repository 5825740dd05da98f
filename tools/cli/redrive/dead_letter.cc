#include "cli/redrive/dead_letter.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "cli/text.h"
#include "inlog/listener.h"

namespace inlog::cli {

std::string_view LetterHeader(const RecordView& letter, std::string_view key) {
  return letter.headers.Find(key).value_or(Header()).value.value_or("");
}

absl::StatusOr<Record> OriginalOf(const RecordView& letter) {
  Record record{.topic = LetterHeader(letter, kDeadLetterTopic),
                .key = letter.key,
                .value = letter.value,
                .headers = letter.headers.ToVector()};
  if (record.topic.empty() ||
      !absl::SimpleAtoi(ForAbseil(LetterHeader(letter, kDeadLetterPartition)),
                        &record.partition.emplace())) {
    return Invalid("it lacks the header %s or %s", kDeadLetterTopic, kDeadLetterPartition);
  }
  // Remove only the last of each. The original may itself be a letter from another listener.
  for (const std::string_view key : {kDeadLetterTopic, kDeadLetterPartition, kDeadLetterOffset,
                                     kDeadLetterTimestamp, kDeadLetterGroup, kDeadLetterError}) {
    const auto last = std::find_if(record.headers.rbegin(), record.headers.rend(),
                                   [&](const Header& header) { return header.key == key; });
    if (last != record.headers.rend()) record.headers.erase(std::next(last).base());
  }
  return record;
}

std::vector<Flag> LetterFilter::flags() {
  return Joined(
      {
          {"--original-topic", "NAME", &original_topic_, "Only letters that came from this topic"},
          {"--group", "NAME", &group_, "... that this group gave up on"},
          {"--key", "TEXT", &key_, "... that have this key"},
          {"--error", "TEXT", &error_, "... whose error contains this text"},
          {"--partition", "N", &partition_, "... in this partition of the dead-letter topic"},
          {"--offset", "N", &offset_, "... at this offset of that partition"},
      },
      times_.flags());
}

absl::Status LetterFilter::Prepare() {
  INLOG_RETURN_IF_ERROR(times_.Prepare());
  return FirstMistake({{offset_ && !partition_, "--offset needs --partition"}});
}

bool LetterFilter::Matches(const RecordView& letter) const {
  return (!original_topic_ || LetterHeader(letter, kDeadLetterTopic) == *original_topic_) &&
         (!group_ || LetterHeader(letter, kDeadLetterGroup) == *group_) &&
         (!key_ || letter.key == std::string_view(*key_)) &&
         (!error_ ||
          LetterHeader(letter, kDeadLetterError).find(*error_) != std::string_view::npos) &&
         (!partition_ || letter.partition == *partition_) &&
         (!offset_ || letter.offset == *offset_) && times_.Contains(letter.timestamp_ms);
}

}  // namespace inlog::cli
