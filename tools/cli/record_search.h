// `consume --last`, `--from-time` and `--to-time`.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "cli/command.h"
#include "cli/times.h"
#include "inlog/consumer.h"

namespace inlog::cli {

// Selects records among the partitions that a consumer holds. Timestamps can be in any order, so
// the search tests each record, and reads to the end of the log even after one that is too late.
class RecordSearch {
 public:
  std::vector<Flag> flags();
  absl::Status Prepare() { return range_.Prepare(); }
  bool used() const { return chooses_start() || range_.to_ms(); }
  bool chooses_start() const { return last_ || range_.from_ms(); }

  // Notes where the search ends. If it `seeks`, moves the consumer to where the search starts.
  absl::Status Start(Consumer& consumer, bool seeks);
  // The result points into `records`.
  std::vector<RecordView> Matching(const Records& records) const;
  // Always false for a search that has only a start, because that follows the log.
  absl::StatusOr<bool> Finished(Consumer& consumer);

 private:
  bool has_end() const { return last_ || range_.to_ms(); }

  std::optional<int64_t> last_;
  TimeRange range_;
  // The ends that the partitions had at the start. A partition is removed once it has been read.
  std::map<TopicPartition, Offset> ends_;
};

}  // namespace inlog::cli
