#include "log/epoch_table.h"

#include <algorithm>
#include <limits>
#include <map>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "format/crc32c.h"

namespace inlog::internal {

std::optional<EpochTable> EpochTable::Parse(std::string_view text) {
  const std::vector<absl::string_view> words = absl::StrSplit(
      absl::string_view(text.data(), text.size()), absl::ByAnyChar(" \n"), absl::SkipEmpty());
  EpochTable table;
  for (size_t i = 2; i + 1 < words.size(); i += 2) {
    Entry entry{};
    if (!absl::SimpleAtoi(words[i], &entry.epoch) ||
        !absl::SimpleAtoi(words[i + 1], &entry.start)) {
      return std::nullopt;
    }
    table.Add(entry.epoch, entry.start);
  }
  // This comparison finds every other error in the text.
  if (table.Serialize() != text) return std::nullopt;
  return table;
}

std::string EpochTable::Serialize() const {
  std::string text = absl::StrCat("0\n", entries_.size(), "\n");
  for (const Entry& entry : entries_) absl::StrAppend(&text, entry.epoch, " ", entry.start, "\n");
  return text;
}

void EpochTable::Add(LeaderEpoch epoch, Offset start) {
  if (epoch <= last()) return;
  DropFrom(start);
  entries_.push_back({epoch, start});
}

void EpochTable::DropFrom(Offset end) {
  while (!entries_.empty() && entries_.back().start >= end) entries_.pop_back();
}

void EpochTable::DropBefore(Offset start) {
  const LeaderEpoch epoch = SpanAt(start).epoch;
  if (epoch == kNoEpoch) return;
  std::erase_if(entries_, [&](const Entry& entry) { return entry.epoch < epoch; });
  entries_.front().start = start;
}

EpochTable::Span EpochTable::SpanAt(Offset offset) const {
  const auto next = std::partition_point(entries_.begin(), entries_.end(),
                                         [&](const Entry& entry) { return entry.start <= offset; });
  return {next == entries_.begin() ? kNoEpoch : std::prev(next)->epoch,
          next == entries_.end() ? std::numeric_limits<Offset>::max() : next->start};
}

Offset EpochTable::EndOf(LeaderEpoch epoch) const {
  const auto next = std::partition_point(entries_.begin(), entries_.end(),
                                         [&](const Entry& entry) { return entry.epoch <= epoch; });
  return next == entries_.end() ? std::numeric_limits<Offset>::max() : next->start;
}

Offset EpochTable::DivergenceOffset(Offset end, Offset offset, LeaderEpoch epoch) const {
  return std::min({EndOf(epoch), end, offset});
}

Offset EpochTable::DivergenceOffset(Offset end, const EpochTable& other, Offset other_end) const {
  // An epoch has one leader, which never truncates. So two logs agree as far as both have records
  // of that epoch.
  auto theirs = other.entries_.rbegin();
  // Clang 14, which builds the fuzzers, cannot compile libstdc++'s views.
  for (size_t left = entries_.size(); left > 0; --left) {
    const Entry& ours = entries_[left - 1];
    while (theirs != other.entries_.rend() && theirs->epoch > ours.epoch) ++theirs;
    if (theirs == other.entries_.rend()) break;
    if (theirs->epoch == ours.epoch) {
      return std::min({EndOf(ours.epoch), other.EndOf(ours.epoch), end, other_end});
    }
  }
  return 0;
}

void EpochTable::Describe(RecoveryPoint& recovery_point) const {
  recovery_point.epochs_checksum = Checksum();
  recovery_point.last_epoch = last();
  recovery_point.last_epoch_start = entries_.empty() ? 0 : entries_.back().start;
}

void EpochTable::Borrow(const EpochTable& other, bool trusted) {
  if (entries_.empty() || entries_ == other.entries_) return;
  std::map<LeaderEpoch, Offset> merged;
  for (const Entry& entry : entries_) merged[entry.epoch] = entry.start;
  LeaderEpoch shared = kNoEpoch;
  for (const Entry& entry : other.entries_) {
    const bool in_front =
        trusted && entry.epoch < entries_[0].epoch && entry.start < entries_[0].start;
    if (in_front || merged.contains(entry.epoch)) shared = entry.epoch;
  }
  for (const Entry& entry : other.entries_) {
    if (entry.epoch > shared) break;
    Offset& start = merged.try_emplace(entry.epoch, entry.start).first->second;
    start = std::min(start, entry.start);
  }
  entries_.clear();
  for (const auto& [epoch, start] : merged) Add(epoch, start);
}

uint32_t EpochTable::Checksum() const { return Crc32c(Serialize()); }

}  // namespace inlog::internal
