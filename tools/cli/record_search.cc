#include "cli/record_search.h"

#include <algorithm>
#include <queue>
#include <utility>

#include "cli/interrupt.h"
#include "inlog/status.h"

namespace inlog::cli {

// Walks from the end of a partition towards its start. Subtracting from the end offset would not
// do: compaction, transactions' markers and aborted records leave offsets without a record.
class RecordSearch::BackwardReader {
 public:
  BackwardReader(TopicPartition partition, OffsetRange range)
      : partition_(std::move(partition)), unread_(range), start_(range.end) {}

  // The timestamp of the last matching record that has not been taken, if there is one.
  absl::StatusOr<std::optional<int64_t>> Peek(Consumer& consumer, const RecordSearch& search) {
    while (found_.empty() && unread_.start < unread_.end && !Interrupted()) {
      const OffsetRange unread = unread_;
      INLOG_ASSIGN_OR_RETURN(const Records records, ReadStep(consumer, search));
      for (const RecordView& record : records) {
        if (record.offset >= unread.start && search.Matches(record))
          found_.push_back({record.offset, record.timestamp_ms});
      }
      std::ranges::sort(found_, {}, &Candidate::offset);
      step_ = std::min(2 * step_, kStepMax);
    }
    return found_.empty() ? std::nullopt : std::optional(found_.back().timestamp_ms);
  }

  // Takes the record that Peek has found.
  void Take() {
    start_ = found_.back().offset;
    found_.pop_back();
  }

  const TopicPartition& partition() const { return partition_; }
  // The offset of the earliest record taken, or else the end.
  Offset start() const { return start_; }

 private:
  static constexpr int64_t kStepMax = 4096;

  struct Candidate {
    Offset offset = 0;
    int64_t timestamp_ms = 0;
  };

  // Reads the last records of `unread_`, and shortens that range.
  absl::StatusOr<Records> ReadStep(Consumer& consumer, const RecordSearch& search) {
    const Offset end = unread_.end;
    if (search.index_ == nullptr) {
      unread_.end = std::max(unread_.start, end - step_);
      return consumer.Read(partition_, {unread_.end, end});
    }
    INLOG_ASSIGN_OR_RETURN(Records records,
                           search.index_->ReadKey({.topic = partition_.topic,
                                                   .partition = partition_.partition,
                                                   .key = *search.key_,
                                                   .from = end - 1,
                                                   .direction = Direction::kBackward,
                                                   .limit = static_cast<size_t>(step_)}));
    unread_.end = std::ssize(records) < step_ ? unread_.start : records.back().offset;
    return records;
  }

