#include "inlog/types.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace inlog {

std::string TopicId::ToString() const {
  return absl::WebSafeBase64Escape(std::string(bytes.begin(), bytes.end()));
}

std::optional<TopicId> TopicId::Parse(std::string_view text) {
  TopicId id;
  std::string raw;
  if (!absl::WebSafeBase64Unescape({text.data(), text.size()}, &raw)) return std::nullopt;
  if (raw.size() != id.bytes.size()) return std::nullopt;
  std::copy(raw.begin(), raw.end(), id.bytes.begin());
  return id;
}

std::string TopicPartition::ToString() const { return absl::StrCat(topic, "-", partition); }

}  // namespace inlog
