// A sparse index in Kafka's layout: entries of a big-endian key and an i32 value, both rising.
//
//   .index      i32 a batch's last offset, less the segment's base    i32 the batch's position
//   .timeindex  i64 the greatest timestamp so far                     i32 the same kind of offset
//
// An index has no checksum, so the user of an entry must check the entry against the log.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/ranked_mutex.h"
#include "env/disk.h"
#include "format/wire.h"

namespace inlog::internal {

struct IndexEntry {
  int64_t key = 0;
  int32_t value = 0;

  friend bool operator==(const IndexEntry&, const IndexEntry&) = default;
};

// One index file of a segment. New entries stay in memory until Flush. Safe to call from any
// thread. No lock is held across a call to the disk, so Add never waits for the disk.
class Index {
 public:
  enum class Kind : uint8_t { kOffset, kTime };

  static size_t EntryBytes(Kind kind) { return kind == Kind::kOffset ? 8 : 12; }
  static IndexEntry Decode(WireReader& in, Kind kind) {
    return {kind == Kind::kOffset ? in.Fixed<int32_t>() : in.Fixed<int64_t>(), in.Fixed<int32_t>()};
  }

  static absl::StatusOr<std::unique_ptr<Index>> Open(Disk& disk, const std::string& path, Kind kind,
                                                     OpenMode mode);
  Index(std::unique_ptr<File> file, Kind kind, uint64_t file_bytes,
        std::shared_ptr<BudgetCharge> charge);

  // For a file that another process writes. Until Replace is called, each lookup reads the file's
  // size again.
  void FollowFile() {
    const Lock lock(mutex_);
    follows_file_ = true;
  }

  void Add(IndexEntry entry);
  // The last entry whose key is at most `key`.
  absl::StatusOr<std::optional<IndexEntry>> Floor(int64_t key);

  // Drops entries from the end until the last entry is plausible and has a relative offset below
  // `end`. Returns that entry. Nothing else may be using the segment.
  absl::StatusOr<std::optional<IndexEntry>> DropFrom(int64_t end) INLOG_NO_LOCK_ANALYSIS;
  // Replaces the entries for the relative offsets below `end` with `entries`.
  void Replace(std::vector<IndexEntry> entries, int64_t end);

  // Makes the file hold exactly the index's entries. After an error the entries are still in
  // memory. If another thread is flushing, this returns at once and leaves the work to that thread.
  absl::Status Flush();
  // Syncs the file, if Flush has changed it. One thread at a time.
  absl::Status Sync();
  // From now on the index has no entries, so its file can be given to another index.
  void Close();

  // Whether the file was empty, or did not hold whole entries, when it was opened.
  bool was_empty() const { return opened_bytes_ == 0; }
  bool was_torn() const { return opened_bytes_ % entry_bytes() != 0; }

 private:
  size_t entry_bytes() const { return EntryBytes(kind_); }
  int64_t OffsetOf(IndexEntry entry) const {
    return kind_ == Kind::kOffset ? entry.key : entry.value;
  }
  using Lock = ScopedLock<RankedMutex<Rank::kIndex>>;

  // These two read the file, and need no lock.
  absl::StatusOr<std::vector<IndexEntry>> Read(size_t first, size_t count);
  absl::StatusOr<std::optional<IndexEntry>> FloorInFile(int64_t key, size_t count);
  // Releases the lock while it writes.
  absl::Status FlushSome() INLOG_REQUIRES(mutex_);

  const std::unique_ptr<File> file_;
  const Kind kind_;
  const uint64_t opened_bytes_;

  RankedMutex<Rank::kIndex> mutex_;
  std::shared_ptr<BudgetCharge> charge_ INLOG_GUARDED_BY(mutex_);
  size_t flushed_ INLOG_GUARDED_BY(mutex_);  // Entries in the file.
  std::vector<IndexEntry> recent_
      INLOG_GUARDED_BY(mutex_);  // The entries that follow, from recent_first_ on.
  size_t recent_first_ INLOG_GUARDED_BY(mutex_) = 0;
  bool overlong_ INLOG_GUARDED_BY(mutex_);  // The file has bytes past its entries.
  // Rises with each Replace and Close. A read or write that began under an older version is
  // discarded.
  uint64_t version_ INLOG_GUARDED_BY(mutex_) = 0;
  bool flushing_ INLOG_GUARDED_BY(mutex_) = false;
  bool closed_ INLOG_GUARDED_BY(mutex_) = false;
  bool unsynced_ INLOG_GUARDED_BY(mutex_) = false;
  bool follows_file_ INLOG_GUARDED_BY(mutex_) = false;
};

}  // namespace inlog::internal
