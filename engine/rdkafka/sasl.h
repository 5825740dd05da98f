// A directory needs no credentials, so they are accepted and ignored.
#pragma once

#include "rdkafka/client.h"

namespace inlog::internal::rdkafka {

// If the client is configured for OAUTHBEARER, asks the application for a token, once. Some clients
// wait for that request before they go on.
void AskForToken(Client& client);

}  // namespace inlog::internal::rdkafka
