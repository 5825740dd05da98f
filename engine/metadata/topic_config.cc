#include "metadata/topic_config.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/errors.h"
#include "metadata/setting_units.h"

namespace inlog::internal {
namespace {

constexpr const char* kTimestampLimitSetting = "message.timestamp.after.max.ms";

// A setting, bound to its field in one config.
struct Setting {
  std::string name;
  std::string expected;
  std::function<bool(const std::string& text)> parse;
  std::function<std::string()> print;
};

Setting Number(std::string name, int64_t& field, int64_t min, int64_t max) {
  return {std::move(name), Formatted("a whole number from %d to %d", min, max),
          [&field, min, max](const std::string& text) {
            return absl::SimpleAtoi(text, &field) && field >= min && field <= max;
          },
          [&field] { return std::to_string(field); }};
}

// `words` are in the order of T's values.
template <typename T>
Setting Choice(std::string name, T& field, const std::vector<std::string>& words) {
  return {std::move(name), "one of " + absl::StrJoin(words, ", "),
          [&field, words](const std::string& text) {
            const auto word = std::find(words.begin(), words.end(), text);
            if (word != words.end()) field = static_cast<T>(word - words.begin());
            return word != words.end();
          },
          [&field, words] { return words[static_cast<size_t>(field)]; }};
}

Setting Ratio(std::string name, double& field) {
  return {std::move(name), "a number from 0 to 1",
          [&field](const std::string& text) {
            return absl::SimpleAtod(text, &field) && field >= 0 && field <= 1;
          },
          [&field] { return Formatted("%g", field); }};
}

// As Kafka reads a list.
std::vector<std::string> Items(const std::string& text) {
  std::vector<std::string> items = absl::StrSplit(text, ',');
  for (std::string& item : items) absl::StripAsciiWhitespace(&item);
  return items;
}

Setting Groups(std::string name, std::vector<std::string>& field) {
  return {std::move(name), "the names of one or more groups, with commas between them",
          [&field](const std::string& text) {
            field = Items(text);
            return std::count(field.begin(), field.end(), "") == 0;
          },
          [&field] { return absl::StrJoin(field, ","); }};
}

Setting Cleanup(CleanupPolicy& field) {
  Setting setting = Choice("cleanup.policy", field, {"delete", "compact", "compact,delete"});
  setting.parse = [parse = setting.parse](const std::string& text) {
    std::vector<std::string> items = Items(text);
    std::sort(items.begin(), items.end());
    return parse(absl::StrJoin(items, ","));
  };
  return setting;
}

std::vector<Setting> SettingsOf(TopicConfig& config) {
  constexpr int64_t kUnlimited = std::numeric_limits<int64_t>::max();
  return {
      Cleanup(config.cleanup),
      Choice("compression.type", config.compression,
             {"producer", "uncompressed", "gzip", "snappy", "lz4", "zstd"}),
      Number("delete.retention.ms", config.delete_retention_ms, 0, kUnlimited),
      Choice("disk.budget.policy", config.drops_oldest, {"refuse", "drop-oldest"}),
      Choice(kDurabilitySetting, config.log.durability,
             {DurabilityName(Durability::kPowerLoss), DurabilityName(Durability::kProcessCrash)}),
      Number("index.interval.bytes", config.log.index_interval_bytes, 0, INT32_MAX),
      Choice("key.index", config.log.key_index, {"false", "true"}),
      Number("max.compaction.lag.ms", config.max_compaction_lag_ms, 1, kUnlimited),
      Number("max.message.bytes", config.max_message_bytes, 0, int64_t{512} << 20),
      Number(kTimestampLimitSetting, config.timestamp_after_max_ms, 0, kUnlimited),
      Choice("message.timestamp.type", config.log_append_time, {"CreateTime", "LogAppendTime"}),
      Ratio("min.cleanable.dirty.ratio", config.min_dirty_ratio),
      Number("min.compaction.lag.ms", config.min_compaction_lag_ms, 0, kUnlimited),
      Number("min.insync.replicas", config.min_in_sync, 1, INT32_MAX),
      Number("retention.bytes", config.retention.bytes, -1, kUnlimited),
      Groups("retention.groups", config.retention_groups),
      Number("retention.ms", config.retention.ms, -1, kUnlimited),
      Number("segment.bytes", config.log.segment_bytes, 64, INT32_MAX),
      Number("segment.ms", config.log.segment_ms, 1, kUnlimited),
      Choice("unclean.leader.election.enable", config.unclean_election, {"false", "true"}),
  };
}

absl::StatusOr<const Setting*> Find(const std::vector<Setting>& known, std::string_view name) {
  std::vector<std::string> names;
  for (const Setting& setting : known) {
    if (setting.name == name) return &setting;
    names.push_back(setting.name);
  }
  return Error(Reason::kInvalidSetting, "unknown topic setting %s; the settings are %s",
               Quoted(name), absl::StrJoin(names, ", "));
}

}  // namespace

std::string DurabilityName(Durability durability) {
  return durability == Durability::kPowerLoss ? "power-loss" : "process-crash";
}

absl::StatusOr<Settings> SettingsOf(const TopicSpec& spec) {
  INLOG_ASSIGN_OR_RETURN(Settings settings, WithPlainNumbers(spec.settings));
  if (!spec.durability) return settings;
  const std::string name = DurabilityName(*spec.durability);
  if (settings.try_emplace(kDurabilitySetting, name).first->second == name) return settings;
  return Error(Reason::kInvalidSetting, "the durability is given as both %s and %s", name,
               Quoted(settings[kDurabilitySetting]));
}

absl::StatusOr<TopicConfig> ParseTopicConfig(const Settings& settings) {
  TopicConfig config;
  const std::vector<Setting> known = SettingsOf(config);
  for (const auto& [name, text] : settings) {
    INLOG_ASSIGN_OR_RETURN(const Setting* setting, Find(known, name));
    if (!setting->parse(text)) {
      return Error(Reason::kInvalidSetting, "the topic setting %s cannot be %s: it must be %s",
                   name, Quoted(text), setting->expected);
    }
  }
  if (config.min_compaction_lag_ms > config.max_compaction_lag_ms) {
    return Error(Reason::kInvalidSetting,
                 "min.compaction.lag.ms cannot be more than max.compaction.lag.ms");
  }
  if (config.cleanup == CleanupPolicy::kCompact &&
      (config.drops_oldest || !config.retention_groups.empty())) {
    return Error(
        Reason::kInvalidSetting,
        "retention.groups and disk.budget.policy=drop-oldest need delete in cleanup.policy");
  }
  return config;
}

Settings DescribeTopicConfig(TopicConfig config, size_t replicas) {
  config.min_in_sync = static_cast<int64_t>(config.MinInSync(replicas));
  Settings settings;
  for (const Setting& setting : SettingsOf(config)) settings[setting.name] = setting.print();
  return settings;
}

absl::Status CheckSettingName(std::string_view name) {
  TopicConfig config;
  return Find(SettingsOf(config), name).status();
}

TopicRow NewTopicRow(std::string name, const TopicId& id, int32_t partitions, Settings settings) {
  return {std::move(name), id, partitions, std::move(settings),
          /*limits_timestamps_by_default=*/true};
}

void UpgradeTopicRow(TopicRow& row) {
  if (std::exchange(row.limits_timestamps_by_default, true)) return;
  row.settings.try_emplace(kTimestampLimitSetting, std::to_string(INT64_MAX));
}

}  // namespace inlog::internal
