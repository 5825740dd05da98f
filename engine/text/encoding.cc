#include "text/encoding.h"

#include <charconv>

#include "absl/strings/escaping.h"
#include "text/strings.h"

namespace inlog::text {

std::optional<std::string_view> Encode(std::string_view bytes, Encoding encoding,
                                       std::string& scratch) {
  if (encoding == Encoding::kUtf8) return IsUtf8(bytes) ? std::optional(bytes) : std::nullopt;
  if (encoding == Encoding::kHex) {
    scratch = absl::BytesToHexString(ForAbseil(bytes));
  } else {
    scratch = absl::Base64Escape(ForAbseil(bytes));
  }
  return scratch;
}

std::optional<std::string_view> Decode(std::string_view text, Encoding encoding,
                                       std::string& scratch) {
  if (encoding == Encoding::kUtf8) return text;
  if (encoding == Encoding::kHex) {
    // No version of absl::HexStringToBytes is both in Debian's Abseil and not deprecated since.
    if (text.size() % 2 != 0) return std::nullopt;
    scratch.clear();
    for (; !text.empty(); text.remove_prefix(2)) {
      unsigned char byte = 0;
      const char* const end = text.data() + 2;
      if (std::from_chars(text.data(), end, byte, 16).ptr != end) return std::nullopt;
      scratch += static_cast<char>(byte);
    }
  } else if (!absl::Base64Unescape(ForAbseil(text), &scratch)) {
    return std::nullopt;
  }
  return scratch;
}

std::optional<char> LineFormat::separator() const {
  if (!separator_name) return std::nullopt;
  return separator_name == "tab" ? '\t' : separator_name->front();
}

Encoding LineFormat::encoding() const {
  if (encoding_name == "hex") return Encoding::kHex;
  return encoding_name == "base64" ? Encoding::kBase64 : Encoding::kUtf8;
}

}  // namespace inlog::text
