// Topic settings: their names, defaults and ranges.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "inlog/admin.h"
#include "log/log_config.h"
#include "log/retention.h"
#include "metadata/tables.h"

namespace inlog::internal {

enum class CleanupPolicy : uint8_t { kDelete, kCompact, kCompactAndDelete };

struct TopicConfig {
  LogConfig log;
  int64_t max_message_bytes = int64_t{16} << 20;
  bool log_append_time = false;
  int64_t timestamp_after_max_ms = int64_t{60} * 60 * 1000;
  // 0: half the replicas, rounded up.
  int64_t min_in_sync = 0;
  bool unclean_election = false;
  // 0 for the producer's choice, and otherwise one more than the Compression.
  uint8_t compression = 0;
  CleanupPolicy cleanup = CleanupPolicy::kDelete;
  RetentionPolicy retention;
  std::vector<std::string> retention_groups;
  bool drops_oldest = false;
  int64_t delete_retention_ms = int64_t{24} * 60 * 60 * 1000;
  int64_t min_compaction_lag_ms = 0;
  int64_t max_compaction_lag_ms = INT64_MAX;
  double min_dirty_ratio = 0.5;

  bool compacts() const { return cleanup != CleanupPolicy::kDelete; }
  bool HasRetention() const {
    return cleanup != CleanupPolicy::kCompact &&
           (retention.ms >= 0 || retention.bytes >= 0 || !retention_groups.empty());
  }
  bool NeedsCleaning() const { return compacts() || HasRetention(); }

  size_t MinInSync(size_t replicas) const {
    return min_in_sync == 0 ? (replicas + 1) / 2
                            : std::min(static_cast<size_t>(min_in_sync), replicas);
  }
};

inline constexpr const char* kDurabilitySetting = "durability";
std::string DurabilityName(Durability durability);

// The spec's settings, including its durability. Fails if the spec gives two different
// durabilities.
absl::StatusOr<Settings> SettingsOf(const TopicSpec& spec);
// The defaults, changed by `settings`.
absl::StatusOr<TopicConfig> ParseTopicConfig(const Settings& settings);
// Every setting with its value, including the defaults.
Settings DescribeTopicConfig(TopicConfig config, size_t replicas);
absl::Status CheckSettingName(std::string_view name);

// The row of a topic that is created now.
TopicRow NewTopicRow(std::string name, const TopicId& id, int32_t partitions = 0,
                     Settings settings = {});
// Call it on a row that was read from the metadata. Format 1 accepted any future timestamp, so its
// topics get the setting that keeps this behaviour.
void UpgradeTopicRow(TopicRow& row);

}  // namespace inlog::internal
