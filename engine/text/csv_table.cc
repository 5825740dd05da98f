#include "text/csv_table.h"

#include <algorithm>
#include <set>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "text/errors.h"
#include "text/strings.h"

namespace inlog::text {
namespace {

bool IsEmptyCell(const CsvCell& cell) { return !cell || cell->empty(); }

// The usual separators that split the line into several cells.
std::string SeparatorsIn(std::string_view line) {
  std::string found;
  for (const char separator : {',', ';', '\t', '|'}) {
    if (line.find(separator) == std::string_view::npos) continue;
    CsvReader reader(separator);
    const absl::StatusOr<bool> complete = reader.Read(line, "");
    if (complete.ok() && reader.row().size() > (*complete ? 1U : 0U)) found += separator;
  }
  return found;
}

}  // namespace

absl::StatusOr<RecordParser::Found> CsvTable::Read(std::string_view line, std::string_view ending) {
  using Found = RecordParser::Found;
  if (!IsUtf8(line)) {
    return Invalid("it is not UTF-8; save the file as UTF-8, or convert it with iconv");
  }
  if (!in_row_ && IsBlank(line)) return Found::kNothing;
  if (!in_row_ && names_.empty()) {
    // Excel's way to name the separator.
    if (line.size() == 5 && line.starts_with("sep=")) {
      separator_ = separator_.value_or(line.back());
      return Found::kNothing;
    }
    const std::string found = separator_ ? std::string(1, *separator_) : SeparatorsIn(line);
    if (found.size() > 1) {
      return Invalid("the separator could be any of '%s'; give --separator", absl::CEscape(found));
    }
    if (!found.empty()) separator_ = found.front();
    reader_.emplace(separator_.value_or(','));
  } else if (!in_row_ && !separator_ && !SeparatorsIn(line).empty()) {
    return Invalid(
        "it has several cells, but the header has one. The first row must name the columns; if "
        "there is only one, give a --separator that the rows do not have");
  }
  INLOG_ASSIGN_OR_RETURN(const bool complete, reader_->Read(line, ending));
  in_row_ = !complete;
  if (in_row_) return Found::kPart;
  if (std::ranges::all_of(row(), IsEmptyCell)) return Found::kNothing;
  const bool is_header = names_.empty();
  INLOG_RETURN_IF_ERROR(is_header ? TakeHeader() : CheckRow());
  return is_header ? Found::kNothing : Found::kRecord;
}

std::optional<size_t> CsvTable::Find(std::string_view name) const {
  auto found = std::ranges::find(names_, name);
  if (found == names_.end()) {
    found = std::ranges::find_if(names_, [&](const std::string& own) {
      return absl::EqualsIgnoreCase(own, ForAbseil(name));
    });
  }
  if (found == names_.end()) return std::nullopt;
  return static_cast<size_t>(found - names_.begin());
}

absl::Status CsvTable::TakeHeader() {
  std::set<std::string> seen;
  for (const CsvCell& cell : row()) {
    const std::string& name = names_.emplace_back(cell.value_or(""));
    if (!name.empty() && !seen.insert(name).second)
      return Invalid("the first row must name the columns, but it has '%.100s' twice", name);
  }
  // Spreadsheets pad rows with empty cells.
  while (names_.back().empty()) names_.pop_back();
  return absl::OkStatus();
}

absl::Status CsvTable::CheckRow() const {
  if (row().size() < names_.size())
    return Invalid("it has %d cells, but the header names %d columns", row().size(), names_.size());
  for (size_t i = 0; i < row().size(); ++i) {
    if (IsEmptyCell(row()[i]) || (i < names_.size() && !names_[i].empty())) continue;
    return Invalid(
        "the header has no name for cell %d, '%.100s'. The first row must name every column, and a "
        "cell that holds the separator needs quotes",
        i + 1, *row()[i]);
  }
  return absl::OkStatus();
}

}  // namespace inlog::text
