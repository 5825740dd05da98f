// The offset at which each leader epoch began in one log. Replicas compare their tables to find
// where their logs diverge.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "inlog/types.h"
#include "log/recovery_point.h"

namespace inlog::internal {

// Holds only epochs that have records. Not thread-safe: LogContents guards a log's table.
class EpochTable {
 public:
  // An epoch, and the end of its records: the start of the next epoch, or the maximum Offset.
  struct Span {
    LeaderEpoch epoch = kNoEpoch;
    Offset end = 0;
  };

  // Kafka's leader-epoch-checkpoint: "0", the number of entries, then "<epoch> <start>" for each.
  static std::optional<EpochTable> Parse(std::string_view text);
  std::string Serialize() const;

  // Does nothing unless `epoch` is later than the last.
  void Add(LeaderEpoch epoch, Offset start);
  // Forgets the records from `end` on.
  void DropFrom(Offset end);
  // Forgets the records before `start`, as Kafka does when it deletes them.
  void DropBefore(Offset start);

  // Where the first epoch starts. 0 if there is none.
  Offset start() const { return entries_.empty() ? 0 : entries_.front().start; }
  LeaderEpoch last() const { return entries_.empty() ? kNoEpoch : entries_.back().epoch; }
  // The epoch in which the record at `offset` was written.
  Span SpanAt(Offset offset) const;
  // The offset up to which this log, which ends at `end`, agrees with another log whose record just
  // before `offset` has `epoch`.
  Offset DivergenceOffset(Offset end, Offset offset, LeaderEpoch epoch) const;
  // The exact divergence offset, for when the other log's whole table is available.
  Offset DivergenceOffset(Offset end, const EpochTable& other, Offset other_end) const;
  uint32_t Checksum() const;
  // Sets the epoch fields of `recovery_point`.
  void Describe(RecoveryPoint& recovery_point) const;
  // Restores entries that this table lost to damage, from another replica's table. Two logs that
  // share an epoch also share all earlier epochs. If the tables share no epoch, `other` is used
  // only if it is `trusted`.
  void Borrow(const EpochTable& other, bool trusted);

  friend bool operator==(const EpochTable&, const EpochTable&) = default;

 private:
  struct Entry {
    LeaderEpoch epoch;
    Offset start;

    friend bool operator==(const Entry&, const Entry&) = default;
  };

  // Where the first epoch after `epoch` starts, or the maximum Offset if there is none.
  Offset EndOf(LeaderEpoch epoch) const;

  std::vector<Entry> entries_;
};

}  // namespace inlog::internal
