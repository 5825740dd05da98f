// `consume --key`, `--last`, `--from-time` and `--to-time`.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/command.h"
#include "cli/times.h"
#include "inlog/cluster.h"

namespace inlog::cli {

// Selects records among the partitions that a consumer holds. Timestamps can be in any order, so
// the search tests each record, and reads to the end of the log even after one that is too late.
class RecordSearch {
 public:
  std::vector<Flag> flags();
  absl::Status Prepare() { return range_.Prepare(); }
  bool used() const { return chooses_start() || range_.to_ms() || key_; }
  bool chooses_start() const { return last_ || range_.from_ms(); }
  // Selects only this key, in one partition. If `index` is not null, its key index is used for the
  // records that exist at the start. The search ends after those, unless it `follows` the log.
  void SelectKey(std::string key, Cluster* index, bool follows);

  // Notes where the search ends. If it `seeks`, moves the consumer to where the search starts.
  absl::Status Start(Consumer& consumer, bool seeks);
  // As Consumer::Poll, but it may leave out records that do not match.
  absl::StatusOr<Records> Poll(Consumer& consumer, absl::Duration timeout);
  // The result points into `records`.
  std::vector<RecordView> Matching(const Records& records) const;
  // Always false for a search that has only a start, because that follows the log.
  absl::StatusOr<bool> Finished(Consumer& consumer);

 private:
  class BackwardReader;

  bool has_end() const { return last_ || range_.to_ms() || (key_ && !follows_); }
  bool Matches(const RecordView& record) const {
    return range_.Contains(record.timestamp_ms) && (!key_ || record.key == *key_);
  }
  // One page from the key index. Moves the consumer past it.
  absl::StatusOr<Records> ReadByKey(Consumer& consumer, const TopicPartition& partition,
                                    OffsetRange range);
  absl::Status TakeNewest(Consumer& consumer, std::vector<BackwardReader>& readers) const;

  std::optional<int64_t> last_;
  TimeRange range_;
  std::optional<std::string> key_;
  Cluster* index_ = nullptr;
  bool follows_ = false;
  // The ends that the partitions had at the start. A partition is removed once it has been read.
  std::map<TopicPartition, Offset> ends_;
  // Those of them in which the key index has yet to be searched.
  std::map<TopicPartition, Offset> unsearched_;
};

}  // namespace inlog::cli
