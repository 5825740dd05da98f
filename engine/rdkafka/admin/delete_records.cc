// rd_kafka_DeleteRecords().
#include "rdkafka/admin/request.h"

namespace inlog::internal::rdkafka {
namespace {

// Returns the partition's first offset afterwards.
absl::StatusOr<Offset> DeleteBefore(Cluster& cluster, const TopicPartition& name, Offset before) {
  INLOG_ASSIGN_OR_RETURN(const PartitionDescription partition, DescribePartition(cluster, name));
  if (!partition.leader) return MakeError(Reason::kPartitionOffline, "a partition has no leader");
  if (before == RD_KAFKA_OFFSET_END) before = partition.offsets.end;
  if (before < 0 || before > partition.offsets.end)
    return MakeError(Reason::kOffsetOutOfRange, "the offset is outside the partition");
  INLOG_RETURN_IF_ERROR(cluster.admin().DeleteRecords(name, before));
  return std::max(before, partition.offsets.start);
}

absl::Status DeleteInPartitions(Cluster& cluster, PartitionsObject& item) {
  return ForEachEntry(item.partitions, [&](ListEntry& entry) {
    const absl::StatusOr<Offset> start = DeleteBefore(cluster, NameOf(entry), entry.offset);
    // Another attempt then deletes nothing that was written in the meantime.
    if (start.ok()) entry.offset = *start;
    return start.status();
  });
}

}  // namespace

extern "C" {

rd_kafka_DeleteRecords_t* rd_kafka_DeleteRecords_new(
    const rd_kafka_topic_partition_list_t* before_offsets) {
  auto* const object = new PartitionsObject();
  object->partitions = CopyOf(before_offsets);
  return HandleOf<rd_kafka_DeleteRecords_t>(object);
}
void rd_kafka_DeleteRecords_destroy(rd_kafka_DeleteRecords_t* del_records) {
  DestroyObject(del_records);
}
void rd_kafka_DeleteRecords_destroy_array(rd_kafka_DeleteRecords_t** del_records,
                                          size_t del_record_cnt) {
  DestroyObjects(del_records, del_record_cnt);
}

void rd_kafka_DeleteRecords(rd_kafka_t* rk, rd_kafka_DeleteRecords_t** del_records,
                            size_t del_record_cnt, const rd_kafka_AdminOptions_t* options,
                            rd_kafka_queue_t* rkqu) {
  AdminRequest request(rk, RD_KAFKA_EVENT_DELETERECORDS_RESULT, options, rkqu);
  if (del_record_cnt != 1) return request.Reject("the call takes exactly one list of partitions");
  const auto* const asked = ObjectOf<PartitionsObject>(*del_records).partitions.get();
  if (asked->cnt == 0) return request.Reject("the list of partitions is empty");
  if (HasDuplicates(NamesOf(asked))) return request.Reject("the list has a partition twice");
  const auto step = [](Cluster& cluster, PartitionsObject& item) {
    INLOG_RETURN_IF_ERROR(DeleteInPartitions(cluster, item));
    // Kafka gives this in place of the first offset.
    for (ListEntry& entry : Entries(item.partitions.get())) {
      if (entry.err != kNoError) entry.offset = -1;
    }
    return absl::OkStatus();
  };
  request.Add<PartitionsObject>("", step).partitions = CopyOf(asked);
  request.Submit(AdminRequest::Failures::kInEvent);
}

const rd_kafka_topic_partition_list_t* rd_kafka_DeleteRecords_result_offsets(
    const rd_kafka_event_t* result) {
  const auto* const item = AdminResult::ItemsOf(result).At<PartitionsObject>(0);
  return item != nullptr ? item->partitions.get() : nullptr;
}

}  // extern "C"
}  // namespace inlog::internal::rdkafka
