#include "metadata/layout.h"

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/errors.h"
#include "env/files.h"
#include "format/crc32c.h"

namespace inlog::internal {

std::string DefaultBrokerDirectory(BrokerId id) { return Formatted("broker-%d", id); }

std::optional<Layout> Layout::Parse(std::string_view text) {
  const std::vector<std::string> lines = absl::StrSplit(std::string(text), '\n', absl::SkipEmpty());
  if (lines.size() < 3) return std::nullopt;
  const std::vector<std::string> words = absl::StrSplit(lines.front(), ' ');
  Layout layout;
  if (words.size() != 4 || !absl::SimpleAtoi(words[3], &layout.lineage)) return std::nullopt;
  layout.cluster = TopicId::Parse(words[1]).value_or(TopicId());
  for (size_t i = 1; i + 1 < lines.size(); ++i) {
    const std::pair<std::string, std::string> line =
        absl::StrSplit(lines[i], absl::MaxSplits(' ', 1));
    Place& place =
        layout.brokers.emplace_back(Place{.directory = {}, .voter = line.first == "voter"});
    if (!absl::CUnescape(line.second, &place.directory)) return std::nullopt;
  }
  // This comparison finds every other error in the text, including a wrong checksum.
  if (layout.Serialize() != text) return std::nullopt;
  return layout;
}

std::string Layout::Serialize() const {
  std::string text = Formatted("cluster %s lineage %d\n", cluster.ToString(), lineage);
  for (const Place& place : brokers) {
    text += Formatted("%s %s\n", place.voter ? "voter" : "learner",
                      absl::Utf8SafeCEscape(place.directory));
  }
  return Formatted("%scrc %08x\n", text, Crc32c(text));
}

absl::StatusOr<std::optional<Layout>> ReadLayoutIn(Disk& disk, const std::string& directory) {
  INLOG_ASSIGN_OR_RETURN(const std::string text,
                         ReadIfPresent(disk, JoinPath(directory, kLayoutFileName)));
  return Layout::Parse(text);
}

}  // namespace inlog::internal
