#include "keys/key_index.h"

#include <algorithm>

#include "base/check.h"
#include "base/errors.h"

namespace inlog::internal {
namespace {

// Answers `lookup` from the log itself.
absl::Status ScanForEntries(const ReplicaLog& log, const KeyLookup& lookup, KeyEntries& found) {
  const auto scan = [&](OffsetRange offsets, size_t count) {
    Cursor cursor(log.source.contents, offsets.start);
    return VisitKeyedRecords(log, cursor, offsets.end, [&](const KeyedRecord& record) {
      if (log.HashOf(*record.view.key) == lookup.hash) found.push_back(record.ToEntry(lookup.hash));
      return found.size() < count;
    });
  };
  if (lookup.forward()) return scan(lookup.offsets, lookup.count);
  // A log can only be read forward, so it is read in steps from its end.
  constexpr Offset kStepOffsets = Offset{1} << 15;
  for (Offset end = lookup.offsets.end; end > lookup.offsets.start && found.size() < lookup.count;
       end -= kStepOffsets) {
    const size_t size_before = found.size();
    absl::Status scanned;
    // Damage matters only if the records after it are not enough.
    for (Offset start = std::max(lookup.offsets.start, end - kStepOffsets); start < end;) {
      found.resize(size_before);
      const absl::Status read = scan({start, end}, SIZE_MAX);
      if (read.ok()) break;
      found.resize(size_before);
      scanned = read;
      const std::optional<OffsetRange> damaged = UnreadableRange(read);
      if (!damaged || damaged->end <= start) return read;
      start = damaged->end;
    }
    std::reverse(found.begin() + static_cast<ptrdiff_t>(size_before), found.end());
    if (found.size() < lookup.count) INLOG_RETURN_IF_ERROR(scanned);
  }
  found.resize(std::min(found.size(), lookup.count));
  return absl::OkStatus();
}

}  // namespace

KeyIndex& KeyIndex::Of(const ReplicaLog& log) {
  const LogContents& contents = log.contents();
  LogKeyIndex* const index = contents.key_index();
  return static_cast<KeyIndex&>(
      index != nullptr ? *index : contents.AdoptKeyIndex(std::make_unique<KeyIndex>(contents)));
}

KeyIndex::KeyIndex(const LogContents& log)
    : log_(log), filling_(*log.context().env.scheduler, "a key index to read the log") {}

absl::Status KeyIndex::Find(const ReplicaLog& log, const KeyLookup& lookup, Offset log_end,
                            KeyEntries& found) {
  INLOG_DCHECK(&log.contents() == &log_ && lookup.offsets.end <= log_end && found.empty());
  if (IsEmpty(lookup.offsets)) return absl::OkStatus();
  // Without the files, the log is scanned.
  directory_.Load(log).IgnoreError();
  ScopedLock lock(mutex_);
  if (table_.offsets().end < lookup.offsets.end) {
    lock.unlock();
    INLOG_RETURN_IF_ERROR(FillTable(log, log_end));
    lock.lock();
  }
  INLOG_CHECK(table_.offsets().end >= lookup.offsets.end);
  const KeyLookup older = lookup.Within({0, table_.offsets().start});
  KeyEntries newer;
  table_.Find(lookup, lookup.forward() ? newer : found);
  lock.unlock();

  INLOG_RETURN_IF_ERROR(FindOutsideTable(log, older, found));
  const size_t count = std::min(newer.size(), lookup.count - found.size());
  found.insert(found.end(), newer.begin(), newer.begin() + static_cast<ptrdiff_t>(count));
  return absl::OkStatus();
}

absl::Status KeyIndex::FillTable(const ReplicaLog& log, Offset end) {
  // Entries are added in portions, so that lookups need not wait while the log is read.
  constexpr size_t kPortionEntries = 1024;
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, filling_.Lock());
  const std::shared_ptr<const KeyParts> parts = directory_.parts();
  const Offset start =
      std::max(log.partition.start_offset(), parts->empty() ? 0 : parts->back().offsets.end);
  absl::InlinedVector<KeyEntry, 128> entries;
  while (true) {
    ScopedLock lock(mutex_);
    table_.DropBefore(start);
    if (end - table_.offsets().start > kTableOffsetsMax)
      table_.DropBefore(end - (kTableOffsetsMax - kFileOffsets));
    const Offset from = table_.offsets().end;
    lock.unlock();
    if (from >= end) return absl::OkStatus();

    // The log owns this index, so the cursor must not own the log.
    if (!cursor_ || cursor_->offset() != from)
      cursor_.emplace(std::shared_ptr<const LogContents>(std::shared_ptr<void>(), &log_), from);
    entries.clear();
    const absl::Status read = VisitKeyedRecords(log, *cursor_, end, [&](const KeyedRecord& record) {
      entries.push_back(record.ToEntry(log.HashOf(*record.view.key)));
      // Stopping within a batch would mean reading it again.
      return entries.size() < kPortionEntries || record.view.offset + 1 < record.batch.end_offset();
    });
    const std::optional<OffsetRange> damaged = UnreadableRange(read);
    if (!damaged || damaged->end <= from) INLOG_RETURN_IF_ERROR(read);
    lock.lock();
    // The table continues after damage. A lookup that needs those offsets then finds the damage.
    damaged ? table_.DropBefore(damaged->end) : table_.Extend({from, cursor_->offset()}, entries);
  }
}

