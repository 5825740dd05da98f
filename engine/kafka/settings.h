// The rules for the librdkafka settings that the application gives to Connect.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "inlog/admin.h"

namespace inlog::internal::kafka {

// Refuses the settings that would break a contract of the interfaces.
absl::Status CheckSettings(const Settings& settings);
bool IsSecret(const std::string& name);
// The value that librdkafka ends up with, for a setting that has several `names`.
std::optional<std::string> FindSetting(const Settings& settings,
                                       std::initializer_list<std::string_view> names);

}  // namespace inlog::internal::kafka
