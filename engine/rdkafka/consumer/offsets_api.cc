// The functions that store, commit and look up offsets.
#include "rdkafka/consumer/parts.h"

namespace inlog::internal::rdkafka {
namespace {

// Waits for the outcome, which `offsets` gets if it is not null.
Code CommitAndWait(Client& client, const rd_kafka_topic_partition_list_t* wanted,
                   bool tells_application, PartitionList* offsets) {
  const auto outcome = std::make_shared<Requests::Outcome>();
  client.consumer().committer.Commit(wanted, tells_application,
                                     [outcome, offsets](Code code, PartitionList list) {
                                       if (offsets != nullptr) *offsets = std::move(list);
                                       outcome->Set({code, ""});
                                     });
  return outcome->Await(client.scheduler(), Instant::Never())->code;
}

// Runs `look_up(consumer, entry)` for a copy of each entry. Its failure becomes the entry's error.
template <typename LookUp>
Code LookUpEach(Client& client, rd_kafka_topic_partition_list_t* list, int timeout_ms,
                LookUp look_up) {
  using Shared = std::shared_ptr<rd_kafka_topic_partition_list_t>;
  const auto attempt = [&client, look_up,
                        asked = Shared(CopyOf(list))](Cluster& cluster) -> absl::StatusOr<Shared> {
    INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<Consumer> consumer,
                           cluster.NewConsumer(ReaderOptionsOf(client)));
    const Shared answers = CopyOf(asked.get());
    for (ListEntry& entry : Entries(answers.get())) {
      const absl::Status found = look_up(*consumer, entry);
      if (IsTransient(found)) return found;
      entry.err = CodeOf(found);
    }
    return answers;
  };
  Shared answers;
  if (const Failure failure = client.requests().Ask<Shared>(timeout_ms, attempt, answers);
      failure.failed())
    return failure.code;
  const ListEntry* answer = answers->elems;
  for (ListEntry& entry : Entries(list)) {
    SetOffset(entry, answer->offset, OffsetOf(*answer).metadata);
    entry.err = answer++->err;
  }
  return kNoError;
}

}  // namespace

