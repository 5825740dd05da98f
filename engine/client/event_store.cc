#include "inlog/event_store.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/errors.h"

namespace inlog::internal {
namespace {

// A snapshot's header: "<topic id> <offset> <leader epoch>" of the last event that it includes.
constexpr std::string_view kLastEventHeader = "inlog.last-event";

// The position after that event.
std::optional<Position> PositionOfSnapshot(const RecordView& snapshot) {
  const std::string text(
      snapshot.headers.Find(kLastEventHeader).value_or(Header()).value.value_or(""));
  const std::vector<std::string> parts = absl::StrSplit(text, ' ');
  Position last;
  if (parts.size() != 3 || !absl::SimpleAtoi(parts[1], &last.offset) || last.offset < 0 ||
      last.offset == INT64_MAX || !absl::SimpleAtoi(parts[2], &last.leader_epoch))
    return std::nullopt;
  return Position{TopicId::Parse(parts[0]).value_or(TopicId()), last.offset + 1, last.leader_epoch};
}

}  // namespace

absl::Status AggregateReader::ReadSnapshot(absl::FunctionRef<bool(NullableBytes state)> restore) {
  if (snapshot_topic_.empty()) return absl::OkStatus();
  INLOG_ASSIGN_OR_RETURN(const Records snapshot, cluster_.ReadLatest(snapshot_topic_, key_));
  const std::optional<Position> next =
      snapshot.empty() ? std::nullopt : PositionOfSnapshot(snapshot.front());
  if (!next) return absl::OkStatus();
  // A snapshot can outlive its last event, as after a power cut, and the offset can be used again.
  INLOG_ASSIGN_OR_RETURN(
      const Records last,
      cluster_.ReadKey({.topic = topic_, .key = key_, .from = next->offset - 1, .limit = 1}));
  if (!last.empty() && last.front().next_position() == *next && restore(snapshot.front().value))
    next_ = *next;
  return absl::OkStatus();
}

absl::Status AggregateReader::Replay(Visitor apply) {
  constexpr size_t kPageRecords = 1024;
  while (true) {
    INLOG_ASSIGN_OR_RETURN(
        const Records events,
        cluster_.ReadKey(
            {.topic = topic_, .key = key_, .from = next_.offset, .limit = kPageRecords}));
    for (const RecordView& event : events) INLOG_RETURN_IF_ERROR(apply(event));
    if (!events.empty()) next_ = events.back().next_position();
    replayed_ += events.size();
    if (events.size() < kPageRecords) return absl::OkStatus();
  }
}

absl::Status AggregateReader::WriteSnapshot(Producer& producer, NullableBytes state) const {
  const std::string last =
      Formatted("%s %d %d", next_.topic_id.ToString(), version(), next_.leader_epoch);
  return producer
      .Append({.topic = snapshot_topic_,
               .key = key_,
               .value = state,
               .headers = {{kLastEventHeader, last}}})
      .status();
}

}  // namespace inlog::internal
