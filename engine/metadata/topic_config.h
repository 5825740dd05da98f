// Topic settings: their names, defaults and ranges.
#pragma once

#include <algorithm>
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
  // 0: half the replicas, rounded up.
  int64_t min_in_sync = 0;
  bool unclean_election = false;

  size_t MinInSync(size_t replicas) const {
    return min_in_sync == 0 ? (replicas + 1) / 2
                            : std::min(static_cast<size_t>(min_in_sync), replicas);
  }
};

inline constexpr const char* kDurabilitySetting = "durability";
std::string DurabilityName(Durability durability);

// The defaults, changed by `settings`.
absl::StatusOr<TopicConfig> ParseTopicConfig(const Settings& settings);
// Every setting.
Settings DescribeTopicConfig(TopicConfig config, size_t replicas);
absl::Status CheckSettingName(std::string_view name);

}  // namespace inlog::internal
