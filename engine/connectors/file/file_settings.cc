#include "connectors/file/file_settings.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "text/errors.h"

namespace inlog::connect {

absl::Status CheckPath(const std::string& file) {
  if (!file.empty() && file.back() != '/' && file.find('\0') == std::string::npos)
    return absl::OkStatus();
  return text::Invalid("the setting 'file' must name a file");
}

absl::Status CheckChoice(const char* setting, const std::optional<std::string>& value,
                         std::initializer_list<const char*> choices) {
  if (!value || std::ranges::count(choices, *value) > 0) return absl::OkStatus();
  return text::Invalid("%s is one of '%s', not '%s'", setting, absl::StrJoin(choices, "', '"),
                       *value);
}

absl::StatusOr<text::LineFormat> ToLineFormat(const FileFormat& format) {
  INLOG_RETURN_IF_ERROR(CheckChoice("format", format.format, {"text", "jsonl", "csv"}));
  INLOG_RETURN_IF_ERROR(CheckChoice("encoding", format.encoding, {"utf8", "hex", "base64"}));
  if (format.separator != "\t")
    INLOG_RETURN_IF_ERROR(CheckChoice("separator", format.separator, {",", ";", "|", "tab"}));
  text::LineFormat lines{format.format, format.encoding, format.separator, format.properties};
  if (format.encoding && lines.text()) return text::Invalid("encoding needs format=jsonl or csv");
  if (format.separator && !lines.csv()) return text::Invalid("separator needs format=csv");
  if (!format.properties.empty() && !lines.text())
    return text::Invalid("%s needs format=text", format.properties.front());
  return lines;
}

absl::Status InTermsOfSettings(const absl::Status& error) {
  return internal::Reworded(
      error, absl::StrReplaceAll(error.message(), {{"with --topic", "with the setting 'topic'"},
                                                   {"a --separator", "a 'separator'"},
                                                   {"--separator", "the setting 'separator'"},
                                                   {"--key-column", "key.column"},
                                                   {"--value-column", "value.column"},
                                                   {"--timestamp-unit ", "timestamp.unit="},
                                                   {"--timestamp-unit", "timestamp.unit"},
                                                   {"--encoding ", "encoding="},
                                                   {"--format ", "format="}}));
}

}  // namespace inlog::connect
