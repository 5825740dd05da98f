// The order service's topic: all that its consumers need to know of it.
#pragma once

#include <inlog/inlog.h>

#include <cstdint>
#include <optional>
#include <string>

namespace shop {

struct Order {
  int64_t id = 0;
  std::string product;
  int32_t quantity = 0;

  bool operator==(const Order&) const = default;
};

// Null for a guest, whose orders need not stay in order.
using CustomerId = std::optional<int32_t>;
using OrderEvent = inlog::TypedRecord<CustomerId, Order>;

// Orders as JSON, keyed by their customer.
inlog::TypedTopic<CustomerId, Order> OrderEvents();

// For every start of the service.
absl::Status DeclareOrderEvents(inlog::Admin& admin);

}  // namespace shop
