// The records of one partition that a share group has read and not finished.
#pragma once

#include <array>
#include <map>
#include <set>
#include <unordered_map>
#include <vector>

#include "absl/functional/function_ref.h"
#include "share/transitions.h"

namespace inlog::internal {

// Keeps the records as ranges, so that a poll of many records costs as much as a poll of one. It
// indexes the ranges by state and by deadline, and keeps the order of each key. The group's lock
// guards it.
class UnfinishedRecords {
 public:
  // The available records are in one of these.
  enum class Queue : uint8_t { kOrdinary, kSuspects, kIsolated, kDeadLetters };
  using Visit = absl::FunctionRef<void(LiveRange& range)>;
  using Matches = absl::FunctionRef<bool(const LiveRange& range)>;

  // Each change adds the run of its ShareRecordsRow to `changed_runs`.
  UnfinishedRecords(ShareContext& context, std::set<int64_t>& changed_runs)
      : context_(context), changed_runs_(changed_runs) {}

  const std::map<Offset, LiveRange>& ranges() const { return ranges_; }
  int64_t size() const { return size_; }
  int64_t available() const { return available_; }
  Instant next_deadline() const;
  // The queue's range with the lowest offsets, or null.
  LiveRange* Front(Queue queue);

  // The offsets must be new.
  LiveRange& Add(LiveRange range);
  // Puts a range that is one available record behind the earlier records with its key.
  void OrderByKey(LiveRange& range, const NullableBytes& key);
  // Shortens `range` to end at `end`. The rest, if any, becomes a range of its own.
  void Split(LiveRange& range, Offset end);
  // Any change to a range, except to `fetched`, must be made by `change`.
  void Change(LiveRange& range, Visit change);
  // Removes a range that is not behind its key. The key's next record becomes available.
  void Finish(LiveRange& range);
  // Removes any ranges, and returns the number of their offsets.
  int64_t Drop(OffsetRange offsets, Matches matches);
  // Links the records of each key, or ends all order if the group has none. Takes linear time.
  void RelinkKeys();

  // Splits the matching ranges at the ends of `offsets`, and visits those inside. `visit` may
  // split, change or finish its range. Returns the number of offsets that matched.
  int64_t ForEach(OffsetRange offsets, Matches matches, Visit visit);
  // `visit` must move the deadline.
  void ForEachExpired(Visit visit);

 private:
  // Adds the range to the indexes and counts, or with -1 removes it.
  void Index(const LiveRange& range, int sign);
  void Erase(const LiveRange& range);
  void Enqueue(LiveRange& range);

  ShareContext& context_;
  std::set<int64_t>& changed_runs_;
  // By first offset.
  std::map<Offset, LiveRange> ranges_;
  std::array<std::set<Offset>, 4> queues_;
  std::set<std::pair<Instant, Offset>> deadlines_;
  std::unordered_map<uint64_t, Offset> last_of_key_;
  int64_t size_ = 0;
  int64_t available_ = 0;
};

inline constexpr OffsetRange kAllOffsets{0, INT64_MAX};

}  // namespace inlog::internal
