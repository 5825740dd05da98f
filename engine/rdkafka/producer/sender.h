#pragma once

#include <map>
#include <set>

#include "rdkafka/lazy_task.h"
#include "rdkafka/producer/outbox.h"
#include "rdkafka/producer/transactions.h"

namespace inlog::internal::rdkafka {

// The task that writes a client's messages. It works in rounds: it sends all that is due through an
// inlog Producer, waits for the outcomes, and gives each message back as finished or to be retried.
// Start and Stop are for other threads, and the rest is the task's own.
class Sender {
 public:
  Sender(Client& client, Outbox& outbox, Transactions& transactions);

  void Start() {
    task_.Start(client_, "rdk:send", [this] { Run(); });
  }
  // Finishes the round in progress.
  void Stop() {
    outbox_.Stop();
    task_.Join();
  }

 private:
  // A partition, or with RD_KAFKA_PARTITION_UA a whole topic.
  using Destination = std::pair<const Topic*, int32_t>;
  // What the callback of a Send has got, if it has run.
  using SendResult = std::optional<absl::StatusOr<Receipt>>;

  void Run();
  // Each of these leaves the outcome in the messages or in `results_`. Route returns whether to
  // send the message.
  void Write(const Messages& messages);
  bool Route(Message& message, Cluster& cluster);
  void Send(Message& message, const std::shared_ptr<Cluster>& cluster, SendResult& result);
  // For messages that fit into one batch. As on Kafka, they are stored or refused together.
  void Append(const std::vector<Message*>& batch, const std::shared_ptr<Cluster>& cluster);
  void HoldBack(Message& message, int32_t partition, const absl::Status& why);

  absl::Status Describe(Topic& topic, Cluster& cluster);
  absl::StatusOr<Producer*> ProducerFor(const Topic& topic,
                                        const std::shared_ptr<Cluster>& cluster);
  // Returns the messages that must be tried again.
  Messages ReportFinished(Messages messages);
  // Returns false if the message must be tried again. Otherwise fills in its report.
  bool Finish(Message& message);
  bool MayRetry(const Message& message) const;

  Client& client_;
  Outbox& outbox_;
  Transactions& transactions_;
  const bool is_idempotent_;
  const bool must_be_gapless_;
  const int64_t retries_max_;
  const absl::Duration propagation_max_;
  const int64_t refresh_nanos_;
  const bool counts_traffic_;

  Instant round_started_;
  // One for each message of the round. The callbacks' thread writes here, so that the messages
  // need not pass through its cache.
  std::vector<SendResult> results_;
  // Where a message waits to be retried. Later messages must not overtake it.
  std::map<Destination, absl::Status> held_back_;
  // The topics that were described in this round, and those that do not exist, with the time since.
  std::set<const Topic*> described_;
  std::map<const Topic*, Instant> missing_since_;
  // The producers belong to this cluster. There is one for each codec.
  std::shared_ptr<Cluster> cluster_;
  std::map<Compression, std::shared_ptr<Producer>> producers_;
  LazyTask task_;
};

}  // namespace inlog::internal::rdkafka
