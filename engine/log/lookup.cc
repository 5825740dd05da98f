#include "log/lookup.h"

#include <algorithm>
#include <limits>

#include "base/errors.h"
#include "log/cursor.h"
#include "log/index_builder.h"

namespace inlog::internal {
namespace {

// Finds the floor of `key` in one of the segment's indexes, and returns the result of `check` for
// that entry. Returns nothing if there is no such entry. If the entry fails the check, rebuilds the
// indexes and tries once more.
template <typename T>
absl::StatusOr<std::optional<T>> CheckedFloor(
    const LogContents& log, const std::shared_ptr<Segment>& segment, Index& index, int64_t key,
    absl::FunctionRef<absl::StatusOr<std::optional<T>>(IndexEntry)> check) {
  for (bool rebuilt = false;; rebuilt = true) {
    INLOG_ASSIGN_OR_RETURN(const std::optional<IndexEntry> entry, index.Floor(key));
    if (!entry) return std::nullopt;
    absl::StatusOr<std::optional<T>> checked = check(*entry);
    if (!checked.ok() || checked->has_value() || rebuilt) return checked;
    INLOG_RETURN_IF_ERROR(RebuildIndexes(log, segment));
  }
}

// An offset before which no record of the segment has a timestamp above `timestamp_ms`.
absl::StatusOr<Offset> SkipUpTo(const LogContents& log, const std::shared_ptr<Segment>& segment,
                                int64_t timestamp_ms) {
  const auto check = [&](IndexEntry entry) -> absl::StatusOr<std::optional<Offset>> {
    const Offset last = segment->base() + entry.value;
    INLOG_ASSIGN_OR_RETURN(BatchScanner scanner, ScanNear(log, segment, last));
    BatchView batch;
    while (!scanner.AtEnd() && scanner.place().offset <= last) {
      const absl::Status read = scanner.Next(batch);
      if (ReasonOf(read) == Reason::kCorruption) {
        INLOG_RETURN_IF_ERROR(scanner.SkipDamage().status());
        continue;
      }
      INLOG_RETURN_IF_ERROR(read);
      if (batch.end_offset() > last && batch.max_timestamp_ms() == entry.key) {
        return batch.base_offset();
      }
    }
    return std::nullopt;
  };
  INLOG_ASSIGN_OR_RETURN(const std::optional<Offset> offset,
                         CheckedFloor<Offset>(log, segment, segment->times(), timestamp_ms, check));
  return offset.value_or(segment->base());
}

}  // namespace

absl::StatusOr<BatchScanner> ScanNear(const LogContents& log,
                                      const std::shared_ptr<Segment>& segment, Offset offset) {
  const Segment::Extent extent = segment->extent();
  if (offset >= extent.end_offset)
    return BatchScanner(segment, {extent.size_bytes, extent.end_offset});
  const auto check = [&](IndexEntry entry) { return CheckIndexEntry(*segment, entry); };
  std::optional<BatchPlace> place;
  if (offset > segment->base()) {
    INLOG_ASSIGN_OR_RETURN(place, CheckedFloor<BatchPlace>(log, segment, segment->offsets(),
                                                           offset - segment->base(), check));
  }
  return BatchScanner(segment, place.value_or(BatchPlace{0, segment->base()}));
}

absl::Status ForEachSoundBatch(BatchScanner& scanner,
                               absl::FunctionRef<void(BatchView batch, uint32_t position)> visit) {
  // The end is read once, so that a fast writer cannot keep this loop running for ever.
  const uint32_t end = scanner.segment()->extent().size_bytes;
  BatchView batch;
  while (scanner.place().position < end) {
    const uint32_t position = scanner.place().position;
    const absl::Status read = scanner.Next(batch);
    if (read.ok()) {
      visit(batch, position);
    } else {
      INLOG_RETURN_IF_ERROR(ReasonOf(read) == Reason::kCorruption ? scanner.SkipDamage().status()
                                                                  : read);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<int64_t> MaxTimestamp(const LogContents& log,
                                     const std::shared_ptr<Segment>& segment) {
  if (const std::optional<int64_t> known = segment->max_timestamp_ms()) return *known;
  INLOG_ASSIGN_OR_RETURN(const IndexEntry greatest, FindGreatestTimestamp(log, segment));
  segment->set_max_timestamp_ms(greatest.key);
  return greatest.key;
}

int64_t FirstTimestamp(const std::shared_ptr<Segment>& segment) {
  std::array<char, kBatchHeaderBytes> header{};
  const bool whole =
      segment != nullptr && segment->file().Read(0, header).value_or(0) == header.size();
  return whole ? BatchView(header.data()).max_timestamp_ms() : std::numeric_limits<int64_t>::max();
}

// The time index may have lost its last entries, so the batches after its last entry are read too.
absl::StatusOr<IndexEntry> FindGreatestTimestamp(const LogContents& log,
                                                 const std::shared_ptr<Segment>& segment) {
  INLOG_ASSIGN_OR_RETURN(const Offset from,
                         SkipUpTo(log, segment, std::numeric_limits<int64_t>::max()));
  INLOG_ASSIGN_OR_RETURN(BatchScanner scanner, ScanNear(log, segment, from));
  IndexEntry greatest{kNoTimestamp, 0};
  INLOG_RETURN_IF_ERROR(ForEachSoundBatch(scanner, [&](BatchView batch, uint32_t /*position*/) {
    if (batch.max_timestamp_ms() <= greatest.key) return;
    greatest = {batch.max_timestamp_ms(),
                static_cast<int32_t>(batch.end_offset() - 1 - segment->base())};
  }));
  return greatest;
}

absl::Status RebuildIndexes(const LogContents& log, const std::shared_ptr<Segment>& segment) {
  log.context().env.RarePath("index rebuilt");
  IndexBuilder indexes(segment->base(), log.index_interval_bytes());
  BatchScanner scanner(segment, {0, segment->base()});
  INLOG_RETURN_IF_ERROR(ForEachSoundBatch(
      scanner, [&](BatchView batch, uint32_t position) { indexes.Add(batch, position); }));
  indexes.MoveInto(*segment, scanner.place().offset);
  log.context().Report(Event::Kind::kRebuilt,
                       Formatted("rebuilt the indexes of %s", segment->path()));
  return absl::OkStatus();
}

absl::StatusOr<std::optional<Offset>> FindOffsetForTime(
    const std::shared_ptr<const LogContents>& log, int64_t timestamp_ms, OffsetRange offsets) {
  timestamp_ms = std::max<int64_t>(timestamp_ms, 0);
  for (const std::shared_ptr<Segment>& segment : log->Segments()) {
    if (segment->extent().end_offset <= offsets.start) continue;
    INLOG_ASSIGN_OR_RETURN(const int64_t greatest, MaxTimestamp(*log, segment));
    if (greatest < timestamp_ms) continue;
    INLOG_ASSIGN_OR_RETURN(const Offset from, SkipUpTo(*log, segment, timestamp_ms - 1));
    Cursor cursor(log, std::max(from, offsets.start));
    return cursor.FindTimestamp(timestamp_ms, offsets.end);
  }
  return std::nullopt;
}

}  // namespace inlog::internal
