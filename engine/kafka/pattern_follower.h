// Finds the topics of a pattern subscription. librdkafka's own patterns have another syntax, and
// also match Kafka's internal topics.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "coordinator/subscription.h"
#include "kafka/connection.h"

namespace inlog::internal::kafka {

// Looks for new topics on a thread of its own, so that no poll waits for that. `connection` must
// outlive it.
class PatternFollower {
 public:
  using Topics = std::vector<std::string>;

  // Sorted.
  static absl::StatusOr<Topics> Matching(const Connection& connection, const Subscription& pattern);

  // `subscribe` gets all topics that match, whenever one of them is not among the `known`.
  PatternFollower(const Connection& connection, Subscription pattern, Topics known,
                  std::function<absl::Status(const Topics&)> subscribe);
  absl::Status Start();

 private:
  void LookLater();
  void Look();

  const Connection& connection_;
  const Subscription pattern_;
  const std::function<absl::Status(const Topics&)> subscribe_;
  const absl::Duration interval_;
  Topics known_;
  Worker worker_{connection_.shared_scheduler()};
};

}  // namespace inlog::internal::kafka