extern "C" {

Code rd_kafka_offset_store(rd_kafka_topic_t* rkt, int32_t partition, int64_t offset) {
  Topic& topic = Topic::Of(rkt);
  return topic.client.consumer().assignment.Store({{topic.name(), partition}, offset + 1});
}

Code rd_kafka_offsets_store(rd_kafka_t* rk, rd_kafka_topic_partition_list_t* offsets) {
  Assignment& assignment = Client::Of(rk).consumer().assignment;
  if (assignment.stores_offsets()) return RD_KAFKA_RESP_ERR__INVALID_ARG;
  Code last = kNoError;
  bool has_stored = false;
  for (ListEntry& entry : Entries(offsets)) {
    last = entry.err = assignment.Store(OffsetOf(entry));
    has_stored |= last == kNoError;
  }
  return has_stored ? kNoError : last;
}

#if RD_KAFKA_VERSION >= 0x02010000
rd_kafka_error_t* rd_kafka_offset_store_message(rd_kafka_message_t* rkmessage) {
  if (rkmessage->err != kNoError)
    return Failure(RD_KAFKA_RESP_ERR__INVALID_ARG, "an error has no offset to store").ToCaller();
  return Failure(rd_kafka_offset_store(rkmessage->rkt, rkmessage->partition, rkmessage->offset), "")
      .ToCaller();
}
#endif

Code rd_kafka_commit(rd_kafka_t* rk, const rd_kafka_topic_partition_list_t* offsets, int async) {
  Client& client = Client::Of(rk);
  if (!client.consumer().has_group()) return RD_KAFKA_RESP_ERR__UNKNOWN_GROUP;
  client.GiveWay();
  if (async == 0) return CommitAndWait(client, offsets, /*tells_application=*/true, nullptr);
  client.consumer().committer.Commit(offsets, /*tells_application=*/true, nullptr);
  return kNoError;
}

Code rd_kafka_commit_message(rd_kafka_t* rk, const rd_kafka_message_t* rkmessage, int async) {
  if (rkmessage->err != kNoError) return RD_KAFKA_RESP_ERR__INVALID_ARG;
  const PartitionList list = ListOf({{Topic::Of(rkmessage->rkt).name(), rkmessage->partition}});
  list->elems->offset = rkmessage->offset + 1;
  return rd_kafka_commit(rk, list.get(), async);
}

Code rd_kafka_commit_queue(rd_kafka_t* rk, const rd_kafka_topic_partition_list_t* offsets,
                           rd_kafka_queue_t* rkqu, CommitCallback cb, void* commit_opaque) {
  Client& client = Client::Of(rk);
  if (!client.consumer().has_group()) return RD_KAFKA_RESP_ERR__UNKNOWN_GROUP;
  if (rkqu == nullptr) {
    PartitionList outcomes;
    const Code code =
        CommitAndWait(client, offsets, /*tells_application=*/cb == nullptr, &outcomes);
    if (cb != nullptr) cb(rk, code, outcomes.get(), commit_opaque);
    return code;
  }
  const auto done = [&client, queue = QueueHandle::Of(rkqu).queue, cb, commit_opaque](
                        Code code, PartitionList list) {
    queue->Push(std::make_unique<CommitEvent>(client, code, std::move(list), cb, commit_opaque));
  };
  client.consumer().committer.Commit(
      offsets, cb == nullptr && client.conf().callbacks.commit != nullptr, done);
  return kNoError;
}

Code rd_kafka_position(rd_kafka_t* rk, rd_kafka_topic_partition_list_t* partitions) {
  for (ListEntry& entry : Entries(partitions)) {
    const std::optional<PartitionProgress> progress =
        Client::Of(rk).consumer().assignment.ProgressOf(NameOf(entry));
    entry.offset = progress ? progress->position : RD_KAFKA_OFFSET_INVALID;
    entry.err = kNoError;
  }
  return kNoError;
}

Code rd_kafka_committed(rd_kafka_t* rk, rd_kafka_topic_partition_list_t* partitions,
                        int timeout_ms) {
  Client& client = Client::Of(rk);
  if (partitions == nullptr) return RD_KAFKA_RESP_ERR__INVALID_ARG;
  if (!client.consumer().has_group()) return RD_KAFKA_RESP_ERR__UNKNOWN_GROUP;
  return LookUpEach(client, partitions, timeout_ms, [](Consumer& consumer, ListEntry& entry) {
    const absl::StatusOr<std::optional<CommittedOffset>> found = consumer.Committed(NameOf(entry));
    const CommittedOffset none{.offset = RD_KAFKA_OFFSET_INVALID};
    const CommittedOffset offset = found.value_or(std::nullopt).value_or(none);
    SetOffset(entry, offset.offset, offset.metadata);
    // As on Kafka, a partition that does not exist simply has no commit.
    return CodeOf(found.status()) == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART ? absl::OkStatus()
                                                                             : found.status();
  });
}

Code rd_kafka_offsets_for_times(rd_kafka_t* rk, rd_kafka_topic_partition_list_t* offsets,
                                int timeout_ms) {
  if (Entries(offsets).empty()) return RD_KAFKA_RESP_ERR__INVALID_ARG;
  const Code code =
      LookUpEach(Client::Of(rk), offsets, timeout_ms, [](Consumer& consumer, ListEntry& entry) {
        if (entry.offset == RD_KAFKA_OFFSET_BEGINNING || entry.offset == RD_KAFKA_OFFSET_END) {
          INLOG_ASSIGN_OR_RETURN(const OffsetRange range, consumer.Offsets(NameOf(entry)));
          entry.offset = entry.offset == RD_KAFKA_OFFSET_END ? range.end : range.start;
          return absl::OkStatus();
        }
        INLOG_ASSIGN_OR_RETURN(
            const std::optional<Offset> found,
            consumer.OffsetForTime(NameOf(entry), absl::FromUnixMillis(entry.offset)));
        entry.offset = found.value_or(RD_KAFKA_OFFSET_END);
        return absl::OkStatus();
      });
  bool has_none = true;
  for (ListEntry& entry : Entries(offsets)) {
    if (entry.err == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
      entry.err = RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION;
    has_none &= entry.err == RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION;
  }
  return code == kNoError && has_none ? RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION : code;
}

Code rd_kafka_query_watermark_offsets(rd_kafka_t* rk, const char* topic, int32_t partition,
                                      int64_t* low, int64_t* high, int timeout_ms) {
  Client& client = Client::Of(rk);
  const auto attempt = [&client, name = TopicPartition{topic, partition}](
                           Cluster& cluster) -> absl::StatusOr<OffsetRange> {
    INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<Consumer> consumer,
                           cluster.NewConsumer(ReaderOptionsOf(client)));
    return consumer->Offsets(name);
  };
  OffsetRange offsets;
  const Code code = client.requests().Ask<OffsetRange>(timeout_ms, attempt, offsets).code;
  if (code != kNoError)
    return code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART ? RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION
                                                           : code;
  *low = offsets.start;
  *high = offsets.end;
  return kNoError;
}

Code rd_kafka_get_watermark_offsets(rd_kafka_t* rk, const char* topic, int32_t partition,
                                    int64_t* low, int64_t* high) {
  const PartitionProgress progress = Client::Of(rk)
                                         .consumer()
                                         .assignment.ProgressOf({topic, partition})
                                         .value_or(PartitionProgress());
  *low = progress.offsets.start;
  *high = progress.offsets.end;
  return kNoError;
}

}  // extern "C"
}  // namespace inlog::internal::rdkafka
