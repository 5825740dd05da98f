#include "notifications.h"

#include <filesystem>
#include <fstream>
#include <iostream>

namespace shop {
namespace {

// Throws if it fails, and the listener tries again. It does not sync, so a power cut can take a
// mail.
void WriteMail(const std::filesystem::path& outbox, const OrderEvent& event) {
  const Order& order = event.value;
  const std::string name = "order-" + std::to_string(order.id);
  std::ofstream draft;
  draft.exceptions(std::ios::failbit | std::ios::badbit);
  draft.open(outbox / (name + ".draft"));
  draft << "To: " << (event.key ? "customer " + std::to_string(*event.key) : "guest") << "\n\n"
        << "Thank you for ordering " << order.quantity << " x " << order.product << ".\n";
  draft.close();
  std::filesystem::rename(outbox / (name + ".draft"), outbox / (name + ".txt"));
}

}  // namespace

absl::StatusOr<std::unique_ptr<inlog::Listener>> StartNotifications(inlog::Cluster& cluster,
                                                                    std::filesystem::path outbox) {
  const auto notify = [outbox = std::move(outbox)](const OrderEvent& event) {
    WriteMail(outbox, event);
    return absl::OkStatus();
  };
  return inlog::Listener::Start(
      cluster,
      {
          .group = "notifications",
          .topics = {OrderEvents().name()},
          .concurrency = 3,
          .on_record = inlog::Decoding(OrderEvents(), notify),
          .on_failure = [](const auto& failure) { std::cerr << failure.ToString() + "\n"; },
      });
}

}  // namespace shop