  TopicPartition partition_;
  OffsetRange unread_;
  Offset start_;
  int64_t step_ = 16;
  std::vector<Candidate> found_;
};

// Takes --last records, each time from the partition whose last record is the newest.
absl::Status RecordSearch::TakeNewest(Consumer& consumer,
                                      std::vector<BackwardReader>& readers) const {
  std::priority_queue<std::pair<int64_t, size_t>> newest;
  const auto offer = [&](size_t index) -> absl::Status {
    INLOG_ASSIGN_OR_RETURN(const std::optional<int64_t> time, readers[index].Peek(consumer, *this));
    if (time) newest.emplace(*time, index);
    return absl::OkStatus();
  };
  for (size_t i = 0; i < readers.size(); ++i) INLOG_RETURN_IF_ERROR(offer(i));
  for (int64_t count = last_.value_or(0); count > 0 && !newest.empty(); --count) {
    const size_t index = newest.top().second;
    newest.pop();
    readers[index].Take();
    if (count > 1) INLOG_RETURN_IF_ERROR(offer(index));
  }
  return absl::OkStatus();
}

std::vector<Flag> RecordSearch::flags() {
  return Joined({{"--last", "N", &last_, "Only the N newest records of all partitions together"}},
                range_.flags());
}

void RecordSearch::SelectKey(std::string key, Cluster* index, bool follows) {
  key_ = std::move(key);
  index_ = index;
  follows_ = follows;
}

absl::Status RecordSearch::Start(Consumer& consumer, bool seeks) {
  std::vector<BackwardReader> readers;
  for (const TopicPartition& partition : consumer.assignment()) {
    INLOG_ASSIGN_OR_RETURN(OffsetRange offsets, consumer.Offsets(partition));
    if (range_.from_ms()) {
      INLOG_ASSIGN_OR_RETURN(
          const std::optional<Offset> first,
          consumer.OffsetForTime(partition,
                                 absl::FromUnixMillis(std::max<int64_t>(0, *range_.from_ms()))));
      offsets.start = first.value_or(offsets.end);
    }
    ends_[partition] = offsets.end;
    if (last_) readers.emplace_back(partition, offsets);
    if (seeks) INLOG_RETURN_IF_ERROR(consumer.Seek(partition, offsets.start));
  }
  if (index_ != nullptr) unsearched_ = ends_;
  INLOG_RETURN_IF_ERROR(TakeNewest(consumer, readers));
  for (const BackwardReader& reader : readers)
    INLOG_RETURN_IF_ERROR(consumer.Seek(reader.partition(), reader.start()));
  return absl::OkStatus();
}

absl::StatusOr<Records> RecordSearch::Poll(Consumer& consumer, absl::Duration timeout) {
  while (!unsearched_.empty()) {
    const auto& [partition, end] = *unsearched_.begin();
    INLOG_ASSIGN_OR_RETURN(const Position position, consumer.GetPosition(partition));
    if (position.offset >= end) {
      unsearched_.erase(unsearched_.begin());
      continue;
    }
    INLOG_ASSIGN_OR_RETURN(Records page, ReadByKey(consumer, partition, {position.offset, end}));
    if (!page.empty()) return page;
  }
  return consumer.Poll(timeout);
}

absl::StatusOr<Records> RecordSearch::ReadByKey(Consumer& consumer, const TopicPartition& partition,
                                                OffsetRange range) {
  constexpr size_t kPageRecords = 1000;
  const Offset end = range.end;
  KeyQuery query{.topic = partition.topic,
                 .partition = partition.partition,
                 .key = *key_,
                 .from = range.start,
                 .limit = kPageRecords};
  absl::StatusOr<Records> records = index_->ReadKey(query);
  // The records before damage come first, as they do from a poll.
  while (UnreadableRange(records.status()) && (query.limit /= 2) > 0)
    records = index_->ReadKey(query);
  INLOG_RETURN_IF_ERROR(records.status());
  // Records past `end` may be past what the consumer can see, so they are left for it to read.
  const auto past = std::ranges::find_if(
      *records, [&](const RecordView& record) { return record.offset >= end; });
  const bool has_more = past == records->end() && records->size() == query.limit;
  INLOG_RETURN_IF_ERROR(consumer.Seek(partition, has_more ? records->back().offset + 1 : end));
  std::vector<RecordView> before_end(records->begin(), past);
  return Records(std::move(before_end), {std::make_shared<const Records>(*std::move(records))});
}

std::vector<RecordView> RecordSearch::Matching(const Records& records) const {
  const auto is_before_end = [&](const RecordView& record) {
    const auto end = ends_.find(record.topic_partition());
    return end != ends_.end() && record.offset < end->second;
  };
  std::vector<RecordView> matching;
  for (const RecordView& record : records) {
    if (Matches(record) && (!has_end() || is_before_end(record))) matching.push_back(record);
  }
  return matching;
}

absl::StatusOr<bool> RecordSearch::Finished(Consumer& consumer) {
  if (!has_end()) return false;
  for (; !ends_.empty(); ends_.erase(ends_.begin())) {
    const absl::StatusOr<Position> position = consumer.GetPosition(ends_.begin()->first);
    // The consumer gives up a topic that matched a pattern and was deleted.
    if (ReasonOf(position.status()) == Reason::kNotAssigned) continue;
    INLOG_RETURN_IF_ERROR(position.status());
    if (position->offset < ends_.begin()->second) return false;
  }
  return true;
}

}  // namespace inlog::cli
