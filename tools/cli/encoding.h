// How the bytes of keys, values and header values are spelt in JSON lines.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "cli/command.h"

namespace inlog::cli {

enum class Encoding : uint8_t { kUtf8, kHex, kBase64 };

// The result is `bytes` itself or lies in `scratch`. Nothing if they are not UTF-8, and have to be.
std::optional<std::string_view> Encode(std::string_view bytes, Encoding encoding,
                                       std::string& scratch);
// The result is `text` itself or lies in `scratch`. Nothing if it is not in that encoding.
std::optional<std::string_view> Decode(std::string_view text, Encoding encoding,
                                       std::string& scratch);

// The flags that say what a record's line looks like.
struct LineFormat {
  std::optional<std::string> name;
  std::optional<std::string> encoding_name;
  std::vector<std::string> properties;

  // `property_flag` is --property with its alias.
  std::vector<Flag> flags(const std::string& property_flag);
  absl::Status Check() const;
  bool jsonl() const { return name == "jsonl"; }
  Encoding encoding() const;
};

}  // namespace inlog::cli
