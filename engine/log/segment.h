// One .log file and its two indexes, shared by the readers and the writer. The writer publishes an
// extent after each batch, and readers read only within that extent, so they need no lock.
#pragma once

#include <atomic>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>

#include "env/disk.h"
#include "log/index.h"

namespace inlog::internal {

// Safe to call from any thread.
class Segment {
 public:
  // How much of the file is data. Bytes below `size_bytes` never change.
  struct Extent {
    uint32_t size_bytes = 0;
    Offset end_offset = 0;
  };

  // Starts with an empty extent. `mode` is for the .log file; an index that is missing is created.
  static absl::StatusOr<std::shared_ptr<Segment>> Open(Disk& disk, const std::string& directory,
                                                       Offset base, OpenMode mode);
  // Removes whichever of a segment's files exist, the .log file last.
  static absl::Status RemoveFiles(Disk& disk, const std::string& directory, Offset base);

  Segment(std::string path, Offset base, std::unique_ptr<File> file, std::unique_ptr<Index> offsets,
          std::unique_ptr<Index> times, std::shared_ptr<BudgetCharge> charge);

  const std::string& path() const { return path_; }
  Offset base() const { return base_; }
  File& file() { return *file_; }
  Index& offsets() { return *offsets_; }
  Index& times() { return *times_; }
  // The budget's charge for the .log file. Null without a budget, and once the file is closed and
  // unmapped.
  std::shared_ptr<BudgetCharge> charge() const { return charge_.lock(); }

  Extent extent() const {
    const uint64_t packed = extent_.load(std::memory_order_acquire);
    return {static_cast<uint32_t>(packed), base_ + static_cast<int64_t>(packed >> 32)};
  }
  // For prefetching.
  const void* extent_address() const { return &extent_; }
  // One store, so that readers never see half a batch. `end_offset` is within 2^32 of the base.
  void Publish(Extent extent) {
    extent_.store((static_cast<uint64_t>(extent.end_offset - base_) << 32) | extent.size_bytes,
                  std::memory_order_release);
  }

  // The greatest timestamp, if it has been computed since the segment was opened.
  std::optional<int64_t> max_timestamp_ms() const {
    const int64_t known = max_timestamp_ms_.load(std::memory_order_relaxed);
    return known == kUnknown ? std::nullopt : std::optional(known);
  }
  void set_max_timestamp_ms(int64_t timestamp_ms) {
    max_timestamp_ms_.store(timestamp_ms, std::memory_order_relaxed);
  }

  // Frees the blocks that are reserved past the data. Nothing may be appending.
  absl::Status Trim();
  // Fails with kIoError if another program has deleted, replaced or shortened the .log file.
  absl::Status CheckFile();
  // Lets a replacement take the paths of this segment's files. Until Close, this segment can still
  // be read, but without indexes.
  void GiveUpPaths();
  void Close();
  // A stand-in with the same extent, whose files fail with `why`.
  std::shared_ptr<Segment> Unreadable(const absl::Status& why) const;

 private:
  static constexpr int64_t kUnknown = std::numeric_limits<int64_t>::min();

  const std::string path_;
  const Offset base_;
  const std::unique_ptr<File> file_;
  const std::unique_ptr<Index> offsets_;
  const std::unique_ptr<Index> times_;
  const std::weak_ptr<BudgetCharge> charge_;
  std::shared_ptr<BudgetCharge> charge_while_open_;
  std::atomic<bool> closed_{false};
  std::atomic<uint64_t> extent_{0};
  std::atomic<int64_t> max_timestamp_ms_{kUnknown};
};

}  // namespace inlog::internal
