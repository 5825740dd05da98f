#include "controller/replica_manager.h"

#include "base/check.h"
#include "base/formatted.h"
#include "broker/signal_watcher.h"
#include "controller/placement.h"
#include "controller/topic_manager.h"

namespace inlog::internal {
namespace {

bool IsSettled(const Partition& partition) {
  const PartitionRow state = partition.state();
  const BrokerIds all = state.All();
  return state.moving_to.empty() && std::all_of(all.begin(), all.end(), [&](BrokerId broker) {
           return Contains(state.in_sync, broker) == (partition.ReplicaOn(broker) != nullptr);
         });
}

// Whether the followers have yet to copy records that the high watermark will then pass.
bool AwaitsFollowers(const Partition& partition, Offset high_watermark) {
  const absl::StatusOr<Partition::Source> leader = partition.leader();
  if (!leader.ok() || high_watermark >= leader->replica->synced_end()) return false;
  // A running follower counts even if it is out of sync, because it joins once it has caught up.
  return partition.Sources().size() >=
         partition.config().MinInSync(partition.state().replicas.size());
}

// Rises while any follower of `partitions` is copying.
uint64_t SumOfEnds(const Partitions& partitions) {
  uint64_t sum = 0;
  for (const std::shared_ptr<Partition>& partition : partitions) {
    for (const Partition::Source& source : partition->Sources())
      sum += static_cast<uint64_t>(source.replica->end());
  }
  return sum;
}

}  // namespace

absl::Status ReplicaManager::MoveReplicas(const TopicPartition& name, const BrokerIds& brokers) {
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, cluster_.Lock());
  INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<Partition> partition, cluster_.catalog.Find(name));
  INLOG_RETURN_IF_ERROR(CheckReplicas(cluster_.brokers, brokers));
  return Move({partition}, {brokers});
}

absl::Status ReplicaManager::SetReplicationFactor(std::string_view name,
                                                  int32_t replication_factor) {
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, cluster_.Lock());
  INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<const Topic> topic, cluster_.catalog.Find(name));
  INLOG_RETURN_IF_ERROR(CheckReplicationFactor(cluster_.brokers, replication_factor));
  std::map<BrokerId, size_t> loads;
  // A stopped broker is chosen only when there is no other.
  for (BrokerId id = 1; id <= cluster_.brokers.count(); ++id)
    loads[id] = cluster_.brokers.Find(id) != nullptr ? 0 : INT32_MAX;
  for (const std::shared_ptr<Partition>& partition : cluster_.AllPartitions()) {
    for (const BrokerId broker : partition->state().All()) ++loads[broker];
  }
  std::vector<BrokerIds> targets;
  for (const std::shared_ptr<Partition>& partition : topic->partitions) {
    const PartitionRow state = partition->state();
    targets.push_back(ResizeReplicas(state.Homes(), static_cast<size_t>(replication_factor),
                                     state.in_sync, loads));
  }
  return Move(topic->partitions, targets);
}

absl::Status ReplicaManager::CancelMove(const TopicPartition& name) {
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, cluster_.Lock());
  INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<Partition> partition, cluster_.catalog.Find(name));
  const PartitionRow state = partition->state();
  return state.moving_to.empty() ? absl::OkStatus() : Move({partition}, {state.moving_from});
}

absl::Status ReplicaManager::CheckRoom(int64_t bytes) {
  const std::shared_ptr<DiskBudget>& budget = cluster_.env.disk->budget;
  if (budget == nullptr || bytes == 0) return absl::OkStatus();
  cluster_.MeasureOverhead();
  int64_t droppable = 0;
  for (const std::shared_ptr<Partition>& partition : cluster_.AllPartitions()) {
    if (partition->config().drops_oldest)
      droppable += partition->Footprint() * std::ssize(partition->Sources());
  }
  if (budget->Admits(bytes - droppable)) return absl::OkStatus();
  return WithContext(budget->Refusal(), Formatted("no room for new replicas of %d bytes", bytes));
}

absl::Status ReplicaManager::Move(const Partitions& partitions,
                                  const std::vector<BrokerIds>& targets) {
  INLOG_CHECK(partitions.size() == targets.size());
  INLOG_RETURN_IF_ERROR(cluster_.RemovePendingDeletions());
  std::vector<PartitionRow> states;
  int64_t kept_bytes = 0;
  for (size_t i = 0; i < partitions.size(); ++i) {
    PartitionRow& state = states.emplace_back(partitions[i]->state());
    BrokerIds added = targets[i];
    std::erase_if(added, [all = state.All()](BrokerId broker) { return Contains(all, broker); });
    INLOG_RETURN_IF_ERROR(cluster_.CheckVacant(partitions[i]->name(), added));
    if (!partitions[i]->config().drops_oldest)
      kept_bytes += partitions[i]->Footprint() * std::ssize(added);
    if (state.moving_to.empty()) state.moving_from = state.replicas;
    // If an earlier move is unfinished, its in-sync and eligible replicas stay until this move is
    // complete.
    for (const BrokerId broker : state.moving_to) {
      const bool relied_on = Contains(state.in_sync, broker) || Contains(state.eligible, broker);
      if (relied_on && !Contains(state.replicas, broker)) state.replicas.push_back(broker);
    }
    state.moving_to = targets[i] == state.replicas ? BrokerIds() : targets[i];
  }
  INLOG_RETURN_IF_ERROR(CheckRoom(kept_bytes));
  INLOG_RETURN_IF_ERROR(states_.Change(partitions, states));
  if (cluster_.env.disk->budget != nullptr) states_.RequestCleaning();
  absl::Status result = cluster_.OpenReplicas(partitions);
  result.Update(states_.Reconcile(partitions));
  return result;
}

