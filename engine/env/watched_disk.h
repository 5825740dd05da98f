// Sends every call under a broker's directory through that directory's DiskWatch.
//
// A new virtual method of Disk, File or Store must be forwarded here, or an engine gets its
// default.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "base/lock.h"
#include "env/disk.h"
#include "env/disk_watch.h"
#include "env/env.h"

namespace inlog::internal {

class WatchedDisk final : public Disk, public std::enable_shared_from_this<WatchedDisk> {
 public:
  WatchedDisk(std::shared_ptr<Disk> base, std::shared_ptr<Scheduler> scheduler);

  // Returns the directory's watch, creating it if necessary. The watch covers the files that are
  // opened from now on.
  std::shared_ptr<DiskWatch> Watch(const std::string& directory);
  // As DiskWatch::Enable.
  void EnableWatch(const std::string& directory, absl::Duration limit,
                   std::function<void()> on_change);
  // As DiskWatch::Stop, for every watch.
  void StopWatches();
  // A watch that is never enabled, if `path` is in no watched directory.
  std::shared_ptr<DiskWatch> WatchOf(std::string_view path) const;
  bool avoids_mappings() const { return avoids_mappings_; }

  void AvoidMappings() override;
  absl::StatusOr<std::string> Absolute(const std::string& path) override;
  absl::StatusOr<std::unique_ptr<File>> Open(const std::string& path, OpenMode mode) override;
  absl::StatusOr<std::vector<DirectoryEntry>> List(const std::string& directory) override;
  absl::Status CreateDirectory(const std::string& path) override;
  absl::Status Remove(const std::string& path) override;
  absl::Status Rename(const std::string& from, const std::string& to) override;
  absl::Status Link(const std::string& from, const std::string& to) override;
  bool IsSameDirectory(const std::string& a, const std::string& b) override;
  absl::Status SyncDirectory(const std::string& path) override;
  absl::StatusOr<std::unique_ptr<DirectoryLock>> Lock(const std::string& directory) override;
  absl::StatusOr<std::unique_ptr<Store>> OpenStore(const std::string& directory,
                                                   OpenMode mode) override;
  absl::StatusOr<std::unique_ptr<Store>> OpenLargeStore(const std::string& directory,
                                                        OpenMode mode) override;
  std::optional<DirectoryHolder> HolderOf(const std::string& directory) override;
  absl::StatusOr<std::unique_ptr<Store>> OpenStoreToRead(const std::string& directory) override;
  absl::Status CheckStoreFiles(const std::string& directory) override;
  void StopThreads() override;

  // The thread that times the calls of enabled watches.
  Worker& timers() { return *timers_; }

 private:
  // Calls `method` of the base disk with `path` and `arguments`.
  template <typename Method, typename... Arguments>
  auto Forward(std::string_view action, Method method, const std::string& path,
               const Arguments&... arguments);

  const std::shared_ptr<Disk> base_;
  const std::shared_ptr<Scheduler> scheduler_;
  const std::shared_ptr<Worker> timers_;
  const std::shared_ptr<DiskWatch> unwatched_;
  std::atomic<bool> avoids_mappings_{false};

  mutable std::mutex mutex_;
  // By directory, with a slash at its end.
  std::map<std::string, std::shared_ptr<DiskWatch>> watches_ INLOG_GUARDED_BY(mutex_);
};

// An engine that has no WatchedDisk gets a watch that is never enabled.
std::shared_ptr<DiskWatch> WatchOfBroker(const Env& env, const std::string& directory);

}  // namespace inlog::internal
