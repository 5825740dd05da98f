#include "rdkafka/admin/topic_settings.h"

#include <algorithm>
#include <array>
#include <string_view>

namespace inlog::internal::rdkafka {
namespace {

// They tune how a Kafka broker stores and copies its files.
constexpr auto kWithoutEffect = std::to_array<std::string_view>({
    "compression.gzip.level",
    "compression.lz4.level",
    "compression.zstd.level",
    "file.delete.delay.ms",
    "flush.ms",
    "follower.replication.throttled.replicas",
    "leader.replication.throttled.replicas",
    "local.retention.bytes",
    "local.retention.ms",
    "message.downconversion.enable",
    "message.format.version",
    "preallocate",
    "remote.log.copy.disable",
    "remote.log.delete.on.disable",
    "remote.storage.enable",
    "segment.index.bytes",
    "segment.jitter.ms",
});

bool HasNoEffect(const std::string& name, const std::optional<std::string>& value) {
  // These two refuse old records, except at Kafka's default of no limit.
  if (name == "message.timestamp.before.max.ms" || name == "message.timestamp.difference.max.ms")
    return !value || *value == std::to_string(INT64_MAX);
  return std::ranges::find(kWithoutEffect, name) != kWithoutEffect.end();
}

}  // namespace

void ApplySetting(const std::string& name, const std::optional<std::string>& value,
                  const Settings& defaults, Settings& settings) {
  if (HasNoEffect(name, value)) return;
  if (name == kFlushMessages) {
    const auto durability = std::optional(value == "1" ? "power-loss" : "process-crash");
    return ApplySetting("durability", value ? durability : std::nullopt, defaults, settings);
  }
  if (value) {
    settings[name] = *value;
  } else if (defaults.contains(name)) {
    settings[name] = defaults.at(name);
  } else {
    settings.erase(name);
  }
}

bool IsOnlyInInlog(const std::string& name) {
  return name == "durability" || name == "key.index" || name == "retention.groups" ||
         name == "disk.budget.policy";
}

}  // namespace inlog::internal::rdkafka
