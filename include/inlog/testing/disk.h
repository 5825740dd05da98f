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

// What a power cut does to all that was not synced.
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

// Picks out a future operation on the disk.
struct DiskPoint {
  // This file, or all in this directory. Empty: the whole disk.
  std::string path{};
  // Only names that end in this, such as ".log".
  std::string suffix{};
  DiskOp op = DiskOp::kAny;
  // How many such operations pass first.
  int64_t skip = 0;
};

// The test's own hand on the disk: it works whether or not the process is alive, and no fault
// applies to it. A relative path starts at the engine's directory. Safe to call from any thread of
// a TestCluster, and any task of a Simulation.
class TestDisk {
 public:
  static constexpr int64_t kForever = std::numeric_limits<int64_t>::max();

  // These four last, through kills and power cuts, until Heal(). An empty path is the whole disk.
  //
  // From `point` on, `times` such operations fail with kIoError. A failed write may be stored in
  // part. What a failed sync covered never reaches the disk, but can be read until a power cut.
  virtual void Fail(DiskPoint point, int64_t times = kForever) = 0;
  // Files under `path` can grow by `free_bytes` in all, plus what is freed there; then kDiskFull.
  virtual void Fill(std::string_view path = {}, uint64_t free_bytes = 0) = 0;
  // Each sync under `path` takes this much longer.
  virtual void Slow(absl::Duration delay, std::string_view path = {}) = 0;
  // Changes under `path` fail with kReadOnly.
  virtual void Protect(std::string_view path = {}) = 0;
  // Such operations under `path` wait until Heal(), or until the process ends or is stopped.
  // kChange is what fsfreeze does. In an engine with one broker, only syncs wait.
  virtual void Hang(std::string_view path = {}, DiskOp op = DiskOp::kAny) = 0;
  // Ends the faults aimed at or under `path`, including a kill or power cut that has yet to strike.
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
  // A file, or a directory with all in it.
  virtual absl::Status Remove(std::string_view path) = 0;

 protected:
  ~TestDisk() = default;
};

// A file of the application's own. Faults apply to it as to the engine's files, and it reaches
// nothing once the process that opened it has ended.
class AppFile {
 public:
  virtual ~AppFile() = default;

  virtual absl::StatusOr<std::string> Read() = 0;
  virtual absl::Status Write(uint64_t position, std::string_view bytes) = 0;
  virtual absl::Status Append(std::string_view bytes) = 0;
  virtual absl::Status Truncate(uint64_t size) = 0;
  // Only what was written before an OK from this is certain to survive a power cut.
  virtual absl::Status Sync() = 0;
};

}  // namespace inlog::testing
