// What an application needs from a set of brokers, wherever they run.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "inlog/admin.h"
#include "inlog/consumer.h"
#include "inlog/producer.h"
#include "inlog/runtime.h"
#include "inlog/share_consumer.h"

namespace inlog {

// Implemented by the embedded Engine and by kafka::Connect, so code that takes a Cluster runs on
// either. Safe to call from any thread.
class Cluster {
 public:
  virtual ~Cluster() = default;

  // Producers and consumers may outlive the cluster.
  absl::StatusOr<std::unique_ptr<Producer>> NewProducer() { return NewProducer({}); }
  virtual absl::StatusOr<std::unique_ptr<Producer>> NewProducer(ProducerOptions options) = 0;
  absl::StatusOr<std::unique_ptr<Consumer>> NewConsumer() { return NewConsumer({}); }
  virtual absl::StatusOr<std::unique_ptr<Consumer>> NewConsumer(ConsumerOptions options) = 0;
  // On Kafka this fails with kUnsupported.
  virtual absl::StatusOr<std::unique_ptr<ShareConsumer>> NewShareConsumer(
      const ShareConsumerOptions& options);

  // Both references are valid for as long as the cluster lives.
  virtual Admin& admin() = 0;
  virtual Runtime& runtime() = 0;
};

}  // namespace inlog
