// What commands print as aligned columns, or with --format json as an array of objects.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "cli/command.h"

namespace inlog::cli {

class JsonWriter;

// The --format flag.
class Format {
 public:
  Flag flag() {
    return {.name = "--format",
            .value_name = "FORMAT",
            .target = &name_,
            .help = "text (default) or json",
            .choices = {"text", "json"}};
  }
  bool json() const { return name_ == "json"; }

 private:
  std::optional<std::string> name_;
};

// An unknown or empty cell prints as "-". In JSON, only an unknown cell is null.
using Unknown = std::monostate;
using Cell = std::variant<Unknown, bool, int64_t, std::string, std::vector<int32_t>,
                          std::vector<std::string>, std::map<std::string, std::string>>;

template <typename Value>
Cell OrUnknown(const std::optional<Value>& value) {
  return value ? Cell(*value) : Cell();
}
inline Cell UnknownIfEmpty(const std::string& text) { return text.empty() ? Cell() : Cell(text); }

// Cells may hold any bytes. They are escaped, so that each row prints as one line of text.
class Table {
 public:
  // In JSON, "LOG-END-OFFSET" becomes "log_end_offset" and "#MEMBERS" becomes "members".
  explicit Table(std::vector<std::string> headings) : headings_(std::move(headings)) {}

  // A cell for each heading.
  void Add(std::vector<Cell> row) { rows_.push_back(std::move(row)); }
  bool empty() const { return rows_.empty(); }

  absl::Status Print(const Format& format) const;
  // Prints the table as JSON, or else prints `text` in place of the columns. `text` is made
  // printable.
  absl::Status PrintJsonOr(const std::string& text, const Format& format) const;
  // Writes the rows as an array, in the object that is open in `json`.
  void WriteAsField(std::string_view name, JsonWriter& json) const;

 private:
  std::vector<std::string> JsonKeys() const;
  std::string ToText() const;
  std::string ToJson() const;

  std::vector<std::string> headings_;
  std::vector<std::vector<Cell>> rows_;
};

}  // namespace inlog::cli
