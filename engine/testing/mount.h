// One process's view of a MemoryDisk.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>

#include "env/disk.h"
#include "inlog/runtime.h"
#include "testing/memory_disk.h"

namespace inlog::internal {

// Once the disk is fenced, every call here and on its files fails with kKilled.
class Mount final : public Disk, public std::enable_shared_from_this<Mount> {
 public:
  // Syncs wait on `scheduler`. `on_crash` runs, with locks held, after a crash that the test set on
  // an operation has fenced the disk. It is told whether that crash was a power cut. A mount that
  // `is_separate` belongs to a process that MemoryDisk::Fence leaves alone.
  Mount(std::shared_ptr<MemoryDisk> disk, std::shared_ptr<Scheduler> scheduler,
        std::function<void(bool power_cut)> on_crash = nullptr, bool is_separate = false);

  // Cuts off only this mount.
  void Fence();
  // This is not HolderOf, because a simulated engine publishes no snapshots for read-only engines.
  std::optional<DirectoryHolder> FindLockHolder(const std::string& directory);

  void AvoidMappings() override { has_several_brokers_ = true; }
  absl::StatusOr<std::string> Absolute(const std::string& path) override;
  absl::StatusOr<std::unique_ptr<File>> Open(const std::string& path, OpenMode mode) override;
  absl::StatusOr<std::vector<DirectoryEntry>> List(const std::string& directory) override;
  absl::Status CreateDirectory(const std::string& path) override;
  absl::Status Remove(const std::string& path) override;
  absl::Status Rename(const std::string& from, const std::string& to) override;
  absl::Status Link(const std::string& from, const std::string& to) override;
  absl::Status SyncDirectory(const std::string& path) override;
  absl::StatusOr<std::unique_ptr<DirectoryLock>> Lock(const std::string& directory) override;
  absl::StatusOr<std::unique_ptr<Store>> OpenStore(const std::string& directory,
                                                   OpenMode mode) override;
  absl::StatusOr<std::unique_ptr<Store>> OpenStoreToRead(const std::string& directory) override;

 private:
  class MemoryFile;
  // A name in an existing directory. `node` is null if nothing has that name.
  struct Place {
    std::string path;
    std::string name;
    DirectoryImage* parent = nullptr;
    std::shared_ptr<Node> node;
  };

  absl::Status Sync(const std::shared_ptr<Node>& node, const std::string& path);
  // Waits while this operation hangs.
  absl::Status AwaitAnswer(testing::DiskOp op, std::string_view path);

  // The rest need the disk's mutex.
  absl::Status CheckFence() const;
  // Applies the disk's faults to one operation. `do_part` runs if the operation is cut short.
  absl::Status Admit(testing::DiskOp op, std::string_view action, std::string_view path,
                     const std::function<void()>& do_part = nullptr);
  absl::StatusOr<Place> Locate(std::string_view action, std::string_view path);
  absl::StatusOr<std::shared_ptr<Node>> FindDirectory(std::string_view action,
                                                      const std::string& path);
  absl::Status Create(Place& place, std::shared_ptr<Node> node);
  absl::Status Resize(FileImage& file, const std::string& path, uint64_t size);
  absl::Status Write(FileImage& file, const std::string& path, uint64_t position,
                     std::string_view bytes);

  const std::shared_ptr<MemoryDisk> disk_;
  const std::shared_ptr<Scheduler> scheduler_;
  const std::function<void(bool)> on_crash_;
  const bool is_separate_;
  std::atomic<bool> has_several_brokers_{false};
  // These two are guarded by the disk's mutex. A separate mount counts only power cuts.
  uint64_t generation_ = 0;
  bool fenced_ = false;
};

}  // namespace inlog::internal
