#pragma once

#include "rdkafka/producer/outbox.h"
#include "rdkafka/producer/sender.h"
#include "rdkafka/producer/transactions.h"

namespace inlog::internal::rdkafka {

// A message waits in the Outbox until the Sender writes it. Then the Outbox reports it.
struct ProducerParts {
  explicit ProducerParts(Client& client)
      : outbox(client), transactions(client, outbox), sender(client, outbox, transactions) {}

  Outbox outbox;
  Transactions transactions;
  Sender sender;
};

}  // namespace inlog::internal::rdkafka
