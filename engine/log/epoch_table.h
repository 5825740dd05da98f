// The offset at which each leader epoch began in one log.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "inlog/types.h"
#include "log/recovery_point.h"

namespace inlog::internal {

// Holds only epochs that have records.
class EpochTable {
 public:
  // An epoch, and the end of its records: the start of the next, or the greatest offset there is.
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
  // How much of this log, which ends at `end`, is the same as another that had a record of `epoch`
  // just before `offset`.
  Offset DivergenceOffset(Offset end, Offset offset, LeaderEpoch epoch) const;
  // The same, exactly, for a log whose table is at hand.
  Offset DivergenceOffset(Offset end, const EpochTable& other, Offset other_end) const;
  uint32_t Checksum() const;
  // Sets the fields that concern the table.
  void Describe(RecoveryPoint& recovery_point) const;
  // Fills in what damage has taken from this table, from another replica's. Logs that share an
  // epoch share all before it; if they share none, the other is believed only if it is `trusted`.
  void Borrow(const EpochTable& other, bool trusted);

  friend bool operator==(const EpochTable&, const EpochTable&) = default;

 private:
  struct Entry {
    LeaderEpoch epoch;
    Offset start;

    friend bool operator==(const Entry&, const Entry&) = default;
  };

  // Where the first epoch after `epoch` starts, or the greatest offset there is.
  Offset EndOf(LeaderEpoch epoch) const;

  std::vector<Entry> entries_;
};

}  // namespace inlog::internal
