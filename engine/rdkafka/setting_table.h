// The names, ranges and defaults of librdkafka's settings.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace inlog::internal::rdkafka {

enum class SettingScope : uint8_t { kGlobal, kTopic };

struct Setting {
  enum class Type : uint8_t {
    kText,
    kBoolean,
    kInteger,
    kFraction,
    // One of `choices`. Those joined by '=' are synonyms of the first among them.
    kChoice,
    // Any number of `choices`.
    kFlags,
    // Another name of the setting in `choices`.
    kAlias,
    // It can be set only by a function of its own.
    kFunction,
  };

  std::string_view name;
  Type type = Type::kText;
  // Null if the setting has no value until it is set.
  const char* default_value = nullptr;
  int64_t min = 0;
  int64_t max = 0;
  // Separated by commas.
  const char* choices = "";
};

std::span<const Setting> AllSettings(SettingScope scope);
// Follows an alias. Null if there is no such setting.
const Setting* FindSetting(SettingScope scope, std::string_view name);

}  // namespace inlog::internal::rdkafka
