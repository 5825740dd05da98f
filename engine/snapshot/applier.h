// Makes the parts of a read-only engine show a picture, so that consumers and Admin work on it as
// they do on the engine that it is a picture of.
#pragma once

#include <map>
#include <memory>
#include <set>

#include "base/partition_id.h"
#include "core/core.h"
#include "snapshot/log_view.h"

namespace inlog::internal {

// One thread at a time, but for what partitions call. It lives as long as its Core.
class SnapshotApplier final : public PartitionController {
 public:
  explicit SnapshotApplier(Core& core);

  // `changed` are the keys of the rows that differ from those last shown.
  absl::Status Show(const ClusterSnapshot& snapshot, const std::vector<std::string>& changed);
  void Close(const absl::Status& why);

  void RequestReconcile(std::shared_ptr<Partition> /*partition*/, Instant /*when*/) override {}
  void RequestCleaning() override {}
  bool AwaitNewFiles(const Partition& partition, const LogContents& log, Offset offset) override;

 private:
  absl::Status ShowTopics(const ClusterSnapshot& snapshot);
  void ShowPartition(const ClusterSnapshot& snapshot, const TopicRow& topic, Partition& partition);
  void ShowGroups(const ClusterSnapshot& snapshot);
  void ShowTransactions(const ClusterSnapshot& snapshot);
  void ShowEvents(const ClusterSnapshot& snapshot);

  Core& core_;
  Catalog& catalog_;
  const PartitionContext world_;
  std::shared_ptr<Disk> disk_;
  std::vector<BrokerDescription> brokers_;
  std::map<PartitionId, std::vector<LogView>> views_;
  std::set<std::string> told_;

  std::atomic<bool> live_{false};
  Signal shown_{"the owner to publish"};
  std::mutex mutex_;
  // Where a read failed, and no later picture explained it.
  std::set<std::pair<PartitionId, Offset>> unexplained_;
};

}  // namespace inlog::internal
