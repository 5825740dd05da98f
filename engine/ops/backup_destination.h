// Where a backup goes: an empty directory, or an earlier backup of the same cluster.
// metadata/backup_files.h has the steps by which the earlier backup is replaced.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "metadata/layout.h"
#include "ops/operation_context.h"

namespace inlog::internal {

// Holds the directory's lock. Unless Commit is called, the destructor leaves the directory as it
// was found.
class BackupDestination {
 public:
  // Refuses, with kForeignDirectory, a directory that holds anything which a backup of `source`
  // must not replace.
  static absl::StatusOr<std::unique_ptr<BackupDestination>> Claim(Disk& disk,
                                                                  const std::string& path,
                                                                  const ClusterSnapshot& source);
  ~BackupDestination();

  const std::string& path() const { return path_; }
  // The earlier backup is in path(), and stays whole until Commit.
  bool has_earlier() const { return empty_ == nullptr; }
  // Where to write the directory that the finished backup has as "stores" or "broker-<id>".
  std::string PathOfNew(std::string_view name) const;
  // Call this once all of those directories are durable. After an error, the directory is as it was
  // found or holds the new backup.
  absl::Status Commit(const Layout& layout);

 private:
  BackupDestination(Disk& disk, std::string path, const TopicId& source_cluster)
      : disk_(disk), path_(std::move(path)), source_cluster_(source_cluster) {}

  absl::Status ClaimEmpty(const ClusterSnapshot& source);
  absl::Status ClaimEarlier();
  absl::Status CheckEarlier() const;

  Disk& disk_;
  const std::string path_;
  const TopicId source_cluster_;
  // One of these two holds the lock.
  std::unique_ptr<Destination> empty_;
  std::unique_ptr<DirectoryLock> earlier_lock_;
  bool needs_settling_ = false;
};

}  // namespace inlog::internal
