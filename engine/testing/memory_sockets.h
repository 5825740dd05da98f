// The Unix sockets of simulated processes.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "base/lock.h"
#include "env/channel.h"
#include "testing/mount.h"

namespace inlog::internal {

// One process's sockets. Safe to call from any thread.
class MemorySockets final : public Sockets, public std::enable_shared_from_this<MemorySockets> {
 public:
  struct Backlog;
  // What the processes of one harness share: the listener of each directory.
  struct Listeners {
    std::mutex mutex;
    std::map<std::string, std::weak_ptr<Backlog>> backlogs INLOG_GUARDED_BY(mutex);
  };

  MemorySockets(std::shared_ptr<Listeners> listeners, std::shared_ptr<Scheduler> scheduler,
                std::shared_ptr<Mount> mount)
      : listeners_(std::move(listeners)),
        scheduler_(std::move(scheduler)),
        mount_(std::move(mount)) {}

  // Does what the death of the process does to its sockets. Never waits, and may be called under
  // the disk's lock.
  void CloseAll();

  absl::StatusOr<std::unique_ptr<ChannelListener>> Listen(const std::string& directory) override;
  absl::StatusOr<std::shared_ptr<Channel>> Connect(const std::string& directory) override;
  std::optional<DirectoryHolder> HolderOf(const std::string& directory) override {
    return mount_->FindLockHolder(directory);
  }

 private:
  // Returns false, and shuts the channel down, if the process is dead.
  bool Own(const std::shared_ptr<Channel>& channel);

  const std::shared_ptr<Listeners> listeners_;
  const std::shared_ptr<Scheduler> scheduler_;
  const std::shared_ptr<Mount> mount_;

  std::mutex mutex_;
  std::vector<std::weak_ptr<Channel>> channels_ INLOG_GUARDED_BY(mutex_);
  bool dead_ INLOG_GUARDED_BY(mutex_) = false;
};

}  // namespace inlog::internal
