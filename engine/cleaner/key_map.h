// The latest offset of each key in a stretch of a log, in a fixed amount of memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "format/sip_hash.h"
#include "inlog/record.h"

namespace inlog::internal {

// Keys are told apart by 96 bits of a hash with a random key. Among a billion of them, the chance
// of any collision is under one in 10^11.
class KeyMap {
 public:
  // For the stretch `offsets`, of which it takes what fits in `memory_bytes`.
  KeyMap(OffsetRange offsets, size_t memory_bytes, const Hash128& hash_key);

  // Records come in order. Returns false once it is full; end() is then the first that was not
  // taken.
  bool Add(std::span<const RecordView> records);
  Offset end() const { return end_; }

  // Whether a later record in the stretch has the same key.
  bool IsSuperseded(const RecordView& record) const {
    if (!record.key || record.offset >= end_) return false;
    if (record.offset >= start_) return superseded_[static_cast<size_t>(record.offset - start_)];
    return slots_[Find(SipHash(hash_key_, *record.key))].after != 0;
  }

 private:
  struct Slot {
    uint64_t hash_low = 0;
    uint32_t hash_high = 0;
    // One more than the offset, less start_. 0: vacant.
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
  // For each offset of the stretch, which saves looking its records up again.
  std::vector<bool> superseded_;
};

}  // namespace inlog::internal