absl::StatusOr<std::vector<TopicPartition>> ReplicaManager::ElectPreferredLeaders(
    std::string_view name) {
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, cluster_.Lock());
  INLOG_ASSIGN_OR_RETURN(Partitions partitions, cluster_.PartitionsOf(name));
  const auto is_preferred = [](const std::shared_ptr<Partition>& partition) {
    const PartitionRow state = partition->state();
    return state.leader == state.replicas.front();
  };
  std::erase_if(partitions, is_preferred);
  INLOG_RETURN_IF_ERROR(states_.Reconcile(partitions, {.preferred_leader = true}));
  std::vector<TopicPartition> changed;
  for (const std::shared_ptr<Partition>& partition : partitions) {
    if (is_preferred(partition)) changed.push_back(partition->name());
  }
  return changed;
}

absl::Status ReplicaManager::ElectLeader(const TopicPartition& name, BrokerId broker) {
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, cluster_.Lock());
  INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<Partition> partition, cluster_.catalog.Find(name));
  INLOG_RETURN_IF_ERROR(cluster_.brokers.CheckId(broker));
  INLOG_RETURN_IF_ERROR(states_.Reconcile({partition}, {.leader = broker}));
  if (partition->state().leader == broker) return absl::OkStatus();
  return Error(Reason::kNotEnoughReplicas, "broker %d cannot lead %s: it has no replica in sync",
               broker, name.ToString());
}

absl::Status ReplicaManager::ElectUncleanLeader(const TopicPartition& name) {
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, cluster_.Lock());
  INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<Partition> partition, cluster_.catalog.Find(name));
  INLOG_RETURN_IF_ERROR(states_.Reconcile({partition}, {.unclean = true}));
  if (partition->state().leader != kNoBroker) return absl::OkStatus();
  return Error(Reason::kPartitionOffline, "%s has no replica on a running broker", name.ToString());
}

absl::Status ReplicaManager::AwaitInSync(Scheduler& caller, absl::Duration timeout) {
  std::shared_ptr<Partition> unsettled;
  const absl::Status waited = caller.Await(states_.reconciled(), caller.Now() + timeout, [&] {
    if (unsettled != nullptr && unsettled->status().ok() && !IsSettled(*unsettled)) return false;
    const Partitions all = cluster_.AllPartitions();
    const auto first = std::find_if_not(
        all.begin(), all.end(), [](const auto& partition) { return IsSettled(*partition); });
    unsettled = first == all.end() ? nullptr : *first;
    return unsettled == nullptr;
  });
  if (!absl::IsDeadlineExceeded(waited)) return waited;
  return Error(Reason::kTimedOut, "%s is still not in sync after %s", unsettled->name().ToString(),
               absl::FormatDuration(timeout));
}

absl::Status ReplicaManager::AwaitHighWatermarks() {
  constexpr absl::Duration kStallMax = absl::Seconds(1);
  Scheduler& scheduler = *cluster_.env.scheduler;
  const Instant deadline = scheduler.Now() + cluster_.options.replica_lag_max;
  const auto watcher = std::make_shared<SignalWatcher>("followers to catch up");
  const auto watch_unless_done = [&](const std::shared_ptr<Partition>& partition) {
    const Offset reached = partition->high_watermark();
    partition->Unwatch(watcher.get());
    if (!AwaitsFollowers(*partition, reached)) return true;
    if (!partition->Watch(reached, partition->generation(), watcher)) watcher->signal.Notify();
    return false;
  };
  for (Partitions behind = cluster_.AllPartitions(); scheduler.Now() < deadline;) {
    const Signal::Ticket ticket = watcher->signal.ticket();
    std::erase_if(behind, watch_unless_done);
    if (behind.empty()) break;
    const uint64_t copied = SumOfEnds(behind);
    const absl::Status waited =
        scheduler.Wait(watcher->signal, ticket, scheduler.Now() + kStallMax);
    if (!absl::IsDeadlineExceeded(waited)) INLOG_RETURN_IF_ERROR(waited);
    if (!waited.ok() && SumOfEnds(behind) == copied) break;
  }
  return absl::OkStatus();
}

}  // namespace inlog::internal
