#include "cleaner/key_map.h"

#include <algorithm>

#include "base/check.h"
#include "env/huge_pages.h"

namespace inlog::internal {

KeyMap::KeyMap(OffsetRange offsets, size_t memory_bytes, const Hash128& hash_key)
    : hash_key_(hash_key), start_(offsets.start) {
  INLOG_CHECK(offsets.start <= offsets.end);
  // At most a sixteenth of the memory is for superseded_.
  const size_t count = std::min(
      {static_cast<size_t>(offsets.end - offsets.start), memory_bytes / 2, size_t{INT32_MAX}});
  end_ = start_ + static_cast<Offset>(count);
  superseded_.resize(count);
  const size_t slots =
      std::min({(2 * count) + 8, (memory_bytes - (count / 8)) / sizeof(Slot), size_t{UINT32_MAX}});
  INLOG_CHECK(slots > 0);
  slots_.reserve(slots);
  PreferHugePages(slots_.data(), slots * sizeof(Slot));
  slots_.resize(slots);
  keys_left_ = slots_.size() - (slots_.size() / 5) - 1;
}

size_t KeyMap::Find(const Hash128& hash) const {
  for (size_t at = Home(hash);; at = at + 1 == slots_.size() ? 0 : at + 1) {
    const Slot& slot = slots_[at];
    if (slot.after == 0 ||
        (slot.hash_low == hash[0] && slot.hash_high == static_cast<uint32_t>(hash[1])))
      return at;
  }
}

bool KeyMap::Add(std::span<const RecordView> records) {
  // Add must not be called again after the map was full, which made this count wrap round.
  INLOG_CHECK(keys_left_ < slots_.size());
  // Nearly every slot is a cache miss, so a group of slots is prefetched at once.
  constexpr size_t kGroup = 32;
  std::array<Hash128, kGroup> hashes{};
  for (size_t first = 0; first < records.size(); first += kGroup) {
    const auto group = records.subspan(first, std::min(kGroup, records.size() - first));
    for (size_t i = 0; i < group.size(); ++i) {
      hashes[i] = SipHash(hash_key_, group[i].key.value_or(""));
      __builtin_prefetch(&slots_[Home(hashes[i])], 1);
    }
    for (size_t i = 0; i < group.size(); ++i) {
      if (group[i].offset >= end_) return false;
      if (!group[i].key) continue;
      Slot& slot = slots_[Find(hashes[i])];
      // The record is in the range, and after the last one with its key.
      INLOG_DCHECK(group[i].offset >= start_ + slot.after);
      if (slot.after != 0) {
        superseded_[slot.after - 1] = true;
      } else if (keys_left_-- == 0) {
        end_ = group[i].offset;
        return false;
      }
      slot = {hashes[i][0], static_cast<uint32_t>(hashes[i][1]),
              static_cast<uint32_t>(group[i].offset - start_ + 1)};
    }
  }
  return true;
}

}  // namespace inlog::internal
