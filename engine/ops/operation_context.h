// The code that backup, verify and export share. They read an engine through snapshots, so they
// work in the same way inside and outside the owner's process. The owner may replace a file while
// they read it.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "common/reporter.h"
#include "env/env.h"
#include "inlog/operations.h"
#include "log/log_contents.h"
#include "snapshot/log_view.h"
#include "snapshot/snapshot.h"

namespace inlog::internal {

// Counts the bytes that an operation has processed, and reports them to its ProgressCallback.
class Progress {
 public:
  // `scheduler` and `callback` must outlive this object.
  Progress(Scheduler& scheduler, const ProgressCallback& callback)
      : scheduler_(scheduler), callback_(callback) {}

  void Expect(uint64_t more_bytes) { total_ = done_ + more_bytes; }
  // Fails if the operation must stop.
  absl::Status Add(uint64_t bytes) {
    done_ += bytes;
    return done_ < next_ ? absl::OkStatus() : Tell();
  }
  absl::Status Finish() {
    total_ = done_;
    return Tell();
  }

 private:
  absl::Status Tell();

  Scheduler& scheduler_;
  const ProgressCallback& callback_;
  uint64_t done_ = 0;
  uint64_t total_ = 0;
  uint64_t next_ = 0;
};

// Gives one operation its disks and its snapshots. Belongs to one thread.
class OperationContext {
 public:
  using SnapshotSource = std::function<absl::StatusOr<ClusterSnapshot>()>;

  // `source` has the engine's real files, and env.disk takes what is written.
  OperationContext(Env world, std::shared_ptr<Disk> source_disk, SnapshotSource snapshot_source)
      : env(std::move(world)),
        source(std::move(source_disk)),
        take_snapshot(std::move(snapshot_source)) {}

  // Returns a view of only `segment`. The view opens the segment's files again.
  LogView Look(const ClusterSnapshot& snapshot, const PartitionSnapshot& partition,
               ReplicaSnapshot replica, const SegmentSpan& segment) const;
  // Call this when a segment's file does not match the snapshot. Returns a later snapshot in which
  // the owner has replaced or dropped the segment. If it returns nothing, the segment is damaged.
  absl::StatusOr<std::optional<ClusterSnapshot>> FindChange(const ClusterSnapshot& snapshot,
                                                            const PartitionSnapshot& partition,
                                                            const ReplicaSnapshot& replica,
                                                            const SegmentSpan& segment) const;

  const Env env;
  const std::shared_ptr<Disk> source;
  const SnapshotSource take_snapshot;
  // True if the engine is open, but nothing is being written to it.
  bool alone = false;
  // How long a change by the owner may take to appear in a snapshot.
  absl::Duration lag = absl::ZeroDuration();
  // Discards the events of logs that are opened only for this operation.
  mutable Reporter reporter{*env.scheduler};
};

// Whether the segment's data ends at the byte and the offset that the snapshot gives.
bool EndsAsInSnapshot(const LogContents& log, const SegmentSpan& segment);

// Finds `partition` in another snapshot. Returns nothing if its topic was deleted, even if a new
// topic has the same name.
std::optional<PartitionSnapshot> FindAgain(const ClusterSnapshot& snapshot,
                                           const PartitionSnapshot& partition);

// The absolute form of `path`. Refuses a path inside the directories of the `source` engine.
absl::StatusOr<std::string> PathOutside(Disk& disk, const std::string& path,
                                        const ClusterSnapshot& source);

// A directory that an operation is filling. Unless Keep is called, the destructor leaves the
// directory as it was found: empty or missing. After a crash, the directory is marked as
// unfinished.
class Destination {
 public:
  // Refuses what PathOutside refuses, and a directory that is not empty.
  static absl::StatusOr<std::unique_ptr<Destination>> Claim(Disk& disk, const std::string& path,
                                                            const ClusterSnapshot& source);
  ~Destination();

  const std::string& path() const { return path_; }
  // Call this once everything in the directory is durable.
  absl::Status Keep();

 private:
  Destination(Disk& disk, std::string path, bool made, std::unique_ptr<DirectoryLock> lock)
      : disk_(disk), path_(std::move(path)), made_(made), lock_(std::move(lock)) {}

  absl::Status Empty();

  Disk& disk_;
  const std::string path_;
  const bool made_;
  const std::unique_ptr<DirectoryLock> lock_;
  bool kept_ = false;
};

// These implement the Engine methods with the same names.
absl::Status Backup(OperationContext& operation, const std::string& directory,
                    const ProgressCallback& on_progress);
absl::StatusOr<VerifyReport> Verify(OperationContext& operation, const VerifyOptions& options);
absl::StatusOr<TransferReport> Export(OperationContext& operation, const TopicPartition& partition,
                                      const std::string& directory,
                                      const ProgressCallback& on_progress);

}  // namespace inlog::internal
