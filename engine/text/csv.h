// The cells of CSV, read and written by libcsv.
#pragma once

#include <csv.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace inlog::text {

// The columns of a file of records, in the order in which `consume` prints them.
enum class RecordColumn : uint8_t {
  kTopic,
  kPartition,
  kOffset,
  kTimestamp,
  kKey,
  kValue,
  kHeaders
};
inline constexpr std::array<std::string_view, 7> kRecordColumns{
    "topic", "partition", "offset", "timestamp", "key", "value", "headers"};

// An empty cell without quotes is null.
using CsvCell = std::optional<std::string>;

// Splits lines into cells. Spaces around a cell are dropped, unless they are inside its quotes.
class CsvReader {
 public:
  explicit CsvReader(char separator);
  ~CsvReader();
  CsvReader(const CsvReader&) = delete;
  CsvReader& operator=(const CsvReader&) = delete;

  // Returns whether the line completes a row. If not, the line has ended inside quotes, and its
  // `ending` is part of that cell.
  absl::StatusOr<bool> Read(std::string_view line, std::string_view ending);
  // The cells so far. A blank line has none.
  const std::vector<CsvCell>& row() const { return row_; }

 private:
  absl::Status Feed(std::string_view bytes);

  csv_parser parser_ = {};
  std::vector<CsvCell> row_;
  bool in_quotes_ = false;
};

// A spreadsheet runs a cell that starts with =, +, - or @ as a formula, even in quotes. The guard
// is an apostrophe before such text. Text that looks guarded gets one too, so that removing the
// guard always gives the original.
std::string WithFormulaGuard(std::string_view text);
std::string_view WithoutFormulaGuard(std::string_view cell);

// Appends a cell in quotes, with the guard if it needs one.
void AppendCsvText(std::string_view text, std::string& out);

}  // namespace inlog::text
