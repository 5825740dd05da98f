// The key index of one replica's log. It finds entries in three kinds of place:
//
//   The offsets                     Where their entries are
//   Most                            In files, which the KeyIndexer builds from the log and merges
//   The newest                      In a KeyTable, which lookups fill from the log
//   Any others                      Nowhere, so a lookup scans the log
//
// So appends never touch the index, and a file that is missing or damaged only costs time.
#pragma once

#include <memory>
#include <optional>

#include "keys/key_directory.h"
#include "keys/key_table.h"

namespace inlog::internal {

// Safe to call from any thread.
class KeyIndex final : public LogKeyIndex {
 public:
  // The KeyIndexer builds a file at the latest when so many offsets have none.
  static constexpr Offset kFileOffsets = Offset{1} << 15;
  // The table can hold more, for the time that the building takes.
  static constexpr Offset kTableOffsetsMax = 4 * kFileOffsets;

  // Valid for as long as the log's contents live.
  static KeyIndex& Of(const ReplicaLog& log);

  explicit KeyIndex(const LogContents& log);

  KeyDirectory& directory() { return directory_; }

  // `log_end` is at or past the end of the lookup's offsets, and the log may be read up to there.
  // Fails if a part of the log that must be scanned cannot be read. May wait.
  absl::Status Find(const ReplicaLog& log, const KeyLookup& lookup, Offset log_end,
                    KeyEntries& found);
  // As PartitionDescription::key_index_lag. May wait.
  int64_t Lag(const ReplicaLog& log);

  // Call it if `file` could not be read because of `problem`. The file is no longer used, and its
  // offsets are indexed again. Returns `problem` instead if that was not the file's fault.
  absl::Status Discard(const ReplicaLog& log, const KeyFile& file, const absl::Status& problem);
  // Frees the entries in memory that a file now has.
  void ShrinkTable(Offset indexed_end);
  // `watcher` is called each time that a file has to be built again.
  void SetWatcher(std::weak_ptr<Watcher> watcher);

  void OnCompacted() override { TellWatcher(); }
  void Close() override;

 private:
  // Extends the table up to `end`.
  absl::Status FillTable(const ReplicaLog& log, Offset end);
  // Finds the entries of offsets that the table does not have.
  absl::Status FindOutsideTable(const ReplicaLog& log, const KeyLookup& lookup, KeyEntries& found);
  void TellWatcher();

  const LogContents& log_;
  KeyDirectory directory_{log_};

  Mutex filling_;
  // Guarded by `filling_`. It is kept because a new cursor would have to search for its offset.
  std::optional<Cursor> cursor_;

  RankedMutex<Rank::kIndex> mutex_;
  KeyTable table_ INLOG_GUARDED_BY(mutex_);
  std::weak_ptr<Watcher> watcher_ INLOG_GUARDED_BY(mutex_);
};

// Estimates how much of the log's key index belongs to these offsets. It reads no file.
int64_t KeyIndexBytes(const LogContents& log, OffsetRange offsets);

}  // namespace inlog::internal
