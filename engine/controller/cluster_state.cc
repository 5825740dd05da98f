#include "controller/cluster_state.h"

#include "base/check.h"
#include "env/files.h"
#include "metadata/row_codec.h"

namespace inlog::internal {

absl::StatusOr<Mutex::Guard> ClusterState::Lock() {
  INLOG_ASSIGN_OR_RETURN(Mutex::Guard guard, mutex_.Lock());
  INLOG_RETURN_IF_ERROR(closed_);
  return guard;
}

absl::StatusOr<Mutex::Guard> ClusterState::LockForClosing(const absl::Status& why) {
  INLOG_CHECK(!why.ok());
  absl::StatusOr<Mutex::Guard> guard = mutex_.Lock();
  if (guard.ok()) closed_ = why;
  return guard;
}

absl::Status ClusterState::Write(std::span<const StoreWrite> writes) {
  if (writes.empty()) return absl::OkStatus();
  INLOG_RETURN_IF_ERROR(store.Write(writes));
  const VersionRow version = store.StoredVersion();
  for (const BrokerId id : brokers.Running()) brokers.Find(id)->NoteMetadata(version);
  return absl::OkStatus();
}

Partitions ClusterState::AllPartitions(BrokerId broker) const {
  Partitions partitions;
  for (const std::shared_ptr<const Topic>& topic : catalog.All()) {
    for (const std::shared_ptr<Partition>& partition : topic->partitions) {
      if (broker == kNoBroker || Contains(partition->state().All(), broker))
        partitions.push_back(partition);
    }
  }
  return partitions;
}

absl::StatusOr<Partitions> ClusterState::PartitionsOf(std::string_view topic) const {
  if (topic.empty()) return AllPartitions();
  INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<const Topic> found, catalog.Find(topic));
  return found->partitions;
}

void ClusterState::MeasureOverhead(BrokerId changing) {
  Disk& disk = *env.disk;
  if (disk.budget == nullptr) return;
  logs_ = 0;
  for (const std::shared_ptr<Partition>& partition : AllPartitions())
    logs_ += std::ssize(partition->state().All());
  stopped_broker_bytes_ = 0;
  int64_t reserved = 0;
  for (BrokerId id = 1; id <= brokers.count(); ++id) {
    if (brokers.Find(id) != nullptr && id != changing) continue;
    const std::string directory = brokers.DirectoryOf(id);
    const uint64_t metadata = TreeSize(disk, JoinPath(directory, kMetadataDirectoryName));
    const uint64_t stored = std::max(TreeSize(disk, directory), metadata) - metadata;
    // What the broker should hold. If it holds less, its disk was lost, and copying the rest again
    // needs room.
    int64_t expected = 0;
    for (const std::shared_ptr<Partition>& partition : AllPartitions(id))
      expected += partition->Footprint() - partition->Backlog(id);
    const uint64_t charged = id == changing ? 0 : stored;
    stopped_broker_bytes_ += charged;
    reserved += std::max(expected, static_cast<int64_t>(stored)) - static_cast<int64_t>(charged);
  }
  AddLogs(0);
  absent_.Resize(reserved);
}

void ClusterState::AddLogs(int64_t count) {
  Disk& disk = *env.disk;
  if (disk.budget == nullptr) return;
  // A deleted topic may have gained replicas since the logs were last counted.
  logs_ = std::max<int64_t>(logs_ + count, 0);
  disk.budget->Divide(logs_);
  // Allowances for a log's directory and small files, and for what a store can write before it is
  // measured again.
  constexpr uint64_t kLogBytes = uint64_t{12} << 10;
  const uint64_t store_slack = disk.budget->store_buffer_bytes();
  uint64_t bytes = (static_cast<uint64_t>(logs_) * kLogBytes) + stopped_broker_bytes_ +
                   TreeSize(disk, JoinPath(options.directory, kStoresDirectoryName));
  for (BrokerId id = 1; id <= brokers.count(); ++id)
    bytes +=
        store_slack + TreeSize(disk, JoinPath(brokers.DirectoryOf(id), kMetadataDirectoryName));
  if (overhead_ == nullptr) overhead_ = BudgetCharge::For(disk.budget, 0);
  overhead_->Resize(bytes);
}

absl::Status ClusterState::OpenReplicas(const Partitions& partitions) {
  std::map<BrokerId, Partitions> missing;
  for (const std::shared_ptr<Partition>& partition : partitions) {
    for (const BrokerId id : partition->state().All()) {
      if (brokers.Find(id) != nullptr && partition->ReplicaOn(id) == nullptr)
        missing[id].push_back(partition);
    }
  }
  for (const auto& [id, its] : missing) {
    Broker& broker = *brokers.Find(id);
    const absl::Status opened = broker.OpenReplicas(its);
    broker.health().NoteError(opened);
    INLOG_RETURN_IF_ERROR(opened);
  }
  return absl::OkStatus();
}

absl::Status ClusterState::CheckVacant(const TopicPartition& name, const BrokerIds& on) {
  for (const BrokerId id : on) {
    if (Broker* broker = brokers.Find(id)) INLOG_RETURN_IF_ERROR(broker->CheckVacant(name));
  }
  return absl::OkStatus();
}

absl::Status ClusterState::RemovePendingDeletions() {
  std::map<BrokerId, std::vector<PendingDeletionRow>> by_broker;
  for (const PendingDeletionRow& row : pending_deletions) {
    if (brokers.CheckId(row.broker).ok() && brokers.Find(row.broker) != nullptr)
      by_broker[row.broker].push_back(row);
  }
  absl::Status result;
  for (const auto& [id, rows] : by_broker) {
    Broker& broker = *brokers.Find(id);
    absl::Status removed =
        broker.Remove(rows, Error(Reason::kClosed, "the replica has been removed"));
    broker.health().NoteError(removed);
    std::vector<StoreWrite> writes;
    for (const PendingDeletionRow& row : rows) writes.push_back(EraseRow(row));
    if (removed.ok()) removed = store.Write(writes);
    if (removed.ok())
      std::erase_if(pending_deletions,
                    [id = id](const PendingDeletionRow& row) { return row.broker == id; });
    result.Update(removed);
  }
  return result;
}

}  // namespace inlog::internal
