// The assignors that come with inlog, and the check that any assignor's result must pass.
#include "coordinator/assignors.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/errors.h"

namespace inlog {
namespace {

// For each topic, the indexes of its subscribers, in ascending order.
std::map<std::string, std::vector<size_t>> Subscribers(const AssignorInput& input) {
  std::map<std::string, std::vector<size_t>> subscribers;
  for (size_t member = 0; member < input.members.size(); ++member) {
    for (const std::string& topic : input.members[member].topics) {
      if (input.topics.contains(topic)) subscribers[topic].push_back(member);
    }
  }
  return subscribers;
}

// Hands out each partition of the input once.
class Claims {
 public:
  explicit Claims(const AssignorInput& input) {
    for (const auto& [topic, count] : input.topics)
      taken_[topic].resize(static_cast<size_t>(count));
  }

  // Returns false if the partition does not exist, is already taken, or is not in the member's
  // topics.
  bool Take(const TopicPartition& partition, const AssignorInput::Member& member) {
    const auto topic = taken_.find(partition.topic);
    const auto number = static_cast<size_t>(partition.partition);
    if (topic == taken_.end() || number >= topic->second.size() || topic->second[number] ||
        !std::binary_search(member.topics.begin(), member.topics.end(), partition.topic)) {
      return false;
    }
    topic->second[number] = true;
    return true;
  }

  std::vector<TopicPartition> Unclaimed() const {
    std::vector<TopicPartition> unclaimed;
    for (const auto& [topic, taken] : taken_) {
      for (size_t number = 0; number < taken.size(); ++number) {
        if (!taken[number]) unclaimed.push_back({topic, static_cast<int32_t>(number)});
      }
    }
    return unclaimed;
  }

 private:
  std::map<std::string, std::vector<bool>> taken_;
};

// The partitions of all topics that have the same subscribers. Such partitions are interchangeable.
struct StickyPool {
  std::map<size_t, std::vector<TopicPartition>> held;  // Has every subscriber.
  std::vector<TopicPartition> free;

  // Places the free partitions, then evens out `loads`, which count all pools. Returns whether it
  // moved anything.
  bool Balance(std::vector<size_t>& loads) {
    using ByLoad = std::set<std::pair<size_t, size_t>>;
    ByLoad takers;
    ByLoad givers;
    const auto enlist = [&](size_t member) {
      takers.emplace(loads[member], member);
      if (!held[member].empty()) givers.emplace(loads[member], member);
    };
    const auto delist = [&](size_t member) {
      takers.erase({loads[member], member});
      givers.erase({loads[member], member});
    };
    const auto give = [&](TopicPartition partition) {
      const size_t taker = takers.begin()->second;
      delist(taker);
      held[taker].push_back(std::move(partition));
      ++loads[taker];
      enlist(taker);
    };

    for (const auto& [member, partitions] : held) enlist(member);
    bool moved = !free.empty();
    for (TopicPartition& partition : std::exchange(free, {})) give(std::move(partition));
    while (!givers.empty() && givers.rbegin()->first > takers.begin()->first + 1) {
      const size_t giver = givers.rbegin()->second;
      delist(giver);
      TopicPartition partition = std::move(held[giver].back());
      held[giver].pop_back();
      --loads[giver];
      enlist(giver);
      give(std::move(partition));
      moved = true;
    }
    return moved;
  }
};

Assignment AssignSticky(const AssignorInput& input) {
  std::map<std::vector<size_t>, StickyPool> pools;
  std::map<std::string, StickyPool*> pool_of;
  for (const auto& [topic, members] : Subscribers(input)) {
    StickyPool& pool = pools[members];
    pool_of[topic] = &pool;
    for (const size_t member : members) pool.held[member];
  }

  Claims claims(input);
  std::vector<size_t> loads(input.members.size());
  for (size_t member = 0; member < input.members.size(); ++member) {
    for (const TopicPartition& partition : input.members[member].previous) {
      if (!claims.Take(partition, input.members[member])) continue;
      pool_of[partition.topic]->held[member].push_back(partition);
      ++loads[member];
    }
  }
  for (TopicPartition& partition : claims.Unclaimed()) {
    if (StickyPool* pool = pool_of[partition.topic]) pool->free.push_back(std::move(partition));
  }
  // Each move lowers the sum of the squares of the loads, so the loop ends.
  for (bool moved = true; moved;) {
    moved = false;
    for (auto& [members, pool] : pools) moved |= pool.Balance(loads);
    moved &= pools.size() > 1;
  }

  Assignment assignment(input.members.size());
  for (const auto& [members, pool] : pools) {
    for (const auto& [member, partitions] : pool.held) {
      assignment[member].insert(assignment[member].end(), partitions.begin(), partitions.end());
    }
  }
  return assignment;
}

Assignment AssignRanges(const AssignorInput& input) {
  Assignment assignment(input.members.size());
  for (const auto& [topic, members] : Subscribers(input)) {
    const auto count = static_cast<size_t>(input.topics.at(topic));
    int32_t next = 0;
    for (size_t rank = 0; rank < members.size(); ++rank) {
      const size_t share = (count / members.size()) + (rank < count % members.size() ? 1 : 0);
      for (size_t i = 0; i < share; ++i) assignment[members[rank]].push_back({topic, next++});
    }
  }
  return assignment;
}

Assignment AssignRoundRobin(const AssignorInput& input) {
  Assignment assignment(input.members.size());
  size_t first_candidate = 0;
  for (const auto& [topic, members] : Subscribers(input)) {
    for (int32_t number = 0; number < input.topics.at(topic); ++number) {
      const auto next = std::lower_bound(members.begin(), members.end(), first_candidate);
      const size_t member = next == members.end() ? members.front() : *next;
      assignment[member].push_back({topic, number});
      first_candidate = member + 1;
    }
  }
  return assignment;
}

}  // namespace

Assignor StickyAssignor() { return {"sticky", AssignSticky}; }
Assignor RangeAssignor() { return {"range", AssignRanges}; }
Assignor RoundRobinAssignor() { return {"roundrobin", AssignRoundRobin}; }

namespace internal {

std::optional<Assignor> BuiltInAssignor(const std::string& name) {
  for (const Assignor& assignor : {StickyAssignor(), RangeAssignor(), RoundRobinAssignor()}) {
    if (assignor.name == name) return assignor;
  }
  return std::nullopt;
}

std::optional<std::string> AssignmentProblem(const AssignorInput& input,
                                             const Assignment& assignment) {
  if (assignment.size() != input.members.size()) {
    return internal::Formatted("returned %d lists for %d members", assignment.size(),
                               input.members.size());
  }
  Claims claims(input);
  for (size_t member = 0; member < assignment.size(); ++member) {
    for (const TopicPartition& partition : assignment[member]) {
      if (claims.Take(partition, input.members[member])) continue;
      return internal::Formatted("gave out %s twice, or to a member that does not subscribe to it",
                                 Quoted(partition.ToString()));
    }
  }
  const std::vector<TopicPartition> unclaimed = claims.Unclaimed();
  if (!unclaimed.empty()) return "gave " + unclaimed.front().ToString() + " to nobody";
  return std::nullopt;
}

}  // namespace internal
}  // namespace inlog
