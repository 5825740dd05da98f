// Creates the engine's implementations of Producer, Consumer, ShareConsumer and Admin.
#pragma once

#include <memory>

#include "client/client.h"

namespace inlog::internal {

absl::StatusOr<std::unique_ptr<Producer>> MakeProducer(const Client& client,
                                                       ProducerOptions options,
                                                       const IdClaim& claim = {});
absl::StatusOr<std::unique_ptr<Consumer>> MakeConsumer(const Client& client,
                                                       ConsumerOptions options);
absl::StatusOr<std::unique_ptr<ShareConsumer>> MakeShareConsumer(
    const Client& client, const ShareConsumerOptions& options);
std::unique_ptr<Admin> MakeAdmin(const Client& client);

// Makes every producer refuse further Sends, and waits until the accepted Sends have an outcome.
// Returns a failure that neither a Flush nor a callback has reported, if there is one.
absl::Status DrainProducers(Core& core);

}  // namespace inlog::internal
