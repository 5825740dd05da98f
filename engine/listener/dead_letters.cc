#include "listener/dead_letters.h"

#include <algorithm>
#include <array>

#include "base/check.h"
#include "inlog/status_macros.h"

namespace inlog::internal {

std::vector<Header> DeadLetterHeaders(const RecordView& record, std::string_view group,
                                      std::string error, std::vector<std::string>& texts) {
  texts = {std::to_string(record.partition), std::to_string(record.offset),
           std::to_string(record.timestamp_ms), std::move(error)};
  std::vector<Header> headers = record.headers.ToVector();
  std::array<Header, 6> added = {{{kDeadLetterTopic, record.topic},
                                  {kDeadLetterPartition, texts[0]},
                                  {kDeadLetterOffset, texts[1]},
                                  {kDeadLetterTimestamp, texts[2]},
                                  {kDeadLetterGroup, group},
                                  {kDeadLetterError, texts[3]}}};
  // A letter that was sent back to its topic keeps its first origin, and gets no second set of
  // headers. A letter from another topic keeps that set, so that it can be sent back step by step.
  const auto earlier = std::ranges::find(headers, added[0]);
  for (Header& origin : std::span(added).first(4)) {
    const auto first = std::ranges::find(earlier, headers.end(), origin.key, &Header::key);
    if (first != headers.end()) origin = *first;
  }
  headers.erase(std::remove_if(earlier, headers.end(), IsDeadLetterHeader), headers.end());
  headers.insert(headers.end(), added.begin(), added.end());
  return headers;
}

absl::StatusOr<DeadLetters> DeadLetters::Open(Cluster& cluster, const ListenerOptions& options) {
  DeadLetters letters;
  // A share group writes its own dead letters.
  if (options.dead_letter_topic.empty() || options.sharing != Sharing::kNone) return letters;
  // Report a misspelt topic name now, and not when the first record fails.
  INLOG_RETURN_IF_ERROR(cluster.admin().DescribeTopic(options.dead_letter_topic).status());
  INLOG_ASSIGN_OR_RETURN(letters.producer_, cluster.NewProducer());
  letters.topic_ = options.dead_letter_topic;
  letters.group_ = options.group;
  return letters;
}

absl::Status DeadLetters::Write(const RecordView& record, const absl::Status& error) const {
  INLOG_CHECK(Accepts(record));
  // The write is limited because the member's other partitions wait for it.
  constexpr absl::Duration kTimeout = absl::Seconds(10);
  std::vector<std::string> texts;
  Record letter{.topic = topic_,
                .key = record.key,
                .value = record.value,
                .headers = DeadLetterHeaders(record, group_, ErrorText(error), texts)};
  while (true) {
    absl::Status written = producer_->Append(letter, {.timeout = kTimeout}).status();
    if (ReasonOf(written) != Reason::kRecordTooLarge || letter.headers.empty() ||
        !IsDeadLetterHeader(letter.headers.back()))
      return written;
    // Kafka counts these headers against the limit, which the record itself may fit.
    letter.headers.pop_back();
  }
}

}  // namespace inlog::internal
