#include "controller/scrubber.h"

#include <algorithm>

#include "base/check.h"
#include "broker/healing.h"

namespace inlog::internal {
namespace {

// Checks one broker's logs in small steps, on the broker's maintenance thread. The timer for its
// next step owns it, so it ends when that thread stops.
class Scrubber {
 public:
  Scrubber(ClusterState& cluster, BrokerId broker)
      : cluster_(cluster),
        broker_(broker),
        worker_(cluster.brokers.Find(broker)->services().maintenance) {}

  static void Schedule(std::unique_ptr<Scrubber> self, absl::Duration delay) {
    const Instant when = self->cluster_.env.scheduler->Now() + delay;
    Worker& worker = self->worker_;
    worker.PostAt(when, [held = std::move(self)]() mutable {
      const absl::Duration pause = held->Step();
      Schedule(std::move(held), pause);
    });
  }

 private:
  // Returns how long to pause.
  absl::Duration Step() {
    constexpr size_t kStepBytes = size_t{1} << 20;
    if (left_.empty()) {
      const Partitions all = cluster_.AllPartitions(broker_);
      left_.assign(all.begin(), all.end());
      // Start at a random partition, so that every log is checked eventually even if the process
      // never runs for a whole pass.
      const auto first =
          static_cast<std::ptrdiff_t>(cluster_.env.scheduler->Random() % (left_.size() + 1));
      std::rotate(left_.begin(), left_.begin() + first, left_.end());
    }
    size_t bytes = 0;
    while (!left_.empty() && bytes == 0) {
      const std::shared_ptr<Partition> partition = left_.back().lock();
      const std::shared_ptr<Replica> replica =
          partition == nullptr ? nullptr : partition->ReplicaOn(broker_);
      absl::Status reported;
      if (replica != nullptr)
        bytes = ScrubSome(*partition, replica, offset_, kStepBytes, reported).value_or(0);
      if (bytes > 0) break;
      left_.pop_back();
      offset_ = 0;
    }
    if (left_.empty()) return cluster_.options.scrub_interval;
    return absl::Seconds(static_cast<double>(bytes) /
                         static_cast<double>(cluster_.options.scrub_bytes_per_second));
  }

  ClusterState& cluster_;
  const BrokerId broker_;
  Worker& worker_;
  std::vector<std::weak_ptr<Partition>> left_;
  Offset offset_ = 0;
};

}  // namespace

void StartScrubbing(ClusterState& cluster, BrokerId broker) {
  INLOG_CHECK(cluster.brokers.Find(broker) != nullptr);
  if (cluster.options.scrub_interval == absl::InfiniteDuration()) return;
  Scrubber::Schedule(std::make_unique<Scrubber>(cluster, broker),
                     std::min(cluster.options.scrub_interval, absl::Minutes(10)));
}

}  // namespace inlog::internal
