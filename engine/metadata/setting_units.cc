#include "metadata/setting_units.h"

#include "absl/strings/numbers.h"
#include "base/errors.h"
#include "inlog/units.h"

namespace inlog::internal {

absl::StatusOr<Settings> WithPlainNumbers(Settings settings) {
  for (auto& [name, text] : settings) {
    // The name gives the unit, so this also covers the settings that only Kafka has.
    const bool is_time = name.ends_with(".ms");
    if (!is_time && !name.ends_with(".bytes")) continue;
    // A plain number may be negative: -1 means no limit.
    if (int64_t plain = 0; absl::SimpleAtoi(text, &plain)) continue;
    const absl::StatusOr<int64_t> number = is_time ? ParseMilliseconds(text) : ParseBytes(text);
    if (!number.ok()) {
      return Error(Reason::kInvalidSetting, "the topic setting %s is invalid: %s", name,
                   MessageOf(number.status()));
    }
    text = std::to_string(*number);
  }
  return settings;
}

}  // namespace inlog::internal
