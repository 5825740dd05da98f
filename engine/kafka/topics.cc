#include "kafka/topics.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "controller/topic.h"
#include "kafka/requests.h"
#include "metadata/setting_units.h"
#include "metadata/topic_config.h"

namespace inlog::internal::kafka {
namespace {

using RdResource = Owned<rd_kafka_ConfigResource_t, rd_kafka_ConfigResource_destroy>;

// These replace Kafka's defaults, which would delete records after a week, acknowledge records that
// a power cut can take, or refuse records that the engine accepts.
Settings Defaults(size_t replicas) {
  // Kafka's limit is on a whole batch.
  constexpr int64_t kFramingBytes = int64_t{64} << 10;
  const TopicConfig config;
  return {{"retention.ms", "-1"},
          {"retention.bytes", "-1"},
          {"flush.messages", "1"},
          {"max.message.bytes", absl::StrCat(config.max_message_bytes + kFramingBytes)},
          {"min.insync.replicas", absl::StrCat(config.MinInSync(replicas))}};
}

absl::StatusOr<Settings> InKafkasTerms(Settings settings) {
  for (const char* name : {"retention.groups", "disk.budget.policy", "key.index"}) {
    if (settings.contains(name)) return Unsupported(absl::StrCat("the topic setting ", name));
  }
  if (const auto durability = settings.extract(kDurabilitySetting)) {
    INLOG_ASSIGN_OR_RETURN(const TopicConfig config,
                           ParseTopicConfig({{durability.key(), durability.mapped()}}));
    settings["flush.messages"] =
        absl::StrCat(config.log.durability == Durability::kPowerLoss ? 1 : INT64_MAX);
  }
  return WithPlainNumbers(std::move(settings));
}

// Kafka before 3.6 does not know this setting, and has no such limit by default. So there, a
// request for no limit can be left out.
constexpr const char* kTimestampLimit = "message.timestamp.after.max.ms";

bool LiftsTimestampLimit(const Settings& settings) {
  const auto found = settings.find(kTimestampLimit);
  return found != settings.end() && found->second == absl::StrCat(INT64_MAX);
}

absl::Status TopicOutcome(const absl::StatusOr<RdEvent>& answer, std::string_view what,
                          const rd_kafka_topic_result_t** (*results)(const rd_kafka_event_t*,
                                                                     size_t*)) {
  INLOG_RETURN_IF_ERROR(answer.status());
  for (const rd_kafka_topic_result_t* result : ArrayOf(results, answer->get()))
    INLOG_RETURN_IF_ERROR(ToStatus(rd_kafka_topic_result_error(result), what,
                                   rd_kafka_topic_result_error_string(result)));
  return absl::OkStatus();
}

// Fills in `topic.settings` and `topic.effective_settings`. Without `broker`, asks any.
absl::Status ReadSettings(Connection& connection, TopicDescription& topic,
                          std::optional<BrokerId> broker = std::nullopt) {
  const std::string what = "describe topic " + topic.name;
  const RdResource resource(
      rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic.name.c_str()));
  const auto send = [&](rd_kafka_t* client, rd_kafka_AdminOptions_t* options,
                        rd_kafka_queue_t* queue) {
    if (broker) rd_kafka_AdminOptions_set_broker(options, *broker, nullptr, 0);
    rd_kafka_ConfigResource_t* item = resource.get();
    rd_kafka_DescribeConfigs(client, &item, 1, options, queue);
  };
  INLOG_ASSIGN_OR_RETURN(const RdEvent answer, Request(connection, what, send));
  topic.settings.clear();
  for (const rd_kafka_ConfigResource_t* found :
       ArrayOf(rd_kafka_DescribeConfigs_result_resources, answer.get())) {
    INLOG_RETURN_IF_ERROR(ToStatus(rd_kafka_ConfigResource_error(found), what,
                                   rd_kafka_ConfigResource_error_string(found)));
    for (const rd_kafka_ConfigEntry_t* entry : ArrayOf(rd_kafka_ConfigResource_configs, found)) {
      const char* const value = rd_kafka_ConfigEntry_value(entry);
      if (value == nullptr) continue;
      topic.effective_settings[rd_kafka_ConfigEntry_name(entry)] = value;
      if (rd_kafka_ConfigEntry_source(entry) == RD_KAFKA_CONFIG_SOURCE_DYNAMIC_TOPIC_CONFIG)
        topic.settings[rd_kafka_ConfigEntry_name(entry)] = value;
    }
  }
  return absl::OkStatus();
}

// Waits until the topic has `count` partitions and each of them answers. If `count` is zero, waits
// until the topic is gone.
absl::Status AwaitPartitions(Connection& connection, const std::string& topic, size_t count) {
  connection.NoteTopicChange(topic, count);
  absl::StatusOr<std::vector<TopicPartition>> names;
  const absl::Status seen =
      connection.Until("see the change to topic " + topic, [&]() -> absl::StatusOr<bool> {
        names = connection.PartitionNames(topic);
        const Reason reason = ReasonOf(names.status());
        if (reason == Reason::kUnknownTopic || reason == Reason::kPartitionOffline)
          return count == 0;
        INLOG_RETURN_IF_ERROR(names.status());
        return count > 0 && names->size() >= count;
      });
  // Again, because the wait may have been long.
  connection.NoteTopicChange(topic, count);
  if (!seen.ok() || count == 0) return seen;
  return connection.Locate(*names, RD_KAFKA_OFFSET_END, Isolation::kReadUncommitted).status();
}

}  // namespace

