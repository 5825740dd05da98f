#include "cli/offsets_file.h"

#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "cli/errors.h"
#include "cli/input_file.h"
#include "cli/text.h"
#include "inlog/record.h"
#include "text/csv.h"
#include "text/encoding.h"

namespace inlog::cli {
namespace {

// OneLine writes \xNN for some bytes. If the name itself has "\x", escape that backslash too.
std::string EscapedName(const std::string& name) {
  return OneLine(absl::StrReplaceAll(name, {{R"(\x)", R"(\x5cx)"}}));
}

std::string UnescapedName(std::string_view text) {
  std::string name;
  std::string scratch;
  while (!text.empty()) {
    const NullableBytes byte = text.size() >= 4 && text.starts_with(R"(\x)")
                                   ? text::Decode(text.substr(2, 2), text::Encoding::kHex, scratch)
                                   : std::nullopt;
    name += byte ? byte->front() : text.front();
    text.remove_prefix(byte ? 4 : 1);
  }
  return name;
}

// Only the group can hold a separator, and it comes first. So the last one in the line is real.
absl::StatusOr<std::vector<std::string>> CellsOfOffsetLine(std::string_view line) {
  // Spreadsheets pad rows with empty cells.
  line = line.substr(0, line.find_last_not_of(",;\t ") + 1);
  const size_t at = line.find_last_of(",;\t");
  const std::string separator(1, at == std::string_view::npos ? ',' : line[at]);
  text::CsvReader reader(separator.front());
  INLOG_ASSIGN_OR_RETURN(const bool complete, reader.Read(line, ""));
  if (!complete) return Invalid("a quote is never closed");
  std::vector<std::string> cells;
  for (const text::CsvCell& cell : reader.row())
    cells.emplace_back(text::WithoutFormulaGuard(cell.value_or("")));
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  // A group that somebody typed may have a separator and no quotes.
  if (cells.size() > 4) {
    cells.front() = absl::StrJoin(cells.begin(), cells.end() - 3, separator);
    cells.erase(cells.begin() + 1, cells.end() - 3);
  }
  return cells;
}

// Data frames write 7 as 7.0. More zeros are refused, because 7.000 could mean seven thousand.
template <typename Number>
bool ParseCount(absl::string_view text, Number& number) {
  return absl::SimpleAtoi(absl::StripSuffix(text, ".0"), &number) && number >= 0;
}

}  // namespace

absl::StatusOr<std::vector<OffsetRow>> ReadOffsetsFile(const std::string& path) {
  INLOG_ASSIGN_OR_RETURN(const std::string text, ReadInputFile(path));
  std::vector<OffsetRow> rows;
  std::set<std::pair<std::optional<std::string>, TopicPartition>> seen;
  int64_t number = 0;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    ++number;
    absl::StatusOr<std::vector<std::string>> cells = CellsOfOffsetLine({line.data(), line.size()});
    if (!cells.ok()) return Invalid("%s, line %d: %s", path, number, cells.status().message());
    if (cells->empty()) continue;
    cells->insert(cells->begin(), 4 - cells->size(), "");
    const std::string& partition = (*cells)[2];
    if (rows.empty() && absl::EqualsIgnoreCase(partition, "partition")) continue;
    OffsetRow row = {.partition = {.topic = (*cells)[1]}};
    if (!cells->front().empty()) row.group = UnescapedName(cells->front());
    if (row.partition.topic.empty() || !ParseCount(partition, row.partition.partition) ||
        !ParseCount(cells->back(), row.offset)) {
      return Invalid("%s, line %d: '%.200s' is not [GROUP,]TOPIC,PARTITION,OFFSET", path, number,
                     line);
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
  std::string line;
  if (row.group) {
    text::AppendCsvText(EscapedName(*row.group), line);
    line += ',';
  }
  // A topic's name needs no quotes, but it can start with a dash.
  return absl::StrFormat("%s%s,%d,%d\n", line, text::WithFormulaGuard(row.partition.topic),
                         row.partition.partition, row.offset);
}

}  // namespace inlog::cli
