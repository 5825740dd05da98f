// A disk in memory. It outlives the processes that mount it.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "inlog/runtime.h"
#include "inlog/testing/disk.h"
#include "testing/disk_faults.h"
#include "testing/file_tree.h"
#include "testing/rng.h"
#include "testing/trace.h"

namespace inlog::internal {

// Safe to call from any thread. The engine reaches it through a Mount.
class MemoryDisk final : public testing::TestDisk {
 public:
  struct Options {
    uint64_t seed = 0;
    // Where TestDisk's relative paths start.
    std::string home = "/";
    // A sync takes a random time up to this.
    absl::Duration sync_time_max{};
  };

  MemoryDisk(Options options, std::shared_ptr<Trace> trace);

  // Cuts off the existing mounts from the disk, and releases their locks. The mounts of separate
  // processes are cut off only by a power cut.
  void Fence();
  // Calls Fence(), and then keeps or loses the unsynced changes as `unsynced` says.
  void PowerCut(testing::Unsynced unsynced);
  // A power cut that affects only what is under `path`. Until PlugIn, every operation there fails
  // with kIoError and has no effect.
  void Unplug(std::string_view path, testing::Unsynced unsynced);
  void PlugIn(std::string_view path);
  // Lets every hanging operation continue.
  void EndHangs();
  // `fault` is kKill or kPowerCut.
  void CrashAt(DiskFault fault, testing::DiskPoint point);

  void Fail(testing::DiskPoint point, int64_t times) override;
  void Fill(std::string_view path, uint64_t free_bytes) override;
  void Slow(absl::Duration delay, std::string_view path) override;
  void Protect(std::string_view path) override;
  void Hang(std::string_view path, testing::DiskOp op) override;
  void Heal(std::string_view path) override;
  std::vector<std::string> Files(std::string_view path, std::string_view suffix) override;
  absl::StatusOr<std::string> Read(std::string_view path) override;
  absl::Status Write(std::string_view path, std::string_view contents) override;
  absl::Status FlipBit(std::string_view path, uint64_t bit) override;
  absl::Status Remove(std::string_view path) override;

 private:
  friend class Mount;

  std::string Resolve(std::string_view path) const;
  void AddFault(std::string_view what, DiskFault fault, testing::DiskPoint point, int64_t times);
  absl::StatusOr<FileImage*> FindFile(const std::string& path);
  void PowerCutLocked(testing::Unsynced unsynced);
  void DropUnsynced(const std::string& top, testing::Unsynced unsynced);
  bool IsUnplugged(std::string_view path) const;

  const Options options_;
  const std::shared_ptr<Trace> trace_;

  std::mutex mutex_;
  Rng rng_;
  const std::shared_ptr<Node> root_ = Node::NewDirectory();
  DiskFaults faults_;
  Signal hang_ended_{"a disk that hangs"};
  std::vector<std::string> unplugged_;
  // Fence increases this. A mount works only in the generation in which it was made.
  uint64_t generation_ = 0;
  uint64_t power_cuts_ = 0;
  int64_t locks_made_ = 0;
};

}  // namespace inlog::internal
