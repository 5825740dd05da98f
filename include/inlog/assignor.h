// How a group divides partitions among its members.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "inlog/types.h"

namespace inlog {

struct AssignorInput {
  struct Member {
    // The instance id of a static member; otherwise a generated id that is unique in the group.
    std::string id{};
    // Sorted.
    std::vector<std::string> topics{};
    // The member's partitions in the last assignment, sorted. Some may no longer exist.
    std::vector<TopicPartition> previous{};
  };

  // Sorted by id.
  std::vector<Member> members{};
  // The partition count of every topic that a member subscribes to.
  std::map<std::string, int32_t> topics{};
};

// The partitions of each member, in the order of AssignorInput::members.
using Assignment = std::vector<std::vector<TopicPartition>>;

struct Assignor {
  // All members of a group must use the same name.
  std::string name{};
  // Must give each partition to exactly one member that subscribes to its topic. If the function
  // breaks this rule or throws, the engine reports kCallbackFailed and uses the sticky assignor for
  // that rebalance. It can run on any thread, for as long as a member that was configured with it
  // is in the group. It may look things up in the cluster, but a call that changes anything fails
  // with kMisuse there, and so does waiting for a listener or a streams application. Destroying one
  // of those, a producer or an engine there stops the process with a message.
  std::function<Assignment(const AssignorInput& input)> assign{};
};

// Balances first, then moves as few partitions as it can.
Assignor StickyAssignor();
// For each topic, gives members consecutive runs of partitions.
Assignor RangeAssignor();
// Gives the partitions of all topics to the members in turn, one at a time.
Assignor RoundRobinAssignor();

}  // namespace inlog
