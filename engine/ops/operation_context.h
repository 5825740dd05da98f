// What backing up, verifying and exporting share. They read an engine through pictures of it, so
// they work alike from inside and outside, and its owner may replace a file under them.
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

class Progress {
 public:
  // Both must outlive it.
  Progress(Scheduler& scheduler, const ProgressCallback& callback)
      : scheduler_(scheduler), callback_(callback) {}

  void Expect(uint64_t more_bytes) { total_ = done_ + more_bytes; }
  // Fails if the work is to stop.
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

// Belongs to one thread.
class OperationContext {
 public:
  using SnapshotSource = std::function<absl::StatusOr<ClusterSnapshot>()>;

  // `source` has the engine's real files, and env.disk takes what is written.
  OperationContext(Env world, std::shared_ptr<Disk> source_disk, SnapshotSource snapshot_source)
      : env(std::move(world)),
        source(std::move(source_disk)),
        take_snapshot(std::move(snapshot_source)) {}

  // Just that segment, with its files opened afresh.
  LogView Look(const ClusterSnapshot& snapshot, const PartitionSnapshot& partition,
               ReplicaSnapshot replica, const SegmentSpan& segment) const;
  // After a segment was not found as pictured. Returns a picture in which its owner has replaced or
  // dropped it; or nothing, and then it is damaged.
  absl::StatusOr<std::optional<ClusterSnapshot>> FindChange(const ClusterSnapshot& snapshot,
                                                            const PartitionSnapshot& partition,
                                                            const ReplicaSnapshot& replica,
                                                            const SegmentSpan& segment) const;

  const Env env;
  const std::shared_ptr<Disk> source;
  const SnapshotSource take_snapshot;
  // The engine is open, but nothing is written to it.
  bool alone = false;
  // How long it may be before a picture shows what the owner has begun to do.
  absl::Duration lag = absl::ZeroDuration();
  // For the events of logs that are opened only for this work, which are nobody's news.
  Worker no_delivery{env.scheduler};
  mutable Reporter reporter{no_delivery, nullptr};
};

// Whether the segment's data ends at the byte and the offset at which it is pictured to.
bool EndsAsInSnapshot(const LogContents& log, const SegmentSpan& segment);

// The picture's partition with this name, if it is of the same topic.
std::optional<PartitionSnapshot> FindAgain(const ClusterSnapshot& snapshot,
                                           const PartitionSnapshot& partition);

// A directory that is being filled. Unless it is kept, it is left as it was found: empty or
// missing; after a crash it is marked as unfinished.
class Destination {
 public:
  // Refuses one within the pictured engine's directories.
  static absl::StatusOr<std::unique_ptr<Destination>> Claim(Disk& disk, const std::string& path,
                                                            const ClusterSnapshot& source);
  ~Destination();

  const std::string& path() const { return path_; }
  // Once all in it is durable.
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

// These are Engine's.
absl::Status Backup(OperationContext& operation, const std::string& directory,
                    const ProgressCallback& on_progress);
absl::StatusOr<VerifyReport> Verify(OperationContext& operation, const VerifyOptions& options);
absl::StatusOr<TransferReport> Export(OperationContext& operation, const TopicPartition& partition,
                                      const std::string& directory,
                                      const ProgressCallback& on_progress);

}  // namespace inlog::internal