absl::Status KeyIndex::FindOutsideTable(const ReplicaLog& log, const KeyLookup& lookup,
                                        KeyEntries& found) {
  if (IsEmpty(lookup.offsets) || found.size() >= lookup.count) return absl::OkStatus();
  const std::shared_ptr<const KeyParts> parts = directory_.parts();
  const bool forward = lookup.forward();
  KeyLookup rest = lookup;
  const auto pass = [&](OffsetRange done) {
    rest = rest.Within(forward ? OffsetRange{done.end, INT64_MAX} : OffsetRange{0, done.start});
  };
  for (size_t i = 0; i < parts->size(); ++i) {
    const KeyPart& part = (*parts)[forward ? i : parts->size() - 1 - i];
    const KeyLookup gap = rest.Within(forward ? OffsetRange{0, part.offsets.start}
                                              : OffsetRange{part.offsets.end, INT64_MAX});
    if (!IsEmpty(gap.offsets)) [[unlikely]] {
      INLOG_RETURN_IF_ERROR(ScanForEntries(log, gap, found));
      pass(gap.offsets);
    }
    const size_t size_before = found.size();
    const KeyLookup inside = rest.Within(part.offsets);
    if (size_before < lookup.count && !IsEmpty(inside.offsets)) {
      if (const absl::Status read = part.file->Find(inside, found); !read.ok()) [[unlikely]] {
        INLOG_RETURN_IF_ERROR(Discard(log, *part.file, read));
        found.resize(size_before);
        return FindOutsideTable(log, rest, found);
      }
    }
    pass(part.offsets);
    if (IsEmpty(rest.offsets) || found.size() >= lookup.count) return absl::OkStatus();
  }
  return ScanForEntries(log, rest, found);
}

absl::Status KeyIndex::Discard(const ReplicaLog& log, const KeyFile& file,
                               const absl::Status& problem) {
  const Reason reason = ReasonOf(problem);
  if (reason != Reason::kCorruption && reason != Reason::kIoError && reason != Reason::kNotFound)
    return problem;
  // A file that was merged into another may be gone, and its offsets need no work.
  if (!directory_.Forget(file)) return absl::OkStatus();
  if (log.source.replica == nullptr) {
    if (reason == Reason::kNotFound) directory_.Load(log).IgnoreError();
    return absl::OkStatus();
  }
  log_.context().Report(Event::Kind::kRebuilt,
                        Formatted("rebuilding a part of the key index: %s", problem.message()));
  TellWatcher();
  return absl::OkStatus();
}

int64_t KeyIndex::Lag(const ReplicaLog& log) {
  directory_.Load(log).IgnoreError();
  const OffsetRange offsets{log.partition.start_offset(), log.partition.high_watermark()};
  int64_t lag = 0;
  for (const OffsetRange& gap : GapsIn(*directory_.parts(), offsets)) {
    const Offset count = gap.end - gap.start;
    // The newest offsets are never scanned twice, because the table keeps them.
    if (gap.end < offsets.end || count > kTableOffsetsMax - kFileOffsets) lag += count;
  }
  return lag;
}

void KeyIndex::ShrinkTable(Offset indexed_end) {
  const ScopedLock lock(mutex_);
  table_.DropBefore(indexed_end);
}

void KeyIndex::SetWatcher(std::weak_ptr<Watcher> watcher) {
  const ScopedLock lock(mutex_);
  watcher_ = std::move(watcher);
}

void KeyIndex::TellWatcher() {
  ScopedLock lock(mutex_);
  const std::shared_ptr<Watcher> watcher = watcher_.lock();
  lock.unlock();
  if (watcher != nullptr) watcher->OnProgress();
}

void KeyIndex::Close() { directory_.Close(); }

int64_t KeyIndexBytes(const LogContents& log, OffsetRange offsets) {
  auto* const index = static_cast<KeyIndex*>(log.key_index());
  if (index == nullptr) return 0;
  const std::shared_ptr<const KeyParts> parts = index->directory().parts();
  double bytes = 0;
  for (const auto& [served, file] : *parts) {
    const Offset shared = std::min(served.end, offsets.end) - std::max(served.start, offsets.start);
    if (shared <= 0) continue;
    bytes += static_cast<double>(KeyFile::SizeFor(file->entries())) * static_cast<double>(shared) /
             static_cast<double>(served.end - served.start);
  }
  return static_cast<int64_t>(bytes);
}

}  // namespace inlog::internal
