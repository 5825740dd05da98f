#include "cli/record_search.h"

#include <algorithm>
#include <queue>
#include <utility>

#include "cli/interrupt.h"
#include "inlog/status.h"

namespace inlog::cli {
namespace {

// Walks from the end of a partition towards its start. Subtracting from the end offset would not
// do: compaction, transactions' markers and aborted records leave offsets without a record.
class BackwardReader {
 public:
  BackwardReader(TopicPartition partition, OffsetRange range)
      : partition_(std::move(partition)), unread_(range), start_(range.end) {}

  // The timestamp of the last record in `times` that has not been taken, if there is one.
  absl::StatusOr<std::optional<int64_t>> Peek(Consumer& consumer, const TimeRange& times) {
    while (found_.empty() && unread_.start < unread_.end && !Interrupted()) {
      const Offset first = std::max(unread_.start, unread_.end - step_);
      INLOG_ASSIGN_OR_RETURN(const Records records,
                             consumer.Read(partition_, {first, unread_.end}));
      for (const RecordView& record : records) {
        if (times.Contains(record.timestamp_ms))
          found_.push_back({record.offset, record.timestamp_ms});
      }
      unread_.end = first;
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

  TopicPartition partition_;
  OffsetRange unread_;
  Offset start_;
  int64_t step_ = 16;
  std::vector<Candidate> found_;
};

// Takes `count` records, each time from the partition whose last record is the newest.
absl::Status TakeNewest(Consumer& consumer, const TimeRange& times, int64_t count,
                        std::vector<BackwardReader>& readers) {
  std::priority_queue<std::pair<int64_t, size_t>> newest;
  const auto offer = [&](size_t index) -> absl::Status {
    INLOG_ASSIGN_OR_RETURN(const std::optional<int64_t> time, readers[index].Peek(consumer, times));
    if (time) newest.emplace(*time, index);
    return absl::OkStatus();
  };
  for (size_t i = 0; i < readers.size(); ++i) INLOG_RETURN_IF_ERROR(offer(i));
  for (; count > 0 && !newest.empty(); --count) {
    const size_t index = newest.top().second;
    newest.pop();
    readers[index].Take();
    if (count > 1) INLOG_RETURN_IF_ERROR(offer(index));
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<Flag> RecordSearch::flags() {
  return Joined({{"--last", "N", &last_, "Only the N newest records of all partitions together"}},
                range_.flags());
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
  INLOG_RETURN_IF_ERROR(TakeNewest(consumer, range_, last_.value_or(0), readers));
  for (const BackwardReader& reader : readers)
    INLOG_RETURN_IF_ERROR(consumer.Seek(reader.partition(), reader.start()));
  return absl::OkStatus();
}

std::vector<RecordView> RecordSearch::Matching(const Records& records) const {
  const auto is_before_end = [&](const RecordView& record) {
    const auto end = ends_.find(record.topic_partition());
    return end != ends_.end() && record.offset < end->second;
  };
  std::vector<RecordView> matching;
  for (const RecordView& record : records) {
    if (range_.Contains(record.timestamp_ms) && (!has_end() || is_before_end(record)))
      matching.push_back(record);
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
