// rd_kafka_metadata().
#include <map>

#include "rdkafka/admin/arena.h"
#include "rdkafka/consumer/subscription.h"

namespace inlog::internal::rdkafka {
namespace {

using Metadata = WithArena<struct rd_kafka_metadata>;

struct MetadataAnswer {
  ClusterDescription cluster;
  std::map<std::string, absl::StatusOr<TopicDescription>> topics;
};

// Only a topic that the application names is created, so that a deleted one does not come back.
absl::StatusOr<MetadataAnswer> FindMetadata(Client& client, Cluster& cluster, bool wants_all,
                                            Topic* only) {
  MetadataAnswer answer;
  INLOG_ASSIGN_OR_RETURN(answer.cluster, cluster.admin().DescribeCluster());
  const TopicPatterns blacklist = BlacklistOf(client);
  for (Topic* const topic : only != nullptr ? std::vector{only} : client.topics().All()) {
    if (blacklist.Matches(topic->name())) continue;
    answer.topics.emplace(topic->name(),
                          topic->Describe(cluster, only != nullptr ? CreatorFor(client) : nullptr));
  }
  if (wants_all) {
    INLOG_ASSIGN_OR_RETURN(const std::vector<std::string> names, cluster.admin().ListTopics());
    for (const std::string& name : names) {
      if (!answer.topics.contains(name) && !blacklist.Matches(name))
        answer.topics.emplace(name, cluster.admin().DescribeTopic(name));
    }
  }
  for (const auto& [name, topic] : answer.topics) {
    if (IsTransient(topic.status())) return topic.status();
  }
  if (wants_all) {
    std::erase_if(answer.topics, [](const auto& topic) {
      const Reason reason = ReasonOf(topic.second.status());
      return reason == Reason::kUnknownTopic || reason == Reason::kInvalidTopicName;
    });
  }
  return answer;
}

std::vector<rd_kafka_metadata_partition> KeepPartitions(Metadata& metadata,
                                                        const TopicDescription& topic) {
  std::vector<rd_kafka_metadata_partition> partitions;
  for (const PartitionDescription& partition : topic.partitions) {
    rd_kafka_metadata_partition& fields = partitions.emplace_back();
    fields.id = partition.partition;
    fields.err = partition.leader ? kNoError : RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
    fields.leader = partition.leader.value_or(-1);
    metadata.Keep(partition.replicas, fields.replicas, fields.replica_cnt);
    metadata.Keep(partition.in_sync, fields.isrs, fields.isr_cnt);
  }
  return partitions;
}

const Metadata* NewMetadata(const MetadataAnswer& answer) {
  auto metadata = std::make_unique<Metadata>();
  std::vector<rd_kafka_metadata_broker> brokers;
  brokers.reserve(answer.cluster.brokers.size());
  for (const BrokerId id : answer.cluster.brokers) brokers.push_back(metadata->KeepBroker(id));
  metadata->Keep(std::move(brokers), metadata->brokers, metadata->broker_cnt);

  std::vector<rd_kafka_metadata_topic> topics;
  for (const auto& [name, topic] : answer.topics) {
    rd_kafka_metadata_topic& fields = topics.emplace_back();
    fields.topic = metadata->Keep(name);
    fields.err = CodeOf(topic.status());
    if (topic.ok())
      metadata->Keep(KeepPartitions(*metadata, *topic), fields.partitions, fields.partition_cnt);
  }
  metadata->Keep(std::move(topics), metadata->topics, metadata->topic_cnt);

  const BrokerId origin = metadata->orig_broker_id = ControllerOf(answer.cluster);
  metadata->orig_broker_name =
      metadata->Keep(Formatted("%s:%d/%d", HostOf(origin), kBrokerPort, origin));
  return metadata.release();
}

}  // namespace

extern "C" {

Code rd_kafka_metadata(rd_kafka_t* rk, int all_topics, rd_kafka_topic_t* only_rkt,
                       const struct rd_kafka_metadata** metadatap, int timeout_ms) {
  Client& client = Client::Of(rk);
  Topic* const only = all_topics == 0 && only_rkt != nullptr
                          ? &client.topics().Get(Topic::Of(only_rkt).name())
                          : nullptr;
  const auto attempt = [&client, all_topics, only](Cluster& cluster) {
    return FindMetadata(client, cluster, all_topics != 0, only);
  };
  MetadataAnswer answer;
  const Code code = client.requests().Ask<MetadataAnswer>(timeout_ms, attempt, answer).code;
  if (code == kNoError) *metadatap = NewMetadata(answer);
  const bool is_down =
      code == RD_KAFKA_RESP_ERR__TIMED_OUT && client.connection().Peek() == nullptr;
  return is_down ? RD_KAFKA_RESP_ERR__TRANSPORT : code;
}

void rd_kafka_metadata_destroy(const struct rd_kafka_metadata* metadata) {
  Metadata::Destroy(metadata);
}

}  // extern "C"
}  // namespace inlog::internal::rdkafka
