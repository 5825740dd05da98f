#include "cli/format_flags.h"

namespace inlog::cli {

std::vector<Flag> FormatFlags(LineFormat& format, const std::string& property_flag) {
  return {
      {.name = "--format",
       .value_name = "FORMAT",
       .target = &format.name,
       .help = "text (default), jsonl for a JSON object a record, or csv",
       .choices = {"text", "jsonl", "csv"}},
      {.name = "--encoding",
       .value_name = "ENCODING",
       .target = &format.encoding_name,
       .help = "Of keys and values in jsonl and csv: utf8 (default), hex or base64",
       .choices = {"utf8", "hex", "base64"}},
      {.name = "--separator",
       .value_name = "CHARACTER",
       .target = &format.separator_name,
       .help = "Between the cells of csv: , ; | or tab",
       .choices = {",", ";", "|", "tab", "\t"}},
      {property_flag, "NAME=VALUE", &format.properties, "The fields of a text line; may repeat"},
  };
}

absl::Status CheckFormatFlags(const LineFormat& format) {
  return FirstMistake({
      {format.encoding_name && format.text(), "--encoding needs --format jsonl or csv"},
      {format.separator_name && !format.csv(), "--separator needs --format csv"},
      {!format.text() && !format.properties.empty(),
       "--property cannot go with --format jsonl or csv"},
  });
}

std::vector<Flag> ColumnFlags(text::CsvColumns& columns) {
  return {
      {"--key-column", "NAME", &columns.key, "The column of csv that is the key (default none)"},
      {"--value-column", "NAME", &columns.value, "... the value (default the whole row, as JSON)"},
      {"--timestamp-column", "NAME", &columns.timestamp,
       "... the timestamp (default the time of reading)"},
  };
}

std::vector<Flag> PrintFlags(text::PrintOptions& options) {
  return {
      {"--key-deserializer", "NAME", &options.key_deserializer,
       "string (default), short, int, long, float, double, json, or Kafka's class"},
      {"--value-deserializer", "NAME", &options.value_deserializer, "The same for values"},
      {"--columns", "A,B", &options.columns,
       "Of csv: fields such as key, or value.NAME for JSON values"},
  };
}

}  // namespace inlog::cli
