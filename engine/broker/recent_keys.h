// Lets a partition test, under its lock and without reading the log, whether a key may have been
// written since a given offset.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "inlog/types.h"

namespace inlog::internal {

// Only appends with a condition on their key are noted, so that other appends pay nothing. Any
// other batch counts as a write of every key. Not thread-safe.
class RecentKeys {
 public:
  // `offsets` were appended, and have only keys with this hash. Calls may come in any order.
  void Note(uint64_t hash, OffsetRange offsets) {
    if (offsets.start != noted_.end) noted_.start = offsets.start;
    noted_.end = offsets.end;
    Offset& end = ends_[hash % kSlots];
    end = std::max(end, offsets.end);
  }

  // No key with this hash has a record at or after the result. The log ends at `log_end`.
  Offset EndOf(uint64_t hash, Offset log_end) const {
    if (log_end != noted_.end) return log_end;
    return std::min(log_end, std::max(noted_.start, ends_[hash % kSlots]));
  }

 private:
  static constexpr size_t kSlots = 1024;

  std::array<Offset, kSlots> ends_{};
  // Every batch within these offsets was noted.
  OffsetRange noted_;
};

}  // namespace inlog::internal
