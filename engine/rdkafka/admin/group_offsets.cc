// The admin calls that list, change and delete a group's committed offsets.
#include <map>

#include "rdkafka/admin/group_state.h"
#include "rdkafka/admin/request.h"

namespace inlog::internal::rdkafka {
namespace {

constexpr const char* kPartitionTwice = "the list has a partition twice";
constexpr const char* kNoPartitions = "the list has no partitions";
constexpr const char* kNoPartitionsToList = "the list has no partitions; a null list asks for all";
constexpr const char* kNegativeOffset = "an offset is negative";
constexpr const char* kNotOneGroup = "the call takes exactly one group";

template <typename Handle>
Handle* NewGroupOffsets(const char* group, const rd_kafka_topic_partition_list_t* partitions) {
  auto* const object = new PartitionsObject(Text(group));
  if (partitions != nullptr) object->partitions = CopyOf(partitions);
  return HandleOf<Handle>(object);
}

template <typename Step>
void SubmitForOffsets(AdminRequest& request, const PartitionsObject& asked, Step step) {
  request.Add<PartitionsObject>(asked.name, step).partitions = CopyOf(asked.partitions.get());
  request.Submit(AdminRequest::Failures::kInEvent);
}

// An empty list asks for every partition in which the group has committed.
absl::Status ListGroupOffsets(Cluster& cluster, PartitionsObject& item) {
  INLOG_ASSIGN_OR_RETURN(std::optional<GroupDescription> group, FindGroup(cluster, item.name));
  if (!group) group.emplace();
  const bool wants_all = item.partitions->cnt == 0;
  std::map<TopicPartition, CommittedOffset> commits;
  for (const GroupPartition& found : group->partitions) {
    if (!found.committed) continue;
    commits[found.partition] = {.offset = *found.committed, .metadata = found.metadata};
    if (wants_all) AddEntry(item.partitions, found.partition);
  }
  return ForEachEntry(item.partitions, [&](ListEntry& entry) {
    const CommittedOffset none{.offset = RD_KAFKA_OFFSET_INVALID};
    const CommittedOffset& commit = commits.try_emplace(NameOf(entry), none).first->second;
    SetOffset(entry, commit.offset, commit.metadata);
    return absl::OkStatus();
  });
}

// Marks the partitions that do not exist, and returns the others, sorted by topic.
absl::StatusOr<std::map<std::string, std::vector<ListEntry*>>> KnownEntries(
    Cluster& cluster, const PartitionList& list) {
  std::map<std::string, std::vector<ListEntry*>> topics;
  for (ListEntry& entry : Entries(list.get())) topics[entry.topic].push_back(&entry);
  for (auto& [name, entries] : topics) {
    const absl::StatusOr<TopicDescription> topic = cluster.admin().DescribeTopic(name);
    if (IsTransient(topic.status())) return topic.status();
    std::erase_if(entries, [&](ListEntry* entry) {
      const bool exists =
          topic.ok() && static_cast<size_t>(entry->partition) < topic->partitions.size();
      entry->err = exists ? kNoError : RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
      return !exists;
    });
  }
  std::erase_if(topics, [](const auto& topic) { return topic.second.empty(); });
  return topics;
}

absl::Status AlterGroupOffsets(Cluster& cluster, PartitionsObject& item) {
  INLOG_ASSIGN_OR_RETURN(const auto topics, KnownEntries(cluster, item.partitions));
  if (topics.empty()) return absl::OkStatus();
  std::vector<CommittedOffset> offsets;
  for (const auto& [name, entries] : topics) {
    for (const ListEntry* entry : entries) offsets.push_back(OffsetOf(*entry));
  }
  absl::Status stored = cluster.admin().CommitOffsets({.group = item.name}, std::move(offsets));
  if (IsTransient(stored)) return stored;
  const bool has_members = ReasonOf(stored) == Reason::kGroupNotEmpty;
  for (const auto& [name, entries] : topics) {
    for (ListEntry* entry : entries)
      entry->err = has_members ? RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID : CodeOf(stored);
  }
  return absl::OkStatus();
}

absl::Status DeleteGroupOffsets(Cluster& cluster, PartitionsObject& item) {
  INLOG_RETURN_IF_ERROR(cluster.admin().DescribeGroup(item.name).status());
  INLOG_ASSIGN_OR_RETURN(const auto topics, KnownEntries(cluster, item.partitions));
  for (const auto& [name, entries] : topics) {
    std::vector<TopicPartition> partitions;
    for (const ListEntry* entry : entries) partitions.push_back(NameOf(*entry));
    absl::Status deleted = cluster.admin().DeleteOffsets(item.name, std::move(partitions));
    // The group is gone once an earlier topic has taken its last offset.
    if (ReasonOf(deleted) == Reason::kUnknownGroup) break;
    if (IsTransient(deleted)) return deleted;
    const bool is_subscribed = ReasonOf(deleted) == Reason::kGroupNotEmpty;
    for (ListEntry* entry : entries)
      entry->err = is_subscribed ? RD_KAFKA_RESP_ERR_GROUP_SUBSCRIBED_TO_TOPIC : CodeOf(deleted);
  }
  return absl::OkStatus();
}

}  // namespace

extern "C" {

rd_kafka_ListConsumerGroupOffsets_t* rd_kafka_ListConsumerGroupOffsets_new(
    const char* group_id, const rd_kafka_topic_partition_list_t* partitions) {
  return NewGroupOffsets<rd_kafka_ListConsumerGroupOffsets_t>(group_id, partitions);
}
void rd_kafka_ListConsumerGroupOffsets_destroy(
    rd_kafka_ListConsumerGroupOffsets_t* list_grpoffsets) {
  DestroyObject(list_grpoffsets);
}
void rd_kafka_ListConsumerGroupOffsets_destroy_array(
    rd_kafka_ListConsumerGroupOffsets_t** list_grpoffsets, size_t list_grpoffset_cnt) {
  DestroyObjects(list_grpoffsets, list_grpoffset_cnt);
}

void rd_kafka_ListConsumerGroupOffsets(rd_kafka_t* rk,
                                       rd_kafka_ListConsumerGroupOffsets_t** list_grpoffsets,
                                       size_t list_grpoffsets_cnt,
                                       const rd_kafka_AdminOptions_t* options,
                                       rd_kafka_queue_t* rkqu) {
  AdminRequest request(rk, RD_KAFKA_EVENT_LISTCONSUMERGROUPOFFSETS_RESULT, options, rkqu);
  if (list_grpoffsets_cnt != 1) return request.Reject(kNotOneGroup);
  const auto& asked = ObjectOf<PartitionsObject>(*list_grpoffsets);
  if (asked.partitions != nullptr && asked.partitions->cnt == 0)
    return request.Reject(kNoPartitionsToList);
  if (HasDuplicates(NamesOf(asked.partitions.get()))) return request.Reject(kPartitionTwice);
  SubmitForOffsets(request, asked, ListGroupOffsets);
}

const rd_kafka_group_result_t** rd_kafka_ListConsumerGroupOffsets_result_groups(
    const rd_kafka_event_t* result, size_t* cntp) {
  return AdminResult::ItemsOf(result).Handles<rd_kafka_group_result_t>(cntp);
}

rd_kafka_AlterConsumerGroupOffsets_t* rd_kafka_AlterConsumerGroupOffsets_new(
    const char* group_id, const rd_kafka_topic_partition_list_t* partitions) {
  return NewGroupOffsets<rd_kafka_AlterConsumerGroupOffsets_t>(group_id, partitions);
}
void rd_kafka_AlterConsumerGroupOffsets_destroy(
    rd_kafka_AlterConsumerGroupOffsets_t* alter_grpoffsets) {
  DestroyObject(alter_grpoffsets);
}
void rd_kafka_AlterConsumerGroupOffsets_destroy_array(
    rd_kafka_AlterConsumerGroupOffsets_t** alter_grpoffsets, size_t alter_grpoffset_cnt) {
  DestroyObjects(alter_grpoffsets, alter_grpoffset_cnt);
}

void rd_kafka_AlterConsumerGroupOffsets(rd_kafka_t* rk,
                                        rd_kafka_AlterConsumerGroupOffsets_t** alter_grpoffsets,
                                        size_t alter_grpoffsets_cnt,
                                        const rd_kafka_AdminOptions_t* options,
                                        rd_kafka_queue_t* rkqu) {
  AdminRequest request(rk, RD_KAFKA_EVENT_ALTERCONSUMERGROUPOFFSETS_RESULT, options, rkqu);
  if (alter_grpoffsets_cnt != 1) return request.Reject(kNotOneGroup);
  const auto& asked = ObjectOf<PartitionsObject>(*alter_grpoffsets);
  if (Entries(asked.partitions.get()).empty()) return request.Reject(kNoPartitions);
  for (const ListEntry& entry : Entries(asked.partitions.get())) {
    if (entry.offset < 0) return request.Reject(kNegativeOffset);
  }
  if (HasDuplicates(NamesOf(asked.partitions.get()))) return request.Reject(kPartitionTwice);
  SubmitForOffsets(request, asked, AlterGroupOffsets);
}

const rd_kafka_group_result_t** rd_kafka_AlterConsumerGroupOffsets_result_groups(
    const rd_kafka_event_t* result, size_t* cntp) {
  return AdminResult::ItemsOf(result).Handles<rd_kafka_group_result_t>(cntp);
}

rd_kafka_DeleteConsumerGroupOffsets_t* rd_kafka_DeleteConsumerGroupOffsets_new(
    const char* group, const rd_kafka_topic_partition_list_t* partitions) {
  return NewGroupOffsets<rd_kafka_DeleteConsumerGroupOffsets_t>(group, partitions);
}
void rd_kafka_DeleteConsumerGroupOffsets_destroy(
    rd_kafka_DeleteConsumerGroupOffsets_t* del_grpoffsets) {
  DestroyObject(del_grpoffsets);
}
void rd_kafka_DeleteConsumerGroupOffsets_destroy_array(
    rd_kafka_DeleteConsumerGroupOffsets_t** del_grpoffsets, size_t del_grpoffset_cnt) {
  DestroyObjects(del_grpoffsets, del_grpoffset_cnt);
}

void rd_kafka_DeleteConsumerGroupOffsets(rd_kafka_t* rk,
                                         rd_kafka_DeleteConsumerGroupOffsets_t** del_grpoffsets,
                                         size_t del_grpoffsets_cnt,
                                         const rd_kafka_AdminOptions_t* options,
                                         rd_kafka_queue_t* rkqu) {
  AdminRequest request(rk, RD_KAFKA_EVENT_DELETECONSUMERGROUPOFFSETS_RESULT, options, rkqu);
  if (del_grpoffsets_cnt != 1) return request.Reject(kNotOneGroup);
  const auto& asked = ObjectOf<PartitionsObject>(*del_grpoffsets);
  if (Entries(asked.partitions.get()).empty()) return request.Reject(kNoPartitions);
  SubmitForOffsets(request, asked, DeleteGroupOffsets);
}

const rd_kafka_group_result_t** rd_kafka_DeleteConsumerGroupOffsets_result_groups(
    const rd_kafka_event_t* result, size_t* cntp) {
  return AdminResult::ItemsOf(result).Handles<rd_kafka_group_result_t>(cntp);
}

}  // extern "C"
}  // namespace inlog::internal::rdkafka
