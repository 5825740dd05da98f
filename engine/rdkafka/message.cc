#include "rdkafka/message.h"

#include <new>
#include <utility>

#include "rdkafka/topic.h"

namespace inlog::internal::rdkafka {
namespace {

static_assert(std::is_standard_layout_v<Message>);

// Clients make messages of their own for errors and timeouts. Those have no topic, and no hidden
// part. Then this returns null.
Message* HiddenPart(const rd_kafka_message_t* fields) {
  return fields->rkt != nullptr ? &Message::Of(fields) : nullptr;
}

}  // namespace

void Message::Deleter::operator()(Message* message) const {
  if (message->frees_payload) std::free(message->fields.payload);
  delete message->headers;
  message->~Message();
  ::operator delete(message);
}

Message::Owned Message::Make(Topic* topic, int32_t partition, NullableBytes key,
                             NullableBytes value, bool copy_value) {
  const size_t key_size = key ? key->size() : 0;
  const size_t value_size = value ? value->size() : 0;
  // The zero after the value protects the many programs that print it as a string.
  void* const memory =
      ::operator new(sizeof(Message) + key_size + (copy_value ? value_size : 0) + 1);
  Owned message(new (memory) Message());
  rd_kafka_message_t& fields = message->fields;
  fields.rkt = topic != nullptr ? topic->handle() : nullptr;
  fields.partition = partition;
  fields.offset = RD_KAFKA_OFFSET_INVALID;
  char* next = static_cast<char*>(memory) + sizeof(Message);
  if (key) fields.key = std::exchange(next, next + key->copy(next, key_size));
  fields.key_len = key_size;
  if (value && !copy_value) fields.payload = const_cast<char*>(value->data());
  if (value && copy_value)
    fields.payload = std::exchange(next, next + value->copy(next, value_size));
  fields.len = value_size;
  *next = '\0';
  return message;
}

Message::Owned Message::MakeError(Topic* topic, int32_t partition, Offset offset,
                                  const Failure& failure) {
  Owned message = Make(topic, partition, std::nullopt, failure.text);
  message->fields.err = failure.code;
  message->fields.offset = offset;
  return message;
}

Topic& Message::topic() const { return Topic::Of(fields.rkt); }

extern "C" {

void rd_kafka_message_destroy(rd_kafka_message_t* rkmessage) {
  if (rkmessage != nullptr) Message::Deleter()(&Message::Of(rkmessage));
}

const char* rd_kafka_message_errstr(const rd_kafka_message_t* rkmessage) {
  if (rkmessage->err == kNoError) return nullptr;
  // A message that a client made has no payload.
  if (rkmessage->payload == nullptr || Message::Of(rkmessage).is_produced)
    return rd_kafka_err2str(rkmessage->err);
  return static_cast<const char*>(rkmessage->payload);
}

int64_t rd_kafka_message_timestamp(const rd_kafka_message_t* rkmessage,
                                   rd_kafka_timestamp_type_t* tstype) {
  const Message* const message = rkmessage->err == kNoError ? HiddenPart(rkmessage) : nullptr;
  if (tstype != nullptr)
    *tstype = message != nullptr ? message->timestamp_type : RD_KAFKA_TIMESTAMP_NOT_AVAILABLE;
  return message != nullptr ? message->timestamp_ms : -1;
}

int64_t rd_kafka_message_latency(const rd_kafka_message_t* rkmessage) {
  const Message* const message = HiddenPart(rkmessage);
  if (message == nullptr || message->finished_at == Instant()) return -1;
  return absl::ToInt64Microseconds(message->finished_at - message->produced_at);
}

// The engine does not say which broker served a record.
int32_t rd_kafka_message_broker_id(const rd_kafka_message_t* /*rkmessage*/) { return -1; }

rd_kafka_msg_status_t rd_kafka_message_status(const rd_kafka_message_t* rkmessage) {
  const Message* const message = HiddenPart(rkmessage);
  return message != nullptr ? message->status : RD_KAFKA_MSG_STATUS_NOT_PERSISTED;
}

Code rd_kafka_message_headers(const rd_kafka_message_t* rkmessage, rd_kafka_headers_t** hdrsp) {
  const Message* const message = HiddenPart(rkmessage);
  if (message == nullptr || message->headers == nullptr) return RD_KAFKA_RESP_ERR__NOENT;
  *hdrsp = message->headers->handle();
  return kNoError;
}

Code rd_kafka_message_detach_headers(rd_kafka_message_t* rkmessage, rd_kafka_headers_t** hdrsp) {
  const Code found = rd_kafka_message_headers(rkmessage, hdrsp);
  if (found != kNoError) return found;
  // A consumed message can give its headers again. The copy shares the entries, so it costs little.
  Message& message = Message::Of(rkmessage);
  message.headers = message.is_produced ? nullptr : new Headers(*message.headers);
  return found;
}

void rd_kafka_message_set_headers(rd_kafka_message_t* rkmessage, rd_kafka_headers_t* hdrs) {
  Headers* const given = hdrs != nullptr ? &Headers::Of(hdrs) : nullptr;
  Headers* const before = std::exchange(Message::Of(rkmessage).headers, given);
  if (before != given) delete before;
}

#if RD_KAFKA_VERSION >= 0x02010000
int32_t rd_kafka_message_leader_epoch(const rd_kafka_message_t* rkmessage) {
  const Message* const message = HiddenPart(rkmessage);
  return message != nullptr ? message->leader_epoch : kNoEpoch;
}
#endif

#if RD_KAFKA_VERSION >= 0x02050000
const char* rd_kafka_message_produce_errstr(const rd_kafka_message_t* rkmessage) {
  return rd_kafka_message_errstr(rkmessage);
}
#endif

}  // extern "C"
}  // namespace inlog::internal::rdkafka
