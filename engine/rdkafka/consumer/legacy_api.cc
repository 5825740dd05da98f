// The older consumer, which starts and reads each partition by itself, and the calls that take
// messages from any queue.
#include "rdkafka/consumer/parts.h"
#include "rdkafka/polling.h"

namespace inlog::internal::rdkafka {
namespace {

// A null `target` leaves the messages in the partition's own queue.
Code StartPartition(Topic& topic, int32_t partition, Offset offset,
                    const std::shared_ptr<Queue>& target) {
  ConsumerParts& parts = topic.client.consumer();
  if (partition < 0) return RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION;
  const bool is_logical = offset == RD_KAFKA_OFFSET_BEGINNING || offset == RD_KAFKA_OFFSET_END ||
                          offset <= RD_KAFKA_OFFSET_TAIL_BASE;
  if (offset < 0 && !is_logical && (offset != RD_KAFKA_OFFSET_STORED || !parts.has_group()))
    return RD_KAFKA_RESP_ERR__INVALID_ARG;
  const TopicPartition name{topic.name(), partition};
  if (parts.assignment.FindActive(name) != nullptr) return RD_KAFKA_RESP_ERR__CONFLICT;
  if (target != nullptr) {
    parts.assignment.Get(name).queue->Forward(target);
  } else {
    parts.assignment.Get(name).queue->ForwardByDefault(nullptr);
  }
  parts.committer.StartLegacyTimer(topic);
  const PartitionList list = ListOf({name});
  list->elems->offset = offset;
  return parts.assignment.Start(Entries(list.get()), Assignment::Kind::kLegacy).code;
}

// Null, with the last error set, if the partition was never started.
Queue* QueueOf(rd_kafka_topic_t* rkt, int32_t partition) {
  Topic& topic = Topic::Of(rkt);
  ConsumedPartition* const found =
      topic.client.consumer().assignment.Find({topic.name(), partition});
  SetLastError(found != nullptr ? kNoError : RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION);
  return found != nullptr ? found->queue.get() : nullptr;
}

rd_kafka_message_t* ConsumeOne(Client& client, Queue& queue, int timeout_ms) {
  Message::Owned message = NextMessage(client, queue, timeout_ms);
  SetLastError(message != nullptr ? kNoError
               : yield_requested  ? RD_KAFKA_RESP_ERR__INTR
                                  : RD_KAFKA_RESP_ERR__TIMED_OUT);
  return message != nullptr ? &message.release()->fields : nullptr;
}

// Waits for one message, and then takes those that are there, up to `limit` if that is not zero.
int ConsumeEach(Client& client, Queue& queue, int timeout_ms, size_t limit,
                ConsumeCallback callback, void* opaque) {
  int count = 0;
  for (size_t left = 1; left != 0; --left) {
    const Message::Owned message = NextMessage(client, queue, count == 0 ? timeout_ms : 0);
    if (message == nullptr) break;
    if (count++ == 0) left = std::min(1 + queue.size(), limit != 0 ? limit : SIZE_MAX);
    callback(&message->fields, opaque);
    if (yield_requested) break;
  }
  return count;
}

}  // namespace

extern "C" {

int rd_kafka_consume_start(rd_kafka_topic_t* rkt, int32_t partition, int64_t offset) {
  return SetLastError(StartPartition(Topic::Of(rkt), partition, offset, nullptr));
}
int rd_kafka_consume_start_queue(rd_kafka_topic_t* rkt, int32_t partition, int64_t offset,
                                 rd_kafka_queue_t* rkqu) {
  return SetLastError(
      StartPartition(Topic::Of(rkt), partition, offset, QueueHandle::Of(rkqu).queue));
}
int rd_kafka_consume_stop(rd_kafka_topic_t* rkt, int32_t partition) {
  if (partition == RD_KAFKA_PARTITION_UA) return SetLastError(RD_KAFKA_RESP_ERR__INVALID_ARG);
  if (QueueOf(rkt, partition) == nullptr) return -1;
  Committer& committer = Topic::Of(rkt).client.consumer().committer;
  committer.Release({{Topic::Of(rkt).name(), partition}});
  committer.AwaitEarlier();
  return 0;
}
Code rd_kafka_seek(rd_kafka_topic_t* rkt, int32_t partition, int64_t offset, int /*timeout_ms*/) {
  if (partition == RD_KAFKA_PARTITION_UA) return RD_KAFKA_RESP_ERR__INVALID_ARG;
  Topic& topic = Topic::Of(rkt);
  return topic.client.consumer().assignment.Seek({topic.name(), partition}, offset);
}

rd_kafka_message_t* rd_kafka_consume(rd_kafka_topic_t* rkt, int32_t partition, int timeout_ms) {
  Queue* const queue = QueueOf(rkt, partition);
  return queue != nullptr ? ConsumeOne(Topic::Of(rkt).client, *queue, timeout_ms) : nullptr;
}
rd_kafka_message_t* rd_kafka_consume_queue(rd_kafka_queue_t* rkqu, int timeout_ms) {
  const QueueHandle& handle = QueueHandle::Of(rkqu);
  return ConsumeOne(handle.client, *handle.queue, timeout_ms);
}

ssize_t rd_kafka_consume_batch(rd_kafka_topic_t* rkt, int32_t partition, int timeout_ms,
                               rd_kafka_message_t** rkmessages, size_t rkmessages_size) {
  Queue* const queue = QueueOf(rkt, partition);
  if (queue == nullptr) return -1;
  return static_cast<ssize_t>(
      NextMessages(Topic::Of(rkt).client, *queue, timeout_ms, {rkmessages, rkmessages_size}));
}
ssize_t rd_kafka_consume_batch_queue(rd_kafka_queue_t* rkqu, int timeout_ms,
                                     rd_kafka_message_t** rkmessages, size_t rkmessages_size) {
  const QueueHandle& handle = QueueHandle::Of(rkqu);
  return static_cast<ssize_t>(
      NextMessages(handle.client, *handle.queue, timeout_ms, {rkmessages, rkmessages_size}));
}

int rd_kafka_consume_callback(rd_kafka_topic_t* rkt, int32_t partition, int timeout_ms,
                              ConsumeCallback consume_cb, void* commit_opaque) {
  Queue* const queue = QueueOf(rkt, partition);
  if (queue == nullptr) return -1;
  Topic& topic = Topic::Of(rkt);
  const auto limit =
      static_cast<size_t>(topic.options().conf.values.Integer("consume.callback.max.messages"));
  return ConsumeEach(topic.client, *queue, timeout_ms, limit, consume_cb, commit_opaque);
}
int rd_kafka_consume_callback_queue(rd_kafka_queue_t* rkqu, int timeout_ms,
                                    ConsumeCallback consume_cb, void* commit_opaque) {
  const QueueHandle& handle = QueueHandle::Of(rkqu);
  return ConsumeEach(handle.client, *handle.queue, timeout_ms, 0, consume_cb, commit_opaque);
}

}  // extern "C"
}  // namespace inlog::internal::rdkafka
