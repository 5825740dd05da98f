// The marks of all of a broker's logs, in one file, so that one sync stores them all and a
// partition's directory cannot vanish unnoticed.
//
// The file is an array of 128-byte slots, each rewritten in place: a slot lies within one sector,
// so a power cut leaves it old or new. A slot is all zeros, or a CRC-32C and then its fields. Slot
// 0 says whether the broker stopped cleanly, and a version that the metadata has reached.
//
// A mark lags by up to a sync interval, since it needs the indexes to be synced too. So a slot also
// has the log's synced end: the offset that its last sync reached. That is written before the sync
// is acknowledged, and is not synced itself. It is exact after the death of a process, can be too
// low after a power cut, and is never too high.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/partition_id.h"
#include "base/ranked_mutex.h"
#include "env/disk.h"
#include "log/recovery_point.h"

namespace inlog::internal {

// Safe to call from any thread, but by one at a time for each log and for slot 0. No lock is held
// across a call to the disk.
class RecoveryPointFile {
 public:
  using MetadataVersion = std::array<int64_t, 3>;

  // For a new broker, which counts as cleanly stopped. Durable but for its directory entry.
  static absl::Status Create(Disk& disk, const std::string& path);
  // The marks that it finds are durable on return.
  static absl::StatusOr<std::unique_ptr<RecoveryPointFile>> Open(Disk& disk,
                                                                 const std::string& path);
  // Only to be looked at. One that cannot be read has lost its marks.
  static std::unique_ptr<const RecoveryPointFile> Read(Disk& disk, const std::string& path);
  // Zeros unless the file can be read.
  static MetadataVersion ReadMetadataVersion(Disk& disk, const std::string& path);

  // As of Open.
  bool stopped_cleanly() const { return stopped_cleanly_; }
  // As of Open: the file was missing or damaged, so a log without a mark may have had one.
  bool lost_recovery_points() const { return lost_recovery_points_; }

  std::optional<RecoveryPoint> Find(const PartitionId& key) const;
  // 0 if the log has no mark.
  Offset SyncedEnd(const PartitionId& key) const;

  // These take effect at the next Sync. After kDiskFull the old mark, or none, stands.
  // A mark that is lower than the last one lowers the synced end too.
  absl::Status Put(const PartitionId& key, const RecoveryPoint& recovery_point);
  // A log that has no mark yet gets `first_recovery_point`, which is the one that recovery started
  // from.
  absl::Status PutSyncedEnd(const PartitionId& key, Offset end,
                            const RecoveryPoint& first_recovery_point);
  absl::Status Erase(const PartitionId& key);
  // Also writes every other slot again: a sync that failed can have left them only in the cache.
  // So no other write may be under way.
  absl::Status SetRunning(const MetadataVersion& version = {});
  // Only while it is running.
  absl::Status SetMetadataVersion(const MetadataVersion& version);
  absl::Status SetStoppedCleanly(const MetadataVersion& version = {});

  absl::Status Sync() { return file_->Sync(); }
  void Close() { file_->Close(); }

 private:
  using Lock = std::unique_lock<RankedMutex<Rank::kLog>>;
  struct Slot {
    size_t index;
    RecoveryPoint recovery_point;
    Offset synced_end;
  };

  explicit RecoveryPointFile(std::unique_ptr<File> file) : file_(std::move(file)) {}
  void Load(std::string_view contents);
  // Releases `lock` during the write.
  absl::Status WriteSlot(Lock& lock, const PartitionId& key, RecoveryPoint recovery_point,
                         Offset synced_end);

  const std::unique_ptr<File> file_;
  bool stopped_cleanly_ = false;
  bool lost_recovery_points_ = false;

  mutable RankedMutex<Rank::kLog> mutex_;
  std::map<PartitionId, Slot> slots_;
  std::set<size_t> free_;
  // In the file.
  size_t slot_count_ = 1;
  // The same, with the slots that are being written or whose write failed.
  size_t slots_taken_ = 1;
};

}  // namespace inlog::internal
