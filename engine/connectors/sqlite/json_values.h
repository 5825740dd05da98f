// Between SQLite's values and JSON.
#pragma once

#include <simdjson.h>

#include <string>
#include <string_view>

#include "connectors/sqlite/database.h"
#include "text/json_text.h"

namespace inlog::connect {

// A blob becomes a string of base64. Fails for text that is not UTF-8, and for an infinite number.
absl::Status AppendAsJson(const SqlValue& value, std::string& out);
// Text and blobs as they are, and numbers as in JSON. The result may point into `scratch`.
std::optional<std::string_view> AsBytes(const SqlValue& value, std::string& scratch);

// Reads JSON objects, one at a time.
class JsonObjectReader {
 public:
  // The result is valid until the next call, and as long as `json` is. `what` is for the error.
  absl::StatusOr<simdjson::dom::object> Parse(std::string_view json, const char* what);
  // A boolean becomes 0 or 1, and an object or an array its JSON text.
  absl::Status Convert(const simdjson::dom::key_value_pair& field, SqlValue& value);

 private:
  simdjson::dom::parser parser_;
  std::string padded_;
  std::string_view json_;
  text::JsonText json_text_;
};

}  // namespace inlog::connect
