#include "controller/partition_state_manager.h"

#include <algorithm>
#include <ranges>

#include "base/check.h"
#include "base/formatted.h"
#include "broker/signal_watcher.h"
#include "metadata/row_codec.h"

namespace inlog::internal {
namespace {

// One event for all the changes, because a failover can change thousands of leaders.
Event LeadersChanged(const std::vector<std::pair<const Partition*, BrokerId>>& leaders) {
  constexpr size_t kListedMax = 10;
  Event event{.kind = Event::Kind::kLeaderChanged};
  if (leaders.size() == 1) event.partition = leaders.front().first->name();
  for (const auto& [partition, leader] : leaders | std::views::take(kListedMax)) {
    event.message +=
        Formatted("%s%s %s", event.message.empty() ? "" : ", ", partition->name().ToString(),
                  leader == kNoBroker ? "has no leader" : Formatted("is led by broker %d", leader));
  }
  if (leaders.size() > kListedMax)
    event.message += Formatted(", and %d more changed", leaders.size() - kListedMax);
  return event;
}

}  // namespace

void DrainLeaders(Scheduler& scheduler, const Partitions& partitions) {
  const Instant deadline = scheduler.Now() + absl::Seconds(1);
  const auto watcher = std::make_shared<SignalWatcher>("followers to catch up");
  for (const std::shared_ptr<Partition>& partition : partitions) partition->BeginHandover();
  for (const std::shared_ptr<Partition>& partition : partitions) {
    scheduler.Await(watcher->signal, deadline, [&] { return partition->IsDrained(watcher); })
        .IgnoreError();
  }
}

PartitionStateManager::PartitionStateManager(ClusterState& cluster)
    : cluster_(cluster),
      partition_context_{cluster.env, cluster.reporter, *this, cluster.options.replica_lag_max},
      worker_(cluster.env.scheduler) {}

void PartitionStateManager::RequestReconcile(std::shared_ptr<Partition> partition, Instant when) {
  if (when > cluster_.env.scheduler->Now()) {
    worker_.PostAt(when, [this, weak = std::weak_ptr(partition)] {
      if (std::shared_ptr<Partition> due = weak.lock()) RequestReconcile(std::move(due), Instant());
    });
    return;
  }
  const ScopedLock lock(mutex_);
  requested_.push_back(std::move(partition));
  if (requested_.size() == 1) worker_.Post([this] { ReconcileRequested(); });
}

void PartitionStateManager::ReconcileRequested() {
  const absl::StatusOr<Mutex::Guard> guard = cluster_.Lock();
  Partitions partitions;
  {
    const ScopedLock lock(mutex_);
    partitions.swap(requested_);
  }
  if (!guard.ok()) return;
  std::erase_if(partitions, [](const auto& partition) { return !partition->status().ok(); });
  std::sort(partitions.begin(), partitions.end(),
            [](const auto& a, const auto& b) { return a->name() < b->name(); });
  partitions.erase(std::unique(partitions.begin(), partitions.end()), partitions.end());
  Reconcile(partitions).IgnoreError();
}

absl::Status PartitionStateManager::Reconcile(const Partitions& partitions,
                                              const ElectionRequest& request) {
  Partitions stepping_down;
  for (const std::shared_ptr<Partition>& partition : partitions) {
    const PartitionView view = partition->View();
    if (view.leader_holds && !view.first_election &&
        PlanPartition(view, request).state.leader != view.state.leader) {
      stepping_down.push_back(partition);
    }
  }
  DrainLeaders(*cluster_.env.scheduler, stepping_down);

  std::vector<PartitionRow> states;
  std::vector<Event> events;
  std::vector<std::pair<const Partition*, BrokerId>> new_leaders;
  for (const std::shared_ptr<Partition>& partition : partitions) {
    const PartitionView view = partition->View();
    PartitionPlan plan = PlanPartition(view, request);
    if (plan.unclean) {
      events.push_back({Event::Kind::kUncleanElection, partition->name(),
                        Formatted("%s: broker %d leads, and may lack acknowledged records",
                                  partition->name().ToString(), plan.state.leader)});
    }
    if (plan.state.leader != kNoBroker && !Contains(view.state.in_sync, plan.state.leader)) {
      cluster_.env.RarePath(plan.unclean ? "unclean election" : "eligible leader elected");
    }
    if (plan.state.leader != view.state.leader && (request.opening || !view.first_election))
      new_leaders.emplace_back(partition.get(), plan.state.leader);
    states.push_back(std::move(plan.state));
  }
  if (!new_leaders.empty()) events.push_back(LeadersChanged(new_leaders));

  const absl::Status changed = Change(partitions, states);
  if (changed.ok()) {
    for (Event& event : events) cluster_.reporter.Report(std::move(event));
    return changed;
  }
  cluster_.reporter.ReportRetry(changed);
  for (const std::shared_ptr<Partition>& partition : partitions) {
    partition->Stall(changed);
    // After any other failure, the next try comes when a broker starts, which reconciles every
    // partition.
    if (IsShortage(changed))
      RequestReconcile(partition, cluster_.env.scheduler->Now() + absl::Seconds(1));
  }
  return changed;
}

absl::Status PartitionStateManager::Change(const Partitions& partitions,
                                           const std::vector<PartitionRow>& states) {
  INLOG_CHECK(partitions.size() == states.size());
  std::vector<StoreWrite> writes;
  std::vector<PendingDeletionRow> pending_deletions;
  bool moved_after_deletion = false;
  for (size_t i = 0; i < partitions.size(); ++i) {
    const PartitionRow old = partitions[i]->state();
    // An epoch has only one leader.
    INLOG_CHECK(states[i].leader == kNoBroker || states[i].leader == old.leader ||
                states[i].leader_epoch != old.leader_epoch);
    if (states[i] != old || write_failed_) writes.push_back(PutRow(states[i]));
    for (const BrokerId broker : old.All()) {
      if (Contains(states[i].All(), broker)) continue;
      writes.push_back(PutRow(pending_deletions.emplace_back(
          PendingDeletionRow{broker, old.topic_id, old.partition, partitions[i]->name().topic})));
      moved_after_deletion |= old.start_offset > 0;
    }
  }
  const absl::Status written = cluster_.Write(writes);
  if (!writes.empty()) write_failed_ = !written.ok();
  INLOG_RETURN_IF_ERROR(written);

  Push(partitions, states);
  // The cleaner stores the start offset in the files of the new replicas.
  if (moved_after_deletion) RequestCleaning();
  cluster_.pending_deletions.insert(cluster_.pending_deletions.end(), pending_deletions.begin(),
                                    pending_deletions.end());
  if (const absl::Status removed =
          pending_deletions.empty() ? absl::OkStatus() : cluster_.RemovePendingDeletions();
      !removed.ok()) {
    cluster_.reporter.ReportRetry(removed);
  }
  reconciled_.Notify();
  return absl::OkStatus();
}

void PartitionStateManager::Push(const Partitions& partitions,
                                 const std::vector<PartitionRow>& states) {
  std::vector<std::pair<size_t, Divergence>> divergences;
  for (size_t i = 0; i < partitions.size(); ++i) {
    for (Divergence& divergence : partitions[i]->Apply(states[i]))
      divergences.emplace_back(i, std::move(divergence));
  }
  // Truncation is slow, so it comes last. All the partitions can serve meanwhile.
  for (const auto& [i, divergence] : divergences) {
    Broker* broker = cluster_.brokers.Find(divergence.replica->broker());
    if (broker != nullptr && broker->Truncate(divergence).ok()) partitions[i]->Apply(states[i]);
  }
}

}  // namespace inlog::internal
