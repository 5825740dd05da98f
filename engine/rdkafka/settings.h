#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "rdkafka/abi.h"
#include "rdkafka/setting_table.h"

namespace inlog::internal::rdkafka {

// The values of one scope's settings, as text in their standard spelling.
class SettingValues {
 public:
  explicit SettingValues(SettingScope scope) : scope_(scope) {}

  bool Knows(std::string_view name) const { return FindSetting(scope_, name) != nullptr; }
  // The setting must be known. A null `value` returns a text to its default.
  absl::Status Set(std::string_view name, const char* value);

  // The setting must be known. Get returns nothing for one that has no value.
  std::optional<std::string> Get(std::string_view name) const;
  std::string String(std::string_view name) const { return Get(name).value_or(""); }
  bool Boolean(std::string_view name) const { return Get(name) == "true"; }
  int64_t Integer(std::string_view name) const;
  absl::Duration Milliseconds(std::string_view name) const;
  bool IsSet(std::string_view name) const;

  // What was set, by the settings' main names.
  const std::map<std::string_view, std::string>& changed() const { return changed_; }
  // The name and value of every setting that has a value.
  std::vector<std::pair<std::string, std::string>> Dump() const;

 private:
  const Setting& Find(std::string_view name) const;

  SettingScope scope_;
  std::map<std::string_view, std::string> changed_;
};

// The items of a list that is separated by commas, without the spaces around them.
std::vector<std::string> SplitList(const std::string& list);

}  // namespace inlog::internal::rdkafka
