#include "cli/offsets_file.h"

#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "cli/errors.h"
#include "cli/input_file.h"

namespace inlog::cli {
namespace {

constexpr char kSeparators[] = ",;\t";

std::string Unquoted(absl::string_view field) {
  field = absl::StripAsciiWhitespace(field);
  if (field.size() < 2 || field.front() != '"' || field.back() != '"') return std::string(field);
  return absl::StrReplaceAll(field.substr(1, field.size() - 2), {{"\"\"", "\""}});
}

// Only the group can hold a separator, so the fields are taken from the right.
std::string TakeLast(absl::string_view& line) {
  const size_t at = line.find_last_of(kSeparators);
  if (at == absl::string_view::npos) return Unquoted(std::exchange(line, {}));
  return Unquoted(std::exchange(line, line.substr(0, at)).substr(at + 1));
}

// Data frames write 7 as 7.0. More zeros are refused, because 7.000 could mean seven thousand.
template <typename Number>
bool ParseCount(absl::string_view text, Number& number) {
  return absl::SimpleAtoi(absl::StripSuffix(text, ".0"), &number) && number >= 0;
}

}  // namespace

absl::StatusOr<std::vector<OffsetRow>> ReadOffsetsFile(const std::string& path) {
  INLOG_ASSIGN_OR_RETURN(const std::string text, ReadInputFile(path));
  const std::string lines = absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}});
  std::vector<OffsetRow> rows;
  std::set<std::pair<std::optional<std::string>, TopicPartition>> seen;
  int64_t number = 0;
  for (absl::string_view line : absl::StrSplit(lines, '\n')) {
    ++number;
    // Spreadsheets pad rows with empty cells.
    line = line.substr(0, line.find_last_not_of(",;\t ") + 1);
    if (line.empty()) continue;
    const std::string whole(line);
    const std::string offset = TakeLast(line);
    const std::string partition = TakeLast(line);
    if (rows.empty() && absl::EqualsIgnoreCase(partition, "partition")) continue;
    OffsetRow row = {.partition = {.topic = TakeLast(line)}};
    if (!line.empty()) row.group = Unquoted(line);
    if (row.partition.topic.empty() || !ParseCount(partition, row.partition.partition) ||
        !ParseCount(offset, row.offset)) {
      return Invalid("%s, line %d: '%.200s' is not [GROUP,]TOPIC,PARTITION,OFFSET", path, number,
                     whole);
    }
    if (!rows.empty() && row.group.has_value() != rows[0].group.has_value()) {
      return Invalid("%s, line %d: some lines name a group and some do not", path, number);
    }
    if (!seen.emplace(row.group, row.partition).second) {
      return Invalid("%s, line %d: %s comes twice", path, number, row.partition.ToString());
    }
    rows.push_back(std::move(row));
  }
  if (rows.empty()) return Invalid("%s holds no offsets", path);
  return rows;
}

std::string FormatOffsetRow(const OffsetRow& row) {
  const std::string group =
      row.group ? absl::StrFormat("\"%s\",", absl::StrReplaceAll(*row.group, {{"\"", "\"\""}}))
                : "";
  return absl::StrFormat("%s%s,%d,%d\n", group, row.partition.topic, row.partition.partition,
                         row.offset);
}

}  // namespace inlog::cli
