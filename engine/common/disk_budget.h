// How much disk space an engine may use, and how much it uses.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>

#include "absl/status/status.h"

namespace inlog::internal {

// When usage passes 85%, drop-oldest topics delete segments until it is below 75%.
inline constexpr int64_t kBudgetHighPercent = 85;
inline constexpr int64_t kBudgetLowPercent = 75;

// A budget must have this much for each broker. The broker's copy of the metadata can take half of
// that.
inline constexpr int64_t kBudgetBytesPerBrokerMin = int64_t{512} << 10;

// How much a small store writes to its log before it makes a table. A small budget lowers this.
inline constexpr uint64_t kStoreBufferBytesMax = uint64_t{1} << 20;

// The space that a file of this size takes, in bytes, rounded up to whole blocks.
int64_t InBlocks(uint64_t bytes);

// The engine's limit and its usage. It relies on a BudgetCharge for each file, and never measures
// the disk itself. Safe to call from any thread.
class DiskBudget {
 public:
  explicit DiskBudget(int64_t limit_bytes) : limit_bytes_(limit_bytes) { Divide(1); }
  ~DiskBudget();

  int64_t limit_bytes() const { return limit_bytes_; }
  int64_t used_bytes() const { return used_bytes_.load(); }
  // The part of used_bytes() that is deleted, but that readers still hold.
  int64_t lingering_bytes() const { return lingering_bytes_.load(); }
  // The bytes that are used or reserved.
  int64_t claimed_bytes() const { return used_bytes() + reserved_bytes_.load(); }
  // New records may fill only 90% of the limit, so that followers and compaction can finish their
  // work.
  int64_t room_bytes() const { return limit_bytes_ - (limit_bytes_ / 10) - claimed_bytes(); }
  bool Admits(int64_t bytes) const { return bytes <= room_bytes(); }
  bool IsTight() const { return claimed_bytes() > limit_bytes_ / 100 * kBudgetHighPercent; }
  absl::Status Refusal() const;

  // Sizes segments so that, with this many logs, most of the budget can be freed by whole segments.
  void Divide(int64_t logs) {
    segment_bytes_max_ = std::max<int64_t>(limit_bytes_ / std::max<int64_t>(32, 8 * logs), 4096);
  }
  int64_t segment_bytes_max() const { return segment_bytes_max_.load(std::memory_order_relaxed); }

  // A store's log, MANIFEST and ballast together take up to three and a half times this.
  uint64_t store_buffer_bytes() const {
    return std::clamp(static_cast<uint64_t>(limit_bytes_) / 512, uint64_t{64} << 10,
                      kStoreBufferBytesMax);
  }

  // Asks the cleaner for room. The first caller gets true, and must wake the cleaner.
  bool Want(int64_t bytes);
  // The most that was asked for since the last call, or 0.
  int64_t TakeWanted() { return wanted_bytes_.exchange(0); }
  // Set by the cleaner when it has found nothing more to drop, so that writers stop waiting for it.
  std::atomic<bool> exhausted{false};

 private:
  friend class BudgetCharge;
  friend class BudgetReservation;

  const int64_t limit_bytes_;
  std::atomic<int64_t> used_bytes_{0};
  std::atomic<int64_t> lingering_bytes_{0};
  std::atomic<int64_t> reserved_bytes_{0};
  std::atomic<int64_t> wanted_bytes_{0};
  std::atomic<int64_t> segment_bytes_max_{0};
};

// Room that new records may not take, because replicas will need it. One thread at a time.
class BudgetReservation {
 public:
  // With a null `budget` it does nothing.
  explicit BudgetReservation(std::shared_ptr<DiskBudget> budget) : budget_(std::move(budget)) {}
  BudgetReservation(const BudgetReservation&) = delete;
  BudgetReservation& operator=(const BudgetReservation&) = delete;
  ~BudgetReservation() { Resize(0); }

  void Resize(int64_t bytes);

 private:
  const std::shared_ptr<DiskBudget> budget_;
  int64_t bytes_ = 0;
};

// Charges one file's size to the budget for as long as this object lives. One thread at a time.
class BudgetCharge {
 public:
  // Null if `budget` is null.
  static std::shared_ptr<BudgetCharge> For(const std::shared_ptr<DiskBudget>& budget,
                                           uint64_t bytes);

  explicit BudgetCharge(std::shared_ptr<DiskBudget> budget) : budget_(std::move(budget)) {}
  BudgetCharge(const BudgetCharge&) = delete;
  BudgetCharge& operator=(const BudgetCharge&) = delete;
  ~BudgetCharge();

  const DiskBudget& budget() const { return *budget_; }
  void Resize(uint64_t bytes);
  // Fails with kDiskFull instead of passing the limit.
  absl::Status Grow(uint64_t bytes);
  // Call it when the file is finally closed. Its bytes count as lingering until this object is
  // destroyed.
  void Linger();

 private:
  const std::shared_ptr<DiskBudget> budget_;
  std::atomic<int64_t> bytes_{0};
  std::atomic<int64_t> lingering_{0};
};

}  // namespace inlog::internal
