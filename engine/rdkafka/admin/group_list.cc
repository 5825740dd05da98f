// rd_kafka_list_groups(), the older way to describe groups.
#include <map>

#include "rdkafka/admin/arena.h"
#include "rdkafka/admin/group_state.h"
#include "rdkafka/client.h"

namespace inlog::internal::rdkafka {
namespace {

using GroupList = WithArena<rd_kafka_group_list>;

// Writes version 0 of a message of Kafka's consumer protocol.
class ProtocolWriter {
 public:
  ProtocolWriter() { Number(0, 2); }

  void Int32(size_t value) { Number(value, 4); }
  void String(const std::string& text) {
    Number(text.size(), 2);
    bytes_ += text;
  }
  // Both messages end with the application's own data, which is empty.
  std::string Finish() {
    Int32(0);
    return std::move(bytes_);
  }

 private:
  void Number(size_t value, int size) {
    while (size-- > 0) bytes_.push_back(static_cast<char>(value >> (8 * size)));
  }

  std::string bytes_;
};

std::string SubscriptionBytes(const MemberDescription& member) {
  ProtocolWriter writer;
  writer.Int32(member.topics.size());
  for (const std::string& topic : member.topics) writer.String(topic);
  return writer.Finish();
}

std::string AssignmentBytes(const MemberDescription& member) {
  std::map<std::string, std::vector<int32_t>> topics;
  for (const TopicPartition& held : member.assignment) topics[held.topic].push_back(held.partition);
  ProtocolWriter writer;
  writer.Int32(topics.size());
  for (const auto& [topic, partitions] : topics) {
    writer.String(topic);
    writer.Int32(partitions.size());
    for (const int32_t partition : partitions) writer.Int32(static_cast<size_t>(partition));
  }
  return writer.Finish();
}

rd_kafka_group_info KeepGroup(GroupList& list, const GroupDescription& group,
                              BrokerId coordinator) {
  std::vector<rd_kafka_group_member_info> members;
  for (const MemberDescription& member : group.members) {
    rd_kafka_group_member_info& fields = members.emplace_back();
    fields.member_id = list.Keep(member.member_id);
    fields.client_id = list.Keep(member.client_id);
    fields.client_host = list.Keep(std::string(kMemberHost));
    list.Keep(SubscriptionBytes(member), fields.member_metadata, fields.member_metadata_size);
    list.Keep(AssignmentBytes(member), fields.member_assignment, fields.member_assignment_size);
  }
  rd_kafka_group_info fields{};
  fields.broker = list.KeepBroker(coordinator);
  fields.group = list.Keep(group.name);
  fields.state = list.Keep(std::string(rd_kafka_consumer_group_state_name(StateOf(group))));
  fields.protocol_type = list.Keep(std::string("consumer"));
  fields.protocol = list.Keep(group.assignor);
  list.Keep(std::move(members), fields.members, fields.member_cnt);
  return fields;
}

}  // namespace

extern "C" {

Code rd_kafka_list_groups(rd_kafka_t* rk, const char* group, const rd_kafka_group_list** grplistp,
                          int timeout_ms) {
  using Answer = std::pair<BrokerId, std::vector<GroupDescription>>;
  const auto attempt = [only = OptionalText(group)](Cluster& cluster) -> absl::StatusOr<Answer> {
    INLOG_ASSIGN_OR_RETURN(const ClusterDescription brokers, cluster.admin().DescribeCluster());
    INLOG_ASSIGN_OR_RETURN(std::vector<GroupDescription> groups, FindGroups(cluster, only));
    return Answer(ControllerOf(brokers), std::move(groups));
  };
  Answer answer;
  const Code code = Client::Of(rk).requests().Ask<Answer>(timeout_ms, attempt, answer).code;
  if (code != kNoError) return code;
  auto list = std::make_unique<GroupList>();
  std::vector<rd_kafka_group_info> groups;
  groups.reserve(answer.second.size());
  for (const GroupDescription& found : answer.second)
    groups.push_back(KeepGroup(*list, found, answer.first));
  list->Keep(std::move(groups), list->groups, list->group_cnt);
  *grplistp = list.release();
  return kNoError;
}

void rd_kafka_group_list_destroy(const rd_kafka_group_list* grplist) {
  GroupList::Destroy(grplist);
}

}  // extern "C"
}  // namespace inlog::internal::rdkafka
