// The in-memory disk of a Simulation or a TestCluster, and its faults.
#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace inlog::testing {

// What a power cut does to data that was not synced.
enum class Unsynced : uint8_t {
  // The seed decides: each 512-byte sector and each size keeps one of the states that it has had
  // since its last sync, and each change to a directory is done or not.
  kTorn,
  kLost,
  kKept,
};

enum class DiskOp : uint8_t {
  kAny,
  kRead,    // Opening, listing and reading.
  kWrite,   // Writing, resizing, creating, renaming and removing.
  kSync,    // Of a file or a directory.
  kChange,  // kWrite or kSync.
};

// Selects a future operation on the disk.
struct DiskPoint {
  // A file, or everything in a directory. Empty: the whole disk.
  std::string path{};
  // Only names that end in this, such as ".log".
  std::string suffix{};
  DiskOp op = DiskOp::kAny;
  // How many matching operations to let pass first.
  int64_t skip = 0;
};

// The test's direct access to the disk. It works whether or not the process is alive, and no fault
// applies to it. A relative path starts at the engine's directory. Safe to call from any thread of
// a TestCluster, and any task of a Simulation.
class TestDisk {
 public:
  static constexpr int64_t kForever = std::numeric_limits<int64_t>::max();

  // These five faults last until Heal(), even across kills and power cuts. An empty path means the
  // whole disk.
  //
  // From `point` on, `times` matching operations fail with kIoError. A failed write may be partly
  // stored. The data of a failed sync never reaches the disk, but can be read until a power cut.
  virtual void Fail(DiskPoint point, int64_t times = kForever) = 0;
  // Files under `path` can grow by `free_bytes` in total, plus any space that is freed there.
  // Further growth fails with kDiskFull.
  virtual void Fill(std::string_view path = {}, uint64_t free_bytes = 0) = 0;
  // Each sync under `path` takes this much longer.
  virtual void Slow(absl::Duration delay, std::string_view path = {}) = 0;
  // Changes under `path` fail with kReadOnly.
  virtual void Protect(std::string_view path = {}) = 0;
  // Operations of kind `op` under `path` wait until Heal(), or until the process ends or is
  // stopped. kChange acts like fsfreeze. In an engine with one broker, only syncs wait.
  virtual void Hang(std::string_view path = {}, DiskOp op = DiskOp::kAny) = 0;
  // Ends the faults at or under `path`, and cancels any kill or power cut that is scheduled there.
  virtual void Heal(std::string_view path = {}) = 0;

  // The absolute paths of all files under `path` whose names end in `suffix`, sorted.
  virtual std::vector<std::string> Files(std::string_view path = {},
                                         std::string_view suffix = {}) = 0;
  virtual absl::StatusOr<std::string> Read(std::string_view path) = 0;

  // These three are durable at once.
  //
  // Creates the file and its parents if need be.
  virtual absl::Status Write(std::string_view path, std::string_view contents) = 0;
  // `bit` counts from the start of the file: bit 3 of byte 100 is 803.
  virtual absl::Status FlipBit(std::string_view path, uint64_t bit) = 0;
  // Removes a file, or a directory and its contents.
  virtual absl::Status Remove(std::string_view path) = 0;

 protected:
  ~TestDisk() = default;
};

// A file that belongs to the application. Faults apply to it as they do to the engine's files. Once
// the process that opened the file has ended, calls no longer reach the disk.
class AppFile {
 public:
  virtual ~AppFile() = default;

  virtual absl::StatusOr<std::string> Read() = 0;
  virtual absl::Status Write(uint64_t position, std::string_view bytes) = 0;
  virtual absl::Status Append(std::string_view bytes) = 0;
  virtual absl::Status Truncate(uint64_t size) = 0;
  // A write is certain to survive a power cut only after a later Sync has returned OK.
  virtual absl::Status Sync() = 0;
};

}  // namespace inlog::testing
