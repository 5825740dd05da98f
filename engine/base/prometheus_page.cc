#include "base/prometheus_page.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "base/utf8.h"

namespace inlog::internal {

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
