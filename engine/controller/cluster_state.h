// The state that the controller's parts share.
#pragma once

#include <vector>

#include "controller/broker_set.h"
#include "controller/catalog.h"

namespace inlog::internal {

// Holds the brokers, the topics and the pending deletions, and has the cluster's lock. It relies on
// its callers to hold that lock, except to read the catalog, as AllPartitions and PartitionsOf do.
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

  // The cluster's lock, which makes changes run one at a time. Fails once the engine has closed.
  absl::StatusOr<Mutex::Guard> Lock();
  // As Lock, but later calls of Lock fail with `why`.
  absl::StatusOr<Mutex::Guard> LockForClosing(const absl::Status& why);

  // Stores a change, and records the metadata's new version on each running broker. A later open
  // can then detect that the change was lost.
  absl::Status Write(std::span<const StoreWrite> writes);

  // Every partition, or those with a replica on `broker`.
  Partitions AllPartitions(BrokerId broker = kNoBroker) const;
  // The partitions of `topic`, or all partitions if `topic` is empty.
  absl::StatusOr<Partitions> PartitionsOf(std::string_view topic) const;
  // Opens each replica of `partitions` that belongs on a running broker and is not open yet.
  absl::Status OpenReplicas(const Partitions& partitions);
  // Fails unless a replica of `name` could be created on each running broker in `on`.
  absl::Status CheckVacant(const TopicPartition& name, const BrokerIds& on);
  // Removes the replicas that are pending deletion from the brokers that are running.
  absl::Status RemovePendingDeletions();
  // Charges the budget, if there is one, for everything except the segments of running brokers. The
  // segments of the broker `changing` are about to be opened or closed, so their room is reserved
  // instead of charged.
  void MeasureOverhead(BrokerId changing = kNoBroker);
  // Updates that charge after `count` empty logs were created, or after logs were deleted if
  // `count` is negative. Unlike MeasureOverhead, it does not visit the other logs.
  void AddLogs(int64_t count);

  const Env& env;
  Reporter& reporter;
  const EngineOptions& options;
  MirroredStore& store;
  BrokerSet brokers;
  Catalog catalog;
  // The same rows as in the metadata store.
  std::vector<PendingDeletionRow> pending_deletions;

 private:
  Mutex mutex_;
  absl::Status closed_;
  std::shared_ptr<BudgetCharge> overhead_;
  // MeasureOverhead sets these two, and AddLogs updates the first.
  int64_t logs_ = 0;
  uint64_t stopped_broker_bytes_ = 0;
  BudgetReservation absent_{env.disk->budget};
};

}  // namespace inlog::internal
