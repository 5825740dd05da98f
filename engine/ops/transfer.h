// A partition on its way to or from Kafka, where no coordinator knows of its transactions.
#pragma once

#include <span>

#include "inlog/operations.h"
#include "metadata/tables.h"
#include "ops/log_builder.h"

namespace inlog::internal {

// One thread at a time.
class Transfer {
 public:
  // Each of `logs`, which must outlive it, gets every batch.
  explicit Transfer(std::span<LogBuilder> logs) : logs_(logs) {}

  // As LogBuilder's.
  absl::Status Append(std::string_view batches);
  // Ends the transactions that are open: those in `decided` commit, and the rest abort. The logs
  // are left to be finished.
  absl::StatusOr<TransferReport> Finish(Offset start, const std::vector<CommitRow>& decided);

 private:
  const std::span<LogBuilder> logs_;
  TransferReport report_;
};

}  // namespace inlog::internal
