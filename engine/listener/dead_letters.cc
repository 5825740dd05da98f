#include "listener/dead_letters.h"

#include "listener/failure.h"

namespace inlog::internal {

absl::StatusOr<DeadLetters> DeadLetters::Open(Cluster& cluster, const ListenerOptions& options) {
  DeadLetters letters;
  if (options.dead_letter_topic.empty()) return letters;
  // A misspelt name should not wait for the first failure to be found.
  absl::Status exists = cluster.admin().DescribeTopic(options.dead_letter_topic).status();
  if (!exists.ok()) return exists;
  absl::StatusOr<std::unique_ptr<Producer>> producer = cluster.NewProducer();
  if (!producer.ok()) return producer.status();
  letters.topic_ = options.dead_letter_topic;
  letters.group_ = options.group;
  letters.producer_ = *std::move(producer);
  return letters;
}

absl::Status DeadLetters::Write(const RecordView& record, const absl::Status& error) const {
  // The member's other partitions wait meanwhile.
  constexpr absl::Duration kTimeout = absl::Seconds(10);
  const std::string partition = std::to_string(record.partition);
  const std::string offset = std::to_string(record.offset);
  const std::string timestamp = std::to_string(record.timestamp_ms);
  const std::string text = ErrorText(error);
  Record letter{.topic = topic_,
                .key = record.key,
                .value = record.value,
                .headers = record.headers.ToVector()};
  letter.headers.insert(letter.headers.end(), {{kDeadLetterTopic, record.topic},
                                               {kDeadLetterPartition, partition},
                                               {kDeadLetterOffset, offset},
                                               {kDeadLetterTimestamp, timestamp},
                                               {kDeadLetterGroup, group_},
                                               {kDeadLetterError, text}});
  return producer_->Append(letter, {.timeout = kTimeout}).status();
}

}  // namespace inlog::internal
