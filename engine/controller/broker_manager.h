// Starts, stops, adds and replaces brokers. It also takes a failed broker out of service, and
// restarts a broker when its hung disk answers again.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "controller/broker_registry.h"
#include "controller/partition_state_manager.h"

namespace inlog::internal {

// Relies on BrokerSet for the directories, and on PartitionStateManager for elections. Safe to call
// from any thread. The private methods need the cluster's lock, except OnFailure and CheckDisks,
// which take it.
class BrokerManager {
 public:
  BrokerManager(ClusterState& cluster, PartitionStateManager& states)
      : cluster_(cluster), states_(states) {}

  // For opening the engine. If there are several brokers, a broker that cannot start is reported
  // and left stopped.
  absl::Status StartAll();
  absl::Status CloseAll(const absl::Status& why);

  // These implement the methods of Engine with the same names.
  absl::Status StopBroker(BrokerId id);
  absl::Status StartBroker(BrokerId id);
  absl::StatusOr<BrokerId> AddBroker(const std::string& directory);
  absl::Status RebuildBroker(BrokerId id, const std::string& directory);
  std::vector<BrokerDescription> DescribeBrokers() const { return registry_.Describe(); }
  absl::Status Scrub();

  // Takes the broker out at once, as a failed disk does. For the testing kit.
  absl::Status CrashBroker(BrokerId id, const absl::Status& why);

 private:
  // Opens the broker and its replicas. The replicas serve once their partitions have been
  // reconciled.
  absl::Status Open(BrokerId id, bool trust_epochs);
  absl::Status Launch(BrokerId id);
  absl::Status Start(BrokerId id);
  // Detaches the broker's replicas, elects other leaders for their partitions, and closes the
  // broker.
  absl::Status TakeOut(BrokerId id, const absl::Status& why);
  // Records the broker's state in the registry. The broker is running if `offline_reason` is OK.
  void Show(BrokerId id, const absl::Status& offline_reason);
  void ReportOffline(BrokerId id, const absl::Status& why);
  void OnFailure(BrokerId id);
  // From now on a hang of the broker's disk counts as a failure. Does nothing with only one broker.
  void WatchDisk(BrokerId id);
  // OK, unless the broker's disk has hung and has not been resumed.
  absl::Status HangOf(BrokerId id) const;
  // Takes the broker out if its disk has failed or hung.
  void TakeOutIfFailed(BrokerId id);
  // Fails while the broker's disk has hung and has not answered. Its directory must not be used
  // then.
  absl::Status ResumeDisk(BrokerId id);
  // Takes out the brokers whose disks have hung, and starts those whose disks have answered.
  void CheckDisks();
  // Removes the broker from every in-sync and eligible set, because its records are about to be
  // lost. Where it had the only replica, it stays eligible and the partition starts again empty.
  absl::Status Forget(BrokerId id);
  // Fails if the partition has no leader, and a broker that has its records stopped without syncing
  // them.
  absl::Status CheckSynced(const Partition& partition) const;

  ClusterState& cluster_;
  PartitionStateManager& states_;
  BrokerRegistry registry_;
  // Why these brokers could not sync their logs as they stopped.
  std::map<BrokerId, absl::Status> unsynced_;
  // Brokers that were taken out because their disks hung. Each starts again when its disk answers.
  std::set<BrokerId> hung_;
};

}  // namespace inlog::internal
