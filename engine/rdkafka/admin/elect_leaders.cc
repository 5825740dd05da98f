// rd_kafka_ElectLeaders().
#include "rdkafka/admin/request.h"

#if RD_KAFKA_VERSION >= 0x02060000
namespace inlog::internal::rdkafka {
namespace {

// Stands for both the request and its result. Without a list, it is about all partitions.
struct Election : PartitionsObject {
  using PartitionsObject::PartitionsObject;

  bool is_unclean = false;
  // Each has a list with one entry.
  AdminObjects outcomes;
};

// A partition without a broker that could lead is an answer, so it is not tried again.
absl::StatusOr<Failure> Elect(Cluster& cluster, const TopicPartition& name, bool is_unclean) {
  const absl::StatusOr<PartitionDescription> partition = DescribePartition(cluster, name);
  if (IsTransient(partition.status())) return partition.status();
  if (!partition.ok()) return Failure(partition.status());
  const BrokerId preferred = partition->replicas.front();
  if (is_unclean ? partition->leader.has_value() : partition->leader == preferred)
    return Failure(RD_KAFKA_RESP_ERR_ELECTION_NOT_NEEDED, "");
  const absl::Status elected = is_unclean ? cluster.admin().ElectUncleanLeader(name)
                                          : cluster.admin().ElectLeader(name, preferred);
  const Reason reason = ReasonOf(elected);
  if (reason == Reason::kNotEnoughReplicas || reason == Reason::kPartitionOffline) {
    return Failure(is_unclean ? RD_KAFKA_RESP_ERR_ELIGIBLE_LEADERS_NOT_AVAILABLE
                              : RD_KAFKA_RESP_ERR_PREFERRED_LEADER_NOT_AVAILABLE,
                   std::string(elected.message()));
  }
  if (IsTransient(elected)) return elected;
  return Failure(elected);
}

absl::StatusOr<std::vector<TopicPartition>> AllPartitions(Admin& admin) {
  INLOG_ASSIGN_OR_RETURN(const std::vector<std::string> names, admin.ListTopics());
  std::vector<TopicPartition> all;
  for (const std::string& name : names) {
    const absl::StatusOr<TopicDescription> topic = admin.DescribeTopic(name);
    if (ReasonOf(topic.status()) == Reason::kUnknownTopic) continue;
    if (!topic.ok()) return topic.status();
    for (const PartitionDescription& partition : topic->partitions)
      all.push_back({name, partition.partition});
  }
  return all;
}

absl::Status HoldElection(Cluster& cluster, Election& election) {
  const bool wants_all = election.partitions == nullptr;
  std::vector<TopicPartition> names = NamesOf(election.partitions.get());
  if (wants_all) {
    INLOG_ASSIGN_OR_RETURN(names, AllPartitions(cluster.admin()));
  }
  election.outcomes = {};
  for (const TopicPartition& name : names) {
    INLOG_ASSIGN_OR_RETURN(const Failure failure, Elect(cluster, name, election.is_unclean));
    if (wants_all && failure.code == RD_KAFKA_RESP_ERR_ELECTION_NOT_NEEDED) continue;
    auto& outcome = election.outcomes.Add<PartitionsObject>();
    outcome.failure = failure;
    outcome.partitions = ListOf({name});
    outcome.partitions->elems->err = failure.code;
  }
  return absl::OkStatus();
}

}  // namespace

extern "C" {

rd_kafka_ElectLeaders_t* rd_kafka_ElectLeaders_new(rd_kafka_ElectionType_t election_type,
                                                   rd_kafka_topic_partition_list_t* partitions) {
  auto* const election = new Election();
  election->is_unclean = NumberOf(election_type) == RD_KAFKA_ELECTION_TYPE_UNCLEAN;
  if (partitions != nullptr) election->partitions = CopyOf(partitions);
  return HandleOf<rd_kafka_ElectLeaders_t>(election);
}
void rd_kafka_ElectLeaders_destroy(rd_kafka_ElectLeaders_t* elect_leaders) {
  DestroyObject(elect_leaders);
}

void rd_kafka_ElectLeaders(rd_kafka_t* rk, rd_kafka_ElectLeaders_t* elect_leaders,
                           const rd_kafka_AdminOptions_t* options, rd_kafka_queue_t* rkqu) {
  AdminRequest request(rk, RD_KAFKA_EVENT_ELECTLEADERS_RESULT, options, rkqu);
  const auto& asked = ObjectOf<Election>(elect_leaders);
  if (HasDuplicates(NamesOf(asked.partitions.get())))
    return request.Reject("the list has a partition twice");
  auto& election = request.Add<Election>("", HoldElection);
  election.is_unclean = asked.is_unclean;
  if (asked.partitions != nullptr) election.partitions = CopyOf(asked.partitions.get());
  request.Submit(AdminRequest::Failures::kInEvent);
}

const rd_kafka_topic_partition_result_t** rd_kafka_ElectLeaders_result_partitions(
    const rd_kafka_event_t* result, size_t* cntp) {
  const auto* const election = AdminResult::ItemsOf(result).At<Election>(0);
  if (election == nullptr) return NoElements<const rd_kafka_topic_partition_result_t*>(cntp);
  return election->outcomes.Handles<rd_kafka_topic_partition_result_t>(cntp);
}
const ListEntry* rd_kafka_topic_partition_result_partition(
    const rd_kafka_topic_partition_result_t* partition_result) {
  return ObjectOf<PartitionsObject>(partition_result).partitions->elems;
}
const rd_kafka_error_t* rd_kafka_topic_partition_result_error(
    const rd_kafka_topic_partition_result_t* partition_result) {
  return ObjectOf(partition_result).error();
}

}  // extern "C"
}  // namespace inlog::internal::rdkafka
#endif
