// The file synced-marks, which has the recovery points of all of a broker's logs. They share one
// file so that one sync stores them all, and so that a partition's directory cannot vanish
// unnoticed.
//
// The file is an array of 128-byte slots, each rewritten in place. A slot lies within one sector,
// so a power cut leaves it either old or new. A slot is all zeros, or a CRC-32C and then its
// fields. Slot 0 says whether the broker stopped cleanly, and has a version that the metadata has
// reached.
//
// A recovery point lags by up to a sync interval, because the indexes must be synced first. So a
// slot also has the log's synced end: the offset that the log's last sync reached. The synced end
// is written before the sync is acknowledged, but is not synced itself. It is exact after the death
// of a process, can be too low after a power cut, and is never too high.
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

// Safe to call from any thread, but only one thread at a time may write each log's slot, or slot 0.
// No lock is held across a call to the disk.
class RecoveryPointFile {
 public:
  using MetadataVersion = std::array<int64_t, 3>;

  // For a new broker, which counts as cleanly stopped. The file is synced, but its directory is
  // not.
  static absl::Status Create(Disk& disk, const std::string& path);
  // The recovery points that it finds are durable on return.
  static absl::StatusOr<std::unique_ptr<RecoveryPointFile>> Open(Disk& disk,
                                                                 const std::string& path);
  // For reading only. If the file cannot be read, the result has lost_recovery_points().
  static std::unique_ptr<const RecoveryPointFile> Read(Disk& disk, const std::string& path);
  // Zeros if the file cannot be read.
  static MetadataVersion ReadMetadataVersion(Disk& disk, const std::string& path);

  // As of Open.
  bool stopped_cleanly() const { return stopped_cleanly_; }
  // As of Open: the file was missing or damaged, so a log without a recovery point may have had
  // one.
  bool lost_recovery_points() const { return lost_recovery_points_; }

  std::optional<RecoveryPoint> Find(const PartitionId& key) const;
  // 0 if the log has no recovery point.
  Offset SyncedEnd(const PartitionId& key) const;

  // These changes become durable at the next Sync. After kDiskFull the slot keeps its old contents.
  // A recovery point that is lower than the previous one also lowers the synced end.
  absl::Status Put(const PartitionId& key, const RecoveryPoint& recovery_point);
  // A log that has no recovery point yet gets `first_recovery_point`, which is the one that its
  // recovery started from.
  absl::Status PutSyncedEnd(const PartitionId& key, Offset end,
                            const RecoveryPoint& first_recovery_point);
  absl::Status Erase(const PartitionId& key);
  // Also rewrites all the other slots, because a failed sync can have left them only in the cache.
  // So no other write may be under way.
  absl::Status SetRunning(const MetadataVersion& version = {});
  // Only after SetRunning.
  absl::Status SetMetadataVersion(const MetadataVersion& version);
  absl::Status SetStoppedCleanly(const MetadataVersion& version = {});

  absl::Status Sync() { return file_->Sync(); }
  void Close() { file_->Close(); }

 private:
  using Lock = ScopedLock<RankedMutex<Rank::kLog>>;
  struct Slot {
    size_t index;
    RecoveryPoint recovery_point;
    Offset synced_end;
  };

  explicit RecoveryPointFile(std::unique_ptr<File> file) : file_(std::move(file)) {}
  void Load(std::string_view contents);
  // Releases the lock during the write.
  absl::Status WriteSlot(const PartitionId& key, RecoveryPoint recovery_point, Offset synced_end)
      INLOG_REQUIRES(mutex_);

  const std::unique_ptr<File> file_;
  bool stopped_cleanly_ = false;
  bool lost_recovery_points_ = false;

  mutable RankedMutex<Rank::kLog> mutex_;
  std::map<PartitionId, Slot> slots_ INLOG_GUARDED_BY(mutex_);
  std::set<size_t> free_ INLOG_GUARDED_BY(mutex_);
  // The number of slots in the file.
  size_t slot_count_ INLOG_GUARDED_BY(mutex_) = 1;
  // Like slot_count_, but includes the slots that are being written or whose write failed.
  size_t slots_taken_ INLOG_GUARDED_BY(mutex_) = 1;
};

}  // namespace inlog::internal
