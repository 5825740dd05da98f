// How the bytes of keys, values and header values are spelt in JSON lines and CSV.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace inlog::text {

enum class Encoding : uint8_t { kUtf8, kHex, kBase64 };

// The result points into `bytes` or `scratch`. Returns nothing if the encoding is kUtf8 and the
// bytes are not UTF-8.
std::optional<std::string_view> Encode(std::string_view bytes, Encoding encoding,
                                       std::string& scratch);
// The result points into `text` or `scratch`. Returns nothing if the text is not in that encoding.
std::optional<std::string_view> Decode(std::string_view text, Encoding encoding,
                                       std::string& scratch);

// What a record's line looks like, in the words of the command line.
struct LineFormat {
  std::optional<std::string> name;
  std::optional<std::string> encoding_name;
  std::optional<std::string> separator_name;
  std::vector<std::string> properties;

  bool jsonl() const { return name == "jsonl"; }
  bool csv() const { return name == "csv"; }
  bool text() const { return !jsonl() && !csv(); }
  Encoding encoding() const;
  // Of CSV, if one is given.
  std::optional<char> separator() const;
};

}  // namespace inlog::text
