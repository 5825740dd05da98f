// The faults that a test has set on a MemoryDisk, and their effect on each operation.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/time/time.h"
#include "inlog/testing/disk.h"

namespace inlog::internal {

// In order of precedence.
enum class DiskFault : uint8_t { kNone, kIoError, kReadOnly, kKill, kPowerCut };

// All paths must be in the form that NormalPath returns.
class DiskFaults {
 public:
  void Add(DiskFault fault, testing::DiskPoint point, int64_t times);
  void LimitSpace(std::string path, uint64_t free_bytes);
  void AddDelay(std::string path, absl::Duration delay);
  void AddHang(testing::DiskPoint point) { hangs_.push_back(std::move(point)); }
  void EndHangs() { hangs_.clear(); }
  void Heal(std::string_view path);

  // Counts one operation, which is kRead, kWrite or kSync, and returns the fault that hits it.
  DiskFault Strike(testing::DiskOp op, std::string_view path);
  bool Hangs(testing::DiskOp op, std::string_view path) const;
  // Whether this operation would hang, or be counted by Strike.
  bool IsAimedAt(testing::DiskOp op, std::string_view path) const;
  absl::Duration SyncDelay(std::string_view path) const;
  uint64_t FreeBytes(std::string_view path) const;
  // Records a change in a file's size. A file must not grow by more than FreeBytes().
  void Account(std::string_view path, uint64_t size_before, uint64_t size_after);

 private:
  struct Rule {
    DiskFault fault;
    testing::DiskPoint point;
    int64_t times;
  };
  struct Space {
    std::string path;
    uint64_t free_bytes;
  };
  struct Delay {
    std::string path;
    absl::Duration delay;
  };

  std::vector<Rule> rules_;
  std::vector<testing::DiskPoint> hangs_;
  std::vector<Space> spaces_;
  std::vector<Delay> delays_;
};

}  // namespace inlog::internal