absl::Status CreateTopic(Connection& connection, const TopicSpec& spec) {
  INLOG_RETURN_IF_ERROR(CheckTopicName(spec.name));
  const std::vector<std::vector<BrokerId>>& placed = spec.replica_assignment;
  const auto partitions = placed.empty() ? spec.partitions : static_cast<int32_t>(placed.size());
  const auto replicas =
      placed.empty() ? spec.replication_factor : static_cast<int32_t>(placed.front().size());
  const bool left_to_cluster = replicas == -1;
  if (partitions < 1 || (replicas < 1 && !left_to_cluster))
    return Error(Reason::kInvalidArgument, "a topic needs at least one partition and one replica");
  INLOG_ASSIGN_OR_RETURN(const Settings wanted, SettingsOf(spec));
  INLOG_ASSIGN_OR_RETURN(Settings settings, InKafkasTerms(wanted));
  Settings defaults = Defaults(static_cast<size_t>(std::max(replicas, 1)));
  // The cluster's own value goes with its own number of replicas.
  if (left_to_cluster) defaults.erase("min.insync.replicas");
  settings.merge(defaults);

  const std::string what = "create topic " + spec.name;
  std::array<char, 256> problem{};
  const Owned<rd_kafka_NewTopic_t, rd_kafka_NewTopic_destroy> topic(
      rd_kafka_NewTopic_new(spec.name.c_str(), partitions, placed.empty() ? replicas : -1,
                            problem.data(), problem.size()));
  if (topic == nullptr) return ToStatus(RD_KAFKA_RESP_ERR__INVALID_ARG, what, problem.data());
  for (int32_t partition = 0; std::vector<BrokerId> brokers : placed) {
    INLOG_RETURN_IF_ERROR(ToStatus(
        rd_kafka_NewTopic_set_replica_assignment(topic.get(), partition++, brokers.data(),
                                                 brokers.size(), problem.data(), problem.size()),
        what, problem.data()));
  }
  for (const auto& [name, value] : settings)
    rd_kafka_NewTopic_set_config(topic.get(), name.c_str(), value.c_str());
  const absl::Status created =
      TopicOutcome(Request(connection, what, rd_kafka_CreateTopics, topic.get()), what,
                   rd_kafka_CreateTopics_result_topics);
  if (ReasonOf(created) == Reason::kInvalidSetting && LiftsTimestampLimit(settings) &&
      absl::StrContains(created.message(), kTimestampLimit)) {
    TopicSpec older = spec;
    older.settings.erase(kTimestampLimit);
    return CreateTopic(connection, older);
  }
  // The name is known to be valid, so it must collide with the name of another topic.
  if (ReasonOf(created) == Reason::kInvalidTopicName)
    return MakeError(Reason::kTopicExists, MessageOf(created));
  INLOG_RETURN_IF_ERROR(created);
  return AwaitPartitions(connection, spec.name, static_cast<size_t>(partitions));
}

absl::StatusOr<TopicDescription> DescribeTopic(Connection& connection, const std::string& topic) {
  TopicDescription description{.name = topic};
  INLOG_ASSIGN_OR_RETURN(description.partitions, connection.Partitions(topic));
  INLOG_RETURN_IF_ERROR(ReadSettings(connection, description));
  description.durability = description.effective_settings["flush.messages"] == "1"
                               ? Durability::kPowerLoss
                               : Durability::kProcessCrash;
  std::vector<TopicPartition> online;
  for (const PartitionDescription& partition : description.partitions) {
    description.replication_factor = static_cast<int32_t>(partition.replicas.size());
    if (partition.leader) online.push_back({topic, partition.partition});
  }
  INLOG_ASSIGN_OR_RETURN(
      const std::vector<Offset> starts,
      connection.Locate(online, RD_KAFKA_OFFSET_BEGINNING, Isolation::kReadUncommitted));
  INLOG_ASSIGN_OR_RETURN(const std::vector<Offset> stable,
                         connection.Locate(online, RD_KAFKA_OFFSET_END, Isolation::kReadCommitted));
  INLOG_ASSIGN_OR_RETURN(
      const std::vector<Offset> ends,
      connection.Locate(online, RD_KAFKA_OFFSET_END, Isolation::kReadUncommitted));
  for (size_t i = 0; i < online.size(); ++i) {
    PartitionDescription& partition =
        description.partitions.at(static_cast<size_t>(online[i].partition));
    partition.offsets = {starts[i], ends[i]};
    partition.stable_offset = stable[i];
  }
  return description;
}

