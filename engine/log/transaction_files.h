// Stores a log's TransactionTable, so that opening the log need not read its batches. The recovery
// point has a checksum of the table. If these files do not match that checksum, the table is
// rebuilt from the batches.
//
//   <base>.txnindex         Kafka's. For each abort marker in the segment: i16 version 0, then
//                           as i64 the producer id, the first offset, the marker's and the last
//                           stable one
//   transaction-checkpoint  u32 CRC-32C of the rest, i64 TransactionHistory::known_from, and for
//                           each span: i64 producer id, i16 epoch, i64 first offset, i64 the
//                           marker's
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "log/log_contents.h"
#include "log/recovery_point.h"

namespace inlog::internal {

// Stops at the first entry that cannot be correct.
std::vector<AbortedTransaction> ParseAbortIndex(std::string_view bytes);
// Makes the .txnindex of the segment that holds `offsets` match the log's table. Durable on return.
absl::Status WriteAbortIndex(const LogContents& log, OffsetRange offsets);

// Sets the transaction fields of `recovery_point`, whose start and end must already be set.
void DescribeTransactions(const TransactionTable& table, RecoveryPoint& recovery_point);

// Loads and stores the transaction files of one log. One thread at a time.
class TransactionFiles {
 public:
  // Fills the table of `log`, which must end at `recovery_point`.
  absl::Status Load(LogContents& log, const RecoveryPoint& recovery_point,
                    const std::vector<Offset>& indexed_bases);
  bool needs_storing() const { return untidy_; }
  // Makes the files durable as far as `recovery_point`, and sets its transaction fields.
  absl::Status Store(LogContents& log, RecoveryPoint& recovery_point);

 private:
  absl::Status StoreHistory(LogContents& log, Offset end);
  absl::Status StoreAborted(const LogContents& log, Offset end);

  // The end of the last recovery point.
  Offset stored_end_ = 0;
  std::string stored_history_;
  // The abort indexes may differ from the table below stored_end_, so Store must rewrite them all.
  bool untidy_ = false;
};

}  // namespace inlog::internal
