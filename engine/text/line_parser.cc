#include "text/line_parser.h"

#include <utility>

#include "absl/strings/escaping.h"
#include "inlog/status_macros.h"
#include "text/errors.h"
#include "text/properties.h"

namespace inlog::text {
namespace {

// Takes what precedes `separator` off the front of `text`, along with the separator.
NullableBytes CutAt(std::string_view separator, std::string_view& text) {
  const size_t at = text.find(separator);
  if (at == std::string_view::npos) return std::nullopt;
  const std::string_view front = text.substr(0, at);
  text.remove_prefix(at + separator.size());
  return front;
}

absl::Status Missing(std::string_view property, const std::string& separator) {
  return Invalid("no %s '%s' found", property, absl::Utf8SafeCEscape(separator));
}

}  // namespace

absl::StatusOr<std::unique_ptr<RecordParser>> LineParser::Create(
    const std::vector<std::string>& properties) {
  LineParser parser;
  INLOG_RETURN_IF_ERROR(
      SetProperties(properties, {
                                    {"parse.key", &parser.parse_key_},
                                    {"parse.headers", &parser.parse_headers_},
                                    {"ignore.error", &parser.ignore_error_},
                                    {"key.separator", &parser.key_separator_},
                                    {"headers.delimiter", &parser.headers_delimiter_},
                                    {"headers.separator", &parser.headers_separator_},
                                    {"headers.key.separator", &parser.headers_key_separator_},
                                    {"null.marker", &parser.null_marker_},
                                }));

  for (const std::string& separator : {parser.key_separator_, parser.headers_delimiter_,
                                       parser.headers_separator_, parser.headers_key_separator_}) {
    if (separator.empty() || separator == parser.null_marker_) {
      return absl::InvalidArgumentError("a separator must not be empty, or equal null.marker");
    }
  }
  if (parser.headers_delimiter_ == parser.headers_separator_ ||
      parser.headers_delimiter_ == parser.headers_key_separator_ ||
      parser.headers_separator_ == parser.headers_key_separator_) {
    return absl::InvalidArgumentError(
        "headers.delimiter, headers.separator and headers.key.separator must differ");
  }
  return std::make_unique<LineParser>(std::move(parser));
}

absl::StatusOr<RecordParser::Found> LineParser::Parse(std::string_view line,
                                                      std::string_view /*ending*/, Record& record) {
  // Editors leave blank lines. Where a separator is required, such a line cannot be a record.
  if ((parse_key_ || parse_headers_) && !ignore_error_ && IsBlank(line) &&
      line.find(parse_headers_ ? headers_delimiter_ : key_separator_) == std::string_view::npos) {
    return Found::kNothing;
  }
  record.headers.clear();
  if (parse_headers_) {
    const NullableBytes headers = CutAt(headers_delimiter_, line);
    if (!headers && !ignore_error_) return Missing("headers.delimiter", headers_delimiter_);
    INLOG_RETURN_IF_ERROR(ParseHeaders(UnlessNull(headers).value_or(""), record.headers));
  }
  record.key.reset();
  if (parse_key_) {
    const NullableBytes key = CutAt(key_separator_, line);
    if (!key && !ignore_error_) return Missing("key.separator", key_separator_);
    record.key = UnlessNull(key);
  }
  record.value = line;
  if (line == null_marker_) record.value.reset();
  return Found::kRecord;
}

absl::Status LineParser::ParseHeaders(std::string_view text, std::vector<Header>& headers) const {
  while (!text.empty()) {
    const NullableBytes front = CutAt(headers_separator_, text);
    std::string_view header = front ? *front : std::exchange(text, {});
    const NullableBytes key = CutAt(headers_key_separator_, header);
    if (!key && !ignore_error_) return Missing("headers.key.separator", headers_key_separator_);
    if (key && !UnlessNull(key)) return absl::InvalidArgumentError("a header's key cannot be null");
    headers.push_back(key ? Header{*key, UnlessNull(header)} : Header{header, std::nullopt});
  }
  return absl::OkStatus();
}

NullableBytes LineParser::UnlessNull(NullableBytes bytes) const {
  return bytes == null_marker_ ? std::nullopt : bytes;
}

}  // namespace inlog::text