// librdkafka can only replace all of a topic's settings at once, so read them first.
absl::Status AlterTopic(Connection& connection, const std::string& topic, const Settings& set,
                        const std::vector<std::string>& unset) {
  INLOG_ASSIGN_OR_RETURN(const std::vector<PartitionDescription> partitions,
                         connection.Partitions(topic));
  TopicDescription now{.name = topic};
  INLOG_RETURN_IF_ERROR(ReadSettings(connection, now));
  INLOG_ASSIGN_OR_RETURN(Settings wanted, InKafkasTerms(set));
  if (LiftsTimestampLimit(wanted) && !now.effective_settings.contains(kTimestampLimit))
    wanted.erase(kTimestampLimit);
  Settings kept = now.settings;
  const Settings defaults = Defaults(partitions.empty() ? 1 : partitions.front().replicas.size());
  for (const std::string& given : unset) {
    const std::string name = given == kDurabilitySetting ? "flush.messages" : given;
    if (!now.effective_settings.contains(name))
      return Error(Reason::kInvalidSetting, "unknown topic setting %s", Quoted(name));
    defaults.contains(name) ? void(kept[name] = defaults.at(name)) : void(kept.erase(name));
  }
  wanted.merge(kept);

  const std::string what = "alter topic " + topic;
  const RdResource resource(rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic.c_str()));
  for (const auto& [name, value] : wanted)
    rd_kafka_ConfigResource_set_config(resource.get(), name.c_str(), value.c_str());
  INLOG_ASSIGN_OR_RETURN(const RdEvent answer,
                         Request(connection, what, rd_kafka_AlterConfigs, resource.get()));
  for (const rd_kafka_ConfigResource_t* result :
       ArrayOf(rd_kafka_AlterConfigs_result_resources, answer.get()))
    INLOG_RETURN_IF_ERROR(ToStatus(rd_kafka_ConfigResource_error(result), what,
                                   rd_kafka_ConfigResource_error_string(result)));
  // Wait for every broker, or the next call could read the old settings and write them back. Kafka
  // may normalize a value, so the change may never become visible. Limit the number of checks.
  const Settings before = now.settings;
  INLOG_ASSIGN_OR_RETURN(const std::vector<BrokerId> brokers, connection.Brokers());
  int looks = 0;
  for (const BrokerId broker : brokers) {
    INLOG_RETURN_IF_ERROR(connection.Until(what, [&]() -> absl::StatusOr<bool> {
      INLOG_RETURN_IF_ERROR(ReadSettings(connection, now, broker));
      return now.settings != before || before == wanted || ++looks > 24;
    }));
  }
  return absl::OkStatus();
}

absl::Status AddPartitions(Connection& connection, const std::string& topic, int32_t total) {
  INLOG_RETURN_IF_ERROR(connection.Partitions(topic).status());
  const std::string what = "add partitions to topic " + topic;
  std::array<char, 256> problem{};
  const Owned<rd_kafka_NewPartitions_t, rd_kafka_NewPartitions_destroy> request(
      rd_kafka_NewPartitions_new(topic.c_str(), static_cast<size_t>(total), problem.data(),
                                 problem.size()));
  if (request == nullptr) return ToStatus(RD_KAFKA_RESP_ERR__INVALID_ARG, what, problem.data());
  INLOG_RETURN_IF_ERROR(
      TopicOutcome(Request(connection, what, rd_kafka_CreatePartitions, request.get()), what,
                   rd_kafka_CreatePartitions_result_topics));
  return AwaitPartitions(connection, topic, static_cast<size_t>(total));
}

absl::Status DeleteTopic(Connection& connection, const std::string& topic) {
  INLOG_RETURN_IF_ERROR(connection.Partitions(topic).status());
  const std::string what = "delete topic " + topic;
  const Owned<rd_kafka_DeleteTopic_t, rd_kafka_DeleteTopic_destroy> request(
      rd_kafka_DeleteTopic_new(topic.c_str()));
  INLOG_RETURN_IF_ERROR(
      TopicOutcome(Request(connection, what, rd_kafka_DeleteTopics, request.get()), what,
                   rd_kafka_DeleteTopics_result_topics));
  return AwaitPartitions(connection, topic, 0);
}

absl::Status DeleteRecords(Connection& connection, const TopicPartition& partition, Offset before) {
  INLOG_RETURN_IF_ERROR(connection.CheckPartition(partition));
  // To Kafka, -1 means all.
  if (before < 0)
    return Error(Reason::kOffsetOutOfRange, "cannot delete the records before offset %d", before);
  const Owned<rd_kafka_DeleteRecords_t, rd_kafka_DeleteRecords_destroy> request(
      rd_kafka_DeleteRecords_new(ToList({&partition, 1}, before).get()));
  INLOG_ASSIGN_OR_RETURN(const RdEvent answer, Request(connection, "delete records",
                                                       rd_kafka_DeleteRecords, request.get()));
  return FirstError(*rd_kafka_DeleteRecords_result_offsets(answer.get()), "delete records");
}

}  // namespace inlog::internal::kafka
