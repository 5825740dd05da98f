#pragma once

#include <atomic>
#include <vector>

#include "rdkafka/event.h"

namespace inlog::internal::rdkafka {

// What counts against a producer's limits: each message from produce() until its report is served.
// A report shares it, because the application may destroy a report after the client.
struct OutboxUsage {
  // Call `released.Notify()` after one or more of these.
  void Release(const Message& message) {
    bytes.fetch_sub(static_cast<int64_t>(message.fields.len), std::memory_order_relaxed);
    messages.fetch_sub(1);
  }

  std::atomic<int64_t> messages{0};
  std::atomic<int64_t> bytes{0};
  Signal released{"produced messages to be delivered"};
};

// The outcome of messages that all have the same error, or none.
class DeliveryReport final : public Event {
 public:
  DeliveryReport(Client& owner, std::shared_ptr<OutboxUsage> usage,
                 std::vector<Message::Owned> messages);
  ~DeliveryReport() override;

  bool Serve() override;
  std::span<const Message::Owned> messages() const override {
    return std::span(messages_).subspan(given_);
  }
  void SkipMessages(size_t count) override { given_ += count; }
  const Message* subject() const override { return messages_.back().get(); }

 private:
  const std::shared_ptr<OutboxUsage> usage_;
  // Those that a callback has served are null.
  std::vector<Message::Owned> messages_;
  size_t given_ = 0;
};

}  // namespace inlog::internal::rdkafka
