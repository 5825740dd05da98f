#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace inlog::text {

// Takes parts out of JSON as text, without the white space between tokens. Numbers keep their
// spelling, which a parser's tree would lose. Each result is valid until the next call.
class JsonText {
 public:
  JsonText();
  JsonText(JsonText&&) noexcept;
  JsonText& operator=(JsonText&&) noexcept;
  ~JsonText();

  // Nothing unless `bytes` are a JSON object or array.
  std::optional<std::string_view> Container(std::string_view bytes);
  // A member of `object`, which must be valid JSON. Nothing if there is no such member.
  std::optional<std::string_view> Member(std::string_view object, std::string_view name);
  // The content of a JSON string. Nothing if `json` is anything else.
  std::optional<std::string_view> String(std::string_view json);

 private:
  struct Parsers;

  std::optional<std::string_view> Minified(std::string_view json);

  std::unique_ptr<Parsers> parsers_;
  std::string padded_;
  std::string minified_;
};

}  // namespace inlog::text
