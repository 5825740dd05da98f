// The cluster of a read-only engine. It answers consumers and Admin from the last snapshot applied.
#pragma once

#include <map>
#include <memory>
#include <set>

#include "base/lock.h"
#include "core/engine_context.h"
#include "snapshot/snapshot_partition.h"

namespace inlog::internal {

// Relies on the SnapshotPoller to call Apply. Apply and Close are for one thread at a time. The
// ClusterReader calls are safe from any thread.
class SnapshotCluster final : public CatalogReader<ReadablePartition> {
 public:
  explicit SnapshotCluster(EngineContext& context) : CatalogReader(&catalog_), context_(context) {}

  // `changed` are the keys of the rows that differ from the last snapshot's.
  absl::Status Apply(const ClusterSnapshot& snapshot, const std::vector<std::string>& changed);
  void Close(const absl::Status& why);

  std::vector<std::string> ListGroups() const override;
  GroupDescription DescribeMembers(const std::string& group) const override;
  std::vector<OffsetRow> OffsetsOf(const std::string& group) const override;
  std::optional<OffsetRow> FindCommitted(const std::string& group,
                                         const ReadablePartition& partition) const override;
  std::vector<std::string> ListShareGroups() const override;
  std::optional<ShareGroupState> FindShareGroup(std::string_view name) const override;
  std::vector<TransactionDescription> ListTransactions() const override;

 private:
  absl::Status ApplyTopics(const ClusterSnapshot& snapshot);
  void ApplyPartition(const ClusterSnapshot& snapshot, const TopicRow& topic, int32_t number);
  // `keys` are rows of which only the key is filled in.
  void ApplyOffsets(const ClusterSnapshot& snapshot, const std::vector<OffsetRow>& keys);
  void ApplyGroups(const ClusterSnapshot& snapshot);
  void ApplyShareGroups(const ClusterSnapshot& snapshot);
  void ApplyTransactions(const ClusterSnapshot& snapshot);
  void ReportEvents(const ClusterSnapshot& snapshot);
  bool AwaitNewFiles(const ReadablePartition& partition, const LogContents& log, Offset offset);

  EngineContext& context_;
  BasicCatalog<ReadablePartition> catalog_;
  std::map<PartitionId, std::shared_ptr<SnapshotPartition>> partitions_;
  std::shared_ptr<Disk> disk_;
  std::vector<BrokerDescription> brokers_;
  // The messages of the last snapshot's events.
  std::set<std::string> reported_;
  std::atomic<bool> live_{false};
  Signal applied_{"the owner to publish"};

  mutable std::mutex mutex_;
  std::map<std::string, GroupDescription> groups_ INLOG_GUARDED_BY(mutex_);
  std::map<std::string, std::map<PartitionId, OffsetRow>> offsets_ INLOG_GUARDED_BY(mutex_);
  ShareGroupStates share_groups_ INLOG_GUARDED_BY(mutex_);
  std::vector<TransactionDescription> transactions_ INLOG_GUARDED_BY(mutex_);
  // Where a read failed, and no later snapshot explained the failure.
  std::set<std::pair<PartitionId, Offset>> unexplained_ INLOG_GUARDED_BY(mutex_);
};

// The root object of a read-only engine.
struct ReadOnlyCore final : EngineContext {
  using EngineContext::EngineContext;

  const ClusterReader& reader() const override { return cluster; }
  absl::Status CheckWritable() const override;

  SnapshotCluster cluster{*this};
};

}  // namespace inlog::internal
