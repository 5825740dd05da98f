#include "cli/table.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "cli/console.h"
#include "cli/json_writer.h"
#include "cli/text.h"

namespace inlog::cli {
namespace {

std::string TextOf(Unknown /*cell*/) { return ""; }
std::string TextOf(bool cell) { return cell ? "true" : "false"; }
std::string TextOf(int64_t cell) { return std::to_string(cell); }
std::string TextOf(const std::string& cell) { return cell; }
std::string TextOf(const std::map<std::string, std::string>& cell) {
  return absl::StrJoin(cell, ",", absl::PairFormatter("="));
}
template <typename Item>
std::string TextOf(const std::vector<Item>& cell) {
  return absl::StrJoin(cell, ",");
}

std::string Shown(const Cell& cell) {
  const std::string text = std::visit([](const auto& value) { return TextOf(value); }, cell);
  return text.empty() ? "-" : OneLine(text);
}

size_t CountCharacters(const std::string& utf8) {
  return static_cast<size_t>(
      std::ranges::count_if(utf8, [](char byte) { return (byte & 0xC0) != 0x80; }));
}

void WriteCells(const std::vector<std::string>& keys, const std::vector<Cell>& row,
                JsonWriter& json) {
  for (size_t i = 0; i < row.size(); ++i) {
    std::visit([&](const auto& value) { json.Field(keys[i], value); }, row[i]);
  }
}

}  // namespace

absl::Status Table::Print(const Format& format) const {
  return cli::Print(format.json() ? ToJson() : ToText());
}

absl::Status Table::PrintJsonOr(const std::string& text, const Format& format) const {
  return cli::Print(format.json() ? ToJson() : Printable(text));
}

std::string Table::ToText() const {
  std::vector<std::vector<std::string>> lines = {headings_};
  for (const std::vector<Cell>& row : rows_) {
    std::ranges::transform(row, std::back_inserter(lines.emplace_back()), Shown);
  }
  std::vector<size_t> widths(headings_.size());
  for (const std::vector<std::string>& line : lines) {
    for (size_t i = 0; i < line.size(); ++i) {
      widths[i] = std::max(widths[i], CountCharacters(line[i]));
    }
  }
  std::string text;
  for (const std::vector<std::string>& line : lines) {
    for (size_t i = 0; i + 1 < line.size(); ++i) {
      text.append(line[i]).append(widths[i] - CountCharacters(line[i]) + 2, ' ');
    }
    text.append(line.back()).append("\n");
  }
  return text;
}

std::vector<std::string> Table::JsonKeys() const {
  std::vector<std::string> keys;
  for (const std::string& heading : headings_) {
    const std::string word = absl::AsciiStrToLower(heading.substr(0, heading.find(' ')));
    keys.push_back(absl::StrReplaceAll(word, {{"-", "_"}, {"#", ""}}));
  }
  return keys;
}

void Table::WriteAsField(std::string_view name, JsonWriter& json) const {
  const std::vector<std::string> keys = JsonKeys();
  json.List(name, rows_, [&](const std::vector<Cell>& row) { WriteCells(keys, row, json); });
}

std::string Table::ToJson() const {
  const std::vector<std::string> keys = JsonKeys();
  std::string text = "[";
  for (const std::vector<Cell>& row : rows_) {
    JsonWriter json;
    json.Object([&] { WriteCells(keys, row, json); });
    text.append(text.size() == 1 ? "\n" : ",\n").append(json.Dump());
  }
  return text + (rows_.empty() ? "]\n" : "\n]\n");
}

}  // namespace inlog::cli
