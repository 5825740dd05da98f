#include "mirror/progress_topic.h"

#include <algorithm>

#include "inlog/status.h"
#include "inlog/status_macros.h"

namespace inlog::internal {

absl::Status ProgressTopic::CreateIfAbsent(int32_t replication_factor) {
  // Segments are small because compaction leaves the last one alone.
  return target_.admin().CreateTopicIfAbsent(
      {.name = kName,
       .replication_factor = replication_factor,
       .settings = {{"cleanup.policy", "compact"}, {"segment.bytes", "16777216"}}});
}

absl::Status ProgressTopic::Write(Producer& writer, const CommittedOffset& row) const {
  return writer.Send({.topic = kName,
                      .partition = 0,
                      .key = key_prefix_ + std::to_string(row.partition.partition),
                      .value = row.metadata});
}

absl::Status ProgressTopic::Load() {
  INLOG_ASSIGN_OR_RETURN(reader_, target_.NewConsumer({}));
  const TopicPartition partition{kName, 0};
  INLOG_ASSIGN_OR_RETURN(const OffsetRange offsets, reader_->Offsets(partition));
  INLOG_RETURN_IF_ERROR(reader_->Assign({partition}));
  constexpr absl::Duration kPatience = absl::Seconds(30);
  Runtime& runtime = target_.runtime();
  std::map<std::string, std::string> rows;
  for (Instant give_up = runtime.Now() + kPatience;;) {
    INLOG_ASSIGN_OR_RETURN(const Position position, reader_->GetPosition(partition));
    if (position.offset >= offsets.end) break;
    if (runtime.Now() >= give_up)
      return MakeError(Reason::kTimedOut, "cannot read " + partition.ToString());
    INLOG_ASSIGN_OR_RETURN(const Records records, reader_->Poll(absl::Milliseconds(20)));
    if (!records.empty()) give_up = runtime.Now() + kPatience;
    for (const RecordView& row : records) {
      if (row.key.value_or("").starts_with(key_prefix_))
        rows[std::string(*row.key)] = row.value.value_or("");
    }
  }
  rows_ = std::move(rows);
  return reader_->Unsubscribe();
}

absl::StatusOr<std::optional<CommittedOffset>> ProgressTopic::Find(const TopicDescription& topic,
                                                                   int32_t partition) {
  if (!rows_) INLOG_RETURN_IF_ERROR(Load());
  const std::string& text = (*rows_)[key_prefix_ + std::to_string(partition)];
  const std::optional<MirrorProgress> progress = MirrorProgress::Parse(text);
  if (!progress || progress->empty()) return std::nullopt;
  // A row outlives its topic, and Kafka gives no topic ids. So check that the last record that was
  // copied is where the row says.
  const CommittedOffset row{{topic.name, partition}, progress->target_end(), text};
  INLOG_ASSIGN_OR_RETURN(const OffsetRange offsets, reader_->Offsets(row.partition));
  if (offsets.end < row.offset) return std::nullopt;
  INLOG_ASSIGN_OR_RETURN(const Records last,
                         reader_->Read(row.partition, {row.offset - 1, row.offset}));
  // It may instead be a record of an aborted transaction, unless retention has deleted it.
  if (last.empty() && offsets.start < row.offset) return std::nullopt;
  const auto stamping = topic.effective_settings.find("message.timestamp.type");
  const bool keeps_timestamps =
      stamping == topic.effective_settings.end() || stamping->second == "CreateTime";
  // A timestamp of 0 was written as 1.
  if (keeps_timestamps && !last.empty() &&
      std::max<int64_t>(progress->timestamp_ms().value_or(last[0].timestamp_ms), 1) !=
          std::max<int64_t>(last[0].timestamp_ms, 1))
    return std::nullopt;
  return row;
}

}  // namespace inlog::internal
