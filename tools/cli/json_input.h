// What the readers of JSON share.
#pragma once

#include <rapidjson/document.h>
#include <rapidjson/error/en.h>

#include <charconv>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/strings/numbers.h"
#include "cli/errors.h"
#include "cli/text.h"

namespace inlog::cli {

using Json = rapidjson::Value;

class JsonReader {
 public:
  // Copies `text`. The result and its strings last until the next call.
  absl::StatusOr<const Json*> Parse(std::string_view text) {
    if (text.size() > std::numeric_limits<rapidjson::SizeType>::max()) {
      return Invalid("The text has 4 GiB or more.");
    }
    // RapidJSON would take it for the end, and ignore the rest.
    if (text.find('\0') != std::string_view::npos) return Invalid("The text has a NUL byte.");
    text_ = text;
    pool_.Clear();
    Builder builder(&pool_);
    rapidjson::ParseResult result;
    auto parse = [&](rapidjson::Document& /*builder*/) {
      constexpr unsigned kFlags =
          rapidjson::kParseInsituFlag | rapidjson::kParseNumbersAsStringsFlag;
      rapidjson::InsituStringStream stream(text_.data());
      result = reader_.Parse<kFlags>(stream, builder);
      return !result.IsError();
    };
    root_.Swap(builder.Populate(parse));
    if (!result.IsError()) return &root_;
    return Invalid("%s", builder.refusal != nullptr ? builder.refusal
                                                    : rapidjson::GetParseError_En(result.Code()));
  }

 private:
  // Takes the parser's events, and adds the checks that RapidJSON 1.1 lacks.
  struct Builder : rapidjson::Document {
    using Base = rapidjson::Document;
    using Size = rapidjson::SizeType;
    using Base::Base;

    // RapidJSON's own check of the encoding accepts half a surrogate pair, such as \udc00.
    bool String(const char* text, Size size, bool copy) {
      return IsUtf8({text, size}) ? Base::String(text, size, copy)
                                  : Refuse("A string is not valid UTF-8.");
    }
    bool Key(const char* text, Size size, bool copy) { return String(text, size, copy); }

    // RapidJSON's own conversion is inexact, and overflows on a very long exponent.
    bool RawNumber(const char* text, Size size, bool /*copy*/) {
      const auto read = [&](auto& number) {
        const auto [end, error] = std::from_chars(text, text + size, number);
        return error == std::errc() && end == text + size;
      };
      if (int64_t number = 0; read(number)) return Int64(number);
      if (double real = 0; read(real)) return Double(real);
      return Refuse("A number is out of range.");
    }

    // The parser is recursive, so the depth must have a limit.
    bool StartObject() { return Descend() && Base::StartObject(); }
    bool StartArray() { return Descend() && Base::StartArray(); }
    bool EndObject(Size count) { return depth-- > 0 && Base::EndObject(count); }
    bool EndArray(Size count) { return depth-- > 0 && Base::EndArray(count); }
    bool Descend() { return ++depth <= 1024 || Refuse("The nesting is too deep."); }

    bool Refuse(const char* cause) {
      refusal = cause;
      return false;
    }

    int depth = 0;
    const char* refusal = nullptr;
  };

  std::string text_;
  // Each text allocates a new chunk, and a small one is quicker.
  rapidjson::MemoryPoolAllocator<> pool_{/*chunkSize=*/960};
  rapidjson::Reader reader_;
  Json root_;
};

// Null if `json` is no object, or has no such field. The functions below accept that null.
inline const Json* FieldOf(const Json& json, const char* name) {
  if (!json.IsObject()) return nullptr;
  const auto field = json.FindMember(name);
  return field != json.MemberEnd() ? &field->value : nullptr;
}

inline bool IsList(const Json* json) { return json != nullptr && json->IsArray(); }

inline std::optional<std::string_view> TextOf(const Json* json) {
  if (json == nullptr || !json->IsString()) return std::nullopt;
  return std::string_view(json->GetString(), json->GetStringLength());
}

// 7, and also 7.0 and "7", as programs without 64-bit integers write it.
inline std::optional<int64_t> WholeNumber(const Json* json) {
  if (json == nullptr) return std::nullopt;
  if (json->IsInt64()) return json->GetInt64();
  if (json->IsDouble()) {
    constexpr double kExactMax = 0x1p53;
    const double real = json->GetDouble();
    if (real != std::trunc(real) || std::abs(real) > kExactMax) return std::nullopt;
    return static_cast<int64_t>(real);
  }
  const std::optional<std::string_view> text = TextOf(json);
  int64_t number = 0;
  if (!text || !absl::SimpleAtoi(ForAbseil(*text), &number)) return std::nullopt;
  return number;
}

}  // namespace inlog::cli
