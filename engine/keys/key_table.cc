#include "keys/key_table.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/check.h"

namespace inlog::internal {

void KeyTable::Extend(OffsetRange more, std::span<const KeyEntry> entries) {
  INLOG_CHECK(more.start <= offsets_.end);
  for (const KeyEntry& entry : entries) {
    if (entry.offset >= offsets_.end && entry.offset < more.end) entries_.push_back(entry);
  }
  offsets_.end = std::max(offsets_.end, more.end);
  if (entries_.size() > newest_.size()) {
    newest_.assign(2 * std::bit_ceil(entries_.size()), kNone);
    previous_.clear();
  }
  while (previous_.size() < entries_.size()) Link(previous_.size());
}

void KeyTable::Link(size_t number) {
  uint32_t& newest = newest_[entries_[number].hash & (newest_.size() - 1)];
  previous_.push_back(std::exchange(newest, static_cast<uint32_t>(number)));
}

void KeyTable::DropBefore(Offset start) {
  if (start <= offsets_.start) return;
  const KeyTable old = std::exchange(*this, {});
  offsets_ = {start, start};
  Extend(old.offsets_.end > start ? old.offsets_ : offsets_, old.entries_);
}

void KeyTable::Find(const KeyLookup& lookup, KeyEntries& found) const {
  if (entries_.empty() || IsEmpty(lookup.offsets)) return;
  const auto size_before = std::ssize(found);
  for (uint32_t number = newest_[lookup.hash & (newest_.size() - 1)];
       number != kNone && (lookup.forward() || found.size() < lookup.count);
       number = previous_[number]) {
    const KeyEntry& entry = entries_[number];
    if (entry.offset < lookup.offsets.start) break;
    if (entry.hash == lookup.hash && entry.offset < lookup.offsets.end) found.push_back(entry);
  }
  if (!lookup.forward()) return;
  std::reverse(found.begin() + size_before, found.end());
  found.resize(std::min(found.size(), lookup.count));
}

}  // namespace inlog::internal
