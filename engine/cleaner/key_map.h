// The latest offset of each key in a range of a log, in a fixed amount of memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "format/sip_hash.h"
#include "inlog/record.h"

namespace inlog::internal {

// Tells compaction which records are superseded. It stores no keys, and relies on 96 bits of a
// randomly keyed hash to distinguish them. Among a billion keys, the chance of any collision is
// under one in 10^11.
class KeyMap {
 public:
  // Covers as much of `offsets` as fits in `memory_bytes`.
  KeyMap(OffsetRange offsets, size_t memory_bytes, const Hash128& hash_key);

  // Records must come in offset order. Returns false once the map is full; end() is then the first
  // offset that it does not cover.
  bool Add(std::span<const RecordView> records);
  Offset end() const { return end_; }

  // Whether a later record in the covered range has the same key.
  bool IsSuperseded(const RecordView& record) const {
    if (!record.key || record.offset >= end_) return false;
    if (record.offset >= start_) return superseded_[static_cast<size_t>(record.offset - start_)];
    return slots_[Find(SipHash(hash_key_, *record.key))].after != 0;
  }

 private:
  struct Slot {
    uint64_t hash_low = 0;
    uint32_t hash_high = 0;
    // The key's latest offset - start_ + 1, or 0 if the slot is vacant.
    uint32_t after = 0;
  };

  size_t Home(const Hash128& hash) const { return ((hash[1] >> 32) * slots_.size()) >> 32; }
  // The key's slot, or else a vacant one.
  size_t Find(const Hash128& hash) const;

  const Hash128 hash_key_;
  const Offset start_;
  Offset end_;
  std::vector<Slot> slots_;
  size_t keys_left_;
  // One bit for each covered offset, so that those records need no second lookup.
  std::vector<bool> superseded_;
};

}  // namespace inlog::internal
