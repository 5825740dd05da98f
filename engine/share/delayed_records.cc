#include "share/delayed_records.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "base/check.h"
#include "inlog/share_consumer.h"

namespace inlog::internal {

absl::StatusOr<std::optional<int64_t>> NotBeforeOf(const RecordView& record) {
  const std::optional<Header> header = record.headers.Find(kNotBeforeHeader);
  if (!header) return std::nullopt;
  const std::string_view bytes = header->value.value_or("");
  const absl::string_view text(bytes.data(), bytes.size());
  int64_t time_ms = 0;
  if (absl::Time time; !absl::SimpleAtoi(text, &time_ms)) {
    if (!absl::ParseTime(absl::RFC3339_full, text, &time, nullptr)) {
      return Error(Reason::kInvalidArgument,
                   "the header %s must be in milliseconds since 1970 or in RFC 3339, not %s",
                   kNotBeforeHeader, Quoted(bytes));
    }
    time_ms = absl::ToUnixMillis(time + absl::Nanoseconds(999'999));
  }
  // The limits leave room for differences, and keep INT64_MAX free to mean "no record".
  return std::clamp<int64_t>(time_ms, 0, INT64_MAX / 2);
}

std::optional<int64_t> WaitsUntil(const DelayedRange& range, const RecordView& record) {
  if (record.offset < range.offsets.start || record.offset >= range.offsets.end)
    return std::nullopt;
  const std::optional<int64_t> time_ms = NotBeforeOf(record).value_or(std::nullopt);
  return time_ms && *time_ms > range.released_until_ms ? time_ms : std::nullopt;
}

void DelayedRecords::Insert(const DelayedRange& range) {
  ranges_.emplace(range.offsets.start, range);
  due_.emplace(range.next_due_ms, range.offsets.start);
  changed_runs_.insert(range.offsets.start / ShareRecordsRow::kRun);
}

DelayedRange DelayedRecords::Extract(Offset first) {
  const DelayedRange range = ranges_.at(first);
  ranges_.erase(first);
  due_.erase({range.next_due_ms, first});
  changed_runs_.insert(first / ShareRecordsRow::kRun);
  return range;
}

void DelayedRecords::StartRound(int64_t now_ms) {
  INLOG_CHECK(round_.empty());
  round_start_ms_ = now_ms;
  for (auto at = due_.begin(); at != due_.end() && at->first <= now_ms; ++at)
    round_.push_back(at->second);
  std::ranges::sort(round_, std::greater());
}

bool DelayedRecords::Delays(const RecordView& record, std::optional<int64_t> time_ms,
                            int64_t now_ms) {
  constexpr Offset kOffsetsMax = 1024;
  constexpr int64_t kBytesMax = 1 << 20;
  if (record.offset >= end_max_) bytes_left_ = 0;
  DelayedRange* const open = is_open() ? &ranges_.rbegin()->second : nullptr;
  const auto bytes = static_cast<int64_t>(PayloadSize(record));
  if (open != nullptr) bytes_left_ -= bytes;
  if (!time_ms) return false;

  // The clock may have been set back since the round started.
  now_ms = std::min(now_ms, round_start_ms_);
  if (open != nullptr && now_ms < open->next_due_ms)
    open->released_until_ms = std::max(open->released_until_ms, now_ms);
  // Any record after released_until_ms must join the open range. Otherwise reading the range again
  // would deliver the record a second time.
  if (open != nullptr && *time_ms > open->released_until_ms) {
    open->offsets.end = record.offset + 1;
    ++open->count;
    changed_runs_.insert(open->offsets.start / ShareRecordsRow::kRun);
    if (*time_ms < open->next_due_ms) {
      due_.erase({std::exchange(open->next_due_ms, *time_ms), open->offsets.start});
      due_.emplace(*time_ms, open->offsets.start);
    }
    return true;
  }
  if (*time_ms <= now_ms) return false;
  Insert({{record.offset, record.offset + 1}, 1, now_ms, *time_ms});
  end_max_ = record.offset + kOffsetsMax;
  bytes_left_ = kBytesMax - bytes;
  return true;
}

int64_t DelayedRecords::Release(const FetchedRecords& fetched, int64_t now_ms,
                                absl::FunctionRef<void(size_t index)> release) {
  const Offset first = round_.back();
  round_.pop_back();
  now_ms = std::min(now_ms, round_start_ms_);
  const bool is_last = first == ranges_.rbegin()->first;
  const DelayedRange before = Extract(first);
  INLOG_CHECK(fetched.covered.start <= first && fetched.covered.end >= before.offsets.end);
  DelayedRange after{.released_until_ms = std::max(before.released_until_ms, now_ms),
                     .next_due_ms = INT64_MAX};
  int64_t found = 0;
  for (size_t index = 0; index < fetched.views.size(); ++index) {
    const RecordView& record = fetched.views[index];
    const std::optional<int64_t> time_ms = WaitsUntil(before, record);
    if (!time_ms) continue;
    ++found;
    if (*time_ms <= now_ms) {
      release(index);
      continue;
    }
    if (after.count++ == 0) after.offsets.start = record.offset;
    after.offsets.end = record.offset + 1;
    after.next_due_ms = std::min(after.next_due_ms, *time_ms);
  }
  if (after.count > 0) Insert(after);
  if (after.count == 0 && is_last) bytes_left_ = 0;
  return std::max<int64_t>(before.count - found, 0);
}

int64_t DelayedRecords::KeepOnly(OffsetRange offsets) {
  round_.clear();
  int64_t gone = 0;
  for (auto at = ranges_.begin(); at != ranges_.end();) {
    const OffsetRange was = (at++)->second.offsets;
    if (was.start >= offsets.start && was.end <= offsets.end) continue;
    bytes_left_ = 0;
    DelayedRange range = Extract(was.start);
    range.offsets = {std::max(was.start, offsets.start), std::min(was.end, offsets.end)};
    range.next_due_ms = 0;
    if (range.offsets.start < range.offsets.end) {
      Insert(range);
    } else {
      gone += range.count;
    }
  }
  return gone;
}

}  // namespace inlog::internal
