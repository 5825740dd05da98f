#include "common/disk_budget.h"

#include <utility>

#include "base/check.h"
#include "base/errors.h"

namespace inlog::internal {

int64_t InBlocks(uint64_t bytes) {
  constexpr uint64_t kBlockBytes = 4096;
  return static_cast<int64_t>((bytes + kBlockBytes - 1) / kBlockBytes * kBlockBytes);
}

// Charges and reservations keep the budget alive, so each has given back what it took.
DiskBudget::~DiskBudget() {
  INLOG_CHECK(used_bytes_ == 0);
  INLOG_CHECK(lingering_bytes_ == 0);
  INLOG_CHECK(reserved_bytes_ == 0);
}

absl::Status DiskBudget::Refusal() const {
  return Error(
      Reason::kDiskFull,
      "the engine's disk budget of %d bytes is used up: it holds %d, of which %d are deleted "
      "records that readers still hold, and replicas have yet to copy %d",
      limit_bytes_, used_bytes(), lingering_bytes(), reserved_bytes_.load());
}

bool DiskBudget::Want(int64_t bytes) {
  int64_t wanted = wanted_bytes_.load();
  while (wanted < bytes && !wanted_bytes_.compare_exchange_weak(wanted, bytes)) {
  }
  return wanted == 0;
}

void BudgetReservation::Resize(int64_t bytes) {
  if (budget_ != nullptr) budget_->reserved_bytes_ += bytes - std::exchange(bytes_, bytes);
}

std::shared_ptr<BudgetCharge> BudgetCharge::For(const std::shared_ptr<DiskBudget>& budget,
                                                uint64_t bytes) {
  if (budget == nullptr) return nullptr;
  auto charge = std::make_shared<BudgetCharge>(budget);
  charge->Resize(bytes);
  return charge;
}

BudgetCharge::~BudgetCharge() {
  Resize(0);
  budget_->lingering_bytes_ -= lingering_;
  if (lingering_ > 0) budget_->exhausted = false;
}

void BudgetCharge::Resize(uint64_t bytes) {
  budget_->used_bytes_ += InBlocks(bytes) - bytes_.exchange(InBlocks(bytes));
}

absl::Status BudgetCharge::Grow(uint64_t bytes) {
  const int64_t more = InBlocks(bytes) - bytes_;
  if (more <= 0) return absl::OkStatus();
  if (budget_->used_bytes_.fetch_add(more) + more > budget_->limit_bytes_) {
    budget_->used_bytes_ -= more;
    return budget_->Refusal();
  }
  bytes_ += more;
  return absl::OkStatus();
}

void BudgetCharge::Linger() {
  const int64_t bytes = bytes_;
  budget_->lingering_bytes_ += bytes - lingering_.exchange(bytes);
}

}  // namespace inlog::internal
