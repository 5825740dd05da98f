#include "kafka/groups.h"

#include <algorithm>

#include "client/contract.h"
#include "coordinator/group_coordinator.h"
#include "kafka/requests.h"

namespace inlog::internal::kafka {
namespace {

using Offsets = std::map<TopicPartition, CommittedOffset>;

std::string Text(const char* text) { return text == nullptr ? "" : text; }

// The partitions in the result for the one group that was requested. Null if there are none.
// If the request `changes` offsets, Kafka can refuse some partitions and change the others.
absl::StatusOr<const rd_kafka_topic_partition_list_t*> GroupOutcome(
    const RdEvent& answer, std::string_view what,
    const rd_kafka_group_result_t** (*results)(const rd_kafka_event_t*, size_t*),
    bool changes = true) {
  for (const rd_kafka_group_result_t* result : ArrayOf(results, answer.get())) {
    INLOG_RETURN_IF_ERROR(ToStatus(rd_kafka_group_result_error(result), what));
    const rd_kafka_topic_partition_list_t* const partitions =
        rd_kafka_group_result_partitions(result);
    if (partitions == nullptr) return partitions;
    const bool some_done =
        changes && std::ranges::any_of(ItemsOf(*partitions), [](const auto& item) {
          return item.err == RD_KAFKA_RESP_ERR_NO_ERROR;
        });
    INLOG_RETURN_IF_ERROR(WithMayBeWritten(FirstError(*partitions, what), some_done));
    return partitions;
  }
  return nullptr;
}

using RdOffsetsRequest =
    Owned<rd_kafka_ListConsumerGroupOffsets_t, rd_kafka_ListConsumerGroupOffsets_destroy>;

// Waits until each of the partitions has been seen without offsets of an unfinished transaction.
absl::Status AwaitStableOffsets(Connection& connection, const std::string& group,
                                std::string_view what, std::vector<TopicPartition> partitions) {
  return connection.Until(what, [&]() -> absl::StatusOr<bool> {
    const RdOffsetsRequest request(rd_kafka_ListConsumerGroupOffsets_new(
        group.c_str(), ToList(partitions, RD_KAFKA_OFFSET_INVALID).get()));
    const auto send = [&](rd_kafka_t* client, rd_kafka_AdminOptions_t* options,
                          rd_kafka_queue_t* queue) {
      const RdError ignored(rd_kafka_AdminOptions_set_require_stable_offsets(options, 1));
      rd_kafka_ListConsumerGroupOffsets_t* item = request.get();
      rd_kafka_ListConsumerGroupOffsets(client, &item, 1, options, queue);
    };
    INLOG_ASSIGN_OR_RETURN(const RdEvent answer, Request(connection, what, send));
    partitions.clear();
    for (const rd_kafka_group_result_t* result :
         ArrayOf(rd_kafka_ListConsumerGroupOffsets_result_groups, answer.get())) {
      INLOG_RETURN_IF_ERROR(ToStatus(rd_kafka_group_result_error(result), what));
      const rd_kafka_topic_partition_list_t* const list = rd_kafka_group_result_partitions(result);
      if (list == nullptr) continue;
      for (const rd_kafka_topic_partition_t& item : ItemsOf(*list)) {
        if (item.err == RD_KAFKA_RESP_ERR_UNSTABLE_OFFSET_COMMIT)
          partitions.push_back(NameOf(item));
      }
    }
    return partitions.empty();
  });
}

absl::StatusOr<Offsets> CommittedOffsets(Connection& connection, const std::string& group) {
  const std::string what = "fetch the offsets of group " + Quoted(group);
  INLOG_RETURN_IF_ERROR(
      connection.recent_commits.Await(group, [&](std::vector<TopicPartition> partitions) {
        return AwaitStableOffsets(connection, group, what, std::move(partitions));
      }));
  const RdOffsetsRequest request(rd_kafka_ListConsumerGroupOffsets_new(group.c_str(), nullptr));
  INLOG_ASSIGN_OR_RETURN(
      const RdEvent answer,
      Request(connection, what, rd_kafka_ListConsumerGroupOffsets, request.get()));
  INLOG_ASSIGN_OR_RETURN(const auto* list,
                         GroupOutcome(answer, what, rd_kafka_ListConsumerGroupOffsets_result_groups,
                                      /*changes=*/false));
  Offsets offsets;
  if (list == nullptr) return offsets;
  for (const rd_kafka_topic_partition_t& item : ItemsOf(*list)) {
    if (item.offset >= 0) offsets[NameOf(item)] = OffsetOf(item);
  }
  return offsets;
}

MemberDescription Describe(const rd_kafka_MemberDescription_t* member) {
  MemberDescription description{
      .member_id = Text(rd_kafka_MemberDescription_consumer_id(member)),
      .client_id = Text(rd_kafka_MemberDescription_client_id(member)),
      .instance_id = Text(rd_kafka_MemberDescription_group_instance_id(member))};
  if (const auto* held =
          rd_kafka_MemberAssignment_partitions(rd_kafka_MemberDescription_assignment(member))) {
    for (const rd_kafka_topic_partition_t& item : ItemsOf(*held))
      description.assignment.push_back(NameOf(item));
  }
  std::ranges::sort(description.assignment);
  return description;
}

// Returns nothing if the request does not find the group.
absl::StatusOr<std::optional<GroupDescription>> RequestMembers(Connection& connection,
                                                               const std::string& group) {
  const std::string what = "describe group " + Quoted(group);
  INLOG_ASSIGN_OR_RETURN(const RdEvent answer,
                         Request(connection, what, rd_kafka_DescribeConsumerGroups, group.c_str()));
  GroupDescription description{.name = group};
  for (const auto* found : ArrayOf(rd_kafka_DescribeConsumerGroups_result_groups, answer.get())) {
    const absl::Status status = ToStatus(rd_kafka_ConsumerGroupDescription_error(found), what);
    if (ReasonOf(status) == Reason::kUnknownGroup) return std::nullopt;
    INLOG_RETURN_IF_ERROR(status);
    if (rd_kafka_ConsumerGroupDescription_state(found) == RD_KAFKA_CONSUMER_GROUP_STATE_DEAD)
      return std::nullopt;
    for (size_t i = 0; i < rd_kafka_ConsumerGroupDescription_member_count(found); ++i)
      description.members.push_back(Describe(rd_kafka_ConsumerGroupDescription_member(found, i)));
    if (description.members.empty()) continue;
    description.assignor = Text(rd_kafka_ConsumerGroupDescription_partition_assignor(found));
    description.state =
        rd_kafka_ConsumerGroupDescription_state(found) == RD_KAFKA_CONSUMER_GROUP_STATE_STABLE
            ? GroupState::kStable
            : GroupState::kReconciling;
  }
  std::ranges::sort(description.members, {}, &MemberDescription::member_id);
  return description;
}

absl::StatusOr<GroupState> ListedState(Connection& connection, const std::string& group) {
  INLOG_ASSIGN_OR_RETURN(const RdEvent answer,
                         Request(connection, "list groups", rd_kafka_ListConsumerGroups));
  for (const auto* listing : ArrayOf(rd_kafka_ListConsumerGroups_result_valid, answer.get())) {
    if (rd_kafka_ConsumerGroupListing_group_id(listing) != group) continue;
    const rd_kafka_consumer_group_state_t state = rd_kafka_ConsumerGroupListing_state(listing);
    if (state == RD_KAFKA_CONSUMER_GROUP_STATE_STABLE) return GroupState::kStable;
    if (state != RD_KAFKA_CONSUMER_GROUP_STATE_EMPTY && state != RD_KAFKA_CONSUMER_GROUP_STATE_DEAD)
      return GroupState::kReconciling;
  }
  return GroupState::kEmpty;
}

// Without the offsets.
absl::StatusOr<GroupDescription> DescribeMembers(Connection& connection, const std::string& group) {
  INLOG_RETURN_IF_ERROR(CheckGroupName(group));
  INLOG_ASSIGN_OR_RETURN(std::optional<GroupDescription> found, RequestMembers(connection, group));
  if (found) return *std::move(found);
  // An older librdkafka cannot describe a group that uses the protocol of KIP-848, but it lists it.
  INLOG_ASSIGN_OR_RETURN(const GroupState state, ListedState(connection, group));
  if (state != GroupState::kEmpty) {
    // The group may instead have been formed just now.
    INLOG_ASSIGN_OR_RETURN(found, RequestMembers(connection, group));
  }
  return std::move(found).value_or(GroupDescription{.name = group, .state = state});
}

}  // namespace

absl::StatusOr<std::vector<std::string>> ListGroups(Connection& connection) {
  INLOG_ASSIGN_OR_RETURN(const RdEvent answer,
                         Request(connection, "list groups", rd_kafka_ListConsumerGroups));
  for (const rd_kafka_error_t* error :
       ArrayOf(rd_kafka_ListConsumerGroups_result_errors, answer.get()))
    INLOG_RETURN_IF_ERROR(ToStatus(error, "list groups"));
  std::vector<std::string> names;
  for (const auto* listing : ArrayOf(rd_kafka_ListConsumerGroups_result_valid, answer.get()))
    names.emplace_back(rd_kafka_ConsumerGroupListing_group_id(listing));
  std::ranges::sort(names);
  return names;
}

absl::StatusOr<GroupDescription> DescribeGroup(Connection& connection, const std::string& group) {
  INLOG_ASSIGN_OR_RETURN(GroupDescription description, DescribeMembers(connection, group));
  INLOG_ASSIGN_OR_RETURN(const Offsets offsets, CommittedOffsets(connection, group));
  std::map<TopicPartition, GroupPartition> partitions;
  for (const auto& [name, offset] : offsets)
    partitions[name] = {name, offset.offset, offset.metadata};
  for (const MemberDescription& member : description.members) {
    for (const TopicPartition& held : member.assignment)
      partitions[held].member_id = member.member_id;
  }
  if (description.state == GroupState::kEmpty && partitions.empty()) return UnknownGroup(group);
  std::vector<TopicPartition> names;
  for (const auto& [name, entry] : partitions) names.push_back(name);
  INLOG_ASSIGN_OR_RETURN(
      const std::vector<Offset> ends,
      connection.Locate(names, RD_KAFKA_OFFSET_END, Isolation::kReadUncommitted));
  for (size_t i = 0; i < names.size(); ++i) {
    GroupPartition& entry = description.partitions.emplace_back(partitions[names[i]]);
    entry.partition = names[i];
    entry.end = ends[i];
    if (entry.committed) entry.lag = ends[i] - *entry.committed;
  }
  return description;
}

absl::StatusOr<std::vector<CommittedOffset>> ResetOffsets(Connection& connection,
                                                          const std::string& group,
                                                          const OffsetReset& reset) {
  INLOG_ASSIGN_OR_RETURN(const GroupDescription description, DescribeMembers(connection, group));
  if (description.state != GroupState::kEmpty) return GroupIsActive(group);
  INLOG_ASSIGN_OR_RETURN(std::vector<TopicPartition> names, connection.PartitionNames(reset.topic));
  if (!reset.partitions.empty()) names.clear();
  for (const int32_t partition : reset.partitions) names.push_back({reset.topic, partition});
  INLOG_ASSIGN_OR_RETURN(const Offsets committed, CommittedOffsets(connection, group));

  std::vector<CommittedOffset> result;
  for (const TopicPartition& name : names) {
    INLOG_ASSIGN_OR_RETURN(const OffsetRange offsets,
                           connection.Offsets(name, Isolation::kReadUncommitted));
    const auto for_time = [&]() -> absl::StatusOr<std::optional<Offset>> {
      INLOG_ASSIGN_OR_RETURN(
          const std::vector<Offset> found,
          connection.Locate({&name, 1}, std::max<int64_t>(absl::ToUnixMillis(reset.time), 0),
                            Isolation::kReadUncommitted));
      return found.front() < 0 ? std::nullopt : std::optional(found.front());
    };
    const auto current = committed.find(name);
    INLOG_ASSIGN_OR_RETURN(
        const Offset offset,
        PlanReset(reset, name, offsets,
                  current == committed.end() ? std::nullopt : std::optional(current->second.offset),
                  for_time));
    result.push_back({name, offset});
  }
  if (reset.dry_run) return result;
  const std::string what = "reset the offsets of group " + Quoted(group);
  const Owned<rd_kafka_AlterConsumerGroupOffsets_t, rd_kafka_AlterConsumerGroupOffsets_destroy>
      request(rd_kafka_AlterConsumerGroupOffsets_new(group.c_str(), ToList(result).get()));
  INLOG_ASSIGN_OR_RETURN(
      const RdEvent answer,
      Request(connection, what, rd_kafka_AlterConsumerGroupOffsets, request.get()));
  INLOG_RETURN_IF_ERROR(
      GroupOutcome(answer, what, rd_kafka_AlterConsumerGroupOffsets_result_groups).status());
  return result;
}

absl::Status DeleteGroup(Connection& connection, const std::string& group) {
  INLOG_RETURN_IF_ERROR(CheckGroupName(group));
  const std::string what = "delete group " + Quoted(group);
  const Owned<rd_kafka_DeleteGroup_t, rd_kafka_DeleteGroup_destroy> request(
      rd_kafka_DeleteGroup_new(group.c_str()));
  INLOG_ASSIGN_OR_RETURN(const RdEvent answer,
                         Request(connection, what, rd_kafka_DeleteGroups, request.get()));
  return GroupOutcome(answer, what, rd_kafka_DeleteGroups_result_groups).status();
}

absl::Status DeleteOffsets(Connection& connection, const std::string& group,
                           const std::vector<TopicPartition>& partitions) {
  INLOG_RETURN_IF_ERROR(CheckGroupName(group));
  if (partitions.empty()) return DescribeGroup(connection, group).status();
  const std::string what = "delete offsets of group " + Quoted(group);
  const Owned<rd_kafka_DeleteConsumerGroupOffsets_t, rd_kafka_DeleteConsumerGroupOffsets_destroy>
      request(rd_kafka_DeleteConsumerGroupOffsets_new(
          group.c_str(), ToList(partitions, RD_KAFKA_OFFSET_INVALID).get()));
  INLOG_ASSIGN_OR_RETURN(
      const RdEvent answer,
      Request(connection, what, rd_kafka_DeleteConsumerGroupOffsets, request.get()));
  return GroupOutcome(answer, what, rd_kafka_DeleteConsumerGroupOffsets_result_groups).status();
}

}  // namespace inlog::internal::kafka
