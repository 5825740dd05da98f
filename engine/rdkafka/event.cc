#include "rdkafka/event.h"

#include "rdkafka/client.h"

namespace inlog::internal::rdkafka {
namespace {

void ServeError(Client& client, const Failure& failure) {
  const Callbacks& callbacks = client.conf().callbacks;
  // Python and others tell a fatal error by this code, and then ask for its cause.
  const Code code = failure.kind == Failure::Kind::kFatal ? RD_KAFKA_RESP_ERR__FATAL : failure.code;
  if (callbacks.error != nullptr)
    return callbacks.error(client.handle(), code, failure.text.c_str(), callbacks.opaque);
  if (code != RD_KAFKA_RESP_ERR__PARTITION_EOF) client.log().Write(LOG_ERR, "ERROR", failure.text);
}

Failure FailureOf(const rd_kafka_message_t& fields) {
  if (fields.err == kNoError) return {};
  return {fields.err, rd_kafka_message_errstr(&fields),
          fields.err == RD_KAFKA_RESP_ERR__FATAL ? Failure::Kind::kFatal : Failure::Kind::kPlain};
}

}  // namespace

bool ErrorEvent::Serve() {
  ServeError(client, failure);
  return true;
}

MessageEvent::MessageEvent(Client& owner, Message::Owned message)
    : Event(owner, message->fields.err == kNoError ? RD_KAFKA_EVENT_FETCH : RD_KAFKA_EVENT_ERROR,
            message->fields.err == kNoError ? "Fetch" : "Error", FailureOf(message->fields)),
      message_(std::move(message)) {}

bool MessageEvent::Serve() {
  const Callbacks& callbacks = client.conf().callbacks;
  if (failure.failed()) {
    ServeError(client, failure);
  } else {
    callbacks.consume(&message_->fields, callbacks.opaque);
  }
  return true;
}

extern "C" {

rd_kafka_event_type_t rd_kafka_event_type(const rd_kafka_event_t* rkev) {
  return rkev != nullptr ? Event::Of(rkev).type : RD_KAFKA_EVENT_NONE;
}
const char* rd_kafka_event_name(const rd_kafka_event_t* rkev) {
  return rkev != nullptr ? Event::Of(rkev).name : "(NONE)";
}
void rd_kafka_event_destroy(rd_kafka_event_t* rkev) {
  if (rkev != nullptr) delete &Event::Of(rkev);
}
void* rd_kafka_event_opaque(rd_kafka_event_t* rkev) { return Event::Of(rkev).opaque; }

Code rd_kafka_event_error(rd_kafka_event_t* rkev) {
  const Failure& failure = Event::Of(rkev).failure;
  return failure.kind == Failure::Kind::kFatal ? RD_KAFKA_RESP_ERR__FATAL : failure.code;
}
const char* rd_kafka_event_error_string(rd_kafka_event_t* rkev) {
  return rd_kafka_error_string(Event::Of(rkev).failure.handle());
}
int rd_kafka_event_error_is_fatal(rd_kafka_event_t* rkev) {
  return Event::Of(rkev).failure.kind == Failure::Kind::kFatal;
}

size_t rd_kafka_event_message_count(rd_kafka_event_t* rkev) {
  return Event::Of(rkev).messages().size();
}
size_t rd_kafka_event_message_array(rd_kafka_event_t* rkev, const rd_kafka_message_t** rkmessages,
                                    size_t size) {
  Event& event = Event::Of(rkev);
  const std::span<const Message::Owned> messages = event.messages();
  const size_t count = std::min(size, messages.size());
  for (size_t i = 0; i < count; ++i) rkmessages[i] = &messages[i]->fields;
  event.SkipMessages(count);
  return count;
}
const rd_kafka_message_t* rd_kafka_event_message_next(rd_kafka_event_t* rkev) {
  const rd_kafka_message_t* next = nullptr;
  rd_kafka_event_message_array(rkev, &next, 1);
  return next;
}

const char* rd_kafka_event_stats(rd_kafka_event_t* rkev) {
  const Event& event = Event::Of(rkev);
  return event.type == RD_KAFKA_EVENT_STATS ? event.text.c_str() : nullptr;
}
const char* rd_kafka_event_config_string(rd_kafka_event_t* rkev) {
  const Event& event = Event::Of(rkev);
  return event.type == RD_KAFKA_EVENT_OAUTHBEARER_TOKEN_REFRESH ? event.text.c_str() : nullptr;
}

rd_kafka_topic_partition_list_t* rd_kafka_event_topic_partition_list(rd_kafka_event_t* rkev) {
  return Event::Of(rkev).partitions.get();
}
ListEntry* rd_kafka_event_topic_partition(rd_kafka_event_t* rkev) {
  const Message* const subject = Event::Of(rkev).subject();
  if (subject == nullptr || subject->fields.rkt == nullptr) return nullptr;
  auto* const entry = new ListEntry{};
  entry->topic = MallocCopy(subject->topic().name());
  entry->partition = subject->fields.partition;
  entry->offset = subject->fields.offset;
  entry->err = subject->fields.err;
  return entry;
}

}  // extern "C"
}  // namespace inlog::internal::rdkafka
