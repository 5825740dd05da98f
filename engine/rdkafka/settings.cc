#include "rdkafka/settings.h"

#include <cerrno>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace inlog::internal::rdkafka {
namespace {

absl::Status Invalid(const Setting& setting, const std::string& value, const std::string& wanted) {
  return MakeError(Reason::kInvalidSetting,
                   Formatted("\"%s\" is not a value for \"%s\", which must be %s", value,
                             std::string(setting.name), wanted));
}

absl::StatusOr<std::string> ParseNumber(const Setting& setting, const std::string& value) {
  if (setting.name == "request.required.acks" && absl::EqualsIgnoreCase(value, "all")) return "-1";
  const bool is_whole = setting.type == Setting::Type::kInteger;
  double number = 0;
  // SimpleAtod also reads the "0x10" and "1000.0" that programs pass for whole numbers.
  if (!absl::SimpleAtod(value, &number) || !(number >= static_cast<double>(setting.min)) ||
      number > static_cast<double>(setting.max))
    return Invalid(setting, value, Formatted("a number from %d to %d", setting.min, setting.max));
  return is_whole ? std::to_string(static_cast<int64_t>(number)) : Formatted("%g", number);
}

absl::StatusOr<std::string> ParseChoice(const Setting& setting, const std::string& value) {
  for (const std::string& choice : SplitList(setting.choices)) {
    const std::vector<std::string> synonyms = absl::StrSplit(choice, '=');
    if (std::ranges::count(synonyms, absl::AsciiStrToLower(value)) != 0) return synonyms.front();
  }
  return Invalid(setting, value, Formatted("one of %s", setting.choices));
}

// An item with '+' or '-' changes the flags that are set. Any other item adds to them.
absl::StatusOr<std::string> ParseFlags(const Setting& setting, const std::string& value,
                                       const std::string& before) {
  std::vector<std::string> all = SplitList(setting.choices);
  const std::vector<std::string> earlier = SplitList(before);
  std::set<std::string> flags(earlier.begin(), earlier.end());
  for (const std::string& item : SplitList(value)) {
    const bool removes = item.front() == '-';
    const std::string name = absl::AsciiStrToLower(item.substr(removes || item.front() == '+'));
    if (name != "all" && std::ranges::count(all, name) == 0)
      return Invalid(setting, item, "a known flag");
    for (const std::string& flag : name == "all" ? all : std::vector{name})
      removes ? void(flags.erase(flag)) : void(flags.insert(flag));
  }
  std::erase_if(all, [&](const std::string& flag) { return !flags.contains(flag); });
  return absl::StrJoin(all, ",");
}

absl::StatusOr<std::string> Parse(const Setting& setting, const std::string& value,
                                  const std::string& before) {
  switch (setting.type) {
    case Setting::Type::kBoolean: {
      bool is_on = false;
      if (!absl::SimpleAtob(value, &is_on)) return Invalid(setting, value, "true or false");
      return is_on ? "true" : "false";
    }
    case Setting::Type::kInteger:
    case Setting::Type::kFraction:
      return ParseNumber(setting, value);
    case Setting::Type::kChoice:
      return ParseChoice(setting, value);
    case Setting::Type::kFlags:
      return ParseFlags(setting, value, before);
    case Setting::Type::kFunction:
      return Invalid(setting, value, "set by its own function");
    default:
      return std::string(absl::StripLeadingAsciiWhitespace(value));
  }
}

}  // namespace

const Setting& SettingValues::Find(std::string_view name) const {
  const Setting* const setting = FindSetting(scope_, name);
  INLOG_CHECK(setting != nullptr);
  return *setting;
}

absl::Status SettingValues::Set(std::string_view name, const char* value) {
  const Setting& setting = Find(name);
  if (value == nullptr && setting.type == Setting::Type::kText) {
    changed_.erase(setting.name);
    return absl::OkStatus();
  }
  INLOG_ASSIGN_OR_RETURN(std::string parsed,
                         Parse(setting, std::string(Text(value)), String(name)));
  changed_[setting.name] = std::move(parsed);
  return absl::OkStatus();
}

std::optional<std::string> SettingValues::Get(std::string_view name) const {
  const Setting& setting = Find(name);
  if (const auto found = changed_.find(setting.name); found != changed_.end()) return found->second;
  if (setting.default_value == nullptr) return std::nullopt;
  return setting.default_value;
}

int64_t SettingValues::Integer(std::string_view name) const {
  int64_t number = 0;
  INLOG_CHECK(absl::SimpleAtoi(String(name), &number));
  return number;
}

absl::Duration SettingValues::Milliseconds(std::string_view name) const {
  double number = 0;
  INLOG_CHECK(absl::SimpleAtod(String(name), &number));
  return absl::Milliseconds(number);
}

bool SettingValues::IsSet(std::string_view name) const {
  return changed_.contains(Find(name).name);
}

std::vector<std::pair<std::string, std::string>> SettingValues::Dump() const {
  std::vector<std::pair<std::string, std::string>> all;
  for (const Setting& setting : AllSettings(scope_)) {
    if (setting.type == Setting::Type::kAlias) continue;
    if (const std::optional<std::string> value = Get(setting.name))
      all.emplace_back(setting.name, *value);
  }
  return all;
}

std::vector<std::string> SplitList(const std::string& list) {
  std::vector<std::string> items = absl::StrSplit(list, ',', absl::SkipWhitespace());
  for (std::string& item : items) absl::StripAsciiWhitespace(&item);
  return items;
}

}  // namespace inlog::internal::rdkafka
