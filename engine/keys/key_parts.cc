#include "keys/key_parts.h"

#include <algorithm>

namespace inlog::internal {
namespace {

int64_t CountOf(OffsetRange offsets) { return offsets.end - offsets.start; }

}  // namespace

KeyParts ChooseParts(std::span<const std::shared_ptr<const KeyFile>> files,
                     const EpochTable& epochs, Offset log_end) {
  KeyParts usable;
  for (const std::shared_ptr<const KeyFile>& file : files) {
    const KeyFileOrigin& origin = file->origin();
    const auto epoch = static_cast<LeaderEpoch>(origin.last_epoch);
    const Offset end = epochs.DivergenceOffset(log_end, origin.offsets.end, epoch);
    if (end > origin.offsets.start && epochs.SpanAt(end - 1).epoch == epoch)
      usable.push_back({{origin.offsets.start, end}, file});
  }
  // A crash can leave the inputs of a merge beside its result. The largest file wins.
  std::ranges::stable_sort(usable, {}, [](const KeyPart& part) { return CountOf(part.offsets); });
  KeyParts parts;
  for (const KeyPart& part : usable) parts = WithPart(parts, part);
  return parts;
}

KeyParts WithPart(const KeyParts& parts, const KeyPart& part) {
  KeyParts result;
  const auto add = [&](OffsetRange offsets, const std::shared_ptr<const KeyFile>& file) {
    if (!IsEmpty(offsets) && file != nullptr) result.push_back({offsets, file});
  };
  for (const auto& [offsets, file] : parts)
    add({offsets.start, std::min(offsets.end, part.offsets.start)}, file);
  add(part.offsets, part.file);
  for (const auto& [offsets, file] : parts)
    add({std::max(offsets.start, part.offsets.end), offsets.end}, file);
  return result;
}

std::vector<OffsetRange> GapsIn(const KeyParts& parts, OffsetRange offsets) {
  std::vector<OffsetRange> gaps;
  for (const KeyPart& part : parts) {
    const OffsetRange gap{offsets.start, std::min(offsets.end, part.offsets.start)};
    if (!IsEmpty(gap)) gaps.push_back(gap);
    offsets.start = std::max(offsets.start, part.offsets.end);
  }
  if (!IsEmpty(offsets)) gaps.push_back(offsets);
  return gaps;
}

uint64_t CompactionStamp(const CompactionProgress& progress) {
  const std::array fields{progress.end, progress.tombstone, progress.horizon_ms};
  return SipHash({}, {reinterpret_cast<const char*>(fields.data()), sizeof fields})[0];
}

bool IsStale(const KeyPart& part, const CompactionProgress& progress) {
  return part.offsets.start < progress.end &&
         part.file->origin().compaction_stamp != CompactionStamp(progress);
}

KeyParts PlanMerge(const KeyParts& parts, const CompactionProgress& progress, size_t entries_max) {
  // Fewer inputs would rewrite each entry more often, and more would leave more files to search.
  constexpr ptrdiff_t kInputsMin = 4;
  constexpr ptrdiff_t kInputsMax = 32;
  for (auto first = parts.begin(); first != parts.end(); ++first) {
    if (IsStale(*first, progress)) continue;
    size_t entries = first->file->entries();
    auto end = std::next(first);
    for (; end != parts.end() && end - first < kInputsMax &&
           end->offsets.start == std::prev(end)->offsets.end && !IsStale(*end, progress) &&
           entries + end->file->entries() <= entries_max;
         ++end)
      entries += end->file->entries();
    if (end - first >= kInputsMin && 2 * first->file->entries() <= entries) return {first, end};
    if (2 * CountOf(first->offsets) < CountOf(first->file->origin().offsets)) return {*first};
  }
  return {};
}

}  // namespace inlog::internal
