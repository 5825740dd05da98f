// The records that one transaction accepts for one member of a share group.
#pragma once

#include <atomic>
#include <memory>

#include "share/share_group.h"

namespace inlog::internal {

// The group's rows are written together with the transaction's decision, and without these records.
// If that write fails, the transaction is aborted, and the group's next write has the records
// again.
class TransactionAccepts final : public RowSource {
 public:
  // `number` is not zero, and differs for each of these objects.
  TransactionAccepts(std::shared_ptr<ShareGroup> group, AcceptedRecords accepted, uint64_t number)
      : group_(std::move(group)), accepted_(std::move(accepted)), number_(number) {}

  // Call it just before the decision. It keeps the locks from expiring, or fails with kLockLost.
  absl::Status Begin() { return Decide(Decision::kBegin); }
  // Releases the records, unless the decision's write has settled them.
  void Abort() { End(Decision::kAbort); }

  void Collect(std::vector<StoreWrite>& writes) override {
    // Since Begin, only a deletion of the records themselves can have taken them from the member.
    Decide(Decision::kWrite).IgnoreError();
    group_->Collect(writes);
  }
  void NoteWritten(const absl::Status& written) override {
    End(written.ok() ? Decision::kCommit : Decision::kAbort);
    group_->NoteWritten(written);
  }

 private:
  using Decision = SharePartition::Decision;

  absl::Status Decide(Decision decision) { return group_->Decide(accepted_, number_, decision); }
  void End(Decision decision) {
    if (!ended_.exchange(true)) Decide(decision).IgnoreError();
  }

  const std::shared_ptr<ShareGroup> group_;
  const AcceptedRecords accepted_;
  const uint64_t number_;
  std::atomic<bool> ended_{false};
};

}  // namespace inlog::internal
