#pragma once

#include <memory>

#include "rdkafka/message.h"
#include "rdkafka/partition_list.h"

namespace inlog::internal::rdkafka {

class Client;

// Something that a queue holds for the application. A poll either serves the event, which runs the
// application's callback, or returns it as an rd_kafka_event_t. Each kind is a subclass.
class Event : public Opaque<Event, rd_kafka_event_t> {
 public:
  // `name` is a string literal.
  Event(Client& owner, rd_kafka_event_type_t event_type, const char* event_name, Failure error = {})
      : client(owner), type(event_type), name(event_name), failure(std::move(error)) {}
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  virtual ~Event() = default;

  // Runs once a poll has taken the event, with no lock held. False drops the event as outdated.
  virtual bool Prepare() { return true; }
  // Returns false if a callback yielded before the event was finished. The rest is served later.
  virtual bool Serve() { return true; }
  // For a consumer's error, which the calls that return messages return as a message.
  virtual Message::Owned ReleaseMessage() { return nullptr; }

  // The messages that the application has not been given yet. The event owns them.
  virtual std::span<const Message::Owned> messages() const { return {}; }
  virtual void SkipMessages(size_t /*count*/) {}
  // The message that says which partition the event is about. May be null.
  virtual const Message* subject() const { return nullptr; }

  Client& client;
  const rd_kafka_event_type_t type;
  const char* const name;
  Failure failure;
  // The text of a log line, of statistics or of a configuration.
  std::string text;
  PartitionList partitions;
  void* opaque = nullptr;
};

// An error of the whole client.
class ErrorEvent final : public Event {
 public:
  ErrorEvent(Client& owner, Failure error)
      : Event(owner, RD_KAFKA_EVENT_ERROR, "Error", std::move(error)) {}

  bool Serve() override;
};

// A fetched message, or a consumer's error.
class MessageEvent final : public Event {
 public:
  MessageEvent(Client& owner, Message::Owned message);

  bool Serve() override;
  Message::Owned ReleaseMessage() override { return std::move(message_); }
  std::span<const Message::Owned> messages() const override {
    return {&message_, given_ || failure.failed() ? 0U : 1U};
  }
  void SkipMessages(size_t count) override { given_ |= count != 0; }
  const Message* subject() const override { return message_.get(); }

 private:
  Message::Owned message_;
  bool given_ = false;
};

// rd_kafka_yield() sets this, to end the poll that its thread is in.
inline constinit thread_local bool yield_requested = false;

}  // namespace inlog::internal::rdkafka
