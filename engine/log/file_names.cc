#include "log/file_names.h"

#include <charconv>

#include "base/formatted.h"

namespace inlog::internal {

std::string SegmentPath(std::string_view directory, Offset base, std::string_view suffix) {
  return Formatted("%s/%020d%s", directory, base, suffix);
}

std::optional<Offset> ParseSegmentName(std::string_view name, std::string_view suffix) {
  constexpr size_t kDigits = 20;
  // Far enough from the top that adding any batch's offsets cannot overflow.
  constexpr uint64_t kBaseMax = uint64_t{1} << 62;
  if (name.size() != kDigits + suffix.size() || !name.ends_with(suffix)) return std::nullopt;
  uint64_t base = 0;
  const char* const end = name.data() + kDigits;
  const std::from_chars_result parsed = std::from_chars(name.data(), end, base);
  if (parsed.ec != std::errc() || parsed.ptr != end || base > kBaseMax) return std::nullopt;
  return static_cast<Offset>(base);
}

}  // namespace inlog::internal
