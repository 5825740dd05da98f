#include "rdkafka/producer/delivery_report.h"

#include "rdkafka/client.h"

namespace inlog::internal::rdkafka {

DeliveryReport::DeliveryReport(Client& owner, std::shared_ptr<OutboxUsage> usage,
                               std::vector<Message::Owned> messages)
    : Event(owner, RD_KAFKA_EVENT_DR, "DeliveryReport",
            {messages.front()->fields.err, std::string(messages.front()->outcome.message())}),
      usage_(std::move(usage)),
      messages_(std::move(messages)) {}

DeliveryReport::~DeliveryReport() {
  for (const Message::Owned& message : messages_) {
    if (message != nullptr) usage_->Release(*message);
  }
  usage_->released.Notify();
}

bool DeliveryReport::Serve() {
  const Callbacks& callbacks = client.conf().callbacks;
  while (given_ < messages_.size() && !yield_requested) {
    PrefetchAhead(messages_, given_);
    // If the callback throws, the destructor releases the message.
    Message::Owned& message = messages_[given_++];
    const rd_kafka_message_t& fields = message->fields;
    if (callbacks.delivery != nullptr) {
      callbacks.delivery(client.handle(), &fields, callbacks.opaque);
    } else if (callbacks.legacy_delivery != nullptr) {
      callbacks.legacy_delivery(client.handle(), fields.payload, fields.len, fields.err,
                                callbacks.opaque, fields._private);
    }
    usage_->Release(*message);
    message.reset();
  }
  if (given_ == messages_.size()) return true;
  usage_->released.Notify();
  return false;
}

}  // namespace inlog::internal::rdkafka
