// The same interfaces on a real Apache Kafka cluster, through librdkafka. Link inlog::kafka.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "inlog/cluster.h"
#include "inlog/event.h"

namespace inlog::kafka {

struct ConnectOptions {
  // How long a call waits for the cluster before it fails with kTimedOut. Once its topic is known,
  // a write uses ProducerOptions::delivery_timeout instead.
  absl::Duration timeout = absl::Seconds(30);
  // If true, Connect does not wait for an answer from the cluster, so the cluster may be down.
  bool lazy = false;
  // Where Runtime::OpenStore keeps its stores. If empty, OpenStore fails with kMisuse.
  std::string stores_directory{};
  // Gets the failures that no call can return: kSendFailed and kCallbackFailed. Runs on a callback
  // thread, for as long as the cluster or any of its producers and consumers exists.
  std::function<void(const Event&)> on_event{};
};

// `settings` are librdkafka properties for every client, and must include "bootstrap.servers". They
// take precedence over the options of producers and consumers, except where that would break a
// contract; docs/kafka.md lists those. No error message contains a secret from the settings, and
// nothing is printed.
//
// The interfaces keep their contracts, except as docs/kafka.md lists. What Kafka or librdkafka
// cannot do fails with kUnsupported. Destroying the cluster ends the waits and joins the tasks of
// its runtime, but its producers and consumers keep working.
absl::StatusOr<std::unique_ptr<Cluster>> Connect(const Settings& settings,
                                                 const ConnectOptions& options = {});

}  // namespace inlog::kafka
