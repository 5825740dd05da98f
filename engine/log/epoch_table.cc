#include "log/epoch_table.h"

#include <algorithm>
#include <limits>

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
  // Whatever else is wrong with the text shows up here.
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

uint32_t EpochTable::Checksum() const { return Crc32c(Serialize()); }

}  // namespace inlog::internal
