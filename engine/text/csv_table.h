#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "text/csv.h"
#include "text/record_parser.h"

namespace inlog::text {

// Reads CSV whose first row names the columns, and checks that every other row fits that header.
class CsvTable {
 public:
  // Without a separator, the header shows which one the file has.
  explicit CsvTable(std::optional<char> separator) : separator_(separator) {}

  // Like RecordParser::Parse. The header and empty rows give kNothing.
  absl::StatusOr<RecordParser::Found> Read(std::string_view line, std::string_view ending);

  // Empty until the header has been read. A column whose name is empty has no data.
  const std::vector<std::string>& names() const { return names_; }
  // After kRecord, it has at least a cell for each name.
  const std::vector<CsvCell>& row() const { return reader_->row(); }
  // Prefers the exact name, and otherwise ignores case.
  std::optional<size_t> Find(std::string_view name) const;

 private:
  absl::Status TakeHeader();
  absl::Status CheckRow() const;

  std::optional<char> separator_;
  std::optional<CsvReader> reader_;
  std::vector<std::string> names_;
  bool in_row_ = false;
};

}  // namespace inlog::text
