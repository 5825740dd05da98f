#include "connectors/sqlite/json_values.h"

#include <array>
#include <charconv>
#include <cmath>

#include "absl/strings/escaping.h"
#include "text/errors.h"
#include "text/strings.h"

namespace inlog::connect {

std::optional<std::string_view> AsBytes(const SqlValue& value, std::string& scratch) {
  if (value.type == SQLITE_NULL) return std::nullopt;
  if (value.type == SQLITE_TEXT || value.type == SQLITE_BLOB) return value.bytes;
  std::array<char, 32> digits = {};
  char* const end = digits.data() + digits.size();
  scratch.assign(digits.data(), value.type == SQLITE_INTEGER
                                    ? std::to_chars(digits.data(), end, value.integer).ptr
                                    : std::to_chars(digits.data(), end, value.real).ptr);
  if (value.type == SQLITE_FLOAT && scratch.find_first_of(".en") == std::string::npos)
    scratch += ".0";
  return scratch;
}

absl::Status AppendAsJson(const SqlValue& value, std::string& out) {
  if (value.type == SQLITE_TEXT) {
    if (!text::IsUtf8(value.bytes)) return text::Invalid("its text is not UTF-8");
    text::AppendJsonString(value.bytes, out);
  } else if (value.type == SQLITE_BLOB) {
    out += '"' + absl::Base64Escape(value.bytes) + '"';
  } else if (value.type == SQLITE_FLOAT && !std::isfinite(value.real)) {
    return text::Invalid("JSON has no infinite numbers");
  } else {
    std::string scratch;
    out += AsBytes(value, scratch).value_or("null");
  }
  return absl::OkStatus();
}

absl::StatusOr<simdjson::dom::object> JsonObjectReader::Parse(std::string_view json,
                                                              const char* what) {
  json_ = json;
  // Given text without its padding, simdjson would allocate a copy each time.
  if (padded_.size() < json.size() + simdjson::SIMDJSON_PADDING)
    padded_.resize(json.size() + simdjson::SIMDJSON_PADDING);
  json.copy(padded_.data(), json.size());
  simdjson::dom::object object;
  const simdjson::error_code error = parser_.parse(padded_.data(), json.size(), false).get(object);
  if (error == simdjson::SUCCESS) return object;
  if (error == simdjson::INCORRECT_TYPE)
    return text::Invalid("%s is JSON, but not an object", what);
  return text::Invalid("%s is not a JSON object: %s", what, simdjson::error_message(error));
}

absl::Status JsonObjectReader::Convert(const simdjson::dom::key_value_pair& field,
                                       SqlValue& value) {
  using Type = simdjson::dom::element_type;
  const simdjson::dom::element json = field.value;
  switch (json.type()) {
    case Type::NULL_VALUE:
      value.type = SQLITE_NULL;
      break;
    case Type::BOOL:
      value.type = SQLITE_INTEGER;
      value.integer = json.get_bool().value_unsafe() ? 1 : 0;
      break;
    case Type::INT64:
      value.type = SQLITE_INTEGER;
      value.integer = json.get_int64().value_unsafe();
      break;
    case Type::DOUBLE:
      value.type = SQLITE_FLOAT;
      value.real = json.get_double().value_unsafe();
      break;
    case Type::STRING:
      value.type = SQLITE_TEXT;
      value.bytes = json.get_string().value_unsafe();
      break;
    case Type::ARRAY:
    case Type::OBJECT: {
      const std::optional<std::string_view> member = json_text_.Member(json_, field.key);
      if (!member) return text::Invalid("the field '%.100s' is not valid JSON", field.key);
      value.type = SQLITE_TEXT;
      value.bytes = *member;
      break;
    }
    default:
      return text::Invalid("the field '%.100s' is too large for SQLite's integers", field.key);
  }
  return absl::OkStatus();
}

}  // namespace inlog::connect
