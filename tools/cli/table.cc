#include "cli/table.h"

#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "cli/console.h"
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

// ASCII alone, so that nothing in it means anything to a terminal.
using JsonWriter =
    rapidjson::Writer<rapidjson::StringBuffer, rapidjson::UTF8<>, rapidjson::ASCII<>>;

void Write(Unknown /*cell*/, JsonWriter& json) { json.Null(); }
void Write(bool cell, JsonWriter& json) { json.Bool(cell); }
void Write(int32_t cell, JsonWriter& json) { json.Int(cell); }
void Write(int64_t cell, JsonWriter& json) { json.Int64(cell); }
void Write(const std::string& cell, JsonWriter& json) {
  const std::string text = IsUtf8(cell) ? cell : Printable(cell);
  json.String(text.data(), static_cast<rapidjson::SizeType>(text.size()));
}
void Write(const std::map<std::string, std::string>& cell, JsonWriter& json) {
  json.StartObject();
  for (const auto& [name, value] : cell) {
    Write(name, json);
    Write(value, json);
  }
  json.EndObject();
}
template <typename Item>
void Write(const std::vector<Item>& cell, JsonWriter& json) {
  json.StartArray();
  for (const Item& item : cell) Write(item, json);
  json.EndArray();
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

std::string Table::ToJson() const {
  std::vector<std::string> keys;
  for (const std::string& heading : headings_) {
    const std::string word = absl::AsciiStrToLower(heading.substr(0, heading.find(' ')));
    keys.push_back(absl::StrReplaceAll(word, {{"-", "_"}, {"#", ""}}));
  }
  std::string text = "[";
  for (const std::vector<Cell>& row : rows_) {
    rapidjson::StringBuffer buffer;
    JsonWriter json(buffer);
    json.StartObject();
    for (size_t i = 0; i < row.size(); ++i) {
      Write(keys[i], json);
      std::visit([&json](const auto& value) { Write(value, json); }, row[i]);
    }
    json.EndObject();
    text.append(text.size() == 1 ? "\n" : ",\n").append(buffer.GetString(), buffer.GetSize());
  }
  return text + (rows_.empty() ? "]\n" : "\n]\n");
}

}  // namespace inlog::cli
