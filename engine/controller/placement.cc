#include "controller/placement.h"

#include <algorithm>

#include "base/check.h"

namespace inlog::internal {

BrokerIds PlaceReplicas(size_t index, size_t count, const BrokerIds& running,
                        const BrokerIds& stopped) {
  const size_t brokers = running.size();
  INLOG_CHECK(brokers > 0 && count <= brokers + stopped.size());
  BrokerIds replicas{running[index % brokers]};
  for (size_t i = 0; replicas.size() < std::min(count, brokers); ++i) {
    replicas.push_back(running[(index + 1 + (((index / brokers) + i) % (brokers - 1))) % brokers]);
  }
  for (size_t i = 0; replicas.size() < count; ++i)
    replicas.push_back(stopped[(index + i) % stopped.size()]);
  return replicas;
}

BrokerIds ResizeReplicas(BrokerIds replicas, size_t count, const BrokerIds& in_sync,
                         std::map<BrokerId, size_t>& loads) {
  INLOG_CHECK(count > 0);
  while (replicas.size() < count) {
    const auto lightest =
        std::min_element(loads.begin(), loads.end(), [&](const auto& a, const auto& b) {
          return std::pair(Contains(replicas, a.first), a.second) <
                 std::pair(Contains(replicas, b.first), b.second);
        });
    INLOG_CHECK(!Contains(replicas, lightest->first));
    replicas.push_back(lightest->first);
    ++lightest->second;
  }
  while (replicas.size() > count) {
    const auto cost = [&](BrokerId broker) {
      return std::tuple(!Contains(in_sync, broker), broker != replicas.front(), loads[broker]);
    };
    const auto dropped =
        std::max_element(replicas.begin(), replicas.end(),
                         [&](BrokerId a, BrokerId b) { return cost(a) < cost(b); });
    --loads[*dropped];
    replicas.erase(dropped);
  }
  return replicas;
}

}  // namespace inlog::internal
