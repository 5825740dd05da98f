#include "rdkafka/partition_list.h"

#include <tuple>

namespace inlog::internal::rdkafka {
namespace {

void FreeFields(const ListEntry& entry) {
  std::free(entry.topic);
  std::free(entry.metadata);
}

std::string_view MetadataOf(const ListEntry& entry) {
  if (entry.metadata == nullptr) return {};
  return {static_cast<const char*>(entry.metadata), entry.metadata_size};
}

void Reserve(rd_kafka_topic_partition_list_t& list, int size) {
  if (size <= list.size) return;
  void* const grown = std::realloc(list.elems, static_cast<size_t>(size) * sizeof(ListEntry));
  INLOG_CHECK(grown != nullptr);
  list.elems = static_cast<ListEntry*>(grown);
  list.size = size;
}

}  // namespace

std::span<ListEntry> Entries(const rd_kafka_topic_partition_list_t* list) {
  if (list == nullptr) return {};
  return {list->elems, static_cast<size_t>(list->cnt)};
}

PartitionList CopyOf(const rd_kafka_topic_partition_list_t* list) {
  PartitionList copy(rd_kafka_topic_partition_list_new(list != nullptr ? list->cnt : 0));
  for (const ListEntry& entry : Entries(list)) {
    ListEntry& added = AddEntry(copy, NameOf(entry));
    SetOffset(added, entry.offset, MetadataOf(entry));
    added.opaque = entry.opaque;
    added.err = entry.err;
    added._private = entry._private;
  }
  return copy;
}

std::vector<TopicPartition> NamesOf(const rd_kafka_topic_partition_list_t* list) {
  std::vector<TopicPartition> names;
  for (const ListEntry& entry : Entries(list)) names.push_back(NameOf(entry));
  return names;
}

PartitionList ListOf(const std::vector<TopicPartition>& names) {
  PartitionList list(rd_kafka_topic_partition_list_new(static_cast<int>(names.size())));
  for (const TopicPartition& name : names) AddEntry(list, name);
  return list;
}

ListEntry& AddEntry(const PartitionList& list, const TopicPartition& name) {
  return *rd_kafka_topic_partition_list_add(list.get(), name.topic.c_str(), name.partition);
}

CommittedOffset OffsetOf(const ListEntry& entry) {
  return {NameOf(entry), entry.offset, std::string(MetadataOf(entry))};
}

void SetOffset(ListEntry& entry, Offset offset, std::string_view metadata) {
  entry.offset = offset;
  std::free(entry.metadata);
  entry.metadata = metadata.empty() ? nullptr : MallocCopy(metadata);
  entry.metadata_size = metadata.size();
}

extern "C" {

rd_kafka_topic_partition_list_t* rd_kafka_topic_partition_list_new(int size) {
  auto* const list = new rd_kafka_topic_partition_list_t{};
  Reserve(*list, size);
  return list;
}

void rd_kafka_topic_partition_list_destroy(rd_kafka_topic_partition_list_t* rkparlist) {
  if (rkparlist == nullptr) return;
  for (const ListEntry& entry : Entries(rkparlist)) FreeFields(entry);
  std::free(rkparlist->elems);
  delete rkparlist;
}

void rd_kafka_topic_partition_destroy(ListEntry* rktpar) {
  if (rktpar != nullptr) FreeFields(*rktpar);
  delete rktpar;
}

ListEntry* rd_kafka_topic_partition_list_add(rd_kafka_topic_partition_list_t* rktparlist,
                                             const char* topic, int32_t partition) {
  if (rktparlist->cnt == rktparlist->size) Reserve(*rktparlist, std::max(8, 2 * rktparlist->size));
  ListEntry& entry = rktparlist->elems[rktparlist->cnt++];
  entry = {};
  entry.topic = MallocCopy(Text(topic));
  entry.partition = partition;
  entry.offset = RD_KAFKA_OFFSET_INVALID;
  return &entry;
}

void rd_kafka_topic_partition_list_add_range(rd_kafka_topic_partition_list_t* rktparlist,
                                             const char* topic, int32_t start, int32_t stop) {
  for (int64_t partition = start; partition <= stop; ++partition)
    rd_kafka_topic_partition_list_add(rktparlist, topic, static_cast<int32_t>(partition));
}

ListEntry* rd_kafka_topic_partition_list_find(const rd_kafka_topic_partition_list_t* rktparlist,
                                              const char* topic, int32_t partition) {
  for (ListEntry& entry : Entries(rktparlist)) {
    if (entry.partition == partition && Text(entry.topic) == Text(topic)) return &entry;
  }
  return nullptr;
}

int rd_kafka_topic_partition_list_del_by_idx(rd_kafka_topic_partition_list_t* rktparlist, int idx) {
  if (idx < 0 || idx >= rktparlist->cnt) return 0;
  const std::span<ListEntry> rest = Entries(rktparlist).subspan(static_cast<size_t>(idx));
  FreeFields(rest.front());
  std::ranges::copy(rest.subspan(1), rest.begin());
  --rktparlist->cnt;
  return 1;
}

int rd_kafka_topic_partition_list_del(rd_kafka_topic_partition_list_t* rktparlist,
                                      const char* topic, int32_t partition) {
  const ListEntry* const found = rd_kafka_topic_partition_list_find(rktparlist, topic, partition);
  if (found == nullptr) return 0;
  return rd_kafka_topic_partition_list_del_by_idx(rktparlist,
                                                  static_cast<int>(found - rktparlist->elems));
}

rd_kafka_topic_partition_list_t* rd_kafka_topic_partition_list_copy(
    const rd_kafka_topic_partition_list_t* src) {
  return CopyOf(src).release();
}

Code rd_kafka_topic_partition_list_set_offset(rd_kafka_topic_partition_list_t* rktparlist,
                                              const char* topic, int32_t partition,
                                              int64_t offset) {
  ListEntry* const found = rd_kafka_topic_partition_list_find(rktparlist, topic, partition);
  if (found == nullptr) return RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION;
  found->offset = offset;
  return kNoError;
}

void rd_kafka_topic_partition_list_sort(rd_kafka_topic_partition_list_t* rktparlist,
                                        int (*cmp)(const void* a, const void* b, void* cmp_opaque),
                                        void* cmp_opaque) {
  const auto by_name = [](const void* a, const void* b, void* /*opaque*/) {
    const auto key = [](const void* given) {
      const auto* const entry = static_cast<const ListEntry*>(given);
      return std::tuple(Text(entry->topic), entry->partition);
    };
    return key(a) < key(b) ? -1 : static_cast<int>(key(b) < key(a));
  };
  if (rktparlist->cnt == 0) return;
  qsort_r(rktparlist->elems, Entries(rktparlist).size(), sizeof(ListEntry),
          cmp != nullptr ? cmp : +by_name, cmp_opaque);
}

#if RD_KAFKA_VERSION >= 0x02010000
// The private field holds the epoch plus one, so that a zeroed entry has none.
void rd_kafka_topic_partition_set_leader_epoch(ListEntry* rktpar, int32_t leader_epoch) {
  rktpar->_private = reinterpret_cast<void*>(intptr_t{leader_epoch} + 1);
}
int32_t rd_kafka_topic_partition_get_leader_epoch(const ListEntry* rktpar) {
  return static_cast<int32_t>(reinterpret_cast<intptr_t>(rktpar->_private) - 1);
}
#endif

}  // extern "C"
}  // namespace inlog::internal::rdkafka
