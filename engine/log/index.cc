#include "log/index.h"

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "base/errors.h"
#include "format/wire.h"

namespace inlog::internal {
namespace {

// How many entries one read or write moves.
constexpr size_t kReadEntries = 256;
constexpr size_t kWriteEntries = 4096;

std::optional<IndexEntry> FloorOf(std::span<const IndexEntry> entries, int64_t key) {
  // By hand, because the standard searches are undefined on a damaged, unsorted index.
  std::optional<IndexEntry> floor;
  while (!entries.empty()) {
    const size_t middle = entries.size() / 2;
    if (entries[middle].key <= key) floor = entries[middle];
    entries = entries[middle].key <= key ? entries.subspan(middle + 1) : entries.first(middle);
  }
  return floor;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Index>> Index::Open(Disk& disk, const std::string& path, Kind kind,
                                                   OpenMode mode) {
  INLOG_ASSIGN_OR_RETURN(std::unique_ptr<File> file, disk.Open(path, mode));
  INLOG_ASSIGN_OR_RETURN(const uint64_t size, file->Size());
  return std::make_unique<Index>(std::move(file), kind, size, BudgetCharge::For(disk.budget, size));
}

Index::Index(std::unique_ptr<File> file, Kind kind, uint64_t file_bytes,
             std::shared_ptr<BudgetCharge> charge)
    : file_(std::move(file)),
      kind_(kind),
      opened_bytes_(file_bytes),
      charge_(std::move(charge)),
      flushed_(file_bytes / entry_bytes()),
      overlong_(was_torn()) {}

void Index::Add(IndexEntry entry) {
  const ScopedLock lock(mutex_);
  recent_.push_back(entry);
}

absl::StatusOr<std::optional<IndexEntry>> Index::Floor(int64_t key) {
  Lock lock(mutex_);
  while (!closed_) {
    std::optional<IndexEntry> recent = FloorOf(std::span(recent_).subspan(recent_first_), key);
    if (recent) return recent;
    const uint64_t version = version_;
    const bool follows_file = follows_file_;
    size_t count = flushed_;
    lock.unlock();
    if (follows_file) {
      INLOG_ASSIGN_OR_RETURN(const uint64_t size, file_->Size());
      count = size / entry_bytes();
    }
    absl::StatusOr<std::optional<IndexEntry>> floor = FloorInFile(key, count);
    lock.lock();
    if (version == version_) return floor;
  }
  return std::nullopt;
}

absl::StatusOr<std::optional<IndexEntry>> Index::FloorInFile(int64_t key, size_t count) {
  if (count == 0) return std::nullopt;
  size_t low = 0;
  size_t high = count;
  while (high - low > kReadEntries) {
    const size_t middle = low + ((high - low) / 2);
    INLOG_ASSIGN_OR_RETURN(const std::vector<IndexEntry> probe, Read(middle, 1));
    (probe[0].key <= key ? low : high) = middle;
  }
  INLOG_ASSIGN_OR_RETURN(const std::vector<IndexEntry> entries, Read(low, high - low));
  return FloorOf(entries, key);
}

absl::StatusOr<std::optional<IndexEntry>> Index::DropFrom(int64_t end) {
  while (flushed_ > 0) {
    const size_t count = std::min(flushed_, kReadEntries);
    INLOG_ASSIGN_OR_RETURN(const auto entries, Read(flushed_ - count, count));
    // The first entry of a block is checked with the next block that is read, which has its
    // predecessor.
    const size_t stop = count == flushed_ ? 0 : 1;
    for (size_t i = count; i > stop; --i) {
      const IndexEntry last = entries[i - 1];
      const bool rises = i == 1
                             ? kind_ == Kind::kTime || last.value > 0
                             : last.key > entries[i - 2].key && last.value > entries[i - 2].value;
      if (rises && last.key >= 0 && last.value >= 0 && OffsetOf(last) < end) return last;
      --flushed_;
      overlong_ = true;
    }
  }
  return std::nullopt;
}

void Index::Replace(std::vector<IndexEntry> entries, int64_t end) {
  const ScopedLock lock(mutex_);
  for (const IndexEntry entry : std::span(recent_).subspan(recent_first_)) {
    if (OffsetOf(entry) >= end) entries.push_back(entry);
  }
  recent_ = std::move(entries);
  recent_first_ = 0;
  flushed_ = 0;
  follows_file_ = false;
  ++version_;
  overlong_ = true;
}

absl::Status Index::Flush() {
  const Lock lock(mutex_);
  if (std::exchange(flushing_, true)) return absl::OkStatus();
  absl::Status flushed;
  while (flushed.ok() && !closed_ && (overlong_ || !recent_.empty())) flushed = FlushSome();
  flushing_ = false;
  return flushed;
}

absl::Status Index::FlushSome() {
  INLOG_CHECK(flushing_);
  const size_t count = std::min(recent_.size() - recent_first_, kWriteEntries);
  WireWriter out;
  for (const IndexEntry entry : std::span(recent_).subspan(recent_first_, count)) {
    kind_ == Kind::kOffset ? out.Fixed(static_cast<int32_t>(entry.key)) : out.Fixed(entry.key);
    out.Fixed(entry.value);
  }
  const uint64_t version = version_;
  const uint64_t position = flushed_ * entry_bytes();
  const bool overlong = overlong_;
  const absl::Status written = WithoutLock(mutex_, [&]() -> absl::Status {
    if (overlong) INLOG_RETURN_IF_ERROR(file_->Truncate(position));
    return count > 0 ? file_->Write(position, out.str()) : absl::OkStatus();
  });
  unsynced_ = true;
  overlong_ = !written.ok() || version != version_;
  if (overlong_) return written;
  flushed_ += count;
  if (charge_ != nullptr) charge_->Resize(flushed_ * entry_bytes());
  recent_first_ += count;
  INLOG_CHECK(recent_first_ <= recent_.size());
  if (recent_first_ == recent_.size()) {
    recent_ = std::vector<IndexEntry>();
    recent_first_ = 0;
  }
  return absl::OkStatus();
}

void Index::Close() {
  {
    const ScopedLock lock(mutex_);
    closed_ = true;
    ++version_;
    charge_.reset();
  }
  file_->Close();
}

absl::Status Index::Sync() {
  {
    const ScopedLock lock(mutex_);
    if (!std::exchange(unsynced_, false)) return absl::OkStatus();
  }
  return file_->Sync();
}

absl::StatusOr<std::vector<IndexEntry>> Index::Read(size_t first, size_t count) {
  INLOG_DCHECK(count > 0 && count <= kReadEntries);
  // Entries that are missing from a shortened file read as zeros, and fail their check like any
  // other damage.
  std::string bytes(count * entry_bytes(), '\0');
  INLOG_RETURN_IF_ERROR(file_->Read(first * entry_bytes(), bytes).status());
  std::vector<IndexEntry> entries(count);
  WireReader in(bytes);
  for (IndexEntry& entry : entries) entry = Decode(in, kind_);
  return entries;
}

}  // namespace inlog::internal
