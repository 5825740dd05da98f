#include "cli/cluster_view.h"

#include <algorithm>
#include <map>
#include <set>

#include "cli/errors.h"
#include "cli/interrupt.h"
#include "cli/progress.h"
#include "inlog/status.h"

namespace inlog::cli {
namespace {

struct Backlog {
  uint64_t partitions = 0;
  bool stuck = false;
};

absl::StatusOr<Backlog> FindBacklog(Engine& engine) {
  std::set<BrokerId> running;
  INLOG_ASSIGN_OR_RETURN(const auto brokers, DescribeBrokers(engine));
  for (const BrokerDescription& broker : brokers) {
    if (broker.status.ok()) running.insert(broker.id);
  }
  INLOG_ASSIGN_OR_RETURN(const auto topics, DescribeTopics(engine.admin()));
  const auto runs = [&running](BrokerId broker) { return running.contains(broker); };
  Backlog backlog;
  for (const TopicDescription& topic : topics) {
    for (const PartitionDescription& partition : topic.partitions) {
      const auto behind = [&](BrokerId broker) {
        return runs(broker) && std::ranges::count(partition.in_sync, broker) == 0;
      };
      if (partition.moving_to.empty() && std::ranges::none_of(partition.replicas, behind)) continue;
      ++backlog.partitions;
      backlog.stuck |= !partition.leader || !std::ranges::all_of(partition.moving_to, runs);
    }
  }
  return backlog;
}

}  // namespace

absl::StatusOr<std::vector<TopicDescription>> DescribeTopics(
    Admin& admin, const std::optional<std::string>& name) {
  INLOG_ASSIGN_OR_RETURN(const std::vector<std::string> names,
                         name ? std::vector{*name} : admin.ListTopics());
  std::vector<TopicDescription> topics;
  for (const std::string& each : names) {
    absl::StatusOr<TopicDescription> topic = admin.DescribeTopic(each);
    // The directory's owner has deleted the topic since it was listed.
    if (!name && ReasonOf(topic.status()) == Reason::kUnknownTopic) continue;
    INLOG_ASSIGN_OR_RETURN(topics.emplace_back(), std::move(topic));
  }
  return topics;
}

namespace {

template <typename Description>
absl::StatusOr<std::vector<Description>> DescribeEach(
    Admin& admin, const std::vector<std::string>& names,
    absl::StatusOr<std::vector<std::string>> (Admin::*list)(),
    absl::StatusOr<Description> (Admin::*describe)(std::string_view)) {
  INLOG_ASSIGN_OR_RETURN(const std::vector<std::string> chosen,
                         names.empty() ? (admin.*list)() : names);
  std::vector<Description> groups;
  for (const std::string& name : chosen) {
    absl::StatusOr<Description> group = (admin.*describe)(name);
    if (names.empty() && ReasonOf(group.status()) == Reason::kUnknownGroup) continue;
    INLOG_ASSIGN_OR_RETURN(groups.emplace_back(), std::move(group));
  }
  return groups;
}

}  // namespace

absl::StatusOr<std::vector<GroupDescription>> DescribeGroups(
    Admin& admin, const std::vector<std::string>& names) {
  return DescribeEach(admin, names, &Admin::ListGroups, &Admin::DescribeGroup);
}

absl::StatusOr<std::vector<ShareGroupDescription>> DescribeShareGroups(
    Admin& admin, const std::vector<std::string>& names) {
  return DescribeEach(admin, names, &Admin::ListShareGroups, &Admin::DescribeShareGroup);
}

absl::StatusOr<std::vector<BrokerDescription>> DescribeBrokers(Engine& engine) {
  std::vector<BrokerDescription> brokers = engine.DescribeBrokers();
  if (brokers.empty()) return HolderLeft();
  return brokers;
}

absl::Status HolderLeft() {
  return MakeError(Reason::kDisconnected, "the directory's holder has left, or does not answer");
}

absl::StatusOr<std::vector<PartitionDescription>> DescribePartitions(
    Admin& admin, const std::vector<TopicPartition>& partitions) {
  std::map<std::string, TopicDescription> topics;
  std::vector<PartitionDescription> described;
  for (const auto& [topic, number] : partitions) {
    if (!topics.contains(topic)) {
      INLOG_ASSIGN_OR_RETURN(topics[topic], admin.DescribeTopic(topic));
    }
    const std::vector<PartitionDescription>& all = topics[topic].partitions;
    if (number >= std::ssize(all)) {
      return Invalid("topic %s has no partition %d; it has 0 to %d", topic, number, all.size() - 1);
    }
    described.push_back(all[static_cast<size_t>(number)]);
  }
  return described;
}

std::map<BrokerId, BrokerLoad> LoadsOf(const std::vector<TopicDescription>& topics) {
  std::map<BrokerId, BrokerLoad> loads;
  for (const TopicDescription& topic : topics) {
    for (const PartitionDescription& partition : topic.partitions) {
      if (partition.leader) ++loads[*partition.leader].leaders;
      for (const BrokerId broker : partition.replicas) ++loads[broker].replicas;
      for (const BrokerId broker : partition.in_sync) ++loads[broker].in_sync;
    }
  }
  return loads;
}

std::vector<std::string> NamesOf(const std::vector<TopicPartition>& partitions) {
  std::vector<std::string> names;
  for (const TopicPartition& partition : partitions) names.push_back(partition.ToString());
  return names;
}

const char* StateName(GroupState state) {
  if (state == GroupState::kEmpty) return "Empty";
  return state == GroupState::kStable ? "Stable" : "Reconciling";
}

absl::Status AwaitInSync(Engine& engine) {
  ProgressBar progress("Copying partitions", ProgressBar::Unit::kItems);
  uint64_t total = 0;
  while (!Interrupted()) {
    absl::Status waited = engine.AwaitInSync(absl::Milliseconds(100));
    if (ReasonOf(waited) != Reason::kTimedOut) return waited;
    INLOG_ASSIGN_OR_RETURN(const Backlog backlog, FindBacklog(engine));
    if (backlog.stuck) break;
    total = std::max(total, backlog.partitions);
    progress.Update(total - backlog.partitions, total);
  }
  return absl::OkStatus();
}

absl::Status AwaitKeyIndex(Cluster& cluster, const std::string& topic) {
  constexpr absl::Duration kPatience = absl::Minutes(1);
  ProgressBar bar("Indexing keys", ProgressBar::Unit::kItems);
  Runtime& runtime = cluster.runtime();
  Instant give_up;
  for (int64_t last_lag = 0, total = 0; !Interrupted();) {
    INLOG_ASSIGN_OR_RETURN(const TopicDescription described, cluster.admin().DescribeTopic(topic));
    int64_t lag = 0;
    for (const PartitionDescription& partition : described.partitions)
      lag += partition.key_index_lag;
    if (lag == 0) break;
    if (lag != std::exchange(last_lag, lag)) give_up = runtime.Now() + kPatience;
    if (runtime.Now() >= give_up) {
      return absl::UnavailableError(absl::StrFormat(
          "the key index of %s still lacks %d offsets; 'inlog status' may show why", topic, lag));
    }
    total = std::max(total, lag);
    bar.Update(static_cast<uint64_t>(total - lag), static_cast<uint64_t>(total));
    INLOG_RETURN_IF_ERROR(runtime.Sleep(absl::Milliseconds(20)));
  }
  return absl::OkStatus();
}

}  // namespace inlog::cli
