// What bootstrap.servers leads to.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "inlog/cluster.h"
#include "rdkafka/abi.h"

namespace inlog::internal::rdkafka {

// What a Kafka broker's own configuration would say. docs/librdkafka.md lists the names.
struct BrokerSettings {
  // `query` has the form "name=value&name=value".
  static absl::StatusOr<BrokerSettings> Parse(std::string_view query);

  // Creates a topic on its first use. `name` must be valid.
  absl::Status CreateTopic(Cluster& cluster, const std::string& name) const;

  // As EngineOptions::brokers.
  int32_t brokers = 0;
  bool creates_topics = true;
  // The partitions, replicas and settings of a topic that is created without them.
  TopicSpec topic_defaults{};
  absl::Duration transaction_timeout_max = absl::Minutes(15);
};

// A place where a cluster can be found.
struct Endpoint {
  // Returns the cluster as it is now. It may take as long as opening a directory.
  std::function<absl::StatusOr<std::shared_ptr<Cluster>>()> connect;
  BrokerSettings settings{};
  // The next two are set only by the testing kit.
  std::shared_ptr<Scheduler> scheduler{};
  // Whether the test has killed the program that uses the endpoint.
  std::function<bool()> is_killed{};
};

// An address that leads nowhere gives an endpoint whose connect fails, and says why.
Endpoint FindEndpoint(std::string_view address);

// Returns an address for `endpoint`, which is valid until it is passed to WithdrawEndpoint.
std::string PublishEndpoint(Endpoint endpoint);
void WithdrawEndpoint(const std::string& address);

}  // namespace inlog::internal::rdkafka
