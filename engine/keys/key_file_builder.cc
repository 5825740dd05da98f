#include "keys/key_file_builder.h"

#include <algorithm>
#include <queue>

#include "base/check.h"
#include "base/errors.h"
#include "broker/replica.h"

namespace inlog::internal {
namespace {

// With a disk budget, a file is no larger than a segment. So it always finds room, and retention
// can free the index in steps too.
size_t FileEntriesMax(const LogContents& log) {
  const std::shared_ptr<DiskBudget>& budget = log.context().env.disk->budget;
  if (budget == nullptr) return KeyFile::kEntriesMax;
  return std::min(static_cast<size_t>(budget->segment_bytes_max()) / sizeof(KeyEntry),
                  KeyFile::kEntriesMax);
}

KeyFileOrigin OriginOf(const LogContents& log, OffsetRange offsets,
                       const CompactionProgress& progress) {
  return {offsets, log.EpochAt(offsets.end - 1).epoch, CompactionStamp(progress)};
}

// Sorts by hash, and keeps the order of equal hashes. Hashes are uniform, so after one pass over
// their high bits only small groups are left to sort.
void SortByHash(std::vector<KeyEntry>& entries) {
  const int bits = std::max(static_cast<int>(std::bit_width(entries.size())) - 2, 0);
  const auto group_of = [&](const KeyEntry& entry) {
    return static_cast<size_t>(uint64_t{entry.hash} >> (kKeyHashBits - bits));
  };
  std::vector<uint32_t> next((size_t{1} << bits) + 1);
  for (const KeyEntry& entry : entries) ++next[group_of(entry) + 1];
  for (size_t group = 1; group < next.size(); ++group) next[group] += next[group - 1];
  std::vector<KeyEntry> sorted(entries.size());
  for (const KeyEntry& entry : entries) sorted[next[group_of(entry)]++] = entry;
  uint32_t start = 0;
  for (const uint32_t end : next) {
    std::sort(sorted.begin() + std::exchange(start, end), sorted.begin() + end,
              [](const KeyEntry& a, const KeyEntry& b) {
                return a.hash != b.hash ? a.hash < b.hash : a.offset < b.offset;
              });
  }
  entries = std::move(sorted);
}

// The entries of one part, in the order of its file.
class PartReader {
 public:
  explicit PartReader(const KeyPart& part) : part_(part) {}

  // Moves to the next entry, which at first is the first. Returns false at the end.
  absl::StatusOr<bool> Next() {
    do {
      if (++at_ >= buffer_.size()) {
        INLOG_RETURN_IF_ERROR(part_.file->ReadEntries(read_, buffer_));
        if (buffer_.empty()) return false;
        read_ += buffer_.size();
        at_ = 0;
      }
    } while (entry().offset < part_.offsets.start || entry().offset >= part_.offsets.end);
    return true;
  }
  const KeyEntry& entry() const { return buffer_[at_]; }

 private:
  const KeyPart& part_;
  std::vector<KeyEntry> buffer_;
  size_t at_ = 0;
  size_t read_ = 0;
};

absl::Status MergeParts(const ReplicaLog& log, const KeyParts& parts, KeyFileWriter& writer) {
  // Each item has the hash of a part's next entry, and in its low bits the part's number. The parts
  // are in offset order, so equal hashes come out in that order too.
  constexpr int kNumberBits = 64 - kKeyHashBits;
  std::priority_queue<uint64_t, std::vector<uint64_t>, std::greater<>> queue;
  std::vector<PartReader> readers(parts.begin(), parts.end());
  const auto advance = [&](size_t number) -> absl::Status {
    const absl::StatusOr<bool> more = readers[number].Next();
    if (!more.ok()) {
      INLOG_RETURN_IF_ERROR(KeyIndex::Of(log).Discard(log, *parts[number].file, more.status()));
      return Error(Reason::kClosed, "a file of the key index was discarded");
    }
    if (*more) queue.push((uint64_t{readers[number].entry().hash} << kNumberBits) | number);
    return absl::OkStatus();
  };
  for (size_t number = 0; number < parts.size(); ++number) INLOG_RETURN_IF_ERROR(advance(number));
  while (!queue.empty()) {
    if (log.contents().key_index_closed()) return Error(Reason::kClosed, "the log is closed");
    const size_t number = queue.top() & ((uint64_t{1} << kNumberBits) - 1);
    queue.pop();
    INLOG_RETURN_IF_ERROR(writer.Add(readers[number].entry()));
    INLOG_RETURN_IF_ERROR(advance(number));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<OffsetRange> BuildKeyFile(const ReplicaLog& log, OffsetRange offsets) {
  // These bound the memory, and the time for which other logs have to wait.
  const size_t entries_max = std::min<size_t>(FileEntriesMax(log.contents()), 1 << 17);
  int64_t bytes_left = int64_t{128} << 20;
  // Before the log is read, so that a compaction meanwhile makes the file stale.
  const CompactionProgress progress = log.contents().compaction();
  std::vector<KeyEntry> entries;
  entries.reserve(std::min(entries_max, static_cast<size_t>(offsets.end - offsets.start)));
  const auto add = [&](const KeyedRecord& record) {
    entries.push_back(record.ToEntry(log.HashOf(*record.view.key)));
    bytes_left -= static_cast<int64_t>(PayloadSize(record.view));
    return entries.size() < entries_max && bytes_left > 0;
  };
  OffsetRange built;
  for (Offset start = offsets.start; IsEmpty(built) && start < offsets.end;) {
    Cursor cursor(log.source.contents, start);
    const absl::Status read = VisitKeyedRecords(log, cursor, offsets.end, add);
    const std::optional<OffsetRange> damaged = UnreadableRange(read);
    if (!damaged || damaged->end <= cursor.offset()) INLOG_RETURN_IF_ERROR(read);
    built = {start, cursor.offset()};
    std::erase_if(entries, [&](const KeyEntry& entry) { return entry.offset >= built.end; });
    if (damaged) start = damaged->end;
  }
  if (IsEmpty(built)) return built;

  SortByHash(entries);
  const auto write = [&](KeyFileWriter& writer) {
    for (const KeyEntry& entry : entries) INLOG_RETURN_IF_ERROR(writer.Add(entry));
    return absl::OkStatus();
  };
  INLOG_RETURN_IF_ERROR(KeyIndex::Of(log).directory().Add(
      *log.source.replica, OriginOf(log.contents(), built, progress), entries.size(), write));
  return built;
}

absl::StatusOr<bool> MergeKeyFiles(const ReplicaLog& log) {
  KeyDirectory& directory = KeyIndex::Of(log).directory();
  const CompactionProgress progress = log.contents().compaction();
  const KeyParts parts = PlanMerge(*directory.parts(), progress, FileEntriesMax(log.contents()));
  if (parts.empty()) return false;
  size_t entries = 0;
  for (const KeyPart& part : parts) entries += part.file->entries();
  // A merge only saves time, so it must not take the room that records need.
  const std::shared_ptr<DiskBudget>& budget = log.contents().context().env.disk->budget;
  if (budget != nullptr && !budget->Admits(InBlocks(KeyFile::SizeFor(entries)))) return false;

  const OffsetRange offsets{parts.front().offsets.start, parts.back().offsets.end};
  INLOG_RETURN_IF_ERROR(
      directory.Add(*log.source.replica, OriginOf(log.contents(), offsets, progress), entries,
                    [&](KeyFileWriter& writer) { return MergeParts(log, parts, writer); }));
  return true;
}

}  // namespace inlog::internal
