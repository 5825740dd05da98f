#include "cli/text.h"

#include <array>
#include <cwchar>
#include <cwctype>
#include <filesystem>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "cli/errors.h"

namespace inlog::cli {

void AppendPrintable(std::string_view bytes, std::string& out) {
  while (!bytes.empty()) {
    std::mbstate_t state = {};
    wchar_t character = 0;
    const size_t length = std::mbrtowc(&character, bytes.data(), bytes.size(), &state);
    const bool valid = length <= bytes.size() && character <= 0x10FFFF;
    if (valid && (character == L'\t' || character == L'\n' ||
                  std::iswcntrl(static_cast<wint_t>(character)) == 0)) {
      out += bytes.substr(0, length);
      bytes.remove_prefix(length);
    } else {
      absl::StrAppendFormat(&out, "\\x%02x", static_cast<unsigned char>(bytes.front()));
      bytes.remove_prefix(1);
    }
  }
}

std::string Printable(std::string_view bytes) {
  std::string text;
  AppendPrintable(bytes, text);
  return text;
}

std::string OneLine(std::string_view bytes) {
  return absl::StrReplaceAll(Printable(bytes), {{"\t", "\\x09"}, {"\n", "\\x0a"}});
}

std::string ShortPath(const std::string& path) {
  std::error_code error;
  const std::string relative = std::filesystem::relative(path, error);
  return error || relative.starts_with("..") ? path : relative;
}

std::string FormatBytes(uint64_t bytes) {
  if (bytes < 1024) return absl::StrFormat("%d B", bytes);
  constexpr std::array kUnits{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double scaled = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; scaled >= 1024; ++unit) scaled /= 1024;
  return absl::StrFormat("%.1f %s", scaled, kUnits[unit]);
}

}  // namespace inlog::cli
