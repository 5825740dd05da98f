// A log's TransactionTable on disk, so that opening need not read the log. The mark has a checksum
// of what these must say; if they do not, the table is made again from the batches.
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

// Up to the first entry that cannot be right.
std::vector<AbortedTransaction> ParseAbortIndex(std::string_view bytes);
// Makes the .txnindex of the segment that holds `offsets` say what the table does. Durable on
// return.
absl::Status WriteAbortIndex(const LogContents& log, OffsetRange offsets);

// Sets the fields of `recovery_point` that concern transactions, by its start and end.
void DescribeTransactions(const TransactionTable& table, RecoveryPoint& recovery_point);

// One thread at a time.
class TransactionFiles {
 public:
  // Fills the table of `log`, which ends at the mark.
  absl::Status Load(LogContents& log, const RecoveryPoint& recovery_point,
                    const std::vector<Offset>& indexed_bases);
  bool needs_storing() const { return untidy_; }
  // Makes them durable as far as `recovery_point`, and describes them in it.
  absl::Status Store(LogContents& log, RecoveryPoint& recovery_point);

 private:
  absl::Status StoreHistory(LogContents& log, Offset end);
  absl::Status StoreAborted(const LogContents& log, Offset end);

  // The end of the last mark.
  Offset stored_end_ = 0;
  std::string stored_history_;
  // The indexes may hold more or less than the table does up to there.
  bool untidy_ = false;
};

}  // namespace inlog::internal
