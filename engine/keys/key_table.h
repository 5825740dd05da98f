// The entries of a log's newest offsets, which no file covers yet, in memory.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "keys/key_entry.h"

namespace inlog::internal {

// A hash table over entries in offset order. Not thread-safe.
class KeyTable {
 public:
  // The table has the entries of exactly these offsets.
  OffsetRange offsets() const { return offsets_; }

  // `entries` are those of `more`, which must not start past offsets().end. Entries before that end
  // are ignored.
  void Extend(OffsetRange more, std::span<const KeyEntry> entries);
  // Frees the entries before `start`, which may be past offsets().end.
  void DropBefore(Offset start);

  void Find(const KeyLookup& lookup, KeyEntries& found) const;

 private:
  static constexpr uint32_t kNone = UINT32_MAX;

  void Link(size_t number);

  OffsetRange offsets_;
  std::vector<KeyEntry> entries_;
  // For each slot, its newest entry. For each entry, the previous one of its slot.
  std::vector<uint32_t> newest_;
  std::vector<uint32_t> previous_;
};

}  // namespace inlog::internal
