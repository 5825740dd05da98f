#include "orders.h"

#include <inlog/json.h>

namespace shop {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Order, id, product, quantity)

inlog::TypedTopic<CustomerId, Order> OrderEvents() {
  return inlog::TypedTopic("order-events", inlog::Nullable(inlog::IntegerSerde<int32_t>()),
                           inlog::JsonSerde<Order>());
}

absl::Status DeclareOrderEvents(inlog::Admin& admin) {
  return admin.CreateTopicIfAbsent({.name = OrderEvents().name(), .partitions = 3});
}

}  // namespace shop
