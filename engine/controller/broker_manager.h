// Starting, stopping, adding and replacing brokers, taking a failed one out, and bringing back one
// whose disk had hung.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "controller/broker_registry.h"
#include "controller/partition_state_manager.h"

namespace inlog::internal {

// Safe to call from any thread.
class BrokerManager {
 public:
  BrokerManager(ClusterState& cluster, PartitionStateManager& states)
      : cluster_(cluster), states_(states) {}

  // For opening the engine. Of several brokers, those that cannot start are reported and left out.
  absl::Status StartAll();
  absl::Status CloseAll(const absl::Status& why);

  // These are Engine's.
  absl::Status StopBroker(BrokerId id);
  absl::Status StartBroker(BrokerId id);
  absl::StatusOr<BrokerId> AddBroker(const std::string& directory);
  absl::Status RebuildBroker(BrokerId id, const std::string& directory);
  std::vector<BrokerDescription> DescribeBrokers() const { return registry_.Describe(); }
  absl::Status Scrub();

  // Takes the broker out at once, as a failed disk does. For the testing kit.
  absl::Status CrashBroker(BrokerId id, const absl::Status& why);

 private:
  // Opens the broker and its replicas. They serve once their partitions have been reviewed.
  absl::Status Open(BrokerId id, bool trust_epochs);
  absl::Status Launch(BrokerId id);
  absl::Status Start(BrokerId id);
  // Detaches its replicas, finds their partitions other leaders, and closes it.
  absl::Status TakeOut(BrokerId id, const absl::Status& why);
  // Puts it in the roster: as running, if `offline_reason` is OK.
  void Show(BrokerId id, const absl::Status& offline_reason);
  void ReportOffline(BrokerId id, const absl::Status& why);
  void OnFailure(BrokerId id);
  // From now on, with several brokers, a hang of its disk counts as a failure.
  void WatchDisk(BrokerId id);
  // OK, unless its disk has hung and has not been resumed.
  absl::Status HangOf(BrokerId id) const;
  // Takes the broker out if its disk has failed or hung.
  void TakeOutIfFailed(BrokerId id);
  // Fails while its disk has hung and has yet to answer. Then its directory must not be used.
  absl::Status ResumeDisk(BrokerId id);
  // Takes out the brokers whose disks have hung, and starts those whose disks have answered.
  void ReviewDisks();
  // Makes sure that nothing counts on what the broker used to hold.
  absl::Status Forget(BrokerId id);
  // Fails if the partition's records are only with stopped brokers, and one could not sync them.
  absl::Status CheckSynced(const Partition& partition) const;

  ClusterState& cluster_;
  PartitionStateManager& states_;
  BrokerRegistry registry_;
  // Why these brokers could not sync their logs as they stopped.
  std::map<BrokerId, absl::Status> unsynced_;
  // These were taken out because their disks hung, and are to start again by themselves.
  std::set<BrokerId> hung_;
};

}  // namespace inlog::internal
