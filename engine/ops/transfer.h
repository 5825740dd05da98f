// Copies a partition to or from Kafka. No coordinator at the destination knows the partition's
// transactions, so the copy must not leave any open.
#pragma once

#include <span>

#include "inlog/operations.h"
#include "metadata/tables.h"
#include "ops/log_builder.h"

namespace inlog::internal {

// Writes through LogBuilders, and counts what it writes. One thread at a time.
class Transfer {
 public:
  // Each of `logs` gets every batch. The logs must outlive the Transfer.
  explicit Transfer(std::span<LogBuilder> logs) : logs_(logs) {}

  // See LogBuilder::Append.
  absl::Status Append(std::string_view batches);
  // Ends the open transactions: commits those in `decided`, and aborts the rest. The caller must
  // still call Finish on the logs.
  absl::StatusOr<TransferReport> Finish(Offset start, const std::vector<CommitRow>& decided);

 private:
  const std::span<LogBuilder> logs_;
  TransferReport report_;
};

}  // namespace inlog::internal
