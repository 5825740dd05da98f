// Topic settings: their names, defaults and ranges.
#pragma once

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "inlog/admin.h"
#include "log/log_config.h"

namespace inlog::internal {

struct TopicConfig {
  LogConfig log;
  int64_t max_message_bytes = int64_t{16} << 20;
  bool log_append_time = false;
};

inline constexpr const char* kDurabilitySetting = "durability";
std::string DurabilityName(Durability durability);

// The defaults, changed by `settings`.
absl::StatusOr<TopicConfig> ParseTopicConfig(const Settings& settings);
// Every setting.
Settings DescribeTopicConfig(TopicConfig config);
absl::Status CheckSettingName(std::string_view name);

}  // namespace inlog::internal
