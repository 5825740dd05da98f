#pragma once

#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "cli/text.h"

namespace inlog::cli {

// Writes JSON for people and for HTML pages. The output is ASCII, so that a terminal takes nothing
// in it as a command. Text that is not UTF-8 is passed through Printable().
class JsonWriter {
 public:
  std::string_view text() const { return {buffer_.GetString(), buffer_.GetSize()}; }

  template <typename Body>
  void Object(const Body& body) {
    json_.StartObject();
    body();
    json_.EndObject();
  }
  template <typename Body>
  void Array(const Body& body) {
    json_.StartArray();
    body();
    json_.EndArray();
  }
  void Key(std::string_view name) { Write(name); }
  template <typename Value>
  void Field(std::string_view name, const Value& value) {
    Key(name);
    Write(value);
  }
  // A field with an object for each item.
  template <typename Item, typename Fields>
  void List(std::string_view name, const std::vector<Item>& items, const Fields& write_fields) {
    Key(name);
    Array([&] {
      for (const Item& item : items) Object([&] { write_fields(item); });
    });
  }

 private:
  void Write(std::monostate /*value*/) { json_.Null(); }
  void Write(bool value) { json_.Bool(value); }
  void Write(int32_t value) { json_.Int(value); }
  void Write(int64_t value) { json_.Int64(value); }
  void Write(std::string_view value) {
    const std::string text = IsUtf8(value) ? std::string(value) : Printable(value);
    json_.String(text.c_str(), static_cast<rapidjson::SizeType>(text.size()));
  }
  void Write(const std::map<std::string, std::string>& values) {
    Object([&] {
      for (const auto& [name, value] : values) Field(name, value);
    });
  }
  template <typename Value>
  void Write(const std::optional<Value>& value) {
    value ? Write(*value) : Write(std::monostate());
  }
  template <typename Item>
  void Write(const std::vector<Item>& items) {
    Array([&] {
      for (const Item& item : items) Write(item);
    });
  }

  rapidjson::StringBuffer buffer_;
  rapidjson::Writer<rapidjson::StringBuffer, rapidjson::UTF8<>, rapidjson::ASCII<>> json_{buffer_};
};

}  // namespace inlog::cli
