// The functions that subscribe, assign, poll and close.
#include "rdkafka/consumer/parts.h"
#include "rdkafka/polling.h"

namespace inlog::internal::rdkafka {
namespace {

ConsumerParts& PartsOf(const rd_kafka_t* rk) { return Client::Of(rk).consumer(); }

Failure NoGroup() {
  return {RD_KAFKA_RESP_ERR__UNKNOWN_GROUP, "this needs a consumer with the setting group.id"};
}

// `is_incremental` says which kind of call the application has made.
Failure CheckMayAssign(rd_kafka_t* rk, bool is_incremental) {
  ConsumerParts& parts = PartsOf(rk);
  if (!parts.has_group()) return NoGroup();
  if (Text(rd_kafka_rebalance_protocol(rk)) != (is_incremental ? "EAGER" : "COOPERATIVE") ||
      parts.member.is_closing() || Client::Of(rk).has_fatal())
    return {};
  return {RD_KAFKA_RESP_ERR__STATE,
          is_incremental
              ? "the group is eager, so use assign()"
              : "the group is cooperative, so use incremental_assign() and incremental_unassign()"};
}

Code SetPaused(rd_kafka_t* rk, rd_kafka_topic_partition_list_t* partitions, bool is_paused) {
  Assignment& assignment = PartsOf(rk).assignment;
  for (ListEntry& entry : Entries(partitions)) {
    const TopicPartition name = NameOf(entry);
    const bool is_known = assignment.ProgressOf(name).has_value() ||
                          (entry.partition >= 0 &&
                           entry.partition < Client::Of(rk).topics().Get(name.topic).partitions());
    entry.err = is_known ? kNoError : RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION;
    if (is_known) assignment.SetPaused(name, is_paused);
  }
  return kNoError;
}

}  // namespace

extern "C" {

Code rd_kafka_subscribe(rd_kafka_t* rk, const rd_kafka_topic_partition_list_t* topics) {
  if (!PartsOf(rk).has_group()) return RD_KAFKA_RESP_ERR__UNKNOWN_GROUP;
  if (Client::Of(rk).has_fatal()) return RD_KAFKA_RESP_ERR__FATAL;
  if (PartsOf(rk).member.is_closing()) return RD_KAFKA_RESP_ERR__DESTROY;
  std::shared_ptr<const Subscription> subscription = Subscription::Parse(topics);
  if (subscription == nullptr) return RD_KAFKA_RESP_ERR__INVALID_ARG;
  PartsOf(rk).member.Subscribe(std::move(subscription));
  return kNoError;
}
Code rd_kafka_unsubscribe(rd_kafka_t* rk) {
  if (!PartsOf(rk).has_group()) return RD_KAFKA_RESP_ERR__UNKNOWN_GROUP;
  PartsOf(rk).member.Subscribe(nullptr);
  return kNoError;
}
Code rd_kafka_subscription(rd_kafka_t* rk, rd_kafka_topic_partition_list_t** topics) {
  if (!PartsOf(rk).has_group()) return RD_KAFKA_RESP_ERR__UNKNOWN_GROUP;
  const std::shared_ptr<const Subscription> subscription = PartsOf(rk).member.subscription();
  *topics = (subscription != nullptr ? ListOf(subscription->as_given()) : ListOf({})).release();
  return kNoError;
}

char* rd_kafka_memberid(const rd_kafka_t* rk) {
  return PartsOf(rk).has_group() ? MallocCopy(PartsOf(rk).committer.member().member_id) : nullptr;
}
const char* rd_kafka_rebalance_protocol(rd_kafka_t* rk) {
  if (!PartsOf(rk).has_group()) return nullptr;
  GroupMember& member = PartsOf(rk).member;
  if (!member.summary().is_member) return "NONE";
  return member.rebalancer().is_eager() ? "EAGER" : "COOPERATIVE";
}

Code rd_kafka_assign(rd_kafka_t* rk, const rd_kafka_topic_partition_list_t* partitions) {
  if (const Failure refused = CheckMayAssign(rk, /*is_incremental=*/false); refused.failed())
    return refused.code;
  GroupMember& member = PartsOf(rk).member;
  return member.rebalancer().Assign(member.is_closing() ? nullptr : partitions).code;
}
rd_kafka_error_t* rd_kafka_incremental_assign(rd_kafka_t* rk,
                                              const rd_kafka_topic_partition_list_t* partitions) {
  if (partitions == nullptr)
    return Failure(RD_KAFKA_RESP_ERR__INVALID_ARG, "the list is null").ToCaller();
  const Failure refused = CheckMayAssign(rk, /*is_incremental=*/true);
  return (refused.failed() ? refused : PartsOf(rk).member.rebalancer().AssignMore(partitions))
      .ToCaller();
}
rd_kafka_error_t* rd_kafka_incremental_unassign(rd_kafka_t* rk,
                                                const rd_kafka_topic_partition_list_t* partitions) {
  if (partitions == nullptr)
    return Failure(RD_KAFKA_RESP_ERR__INVALID_ARG, "the list is null").ToCaller();
  const Failure refused = CheckMayAssign(rk, /*is_incremental=*/true);
  return (refused.failed() ? refused : PartsOf(rk).member.rebalancer().Unassign(partitions))
      .ToCaller();
}
Code rd_kafka_assignment(rd_kafka_t* rk, rd_kafka_topic_partition_list_t** partitions) {
  if (!PartsOf(rk).has_group()) return RD_KAFKA_RESP_ERR__UNKNOWN_GROUP;
  PartsOf(rk).member.Settle();
  *partitions = ListOf(PartsOf(rk).assignment.Assigned()).release();
  return kNoError;
}
int rd_kafka_assignment_lost(rd_kafka_t* rk) { return PartsOf(rk).committer.is_lost(); }

Code rd_kafka_pause_partitions(rd_kafka_t* rk, rd_kafka_topic_partition_list_t* partitions) {
  return SetPaused(rk, partitions, true);
}
Code rd_kafka_resume_partitions(rd_kafka_t* rk, rd_kafka_topic_partition_list_t* partitions) {
  return SetPaused(rk, partitions, false);
}
// A seek takes effect for the application at once, so there is nothing to wait for.
rd_kafka_error_t* rd_kafka_seek_partitions(rd_kafka_t* rk,
                                           rd_kafka_topic_partition_list_t* partitions,
                                           int /*timeout_ms*/) {
  if (Client::Of(rk).type() != RD_KAFKA_CONSUMER)
    return Failure(RD_KAFKA_RESP_ERR__INVALID_ARG, "only a consumer can seek").ToCaller();
  if (Entries(partitions).empty())
    return Failure(RD_KAFKA_RESP_ERR__INVALID_ARG, "there are no partitions to seek in").ToCaller();
  for (ListEntry& entry : Entries(partitions))
    entry.err = PartsOf(rk).assignment.Seek(NameOf(entry), entry.offset);
  return nullptr;
}

rd_kafka_queue_t* rd_kafka_queue_get_consumer(rd_kafka_t* rk) {
  return PartsOf(rk).has_group() ? QueueHandle::New(Client::Of(rk), PartsOf(rk).assignment.queue())
                                 : nullptr;
}
rd_kafka_queue_t* rd_kafka_queue_get_partition(rd_kafka_t* rk, const char* topic,
                                               int32_t partition) {
  if (Client::Of(rk).type() != RD_KAFKA_CONSUMER) return nullptr;
  return QueueHandle::New(Client::Of(rk), PartsOf(rk).assignment.Get({topic, partition}).queue);
}
Code rd_kafka_poll_set_consumer(rd_kafka_t* rk) {
  if (!PartsOf(rk).has_group()) return RD_KAFKA_RESP_ERR__UNKNOWN_GROUP;
  Client::Of(rk).main_queue()->Forward(PartsOf(rk).assignment.queue());
  return kNoError;
}

rd_kafka_message_t* rd_kafka_consumer_poll(rd_kafka_t* rk, int timeout_ms) {
  ConsumerParts& parts = PartsOf(rk);
  Message::Owned message = parts.has_group()
                               ? NextMessage(Client::Of(rk), *parts.assignment.queue(), timeout_ms)
                               : Message::MakeError(nullptr, 0, 0, NoGroup());
  return message != nullptr ? &message.release()->fields : nullptr;
}

rd_kafka_error_t* rd_kafka_consumer_close_queue(rd_kafka_t* rk, rd_kafka_queue_t* rkqu) {
  ConsumerParts& parts = PartsOf(rk);
  if (rkqu == nullptr)
    return Failure(RD_KAFKA_RESP_ERR__INVALID_ARG, "the queue is null").ToCaller();
  if (!parts.has_group()) return NoGroup().ToCaller();
  if (parts.member.is_closed())
    return Failure(RD_KAFKA_RESP_ERR__DESTROY, "the consumer is closed already").ToCaller();
  if (Client::Of(rk).has_fatal()) return Client::Of(rk).fatal().ToCaller();
  parts.assignment.queue()->Forward(QueueHandle::Of(rkqu).queue);
  parts.member.Close();
  return nullptr;
}
Code rd_kafka_consumer_close(rd_kafka_t* rk) {
  Client& client = Client::Of(rk);
  ConsumerParts& parts = client.consumer();
  if (!parts.has_group()) return RD_KAFKA_RESP_ERR__UNKNOWN_GROUP;
  if (parts.member.is_closed()) return RD_KAFKA_RESP_ERR__DESTROY;
  client.GiveWay();
  if (client.has_fatal()) return RD_KAFKA_RESP_ERR__FATAL;
  // With a queue of its own, no other thread's poll can take the last callbacks from this one.
  const auto queue = std::make_shared<Queue>("a consumer to close");
  parts.assignment.queue()->Forward(queue);
  parts.member.Close();
  ServeEventsUntil(client, *queue, [&] { return parts.member.is_closed(); });
  parts.assignment.queue()->Forward(nullptr);
  return client.has_fatal() ? RD_KAFKA_RESP_ERR__FATAL : kNoError;
}
int rd_kafka_consumer_closed(rd_kafka_t* rk) { return PartsOf(rk).member.is_closed(); }

}  // extern "C"
}  // namespace inlog::internal::rdkafka
