// The same interfaces on a real Apache Kafka cluster, through librdkafka. Link inlog::kafka.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "inlog/cluster.h"

namespace inlog::kafka {

struct ConnectOptions {
  // How long a call waits for the cluster before it fails with kTimedOut. Writes go by
  // ProducerOptions::delivery_timeout, once their topic is known.
  absl::Duration timeout = absl::Seconds(30);
  // Connect does not wait to hear from the cluster, which may then be down.
  bool lazy = false;
  // Where Runtime::OpenStore keeps its stores. Empty: it has none.
  std::string stores_directory{};
};

// `settings` are librdkafka's, for every client, and must have "bootstrap.servers". They take
// precedence over the options of producers and consumers. No error repeats a secret among them, and
// nothing is printed.
//
// The contracts are those of the interfaces, but for what docs/kafka.md lists. What Kafka or
// librdkafka cannot do fails with kUnsupported. Destroying the cluster ends the waits and joins the
// tasks of its runtime; its producers and consumers go on working.
absl::StatusOr<std::unique_ptr<Cluster>> Connect(const Settings& settings,
                                                 const ConnectOptions& options = {});

}  // namespace inlog::kafka
