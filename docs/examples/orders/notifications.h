#pragma once

#include <filesystem>
#include <memory>

#include "orders.h"

namespace shop {

// Writes `order-<id>.txt` for each order into `outbox`, an existing directory. An order that comes
// again after a crash replaces its own file, so there is one for each.
absl::StatusOr<std::unique_ptr<inlog::Listener>> StartNotifications(inlog::Cluster& cluster,
                                                                    std::filesystem::path outbox);

}  // namespace shop
