#include "base/prometheus_page.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"

namespace inlog::internal {
namespace {

bool IsUtf8(std::string_view text) {
  for (size_t at = 0; at < text.size();) {
    const auto lead = static_cast<uint8_t>(text[at++]);
    if (lead < 0x80) continue;
    const size_t more = lead >= 0xF0 ? 3 : (lead >= 0xE0 ? 2 : 1);
    if (lead < 0xC2 || lead > 0xF4 || at + more > text.size()) return false;
    uint32_t code = lead & (0x3FU >> more);
    for (const char next : text.substr(at, more)) {
      if ((next & 0xC0) != 0x80) return false;
      code = (code << 6) | (static_cast<uint8_t>(next) & 0x3FU);
    }
    at += more;
    const bool overlong = code < (more == 3 ? 0x10000U : (more == 2 ? 0x800U : 0x80U));
    if (overlong || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF)) return false;
  }
  return true;
}

}  // namespace

std::string PrometheusLabel(std::string_view name, const std::string& value) {
  // A scraper drops the whole page for one label that is not UTF-8, so such a value is C-escaped.
  const bool plain = IsUtf8(value) && std::ranges::none_of(value, [](char byte) {
                       return byte != '\n' && (static_cast<uint8_t>(byte) < 0x20 || byte == 0x7F);
                     });
  return Formatted("%s=\"%s\"", name,
                   absl::StrReplaceAll(plain ? value : absl::CHexEscape(value),
                                       {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}}));
}

void PrometheusPage::Family(std::string_view name, std::string_view help, std::string_view type) {
  if (type.empty()) type = name.ends_with("_total") ? "counter" : "gauge";
  family_ = Formatted("%s%s", prefix_, name);
  text_ += Formatted("# HELP %1$s %2$s\n# TYPE %1$s %3$s\n", family_, help, type);
}

void PrometheusPage::Sample(std::string_view labels, std::string_view value,
                            std::string_view suffix) {
  const std::string all =
      Formatted("%s%s%s", labels_, labels_.empty() || labels.empty() ? "" : ",", labels);
  text_ += Formatted("%s%s%s %s\n", family_, suffix, all.empty() ? all : "{" + all + "}", value);
}

}  // namespace inlog::internal
