#include "text/json_text.h"

#include <simdjson.h>

namespace inlog::text {

struct JsonText::Parsers {
  // The first checks the whole text, and the second can tell where a value is.
  simdjson::dom::parser whole;
  simdjson::ondemand::parser lazy;
};

JsonText::JsonText() : parsers_(std::make_unique<Parsers>()) {}
JsonText::JsonText(JsonText&&) noexcept = default;
JsonText& JsonText::operator=(JsonText&&) noexcept = default;
JsonText::~JsonText() = default;

std::optional<std::string_view> JsonText::Container(std::string_view bytes) {
  simdjson::dom::element json;
  if (parsers_->whole.parse(bytes.data(), bytes.size()).get(json) != simdjson::SUCCESS ||
      !(json.is_object() || json.is_array())) {
    return std::nullopt;
  }
  return Minified(bytes);
}

std::optional<std::string_view> JsonText::Member(std::string_view object, std::string_view name) {
  padded_.assign(object).append(simdjson::SIMDJSON_PADDING, ' ');
  simdjson::ondemand::document document;
  simdjson::ondemand::object members;
  if (parsers_->lazy.iterate(padded_.data(), object.size(), padded_.size()).get(document) !=
          simdjson::SUCCESS ||
      document.get_object().get(members) != simdjson::SUCCESS) {
    return std::nullopt;
  }
  // simdjson's own lookup would miss a name that is written with escapes.
  for (auto member : members) {
    std::string_view text;
    if (member.unescaped_key().get(text) != simdjson::SUCCESS) break;
    if (text != name) continue;
    if (simdjson::to_json_string(member.value()).get(text) != simdjson::SUCCESS) break;
    return Minified(text);
  }
  return std::nullopt;
}

std::optional<std::string_view> JsonText::String(std::string_view json) {
  std::string_view text;
  if (parsers_->whole.parse(json.data(), json.size()).get(text) != simdjson::SUCCESS)
    return std::nullopt;
  return text;
}

std::optional<std::string_view> JsonText::Minified(std::string_view json) {
  minified_.resize(json.size() + simdjson::SIMDJSON_PADDING);
  size_t size = 0;
  if (simdjson::minify(json.data(), json.size(), minified_.data(), size) != simdjson::SUCCESS)
    return std::nullopt;
  return std::string_view(minified_).substr(0, size);
}

}  // namespace inlog::text
