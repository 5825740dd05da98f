// What the controller's parts share. All but the catalog belongs to whoever has the turn.
#pragma once

#include <vector>

#include "controller/broker_set.h"
#include "controller/catalog.h"

namespace inlog::internal {

// Where Runtime::OpenStore keeps its stores, within the engine's directory.
inline constexpr std::string_view kStoresDirectoryName = "stores";

class ClusterState {
 public:
  ClusterState(const Env& world, Reporter& events, const EngineOptions& engine_options,
               MirroredStore& metadata)
      : env(world),
        reporter(events),
        options(engine_options),
        store(metadata),
        brokers(world, events, engine_options, metadata),
        mutex_(*world.scheduler, "another change to the cluster") {}

  // Changes take turns. Fails once the engine has closed.
  absl::StatusOr<Mutex::Guard> Lock();
  // Later turns fail with `why`.
  absl::StatusOr<Mutex::Guard> LockForClosing(const absl::Status& why);

  // Stores a change, and tells the brokers its version, by which its loss would be noticed.
  absl::Status Write(std::span<const StoreWrite> writes);

  // Every partition, or those with a replica on `broker`.
  Partitions AllPartitions(BrokerId broker = kNoBroker) const;
  // The topic's, or all if `topic` is empty.
  absl::StatusOr<Partitions> PartitionsOf(std::string_view topic) const;
  // Opens the replicas that running brokers should have of these, and do not.
  absl::Status OpenReplicas(const Partitions& partitions);
  // Fails unless replicas of `name` could be made on those of `on` that are running.
  absl::Status CheckVacant(const TopicPartition& name, const BrokerIds& on);
  // Removes the doomed replicas of running brokers.
  absl::Status RemovePendingDeletions();
  // Charges the budget, if there is one, for all but the segments of running brokers. Those of a
  // broker that is `changing` are about to be opened or closed, so their room is earmarked instead.
  void MeasureOverhead(BrokerId changing = kNoBroker);

  const Env& env;
  Reporter& reporter;
  const EngineOptions& options;
  MirroredStore& store;
  BrokerSet brokers;
  Catalog catalog;
  // As stored.
  std::vector<PendingDeletionRow> pending_deletions;

 private:
  Mutex mutex_;
  absl::Status closed_;
  std::shared_ptr<BudgetCharge> overhead_;
  BudgetReservation absent_{env.disk->budget};
};

}  // namespace inlog::internal
