#include "text/strings.h"

#include <simdjson.h>

#include <nlohmann/json.hpp>

#include "text/errors.h"

namespace inlog::text {

bool IsUtf8(std::string_view bytes) { return simdjson::validate_utf8(bytes); }

std::string_view WithoutByteOrderMark(std::string_view text) {
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  return text.substr(text.starts_with(kMark) ? kMark.size() : 0);
}

absl::Status RefuseUtf16(std::string_view start, std::string_view name) {
  if (!start.starts_with("\xFF\xFE") && !start.starts_with("\xFE\xFF")) return absl::OkStatus();
  return Invalid("%s is UTF-16; convert it with 'iconv -f UTF-16 -t UTF-8'", name);
}

void AppendJsonString(std::string_view text, std::string& out) {
  out += nlohmann::json(text).dump();
}

}  // namespace inlog::text
