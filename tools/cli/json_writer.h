#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace inlog::cli {

// Writes JSON for people and for HTML pages. The output is ASCII, so that a terminal takes nothing
// in it as a command. Text that is not UTF-8 is passed through Printable().
//
// It hides nlohmann/json.hpp, which takes seconds to compile, from its many users.
class JsonWriter {
 public:
  JsonWriter();
  ~JsonWriter();

  std::string Dump() const;
  // The size of the last item of the open array, as Dump would write it.
  size_t LastItemBytes() const;

  template <typename Body>
  void Object(const Body& body) {
    Open(/*is_array=*/false);
    body();
    open_.pop_back();
  }
  template <typename Body>
  void Array(const Body& body) {
    Open(/*is_array=*/true);
    body();
    open_.pop_back();
  }
  void Key(std::string_view name);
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
  // Adds a null to the innermost open object or array, and returns it.
  nlohmann::ordered_json& Add();
  void Open(bool is_array);

  void Write(std::monostate /*value*/) { Add(); }
  void Write(bool value);
  void Write(int32_t value) { Write(int64_t{value}); }
  void Write(int64_t value);
  void Write(std::string_view value);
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

  const std::unique_ptr<nlohmann::ordered_json> root_;
  std::vector<nlohmann::ordered_json*> open_;
  std::string key_;
};

}  // namespace inlog::cli
