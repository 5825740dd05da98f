// The admin calls that list, describe and delete consumer groups.
#include "rdkafka/admin/group_state.h"
#include "rdkafka/admin/node.h"
#include "rdkafka/admin/operations.h"
#include "rdkafka/admin/request.h"

namespace inlog::internal::rdkafka {
namespace {

// Stands behind both a member and its assignment. Its name is the member's id.
struct MemberItem : PartitionsObject {
  explicit MemberItem(const MemberDescription& member)
      : PartitionsObject(member.member_id),
        client_id(member.client_id),
        instance_id(member.instance_id) {
    partitions = ListOf(member.assignment);
  }

  std::string client_id;
  std::string instance_id;
};

// Stands behind both a group's listing and its description.
struct GroupItem : AdminObject {
  using AdminObject::AdminObject;

  rd_kafka_consumer_group_state_t state = RD_KAFKA_CONSUMER_GROUP_STATE_UNKNOWN;
  std::string assignor;
  std::optional<Node> coordinator;
  AdminObjects members;
  Operations operations;
};

struct ListingItem : AdminObject {
  using AdminObject::AdminObject;

  AdminObjects groups;
  // The array of errors, if the listing failed.
  const rd_kafka_error_t* only_error = failure.handle();
};

ListingItem& ListingOf(const rd_kafka_event_t* result) {
  return *AdminResult::ItemsOf(result).At<ListingItem>(0);
}

bool Matches(const AdminOptions& options, rd_kafka_consumer_group_state_t state) {
#if RD_KAFKA_VERSION >= 0x02060000
  if (!options.group_types.empty() &&
      !options.group_types.contains(RD_KAFKA_CONSUMER_GROUP_TYPE_CLASSIC))
    return false;
#endif
  return options.group_states.empty() || options.group_states.contains(state);
}

absl::Status DescribeGroupItem(Cluster& cluster, GroupItem& item) {
  INLOG_ASSIGN_OR_RETURN(const ClusterDescription brokers, cluster.admin().DescribeCluster());
  INLOG_ASSIGN_OR_RETURN(const std::optional<GroupDescription> group,
                         FindGroup(cluster, item.name));
  item.coordinator.emplace(ControllerOf(brokers));
  item.state = group ? StateOf(*group) : RD_KAFKA_CONSUMER_GROUP_STATE_DEAD;
  if (!group) return absl::OkStatus();
  item.assignor = group->assignor;
  for (const MemberDescription& member : group->members) item.members.Add<MemberItem>(member);
  return absl::OkStatus();
}

void SubmitForGroups(AdminRequest& request, const std::vector<std::string>& names) {
  if (names.empty()) return request.Reject("the list of groups is empty");
  if (HasDuplicates(names)) return request.Reject("the list has a group twice");
  request.Submit(AdminRequest::Failures::kInItems);
}

}  // namespace

extern "C" {

void rd_kafka_ListConsumerGroups(rd_kafka_t* rk, const rd_kafka_AdminOptions_t* options,
                                 rd_kafka_queue_t* rkqu) {
  AdminRequest request(rk, RD_KAFKA_EVENT_LISTCONSUMERGROUPS_RESULT, options, rkqu);
  request.Add<ListingItem>("", [filter = request.options()](Cluster& cluster, ListingItem& item) {
    INLOG_ASSIGN_OR_RETURN(const std::vector<GroupDescription> groups,
                           FindGroups(cluster, std::nullopt));
    for (const GroupDescription& group : groups) {
      if (Matches(filter, StateOf(group)))
        item.groups.Add<GroupItem>(group.name).state = StateOf(group);
    }
    return absl::OkStatus();
  });
  request.Submit(AdminRequest::Failures::kInItems);
}

const rd_kafka_ConsumerGroupListing_t** rd_kafka_ListConsumerGroups_result_valid(
    const rd_kafka_event_t* result, size_t* cntp) {
  return ListingOf(result).groups.Handles<rd_kafka_ConsumerGroupListing_t>(cntp);
}
const rd_kafka_error_t** rd_kafka_ListConsumerGroups_result_errors(const rd_kafka_event_t* result,
                                                                   size_t* cntp) {
  ListingItem& listing = ListingOf(result);
  *cntp = listing.failure.failed() ? 1 : 0;
  return listing.failure.failed() ? &listing.only_error : nullptr;
}

const char* rd_kafka_ConsumerGroupListing_group_id(const rd_kafka_ConsumerGroupListing_t* grplist) {
  return ObjectOf(grplist).name.c_str();
}
int rd_kafka_ConsumerGroupListing_is_simple_consumer_group(
    const rd_kafka_ConsumerGroupListing_t* /*grplist*/) {
  return 0;
}
rd_kafka_consumer_group_state_t rd_kafka_ConsumerGroupListing_state(
    const rd_kafka_ConsumerGroupListing_t* grplist) {
  return ObjectOf<GroupItem>(grplist).state;
}

void rd_kafka_DescribeConsumerGroups(rd_kafka_t* rk, const char** groups, size_t groups_cnt,
                                     const rd_kafka_AdminOptions_t* options,
                                     rd_kafka_queue_t* rkqu) {
  AdminRequest request(rk, RD_KAFKA_EVENT_DESCRIBECONSUMERGROUPS_RESULT, options, rkqu);
  std::vector<std::string> names;
  for (const char* group : std::span(groups, groups_cnt)) {
    GroupItem& item = request.Add<GroupItem>(names.emplace_back(Text(group)), DescribeGroupItem);
    if (request.options().includes_operations) item.operations = kGroupOperations;
  }
  SubmitForGroups(request, names);
}

const rd_kafka_ConsumerGroupDescription_t** rd_kafka_DescribeConsumerGroups_result_groups(
    const rd_kafka_event_t* result, size_t* cntp) {
  return AdminResult::ItemsOf(result).Handles<rd_kafka_ConsumerGroupDescription_t>(cntp);
}

const char* rd_kafka_ConsumerGroupDescription_group_id(
    const rd_kafka_ConsumerGroupDescription_t* grpdesc) {
  return ObjectOf(grpdesc).name.c_str();
}
const rd_kafka_error_t* rd_kafka_ConsumerGroupDescription_error(
    const rd_kafka_ConsumerGroupDescription_t* grpdesc) {
  return ObjectOf(grpdesc).error();
}
int rd_kafka_ConsumerGroupDescription_is_simple_consumer_group(
    const rd_kafka_ConsumerGroupDescription_t* /*grpdesc*/) {
  return 0;
}
const char* rd_kafka_ConsumerGroupDescription_partition_assignor(
    const rd_kafka_ConsumerGroupDescription_t* grpdesc) {
  return ObjectOf<GroupItem>(grpdesc).assignor.c_str();
}
rd_kafka_consumer_group_state_t rd_kafka_ConsumerGroupDescription_state(
    const rd_kafka_ConsumerGroupDescription_t* grpdesc) {
  return ObjectOf<GroupItem>(grpdesc).state;
}
const rd_kafka_Node_t* rd_kafka_ConsumerGroupDescription_coordinator(
    const rd_kafka_ConsumerGroupDescription_t* grpdesc) {
  const std::optional<Node>& coordinator = ObjectOf<GroupItem>(grpdesc).coordinator;
  return coordinator ? HandleOf<rd_kafka_Node_t>(&*coordinator) : nullptr;
}
size_t rd_kafka_ConsumerGroupDescription_member_count(
    const rd_kafka_ConsumerGroupDescription_t* grpdesc) {
  return ObjectOf<GroupItem>(grpdesc).members.size();
}
const rd_kafka_MemberDescription_t* rd_kafka_ConsumerGroupDescription_member(
    const rd_kafka_ConsumerGroupDescription_t* grpdesc, size_t idx) {
  return HandleOf<rd_kafka_MemberDescription_t>(ObjectOf<GroupItem>(grpdesc).members.At(idx));
}

const char* rd_kafka_MemberDescription_consumer_id(const rd_kafka_MemberDescription_t* member) {
  return ObjectOf(member).name.c_str();
}
const char* rd_kafka_MemberDescription_client_id(const rd_kafka_MemberDescription_t* member) {
  return ObjectOf<MemberItem>(member).client_id.c_str();
}
const char* rd_kafka_MemberDescription_group_instance_id(
    const rd_kafka_MemberDescription_t* member) {
  const std::string& id = ObjectOf<MemberItem>(member).instance_id;
  return id.empty() ? nullptr : id.c_str();
}
const char* rd_kafka_MemberDescription_host(const rd_kafka_MemberDescription_t* /*member*/) {
  return kMemberHost;
}
const rd_kafka_MemberAssignment_t* rd_kafka_MemberDescription_assignment(
    const rd_kafka_MemberDescription_t* member) {
  return HandleOf<rd_kafka_MemberAssignment_t>(&ObjectOf(member));
}
const rd_kafka_topic_partition_list_t* rd_kafka_MemberAssignment_partitions(
    const rd_kafka_MemberAssignment_t* assignment) {
  return ObjectOf<MemberItem>(assignment).partitions.get();
}

#if RD_KAFKA_VERSION >= 0x02030000
const rd_kafka_AclOperation_t* rd_kafka_ConsumerGroupDescription_authorized_operations(
    const rd_kafka_ConsumerGroupDescription_t* grpdesc, size_t* cntp) {
  return ArrayOf(ObjectOf<GroupItem>(grpdesc).operations, cntp);
}
#endif

#if RD_KAFKA_VERSION >= 0x02060000
rd_kafka_consumer_group_type_t rd_kafka_ConsumerGroupListing_type(
    const rd_kafka_ConsumerGroupListing_t* /*grplist*/) {
  return RD_KAFKA_CONSUMER_GROUP_TYPE_CLASSIC;
}
#endif

#if RD_KAFKA_VERSION >= 0x020a0000
rd_kafka_consumer_group_type_t rd_kafka_ConsumerGroupDescription_type(
    const rd_kafka_ConsumerGroupDescription_t* /*grpdesc*/) {
  return RD_KAFKA_CONSUMER_GROUP_TYPE_CLASSIC;
}
// A member of a classic group has none.
const rd_kafka_MemberAssignment_t* rd_kafka_MemberDescription_target_assignment(
    const rd_kafka_MemberDescription_t* /*member*/) {
  return nullptr;
}
#endif

rd_kafka_DeleteGroup_t* rd_kafka_DeleteGroup_new(const char* group) {
  return HandleOf<rd_kafka_DeleteGroup_t>(new AdminObject(Text(group)));
}
void rd_kafka_DeleteGroup_destroy(rd_kafka_DeleteGroup_t* del_group) { DestroyObject(del_group); }
void rd_kafka_DeleteGroup_destroy_array(rd_kafka_DeleteGroup_t** del_groups, size_t del_group_cnt) {
  DestroyObjects(del_groups, del_group_cnt);
}

void rd_kafka_DeleteGroups(rd_kafka_t* rk, rd_kafka_DeleteGroup_t** del_groups,
                           size_t del_group_cnt, const rd_kafka_AdminOptions_t* options,
                           rd_kafka_queue_t* rkqu) {
  AdminRequest request(rk, RD_KAFKA_EVENT_DELETEGROUPS_RESULT, options, rkqu);
  std::vector<std::string> names;
  for (const rd_kafka_DeleteGroup_t* group : std::span(del_groups, del_group_cnt)) {
    request.Add<PartitionsObject>(
        names.emplace_back(ObjectOf(group).name),
        [](Cluster& cluster, AdminObject& item) { return cluster.admin().DeleteGroup(item.name); });
  }
  SubmitForGroups(request, names);
}

const rd_kafka_group_result_t** rd_kafka_DeleteGroups_result_groups(const rd_kafka_event_t* result,
                                                                    size_t* cntp) {
  return AdminResult::ItemsOf(result).Handles<rd_kafka_group_result_t>(cntp);
}

const char* rd_kafka_group_result_name(const rd_kafka_group_result_t* groupres) {
  return ObjectOf(groupres).name.c_str();
}
const rd_kafka_error_t* rd_kafka_group_result_error(const rd_kafka_group_result_t* groupres) {
  return ObjectOf(groupres).error();
}
const rd_kafka_topic_partition_list_t* rd_kafka_group_result_partitions(
    const rd_kafka_group_result_t* groupres) {
  return ObjectOf<PartitionsObject>(groupres).partitions.get();
}

}  // extern "C"
}  // namespace inlog::internal::rdkafka
