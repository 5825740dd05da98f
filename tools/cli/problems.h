// What an operator should look at. `status`, `groups` and the page all show these.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "cli/holder.h"
#include "inlog/engine.h"

namespace inlog::cli {

// After this long, a group that does not commit or a transaction that does not end is a problem.
inline constexpr absl::Duration kStuckAfter = absl::Minutes(5);

struct Problem {
  // `message`, followed by `error`.
  std::string ToString() const { return error.empty() ? message : message + ": " + error; }

  // docs/cli.md lists the kinds.
  std::string kind{};
  std::string message{};
  std::string group{};
  std::optional<TopicPartition> partition{};
  // The text of a handler's error, which may quote a record.
  std::string error{};
};

// What the cluster looked like at one moment.
struct ClusterState {
  static absl::StatusOr<ClusterState> Of(Engine& engine, const Holder& holder);

  Holder holder{};
  absl::Time time{};
  absl::Status health{};
  std::vector<BrokerDescription> brokers{};
  // By the directory of each broker, if its filesystem can be asked.
  std::map<std::string, uint64_t> free_bytes{};
  std::vector<TopicDescription> topics{};
  std::vector<GroupDescription> groups{};
  std::vector<ShareGroupDescription> share_groups{};
  std::vector<TransactionDescription> transactions{};
};

std::vector<Problem> FindProblems(const ClusterState& state, absl::Duration stuck_after);

// The record at which a member of the group has paused the partition, or null.
const StuckRecord* FindStuck(const GroupDescription& group, const TopicPartition& partition);

// Why the group may not advance in the partition, even if it is too early to call that a problem.
// The message does not name the group or the partition.
std::optional<Problem> FindObstacle(const GroupDescription& group, const GroupPartition& partition,
                                    const std::vector<TransactionDescription>& transactions,
                                    absl::Time now);

}  // namespace inlog::cli
