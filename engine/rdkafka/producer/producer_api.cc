// The functions that produce, flush and run transactions.
#include <cstdarg>

#include "rdkafka/consumer/group_metadata.h"
#include "rdkafka/producer/parts.h"

namespace inlog::internal::rdkafka {
namespace {

// The most that Kafka's format adds to a record. It counts toward message.max.bytes.
constexpr size_t kRecordOverheadBytes = 36;

// The arguments of one message. They all belong to the caller until Produce has succeeded.
struct Request {
  Topic* topic = nullptr;
  int32_t partition = RD_KAFKA_PARTITION_UA;
  int flags = 0;
  NullableBytes key{};
  NullableBytes value{};
  void* opaque = nullptr;
  int64_t timestamp_ms = 0;
  Headers* headers = nullptr;
  // From RD_KAFKA_V_HEADER.
  std::unique_ptr<Headers> added_headers{};
};

// Chooses the partition if the topic is known. Otherwise the Sender does so later.
Code Place(Message& message) {
  Topic& topic = message.topic();
  int32_t& partition = message.fields.partition;
  if (message.is_placed && partition < 0) return RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION;
  const int32_t partitions = topic.partitions();
  if (partitions == 0) return kNoError;
  // The topic may have grown since the client last looked.
  if (partition >= partitions && message.produced_at - topic.described_at() > absl::Seconds(1))
    return kNoError;
  if (!message.is_placed) partition = topic.ChoosePartition(message, partitions);
  return partition >= 0 && partition < partitions ? kNoError : RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION;
}

Code Produce(Request request) {
  if (request.topic == nullptr) return RD_KAFKA_RESP_ERR__INVALID_ARG;
  Client& client = request.topic->client;
  ProducerParts& producer = client.producer();
  if (client.has_fatal()) return RD_KAFKA_RESP_ERR__FATAL;
  if (!producer.transactions.accepts_messages()) return RD_KAFKA_RESP_ERR__STATE;
  if (request.headers != nullptr && request.added_headers != nullptr)
    return RD_KAFKA_RESP_ERR__CONFLICT;
  Headers* const headers =
      request.headers != nullptr ? request.headers : request.added_headers.get();
  if (request.key.value_or("").size() + request.value.value_or("").size() +
          (headers != nullptr ? headers->bytes() : 0) + kRecordOverheadBytes >
      producer.outbox.message_bytes_max())
    return RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE;

  const bool copies = (request.flags & RD_KAFKA_MSG_F_COPY) != 0;
  Message::Owned message =
      Message::Make(request.topic, request.partition, request.key, request.value, copies);
  if (const Code full =
          producer.outbox.Reserve(*message, (request.flags & RD_KAFKA_MSG_F_BLOCK) != 0);
      full != kNoError)
    return full;
  message->fields._private = request.opaque;
  message->is_produced = true;
  message->is_placed = request.partition != RD_KAFKA_PARTITION_UA;
  message->produced_at = client.scheduler().Now();
  message->timestamp_ms =
      request.timestamp_ms != 0 ? request.timestamp_ms : client.scheduler().WallTimeMs();
  message->timestamp_type = RD_KAFKA_TIMESTAMP_CREATE_TIME;
  message->headers = request.headers != nullptr ? request.headers : request.added_headers.release();
  client.interceptors.on_send.Call(client.handle(), &message->fields);
  if (const Code refused = Place(*message); refused != kNoError) {
    message->fields.err = refused;
    client.interceptors.on_acknowledgement.Call(client.handle(), &message->fields);
    if (message->headers == request.headers) message->headers = nullptr;
    producer.outbox.Unreserve(*message);
    return refused;
  }
  message->frees_payload = !copies && (request.flags & RD_KAFKA_MSG_F_FREE) != 0;
  producer.sender.Start();
  producer.outbox.Add(std::move(message));
  return kNoError;
}

// Returns false if the argument's type is unknown.
bool Apply(Client& client, const rd_kafka_vu_t& argument, Request& request) {
  const auto& given = argument.u;
  switch (argument.vtype) {
    case RD_KAFKA_VTYPE_TOPIC:
      request.topic = &client.topics().Get(Text(given.cstr));
      break;
    case RD_KAFKA_VTYPE_RKT:
      request.topic = given.rkt != nullptr ? &Topic::Of(given.rkt) : nullptr;
      break;
    case RD_KAFKA_VTYPE_PARTITION:
      request.partition = given.i32;
      break;
    case RD_KAFKA_VTYPE_VALUE:
      request.value = Message::Bytes(given.mem.ptr, given.mem.size);
      break;
    case RD_KAFKA_VTYPE_KEY:
      request.key = Message::Bytes(given.mem.ptr, given.mem.size);
      break;
    case RD_KAFKA_VTYPE_OPAQUE:
      request.opaque = given.ptr;
      break;
    case RD_KAFKA_VTYPE_MSGFLAGS:
      request.flags = given.i;
      break;
    case RD_KAFKA_VTYPE_TIMESTAMP:
      request.timestamp_ms = given.i64;
      break;
    case RD_KAFKA_VTYPE_HEADERS:
      request.headers = given.headers != nullptr ? &Headers::Of(given.headers) : nullptr;
      break;
    case RD_KAFKA_VTYPE_HEADER:
      if (request.added_headers == nullptr) request.added_headers = std::make_unique<Headers>();
      rd_kafka_header_add(request.added_headers->handle(), given.header.name, -1, given.header.val,
                          given.header.size);
      break;
    default:
      return false;
  }
  return true;
}

// Reads the values that follow the type `argument.vtype`.
void ReadValues(va_list& list, rd_kafka_vu_t& argument) {
  auto& read = argument.u;
  switch (argument.vtype) {
    case RD_KAFKA_VTYPE_PARTITION:
    case RD_KAFKA_VTYPE_MSGFLAGS:
      read.i = va_arg(list, int);
      break;
    case RD_KAFKA_VTYPE_TIMESTAMP:
      read.i64 = va_arg(list, int64_t);
      break;
    case RD_KAFKA_VTYPE_VALUE:
    case RD_KAFKA_VTYPE_KEY:
      read.mem = {va_arg(list, void*), va_arg(list, size_t)};
      break;
    case RD_KAFKA_VTYPE_HEADER:
      read.header = {va_arg(list, const char*), va_arg(list, const void*), va_arg(list, ssize_t)};
      break;
    default:
      read.ptr = va_arg(list, void*);
  }
}

Transactions& TransactionsOf(rd_kafka_t* rk) { return Client::Of(rk).producer().transactions; }

}  // namespace

extern "C" {

int rd_kafka_produce(rd_kafka_topic_t* rkt, int32_t partition, int msgflags, void* payload,
                     size_t len, const void* key, size_t keylen, void* msg_opaque) {
  return SetLastError(Produce({&Topic::Of(rkt), partition, msgflags, Message::Bytes(key, keylen),
                               Message::Bytes(payload, len), msg_opaque}));
}

int rd_kafka_produce_batch(rd_kafka_topic_t* rkt, int32_t partition, int msgflags,
                           rd_kafka_message_t* rkmessages, int message_cnt) {
  int accepted = 0;
  Code refusal = kNoError;
  for (rd_kafka_message_t& message :
       std::span(rkmessages, static_cast<size_t>(std::max(0, message_cnt)))) {
    // Once the queue is full, a later message must not overtake the one that was refused.
    if (refusal != RD_KAFKA_RESP_ERR__QUEUE_FULL) {
      refusal = Produce({&Topic::Of(rkt),
                         (msgflags & RD_KAFKA_MSG_F_PARTITION) != 0 ? message.partition : partition,
                         msgflags, Message::Bytes(message.key, message.key_len),
                         Message::Bytes(message.payload, message.len), message._private});
    }
    message.err = refusal;
    accepted += refusal == kNoError ? 1 : 0;
  }
  return accepted;
}

Code rd_kafka_producev(rd_kafka_t* rk, ...) {
  Request request;
  rd_kafka_vu_t argument;
  va_list list;
  va_start(list, rk);
  int type = va_arg(list, int);
  for (; type > RD_KAFKA_VTYPE_END && type <= RD_KAFKA_VTYPE_HEADERS; type = va_arg(list, int)) {
    argument.vtype = static_cast<rd_kafka_vtype_t>(type);
    ReadValues(list, argument);
    Apply(Client::Of(rk), argument, request);
  }
  va_end(list);
  const Code code =
      type == RD_KAFKA_VTYPE_END ? Produce(std::move(request)) : RD_KAFKA_RESP_ERR__INVALID_ARG;
  // Python reads the cause from here.
  SetLastError(code);
  return code;
}

rd_kafka_error_t* rd_kafka_produceva(rd_kafka_t* rk, const rd_kafka_vu_t* vus, size_t cnt) {
  Request request;
  for (const rd_kafka_vu_t& argument : std::span(vus, cnt)) {
    if (!Apply(Client::Of(rk), argument, request))
      return Failure(RD_KAFKA_RESP_ERR__INVALID_ARG, "an argument has an unknown type").ToCaller();
  }
  const Code code = Produce(std::move(request));
  return code == RD_KAFKA_RESP_ERR__FATAL ? Client::Of(rk).fatal().ToCaller()
                                          : Failure(code, "").ToCaller();
}

Code rd_kafka_flush(rd_kafka_t* rk, int timeout_ms) {
  Client& client = Client::Of(rk);
  return client.type() == RD_KAFKA_PRODUCER ? client.producer().outbox.Flush(timeout_ms)
                                            : RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED;
}

Code rd_kafka_purge(rd_kafka_t* rk, int purge_flags) {
  constexpr int kAllFlags =
      RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT | RD_KAFKA_PURGE_F_NON_BLOCKING;
  Client& client = Client::Of(rk);
  if (client.type() != RD_KAFKA_PRODUCER) return RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED;
  if ((purge_flags & ~kAllFlags) != 0) return RD_KAFKA_RESP_ERR__INVALID_ARG;
  // A write that has begun cannot be cancelled, so its messages get their true outcomes.
  if ((purge_flags & RD_KAFKA_PURGE_F_QUEUE) != 0)
    client.producer().outbox.Purge((purge_flags & RD_KAFKA_PURGE_F_NON_BLOCKING) == 0);
  return kNoError;
}

int rd_kafka_outq_len(rd_kafka_t* rk) { return Client::Of(rk).producer().outbox.Length(); }

rd_kafka_error_t* rd_kafka_init_transactions(rd_kafka_t* rk, int timeout_ms) {
  return TransactionsOf(rk).Init(timeout_ms).ToCaller();
}
rd_kafka_error_t* rd_kafka_begin_transaction(rd_kafka_t* rk) {
  return TransactionsOf(rk).Begin().ToCaller();
}
rd_kafka_error_t* rd_kafka_commit_transaction(rd_kafka_t* rk, int timeout_ms) {
  return TransactionsOf(rk).Commit(timeout_ms).ToCaller();
}
rd_kafka_error_t* rd_kafka_abort_transaction(rd_kafka_t* rk, int timeout_ms) {
  return TransactionsOf(rk).Abort(timeout_ms).ToCaller();
}
rd_kafka_error_t* rd_kafka_send_offsets_to_transaction(
    rd_kafka_t* rk, const rd_kafka_topic_partition_list_t* offsets,
    const rd_kafka_consumer_group_metadata_t* cgmetadata, int timeout_ms) {
  if (offsets == nullptr || cgmetadata == nullptr)
    return Failure(RD_KAFKA_RESP_ERR__INVALID_ARG,
                   "the offsets and the group's metadata are required")
        .ToCaller();
  std::vector<CommittedOffset> all;
  for (const ListEntry& entry : Entries(offsets)) all.push_back(OffsetOf(entry));
  return TransactionsOf(rk)
      .SendOffsets(std::move(all), GroupMetadataHandle::Of(cgmetadata).member, timeout_ms)
      .ToCaller();
}

}  // extern "C"
}  // namespace inlog::internal::rdkafka
