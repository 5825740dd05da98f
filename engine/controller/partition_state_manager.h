// Keeps each partition's leader and in-sync set consistent with the state of its replicas.
#pragma once

#include <map>
#include <memory>

#include "base/lock.h"
#include "controller/cluster_state.h"
#include "controller/election.h"

namespace inlog::internal {

// Holds back writes, and gives the followers up to a second to catch up with leaders that are
// stepping down.
void DrainLeaders(Scheduler& scheduler, const Partitions& partitions);

// To reconcile partitions, it takes a view of each, plans, stores all changes in one write, and
// only then pushes the new states to the partitions. It relies on PlanPartition for the decisions,
// and on the cluster's lock to keep other changes out meanwhile.
class PartitionStateManager final : public PartitionController {
 public:
  explicit PartitionStateManager(ClusterState& cluster);

  const PartitionContext& partition_context() const { return partition_context_; }
  // The controller's background thread.
  Worker& worker() { return worker_; }
  // Notified after each change that was stored and pushed.
  Signal& reconciled() { return reconciled_; }

  // Safe to call from any thread.
  void RequestReconcile(std::shared_ptr<Partition> partition, Instant when) override;
  void RequestCleaning() override { on_cleaning_due(); }
  void RequestMissingMarkers(const std::shared_ptr<Partition>& partition) override {
    on_open_transactions(partition);
  }
  // Set once, before there are partitions.
  std::function<void()> on_cleaning_due;
  std::function<void(const std::shared_ptr<Partition>&)> on_open_transactions;

  // These two need the cluster's lock.
  absl::Status Reconcile(const Partitions& partitions, const ElectionRequest& request = {});
  // Gives partitions[i] the state states[i].
  absl::Status Change(const Partitions& partitions, const std::vector<PartitionRow>& states);

 private:
  void ReconcileRequested();
  // Applies the states, and then truncates the followers that diverge from their leaders.
  void Push(const Partitions& partitions, const std::vector<PartitionRow>& states);

  ClusterState& cluster_;
  const PartitionContext partition_context_;
  Signal reconciled_{"replicas to be in sync"};
  // Set while the stored states may differ from the pushed ones. The next Change then writes its
  // rows even if they look unchanged.
  bool write_failed_ = false;

  RankedMutex<Rank::kReconcileRequests> mutex_;
  Partitions requested_ INLOG_GUARDED_BY(mutex_);
  Worker worker_;
};

}  // namespace inlog::internal
