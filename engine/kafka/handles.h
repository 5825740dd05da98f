// The implementations of the public interfaces.
#pragma once

#include <memory>

#include "kafka/connection.h"

namespace inlog::internal::kafka {

absl::StatusOr<std::unique_ptr<Producer>> MakeProducer(
    const std::shared_ptr<Connection>& connection, const ProducerOptions& options);
absl::StatusOr<std::unique_ptr<Consumer>> MakeConsumer(
    const std::shared_ptr<Connection>& connection, const ConsumerOptions& options);
std::unique_ptr<Admin> MakeAdmin(const std::shared_ptr<Connection>& connection);

}  // namespace inlog::internal::kafka
