// Keeps each partition's leader and in-sync set in step with its replicas: it looks at them, plans,
// stores the changes in one write, and only then pushes them to the partitions.
#pragma once

#include <map>
#include <memory>

#include "controller/cluster_state.h"
#include "controller/election.h"

namespace inlog::internal {

// Holds back writes, and gives the followers a moment to catch up with leaders that are stepping
// down.
void DrainLeaders(Scheduler& scheduler, const Partitions& partitions);

class PartitionStateManager final : public PartitionController {
 public:
  explicit PartitionStateManager(ClusterState& cluster);

  const PartitionContext& partition_context() const { return partition_context_; }
  // The thread on which the controller acts of its own accord.
  Worker& worker() { return worker_; }
  // Notified after each review.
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

  // These need the turn.
  absl::Status Reconcile(const Partitions& partitions, const ElectionRequest& request = {});
  // Gives partitions[i] the state states[i].
  absl::Status Change(const Partitions& partitions, const std::vector<PartitionRow>& states);

 private:
  void ReconcileRequested();
  // Also makes the followers agree with their leaders.
  void Push(const Partitions& partitions, const std::vector<PartitionRow>& states);

  ClusterState& cluster_;
  const PartitionContext partition_context_;
  Signal reconciled_{"replicas to be in sync"};
  // Set while the stored states may differ from those pushed, so the next review must write.
  bool write_failed_ = false;

  RankedMutex<Rank::kReplica> mutex_;
  Partitions requested_;
  Worker worker_;
};

}  // namespace inlog::internal
