// The admin calls that describe and alter the settings of topics and brokers.
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "rdkafka/admin/config_resource.h"
#include "rdkafka/admin/request.h"
#include "rdkafka/admin/topic_settings.h"

namespace inlog::internal::rdkafka {
namespace {

enum class ConfigCall : uint8_t { kDescribe, kReplace, kChange };

absl::Status DescribeTopicSettings(Admin& admin, ConfigResource& item) {
  INLOG_ASSIGN_OR_RETURN(const TopicDescription topic, admin.DescribeTopic(item.name));
  for (const auto& [name, value] : topic.effective_settings) {
    // Programs pass all entries back to AlterConfigs, where an empty list would be refused.
    if (value.empty()) continue;
    const rd_kafka_ConfigSource_t source = topic.settings.contains(name)
                                               ? RD_KAFKA_CONFIG_SOURCE_DYNAMIC_TOPIC_CONFIG
                                               : RD_KAFKA_CONFIG_SOURCE_DEFAULT_CONFIG;
    if (name == "durability") {
      item.entries.Add<ConfigEntry>(
          kFlushMessages,
          std::to_string(topic.durability == Durability::kPowerLoss ? 1 : INT64_MAX), source);
    } else {
      item.entries.Add<ConfigEntry>(name, value, source);
    }
  }
  // Streams recognizes by this setting that librdkafka's limits apply to its records.
  item.entries.Add<ConfigEntry>("file.delete.delay.ms", "0", RD_KAFKA_CONFIG_SOURCE_DEFAULT_CONFIG);
  return absl::OkStatus();
}

void DescribeBrokerSettings(const BrokerSettings& broker, ConfigResource& item) {
  const TopicSpec& defaults = broker.topic_defaults;
  const Settings settings{
      {"auto.create.topics.enable", broker.creates_topics ? "true" : "false"},
      {"broker.id", item.name},
      {"default.replication.factor", std::to_string(std::max(1, defaults.replication_factor))},
      {"num.partitions", std::to_string(defaults.partitions)},
      {"transaction.max.timeout.ms",
       std::to_string(absl::ToInt64Milliseconds(broker.transaction_timeout_max))}};
  for (const auto& [name, value] : settings)
    item.entries.Add<ConfigEntry>(name, value, RD_KAFKA_CONFIG_SOURCE_STATIC_BROKER_CONFIG);
}

// The comma-separated `list`, with or without the entry's items. Nothing if it is then empty.
std::optional<std::string> ChangedList(const std::string& list, const ConfigEntry& entry) {
  std::vector<std::string> items = absl::StrSplit(list, ',', absl::SkipWhitespace());
  const std::vector<std::string> given =
      absl::StrSplit(entry.value.value_or(""), ',', absl::SkipWhitespace());
  for (const std::string& item : given) {
    std::erase(items, item);
    if (entry.change == ConfigEntry::Change::kAppend) items.push_back(item);
  }
  return items.empty() ? std::nullopt : std::optional(absl::StrJoin(items, ","));
}

absl::Status AlterTopicSettings(Admin& admin, const ConfigResource& asked, const Settings& defaults,
                                ConfigCall call, bool validates_only) {
  INLOG_ASSIGN_OR_RETURN(TopicDescription topic, admin.DescribeTopic(asked.name));
  Settings wanted = call == ConfigCall::kReplace ? defaults : Settings();
  for (const auto& [name, value] : topic.settings) {
    if (call == ConfigCall::kChange || IsOnlyInInlog(name)) wanted[name] = value;
  }
  for (size_t i = 0; i < asked.entries.size(); ++i) {
    const ConfigEntry& entry = *asked.entries.At<ConfigEntry>(i);
    std::optional<std::string> value = entry.value;
    if (entry.change >= ConfigEntry::Change::kAppend) {
      value = ChangedList(topic.effective_settings[entry.name], entry);
      // The default is "delete", which must not come back by removing it.
      if (entry.name == "cleanup.policy") value = value.value_or("");
      if (entry.name != "cleanup.policy" && entry.name != "retention.groups" &&
          !entry.name.ends_with(".throttled.replicas"))
        return MakeError(Reason::kInvalidSetting, Formatted("%s is not a list", entry.name));
    }
    ApplySetting(entry.name, value, defaults, wanted);
  }
  INLOG_RETURN_IF_ERROR(ValidateTopicSpec({.name = asked.name, .settings = wanted}));
  if (validates_only) return absl::OkStatus();
  std::vector<std::string> unset;
  for (const auto& [name, value] : topic.settings) {
    if (!wanted.contains(name)) unset.push_back(name);
    // Another client may be changing the settings that this one leaves alone.
    if (wanted.contains(name) && wanted[name] == value) wanted.erase(name);
  }
  return admin.AlterTopic(asked.name, wanted, unset);
}

// The settings of TLS and SASL are accepted and ignored, as those of a client are.
absl::Status AlterBrokerSettings(const ConfigResource& asked) {
  for (size_t i = 0; i < asked.entries.size(); ++i) {
    const std::string& name = asked.entries.At(i)->name;
    if (name.starts_with("ssl.") || name.starts_with("sasl.")) continue;
    return MakeError(Reason::kInvalidSetting,
                     Formatted("inlog cannot change the broker setting %s", name));
  }
  return absl::OkStatus();
}

absl::Status CheckBrokerResource(Admin& admin, const ConfigResource& asked) {
  if (asked.type != RD_KAFKA_RESOURCE_BROKER)
    return MakeError(Reason::kUnsupported, "in inlog, only topics and brokers have settings");
  INLOG_ASSIGN_OR_RETURN(const ClusterDescription cluster, admin.DescribeCluster());
  if (BrokerId id = 0;
      absl::SimpleAtoi(asked.name, &id) && std::ranges::binary_search(cluster.brokers, id))
    return absl::OkStatus();
  return MakeError(Reason::kUnknownBroker, Formatted("there is no running broker %s", asked.name));
}

void SubmitForResources(rd_kafka_t* rk, AdminRequest request, ConfigCall call,
                        std::span<rd_kafka_ConfigResource_t*> resources) {
  const bool validates_only = request.options().validates_only;
  for (const rd_kafka_ConfigResource_t* resource : resources) {
    const auto& asked = ObjectOf<ConfigResource>(resource);
    const auto step = [rk, asked, call, validates_only](Cluster& cluster, ConfigResource& item) {
      const BrokerSettings& broker = Client::Of(rk).connection().settings();
      if (asked.type == RD_KAFKA_RESOURCE_TOPIC) {
        if (call == ConfigCall::kDescribe) return DescribeTopicSettings(cluster.admin(), item);
        return AlterTopicSettings(cluster.admin(), asked, broker.topic_defaults.settings, call,
                                  validates_only);
      }
      INLOG_RETURN_IF_ERROR(CheckBrokerResource(cluster.admin(), asked));
      if (call != ConfigCall::kDescribe) return AlterBrokerSettings(asked);
      DescribeBrokerSettings(broker, item);
      return absl::OkStatus();
    };
    request.Add<ConfigResource>(asked.name, step).type = asked.type;
  }
  request.Submit(AdminRequest::Failures::kInItemsOnceAnswered);
}

}  // namespace

extern "C" {

void rd_kafka_DescribeConfigs(rd_kafka_t* rk, rd_kafka_ConfigResource_t** configs,
                              size_t config_cnt, const rd_kafka_AdminOptions_t* options,
                              rd_kafka_queue_t* rkqu) {
  SubmitForResources(rk, {rk, RD_KAFKA_EVENT_DESCRIBECONFIGS_RESULT, options, rkqu},
                     ConfigCall::kDescribe, {configs, config_cnt});
}
const rd_kafka_ConfigResource_t** rd_kafka_DescribeConfigs_result_resources(
    const rd_kafka_event_t* result, size_t* cntp) {
  return AdminResult::ItemsOf(result).Handles<rd_kafka_ConfigResource_t>(cntp);
}

void rd_kafka_AlterConfigs(rd_kafka_t* rk, rd_kafka_ConfigResource_t** configs, size_t config_cnt,
                           const rd_kafka_AdminOptions_t* options, rd_kafka_queue_t* rkqu) {
  SubmitForResources(rk, {rk, RD_KAFKA_EVENT_ALTERCONFIGS_RESULT, options, rkqu},
                     ConfigCall::kReplace, {configs, config_cnt});
}
const rd_kafka_ConfigResource_t** rd_kafka_AlterConfigs_result_resources(
    const rd_kafka_event_t* result, size_t* cntp) {
  return AdminResult::ItemsOf(result).Handles<rd_kafka_ConfigResource_t>(cntp);
}

#if RD_KAFKA_VERSION >= 0x02020000
void rd_kafka_IncrementalAlterConfigs(rd_kafka_t* rk, rd_kafka_ConfigResource_t** configs,
                                      size_t config_cnt, const rd_kafka_AdminOptions_t* options,
                                      rd_kafka_queue_t* rkqu) {
  SubmitForResources(rk, {rk, RD_KAFKA_EVENT_INCREMENTALALTERCONFIGS_RESULT, options, rkqu},
                     ConfigCall::kChange, {configs, config_cnt});
}
const rd_kafka_ConfigResource_t** rd_kafka_IncrementalAlterConfigs_result_resources(
    const rd_kafka_event_t* result, size_t* cntp) {
  return AdminResult::ItemsOf(result).Handles<rd_kafka_ConfigResource_t>(cntp);
}
#endif

}  // extern "C"
}  // namespace inlog::internal::rdkafka
