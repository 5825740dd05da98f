// The records of one partition that wait for their NotBefore times.
//
// Nothing is kept for each record. A DelayedRange covers up to 1,024 offsets and about 1 MiB, and
// knows only when its next record is due. At that time the group reads the range again. So the log
// is the only copy of the times, and the ranges are small enough for the metadata.
//
// Records are released in *rounds*. A round releases all that was due at its start, in offset
// order, so a record never overtakes an earlier one that was due no later. New records are read
// between two rounds, so records that keep falling due cannot hold them up.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "absl/functional/function_ref.h"
#include "metadata/share_tables.h"
#include "share/log_reader.h"

namespace inlog::internal {

// The record's NotBefore time in milliseconds, or nothing if it has none.
absl::StatusOr<std::optional<int64_t>> NotBeforeOf(const RecordView& record);
// The time of a record that waits in `range`, or nothing if the record does not wait there.
std::optional<int64_t> WaitsUntil(const DelayedRange& range, const RecordView& record);

// The group's lock guards it.
class DelayedRecords {
 public:
  // As for UnfinishedRecords.
  explicit DelayedRecords(std::set<int64_t>& changed_runs) : changed_runs_(changed_runs) {}

  const std::map<Offset, DelayedRange>& ranges() const { return ranges_; }
  // INT64_MAX if no record waits.
  int64_t next_due_ms() const { return due_.empty() ? INT64_MAX : due_.begin()->first; }
  // The range to release next, or null if the round is over.
  const DelayedRange* NextInRound() const {
    return round_.empty() ? nullptr : &ranges_.at(round_.back());
  }
  // Whether the last range can still grow.
  bool is_open() const { return bytes_left_ > 0; }

  void Restore(const DelayedRange& range) { Insert(range); }
  void StartRound(int64_t now_ms);
  // Returns true if the record has to wait. Call this in offset order: for each new record with a
  // time, and for all new records while is_open().
  bool Delays(const RecordView& record, std::optional<int64_t> time_ms, int64_t now_ms);
  // Calls `release` with the index of each record that is due in the range of NextInRound.
  // `fetched` must cover that range. Returns how many of its records the log has lost.
  int64_t Release(const FetchedRecords& fetched, int64_t now_ms,
                  absl::FunctionRef<void(size_t index)> release);
  // Follows a log that now has only these offsets. A range that is partly gone becomes due, so that
  // reading it counts what is left. Returns how many records were in the ranges that are gone.
  int64_t KeepOnly(OffsetRange offsets);

 private:
  void Insert(const DelayedRange& range);
  DelayedRange Extract(Offset first);

  std::set<int64_t>& changed_runs_;
  // By first offset.
  std::map<Offset, DelayedRange> ranges_;
  std::set<std::pair<int64_t, Offset>> due_;
  // The first offsets of the ranges that the round has left, in falling order.
  std::vector<Offset> round_;
  int64_t round_start_ms_ = 0;
  // How far the last range may grow.
  Offset end_max_ = 0;
  int64_t bytes_left_ = 0;
};

}  // namespace inlog::internal
