// rd_kafka_ListOffsets().
#include "rdkafka/admin/request.h"

#if RD_KAFKA_VERSION >= 0x02030000
namespace inlog::internal::rdkafka {
namespace {

// As on Kafka, what was not found is -1.
struct OffsetAndTime {
  Offset offset = -1;
  int64_t timestamp_ms = -1;
};

// Its list has one entry.
struct OffsetInfo : PartitionsObject {
  int64_t timestamp_ms = -1;
};

struct OffsetsItem : PartitionsObject {
  using PartitionsObject::PartitionsObject;

  AdminObjects infos;
};

absl::StatusOr<OffsetAndTime> FirstAtOrAfter(Consumer& consumer, const TopicPartition& partition,
                                             int64_t time_ms) {
  INLOG_ASSIGN_OR_RETURN(const std::optional<Offset> offset,
                         consumer.OffsetForTime(partition, absl::FromUnixMillis(time_ms)));
  if (!offset) return OffsetAndTime();
  const Result<Records> records = consumer.Read(partition, {*offset, *offset + 1});
  if (!records.ok()) return records.status();
  return OffsetAndTime{*offset, records->empty() ? -1 : records->begin()->timestamp_ms};
}

// A binary search for the latest time that still finds a record.
absl::StatusOr<OffsetAndTime> WithLatestTime(Consumer& consumer, const TopicPartition& partition) {
  int64_t low = 0;
  for (int64_t high = INT64_MAX; low < high;) {
    const int64_t middle = high - (high - low) / 2;
    INLOG_ASSIGN_OR_RETURN(const std::optional<Offset> offset,
                           consumer.OffsetForTime(partition, absl::FromUnixMillis(middle)));
    if (offset) {
      low = middle;
    } else {
      high = middle - 1;
    }
  }
  return FirstAtOrAfter(consumer, partition, low);
}

absl::StatusOr<OffsetAndTime> FindOffset(Consumer& consumer, const ListEntry& asked) {
  if (asked.offset >= 0) return FirstAtOrAfter(consumer, NameOf(asked), asked.offset);
  if (asked.offset == RD_KAFKA_OFFSET_SPEC_MAX_TIMESTAMP)
    return WithLatestTime(consumer, NameOf(asked));
  INLOG_ASSIGN_OR_RETURN(const OffsetRange range, consumer.Offsets(NameOf(asked)));
  return OffsetAndTime{.offset =
                           asked.offset == RD_KAFKA_OFFSET_SPEC_LATEST ? range.end : range.start};
}

absl::Status FindOffsets(Cluster& cluster, Isolation isolation, OffsetsItem& item) {
  INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<Consumer> consumer,
                         cluster.NewConsumer({.isolation = isolation}));
  item.infos = {};
  for (const ListEntry& asked : Entries(item.partitions.get())) {
    const absl::StatusOr<OffsetAndTime> found = FindOffset(*consumer, asked);
    if (IsTransient(found.status())) return found.status();
    auto& info = item.infos.Add<OffsetInfo>();
    info.partitions = ListOf({NameOf(asked)});
    info.partitions->elems->err = CodeOf(found.status());
    info.partitions->elems->offset = found.ok() ? found->offset : -1;
    info.timestamp_ms = found.ok() ? found->timestamp_ms : -1;
  }
  return absl::OkStatus();
}

}  // namespace

extern "C" {

void rd_kafka_ListOffsets(rd_kafka_t* rk, rd_kafka_topic_partition_list_t* topic_partitions,
                          const rd_kafka_AdminOptions_t* options, rd_kafka_queue_t* rkqu) {
  AdminRequest request(rk, RD_KAFKA_EVENT_LISTOFFSETS_RESULT, options, rkqu);
  if (HasDuplicates(NamesOf(topic_partitions)))
    return request.Reject("the list has a partition twice");
  for (const ListEntry& entry : Entries(topic_partitions)) {
    if (Text(entry.topic).empty() || entry.partition < 0)
      return request.Reject("each entry needs a topic and a partition");
    if (entry.offset < RD_KAFKA_OFFSET_SPEC_MAX_TIMESTAMP)
      return request.Reject(Formatted("%d is neither a time nor a kind of offset", entry.offset));
  }
  const Isolation isolation =
      request.options().reads_committed ? Isolation::kReadCommitted : Isolation::kReadUncommitted;
  const auto step = [isolation](Cluster& cluster, OffsetsItem& item) {
    return FindOffsets(cluster, isolation, item);
  };
  request.Add<OffsetsItem>("", step).partitions = CopyOf(topic_partitions);
  request.Submit(AdminRequest::Failures::kInEvent);
}

const rd_kafka_ListOffsetsResultInfo_t** rd_kafka_ListOffsets_result_infos(
    const rd_kafka_event_t* result, size_t* cntp) {
  const auto* const item = AdminResult::ItemsOf(result).At<OffsetsItem>(0);
  if (item == nullptr) return NoElements<const rd_kafka_ListOffsetsResultInfo_t*>(cntp);
  return item->infos.Handles<rd_kafka_ListOffsetsResultInfo_t>(cntp);
}
const ListEntry* rd_kafka_ListOffsetsResultInfo_topic_partition(
    const rd_kafka_ListOffsetsResultInfo_t* result_info) {
  return ObjectOf<OffsetInfo>(result_info).partitions->elems;
}
int64_t rd_kafka_ListOffsetsResultInfo_timestamp(
    const rd_kafka_ListOffsetsResultInfo_t* result_info) {
  return ObjectOf<OffsetInfo>(result_info).timestamp_ms;
}

}  // extern "C"
}  // namespace inlog::internal::rdkafka
#endif
