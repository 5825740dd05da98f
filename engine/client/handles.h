// The implementations of the public interfaces.
#pragma once

#include <memory>

#include "client/client.h"

namespace inlog::internal {

absl::StatusOr<std::unique_ptr<Producer>> MakeProducer(const Client& client,
                                                       ProducerOptions options);
absl::StatusOr<std::unique_ptr<Consumer>> MakeConsumer(const Client& client,
                                                       ConsumerOptions options);
std::unique_ptr<Admin> MakeAdmin(const Client& client);

// Refuses further Sends, and waits for the outcome of the rest. Returns a failure that nobody has
// heard of.
absl::Status DrainProducers(Core& core);

}  // namespace inlog::internal
