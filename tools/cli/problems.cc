#include "cli/problems.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "absl/strings/str_format.h"
#include "cli/cluster_view.h"
#include "cli/errors.h"
#include "cli/text.h"

namespace inlog::cli {
namespace {

// With less free space than this, writes fail or are about to.
constexpr uint64_t kFreeBytesMin = uint64_t{16} << 20;

std::string InWholeSeconds(absl::Duration time) {
  return absl::FormatDuration(absl::Trunc(std::max(time, absl::ZeroDuration()), absl::Seconds(1)));
}

std::string AgeOf(const TransactionDescription& transaction, absl::Time now) {
  if (transaction.transactional_id.empty()) return "a transaction of an earlier process is open";
  return absl::StrFormat("transaction '%s' has been open for %s", transaction.transactional_id,
                         InWholeSeconds(now - transaction.start_time));
}

void AddClusterProblems(const ClusterState& state, std::vector<Problem>& problems) {
  if (state.holder.is_down()) problems.push_back({"holder", state.holder.trouble});
  if (!state.health.ok()) problems.push_back({"health", std::string(state.health.message())});
  for (const BrokerDescription& broker : state.brokers) {
    if (!broker.status.ok())
      problems.push_back({"broker-offline", std::string(broker.status.message())});
  }
  for (const auto& [directory, bytes] : state.free_bytes) {
    if (bytes >= kFreeBytesMin) continue;
    problems.push_back({"disk-full", absl::StrFormat("the disk of %s has only %s free", directory,
                                                     FormatBytes(bytes))});
  }
}

// One problem of each kind for a topic, since a lost broker can affect thousands of partitions.
void AddTopicProblems(const TopicDescription& topic, std::vector<Problem>& problems) {
  const auto add = [&](const char* kind, const char* what, const auto& is_affected) {
    const auto first = std::ranges::find_if(topic.partitions, is_affected);
    if (first == topic.partitions.end()) return;
    const TopicPartition name = {topic.name, first->partition};
    const auto others = std::ranges::count_if(topic.partitions, is_affected) - 1;
    problems.push_back(
        {.kind = kind,
         .message = others == 0 ? absl::StrFormat("%s is %s", name.ToString(), what)
                                : absl::StrFormat("%s and %d more of the topic's partitions are %s",
                                                  name.ToString(), others, what),
         .partition = name});
  };
  add("partition-offline", "offline",
      [](const PartitionDescription& each) { return !each.leader; });
  add("under-replicated", "under-replicated", [](const PartitionDescription& each) {
    return each.leader && each.in_sync.size() < each.replicas.size();
  });
}

void AddGroupProblems(const GroupDescription& group, absl::Time now, absl::Duration stuck_after,
                      std::vector<Problem>& problems) {
  for (const GroupPartition& each : group.partitions) {
    const absl::Duration waited = each.time_lag.value_or(absl::ZeroDuration());
    // A group that works through old records has a long lag too, but it keeps committing.
    const bool stalled = !each.member_id.empty() && waited > stuck_after &&
                         (!each.commit_time || now - *each.commit_time > stuck_after);
    if (const StuckRecord* const stuck = FindStuck(group, each.partition)) {
      problems.push_back({"group-paused",
                          absl::StrFormat("group '%s' is paused at offset %d of %s", group.name,
                                          stuck->offset, each.partition.ToString()),
                          group.name, each.partition, stuck->error});
    } else if (stalled) {
      problems.push_back(
          {"group-stalled",
           absl::StrFormat("group '%s' does not commit in %s, where a record has waited for %s",
                           group.name, each.partition.ToString(), InWholeSeconds(waited)),
           group.name, each.partition});
    }
  }
}

void AddShareGroupProblems(const ShareGroupDescription& group, std::vector<Problem>& problems) {
  for (const SharePartitionDescription& each : group.partitions) {
    const auto add = [&](const char* kind, const std::string& what) {
      problems.push_back({kind,
                          absl::StrFormat("share group '%s' %s in %s", group.name, what,
                                          each.partition.ToString()),
                          group.name, each.partition});
    };
    if (each.parked > 0)
      add("records-parked", absl::StrFormat("has %d parked records", each.parked));
    if (each.at_limit) add("group-at-limit", "has too many unfinished records to start more");
  }
}

}  // namespace

absl::StatusOr<ClusterState> ClusterState::Of(Engine& engine, const Holder& holder) {
  ClusterState state{.holder = holder};
  INLOG_ASSIGN_OR_RETURN(state.topics, DescribeTopics(engine.admin()));
  INLOG_ASSIGN_OR_RETURN(state.groups, DescribeGroups(engine.admin()));
  INLOG_ASSIGN_OR_RETURN(state.share_groups, DescribeShareGroups(engine.admin()));
  INLOG_ASSIGN_OR_RETURN(state.transactions, engine.admin().ListTransactions());
  state.health = engine.Health();
  // After Health, whose error would otherwise hide that the holder has left.
  INLOG_ASSIGN_OR_RETURN(state.brokers, DescribeBrokers(engine));
  for (const BrokerDescription& broker : state.brokers) {
    std::error_code failed;
    const std::filesystem::space_info space = std::filesystem::space(broker.directory, failed);
    if (!failed) state.free_bytes[broker.directory] = space.available;
  }
  state.time = absl::FromUnixMillis(engine.runtime().WallTimeMs());
  return state;
}

std::vector<Problem> FindProblems(const ClusterState& state, absl::Duration stuck_after) {
  std::vector<Problem> problems;
  AddClusterProblems(state, problems);
  for (const TopicDescription& topic : state.topics) AddTopicProblems(topic, problems);
  for (const GroupDescription& group : state.groups)
    AddGroupProblems(group, state.time, stuck_after, problems);
  for (const ShareGroupDescription& group : state.share_groups)
    AddShareGroupProblems(group, problems);
  for (const TransactionDescription& each : state.transactions) {
    if (each.transactional_id.empty() || state.time - each.start_time >= stuck_after)
      problems.push_back({"transaction-open", AgeOf(each, state.time)});
  }
  return problems;
}

const StuckRecord* FindStuck(const GroupDescription& group, const TopicPartition& partition) {
  for (const MemberDescription& member : group.members) {
    const auto found = std::ranges::find(member.stuck, partition, &StuckRecord::partition);
    if (found != member.stuck.end()) return &*found;
  }
  return nullptr;
}

std::optional<Problem> FindObstacle(const GroupDescription& group, const GroupPartition& partition,
                                    const std::vector<TransactionDescription>& transactions,
                                    absl::Time now) {
  if (const StuckRecord* const stuck = FindStuck(group, partition.partition)) {
    return Problem{.message = absl::StrFormat("paused at offset %d", stuck->offset),
                   .error = stuck->error};
  }
  for (const TransactionDescription& each : transactions) {
    if (std::ranges::binary_search(each.partitions, partition.partition))
      return Problem{.message = AgeOf(each, now)};
  }
  if (!partition.committed && partition.time_lag > absl::ZeroDuration())
    return Problem{.message = "has records, but no commit yet"};
  return std::nullopt;
}

}  // namespace inlog::cli
