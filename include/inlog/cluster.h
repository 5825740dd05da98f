// What an application needs from a set of brokers, wherever they run.
#pragma once

#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "inlog/admin.h"
#include "inlog/consumer.h"
#include "inlog/key_query.h"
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

  // Returns the records of one key, in the query's direction. The topic needs key.index=true, or
  // the call fails with kMisuse. On Kafka it fails with kUnsupported.
  //
  // The result has every record that was acknowledged with Acks::kAll before the call, and no
  // record of an aborted or open transaction. The call waits for a transaction only if the key also
  // has a later record, because the result would otherwise have a hole. A read-only engine returns
  // what its read_committed consumers can see.
  //
  // Fails with kCorruption if damage may hide a record of the key. UnreadableRange(status) says
  // where the damage is.
  virtual Result<Records> ReadKey(const KeyQuery& query);
  // The key's newest record, which may be a tombstone. The result is empty if the key has none.
  Result<Records> ReadLatest(std::string_view topic, std::string_view key) {
    return ReadKey({.topic = topic, .key = key, .direction = Direction::kBackward, .limit = 1});
  }

  // Both references are valid for as long as the cluster lives.
  virtual Admin& admin() = 0;
  virtual Runtime& runtime() = 0;
};

}  // namespace inlog
