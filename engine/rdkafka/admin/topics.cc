// The admin calls that create, grow and delete topics.
#include <map>

#include "rdkafka/admin/request.h"
#include "rdkafka/admin/topic_settings.h"

namespace inlog::internal::rdkafka {
namespace {

constexpr int kPartitionsMax = 100'000;

using ReplicaLists = std::vector<std::vector<BrokerId>>;

// Stands behind both a new topic and new partitions. A number of -1 asks for the default.
struct TopicPlan : AdminObject {
  using AdminObject::AdminObject;

  int32_t partitions = -1;
  int32_t replication_factor = -1;
  ReplicaLists replicas;
  std::map<std::string, std::optional<std::string>> settings;
};

Code AddReplicas(TopicPlan& plan, int32_t index, std::span<const int32_t> brokers, char* errstr,
                 size_t errstr_size) {
  if (plan.replication_factor != -1) {
    return InvalidArgument("a topic takes a replication factor or lists of replicas, not both",
                           errstr, errstr_size);
  }
  if (plan.partitions == -1) {
    return InvalidArgument("lists of replicas need a number of partitions", errstr, errstr_size);
  }
  if (static_cast<size_t>(index) != plan.replicas.size()) {
    return InvalidArgument(Formatted("lists of replicas must come in order: the next is %d, not %d",
                                     plan.replicas.size(), index),
                           errstr, errstr_size);
  }
  plan.replicas.emplace_back(brokers.begin(), brokers.end());
  return kNoError;
}

// Each list must have `size` different brokers, which are running.
Failure CheckReplicaLists(const ReplicaLists& lists, size_t size,
                          const std::vector<BrokerId>& running) {
  constexpr Code kCode = RD_KAFKA_RESP_ERR_INVALID_REPLICA_ASSIGNMENT;
  for (const std::vector<BrokerId>& replicas : lists) {
    if (replicas.empty() || replicas.size() != size || HasDuplicates(replicas))
      return {kCode, "each partition needs the same number of replicas, on different brokers"};
    for (const BrokerId broker : replicas) {
      if (!std::ranges::binary_search(running, broker))
        return {kCode, Formatted("there is no running broker %d", broker)};
    }
  }
  return {};
}

TopicSpec SpecOf(const TopicPlan& plan, const TopicSpec& defaults) {
  TopicSpec spec = defaults;
  spec.name = plan.name;
  spec.replica_assignment = plan.replicas;
  if (plan.partitions != -1) spec.partitions = plan.partitions;
  if (plan.replication_factor != -1) spec.replication_factor = plan.replication_factor;
  for (const auto& [name, value] : plan.settings)
    ApplySetting(name, value, defaults.settings, spec.settings);
  return spec;
}

absl::Status CheckNameIsFree(Admin& admin, const std::string& name) {
  const auto folded = [](char letter) { return letter == '.' ? '_' : letter; };
  INLOG_ASSIGN_OR_RETURN(const std::vector<std::string> topics, admin.ListTopics());
  for (const std::string& topic : topics) {
    if (std::ranges::equal(topic, name, {}, folded, folded))
      return MakeError(Reason::kTopicExists, Formatted("topic %s already exists", topic));
  }
  return absl::OkStatus();
}

absl::Status CreateFromSpec(Admin& admin, const TopicSpec& spec, bool validates_only,
                            AdminObject& item) {
  if (spec.partitions == 0)
    return item.Refuse(RD_KAFKA_RESP_ERR_INVALID_PARTITIONS, "a topic needs a partition");
  INLOG_RETURN_IF_ERROR(ValidateTopicSpec(spec));
  INLOG_RETURN_IF_ERROR(CheckNameIsFree(admin, spec.name));
  INLOG_ASSIGN_OR_RETURN(const ClusterDescription cluster, admin.DescribeCluster());
  if (const ReplicaLists& lists = spec.replica_assignment; !lists.empty()) {
    item.failure = CheckReplicaLists(lists, lists.front().size(), cluster.brokers);
  } else if (spec.replication_factor == 0 ||
             spec.replication_factor > std::ssize(cluster.brokers)) {
    item.failure = {RD_KAFKA_RESP_ERR_INVALID_REPLICATION_FACTOR,
                    Formatted("the replication factor is %d, but must be from 1 to the number of "
                              "running brokers, which is %d",
                              spec.replication_factor, cluster.brokers.size())};
  }
  return validates_only || item.failure.failed() ? absl::OkStatus() : admin.CreateTopic(spec);
}

absl::Status GrowTopic(Admin& admin, const TopicPlan& plan, bool validates_only,
                       AdminObject& item) {
  INLOG_ASSIGN_OR_RETURN(TopicDescription topic, admin.DescribeTopic(plan.name));
  INLOG_ASSIGN_OR_RETURN(const ClusterDescription cluster, admin.DescribeCluster());
  const int64_t added = plan.partitions - std::ssize(topic.partitions);
  if (added <= 0) {
    return item.Refuse(RD_KAFKA_RESP_ERR_INVALID_PARTITIONS,
                       Formatted("topic %s has %d partitions, so it cannot grow to %d", plan.name,
                                 topic.partitions.size(), plan.partitions));
  }
  if (topic.effective_settings["key.index"] == "true") {
    return item.Refuse(RD_KAFKA_RESP_ERR_INVALID_PARTITIONS,
                       Formatted("topic %s has key.index=true, so it cannot grow", plan.name));
  }
  if (!plan.replicas.empty() && std::ssize(plan.replicas) != added) {
    return item.Refuse(RD_KAFKA_RESP_ERR_INVALID_REPLICA_ASSIGNMENT,
                       Formatted("there are %d new partitions, but %d lists of replicas", added,
                                 plan.replicas.size()));
  }
  item.failure = CheckReplicaLists(plan.replicas, static_cast<size_t>(topic.replication_factor),
                                   cluster.brokers);
  if (validates_only || item.failure.failed()) return absl::OkStatus();
  return admin.AddPartitions(plan.name, plan.partitions);
}

// The engine chooses the brokers of new partitions, so they are moved afterwards.
absl::Status PlaceNewPartitions(Admin& admin, const TopicPlan& plan) {
  int32_t partition = plan.partitions - static_cast<int32_t>(plan.replicas.size());
  for (const std::vector<BrokerId>& replicas : plan.replicas)
    INLOG_RETURN_IF_ERROR(admin.MoveReplicas({plan.name, partition++}, replicas));
  return absl::OkStatus();
}

const rd_kafka_topic_result_t** TopicResultsOf(const rd_kafka_event_t* result, size_t* count) {
  return AdminResult::ItemsOf(result).Handles<rd_kafka_topic_result_t>(count);
}

}  // namespace

extern "C" {

rd_kafka_NewTopic_t* rd_kafka_NewTopic_new(const char* topic, int num_partitions,
                                           int replication_factor, char* errstr,
                                           size_t errstr_size) {
  std::string why;
  if (replication_factor < -1) why = "the replication factor cannot be less than -1";
  if (num_partitions < -1 || num_partitions > kPartitionsMax)
    why = Formatted("the number of partitions must be from -1 to %d", kPartitionsMax);
  if (topic == nullptr) why = "a topic needs a name";
  if (!why.empty()) {
    CopyOut(why, errstr, errstr_size);
    return nullptr;
  }
  auto* const plan = new TopicPlan(topic);
  plan->partitions = num_partitions;
  plan->replication_factor = replication_factor;
  return HandleOf<rd_kafka_NewTopic_t>(plan);
}
void rd_kafka_NewTopic_destroy(rd_kafka_NewTopic_t* new_topic) { DestroyObject(new_topic); }
void rd_kafka_NewTopic_destroy_array(rd_kafka_NewTopic_t** new_topics, size_t new_topic_cnt) {
  DestroyObjects(new_topics, new_topic_cnt);
}
Code rd_kafka_NewTopic_set_replica_assignment(rd_kafka_NewTopic_t* new_topic, int32_t partition,
                                              int32_t* broker_ids, size_t broker_id_cnt,
                                              char* errstr, size_t errstr_size) {
  return AddReplicas(ObjectOf<TopicPlan>(new_topic), partition, {broker_ids, broker_id_cnt}, errstr,
                     errstr_size);
}
Code rd_kafka_NewTopic_set_config(rd_kafka_NewTopic_t* new_topic, const char* name,
                                  const char* value) {
  if (name == nullptr) return RD_KAFKA_RESP_ERR__INVALID_ARG;
  ObjectOf<TopicPlan>(new_topic).settings[name] = OptionalText(value);
  return kNoError;
}

void rd_kafka_CreateTopics(rd_kafka_t* rk, rd_kafka_NewTopic_t** new_topics, size_t new_topic_cnt,
                           const rd_kafka_AdminOptions_t* options, rd_kafka_queue_t* rkqu) {
  AdminRequest request(rk, RD_KAFKA_EVENT_CREATETOPICS_RESULT, options, rkqu);
  const bool validates_only = request.options().validates_only;
  for (const rd_kafka_NewTopic_t* topic : std::span(new_topics, new_topic_cnt)) {
    const auto& plan = ObjectOf<TopicPlan>(topic);
    request.Add(plan.name, [rk, plan, validates_only](Cluster& cluster, AdminObject& item) {
      const TopicSpec spec = SpecOf(plan, Client::Of(rk).connection().settings().topic_defaults);
      return CreateFromSpec(cluster.admin(), spec, validates_only, item);
    });
  }
  request.Submit(AdminRequest::Failures::kInItemsOnceAnswered);
}

rd_kafka_NewPartitions_t* rd_kafka_NewPartitions_new(const char* topic, size_t new_total_cnt,
                                                     char* errstr, size_t errstr_size) {
  if (new_total_cnt < 1 || new_total_cnt > kPartitionsMax) {
    CopyOut(Formatted("the number of partitions must be from 1 to %d", kPartitionsMax), errstr,
            errstr_size);
    return nullptr;
  }
  auto* const plan = new TopicPlan(Text(topic));
  plan->partitions = static_cast<int32_t>(new_total_cnt);
  return HandleOf<rd_kafka_NewPartitions_t>(plan);
}
void rd_kafka_NewPartitions_destroy(rd_kafka_NewPartitions_t* new_parts) {
  DestroyObject(new_parts);
}
void rd_kafka_NewPartitions_destroy_array(rd_kafka_NewPartitions_t** new_parts,
                                          size_t new_parts_cnt) {
  DestroyObjects(new_parts, new_parts_cnt);
}
Code rd_kafka_NewPartitions_set_replica_assignment(rd_kafka_NewPartitions_t* new_parts,
                                                   int32_t new_partition_idx, int32_t* broker_ids,
                                                   size_t broker_id_cnt, char* errstr,
                                                   size_t errstr_size) {
  return AddReplicas(ObjectOf<TopicPlan>(new_parts), new_partition_idx, {broker_ids, broker_id_cnt},
                     errstr, errstr_size);
}

void rd_kafka_CreatePartitions(rd_kafka_t* rk, rd_kafka_NewPartitions_t** new_parts,
                               size_t new_parts_cnt, const rd_kafka_AdminOptions_t* options,
                               rd_kafka_queue_t* rkqu) {
  AdminRequest request(rk, RD_KAFKA_EVENT_CREATEPARTITIONS_RESULT, options, rkqu);
  const bool validates_only = request.options().validates_only;
  for (const rd_kafka_NewPartitions_t* topic : std::span(new_parts, new_parts_cnt)) {
    const auto& plan = ObjectOf<TopicPlan>(topic);
    request.Add(plan.name, [plan, validates_only, has_grown = false](Cluster& cluster,
                                                                     AdminObject& item) mutable {
      if (!has_grown) INLOG_RETURN_IF_ERROR(GrowTopic(cluster.admin(), plan, validates_only, item));
      has_grown = !validates_only && !item.failure.failed();
      return has_grown ? PlaceNewPartitions(cluster.admin(), plan) : absl::OkStatus();
    });
  }
  request.Submit(AdminRequest::Failures::kInItemsOnceAnswered);
}

rd_kafka_DeleteTopic_t* rd_kafka_DeleteTopic_new(const char* topic) {
  return HandleOf<rd_kafka_DeleteTopic_t>(new AdminObject(Text(topic)));
}
void rd_kafka_DeleteTopic_destroy(rd_kafka_DeleteTopic_t* del_topic) { DestroyObject(del_topic); }
void rd_kafka_DeleteTopic_destroy_array(rd_kafka_DeleteTopic_t** del_topics, size_t del_topic_cnt) {
  DestroyObjects(del_topics, del_topic_cnt);
}

void rd_kafka_DeleteTopics(rd_kafka_t* rk, rd_kafka_DeleteTopic_t** del_topics,
                           size_t del_topic_cnt, const rd_kafka_AdminOptions_t* options,
                           rd_kafka_queue_t* rkqu) {
  AdminRequest request(rk, RD_KAFKA_EVENT_DELETETOPICS_RESULT, options, rkqu);
  for (const rd_kafka_DeleteTopic_t* topic : std::span(del_topics, del_topic_cnt)) {
    request.Add(ObjectOf(topic).name, [](Cluster& cluster, AdminObject& item) {
      return cluster.admin().DeleteTopic(item.name);
    });
  }
  request.Submit(AdminRequest::Failures::kInItemsOnceAnswered);
}

const rd_kafka_topic_result_t** rd_kafka_CreateTopics_result_topics(const rd_kafka_event_t* result,
                                                                    size_t* cntp) {
  return TopicResultsOf(result, cntp);
}
const rd_kafka_topic_result_t** rd_kafka_CreatePartitions_result_topics(
    const rd_kafka_event_t* result, size_t* cntp) {
  return TopicResultsOf(result, cntp);
}
const rd_kafka_topic_result_t** rd_kafka_DeleteTopics_result_topics(const rd_kafka_event_t* result,
                                                                    size_t* cntp) {
  return TopicResultsOf(result, cntp);
}

const char* rd_kafka_topic_result_name(const rd_kafka_topic_result_t* topicres) {
  return ObjectOf(topicres).name.c_str();
}
Code rd_kafka_topic_result_error(const rd_kafka_topic_result_t* topicres) {
  return ObjectOf(topicres).failure.code;
}
const char* rd_kafka_topic_result_error_string(const rd_kafka_topic_result_t* topicres) {
  return ObjectOf(topicres).error_text();
}

}  // extern "C"
}  // namespace inlog::internal::rdkafka
