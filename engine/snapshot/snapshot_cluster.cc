#include "snapshot/snapshot_cluster.h"

#include "snapshot/publisher.h"

namespace inlog::internal {

absl::Status SnapshotCluster::Apply(const ClusterSnapshot& snapshot,
                                    const std::vector<std::string>& changed) {
  const bool new_disk = std::exchange(disk_, snapshot.disk) != snapshot.disk;
  if (changed.empty() && !new_disk) return absl::OkStatus();
  live_ = snapshot.live;
  std::set<char> tags;
  std::set<PartitionId> moved;
  std::vector<OffsetRow> offsets;
  for (const std::string& key : changed) {
    const char tag = key.front();
    tags.insert(tag);
    if (tag == PartitionRow::kTag || tag == EndsRow::kTag || tag == FilesRow::kTag) {
      EndsRow row;
      DecodeFields(key.substr(1), row.Key());
      moved.insert({row.topic_id, row.partition});
    } else if (OffsetRow row; tag == OffsetRow::kTag && DecodeFields(key.substr(1), row.Key())) {
      offsets.push_back(std::move(row));
    }
  }
  const bool new_health = tags.contains(HealthRow::kTag);
  if (new_health) brokers_ = snapshot.Brokers();
  if (new_disk || new_health) {
    for (const auto& [id, partition] : partitions_) moved.insert(id);
  }

  if (tags.contains(TopicRow::kTag)) INLOG_RETURN_IF_ERROR(ApplyTopics(snapshot));
  for (const auto& [id, number] : moved) {
    const std::shared_ptr<const ReadableTopic> topic = catalog_.FindById(id);
    if (topic != nullptr && number < topic->row.partitions)
      ApplyPartition(snapshot, topic->row, number);
  }
  // Apply the offsets after the ends, so that no reader sees an offset past the end of its log.
  ApplyOffsets(snapshot, offsets);
  if (tags.contains(GroupRow::kTag)) ApplyGroups(snapshot);
  if (std::ranges::any_of(tags, IsShareTag)) ApplyShareGroups(snapshot);
  if (tags.contains(TransactionsRow::kTag)) ApplyTransactions(snapshot);
  if (new_health) ReportEvents(snapshot);
  applied_.Notify();
  return absl::OkStatus();
}

absl::Status SnapshotCluster::ApplyTopics(const ClusterSnapshot& snapshot) {
  for (const std::shared_ptr<const ReadableTopic>& topic : catalog_.All()) {
    const std::optional<TopicRow> now = FindRow(snapshot.rows, TopicRow{topic->row.name});
    if (now && now->id == topic->row.id) continue;
    catalog_.Erase(*topic);
    const absl::Status why =
        Error(Reason::kUnknownTopic, "topic %s has been deleted", topic->row.name);
    for (int32_t number = 0; number < topic->row.partitions; ++number)
      partitions_.extract({topic->row.id, number}).mapped()->Close(why, /*close_files=*/false);
  }
  for (TopicRow& row : AllRows<TopicRow>(snapshot.rows)) {
    UpgradeTopicRow(row);
    const std::shared_ptr<const ReadableTopic> before = catalog_.FindById(row.id);
    if (before != nullptr && before->row.partitions == row.partitions &&
        before->row.settings == row.settings) {
      continue;
    }
    INLOG_ASSIGN_OR_RETURN(const TopicConfig config, ParseTopicConfig(row.settings));
    ReadablePartitions partitions = before == nullptr ? ReadablePartitions() : before->partitions;
    for (auto number = static_cast<int32_t>(partitions.size()); number < row.partitions; ++number) {
      partitions.push_back(partitions_[{row.id, number}] = std::make_shared<SnapshotPartition>(
                               context_.env, context_.reporter, row.name,
                               PartitionRow{row.id, number},
                               std::bind_front(&SnapshotCluster::AwaitNewFiles, this)));
      ApplyPartition(snapshot, row, number);
    }
    catalog_.Put(std::make_shared<ReadableTopic>(row, config, std::move(partitions)));
  }
  return absl::OkStatus();
}

void SnapshotCluster::ApplyPartition(const ClusterSnapshot& snapshot, const TopicRow& topic,
                                     int32_t number) {
  partitions_.at({topic.id, number})
      ->Apply(snapshot, snapshot.PartitionOf(topic, number, brokers_));
}

void SnapshotCluster::ApplyOffsets(const ClusterSnapshot& snapshot,
                                   const std::vector<OffsetRow>& keys) {
  const ScopedLock lock(mutex_);
  for (const OffsetRow& key : keys) {
    const PartitionId id{key.topic_id, key.partition};
    if (std::optional<OffsetRow> row = FindRow(snapshot.rows, key)) {
      offsets_[key.group][id] = *std::move(row);
    } else if (offsets_[key.group].erase(id); offsets_[key.group].empty()) {
      offsets_.erase(key.group);
    }
  }
}

void SnapshotCluster::ApplyGroups(const ClusterSnapshot& snapshot) {
  std::map<std::string, GroupDescription> groups;
  for (GroupRow& row : AllRows<GroupRow>(snapshot.rows)) {
    for (GroupRow::Member& member : row.members) {
      member.stuck = row.stuck[member.member_id];
      member.topics = row.topics[member.member_id];
    }
    groups[row.name] = {
        row.name, row.state, row.assignor, {row.members.begin(), row.members.end()}};
  }
  const ScopedLock lock(mutex_);
  groups_ = std::move(groups);
}

void SnapshotCluster::ApplyShareGroups(const ClusterSnapshot& snapshot) {
  const StoreRows& rows = snapshot.rows;
  ShareGroupStates groups =
      AssembleShareGroups(AllRows<ShareGroupRow>(rows), AllRows<ShareMemberRow>(rows),
                          AllRows<SharePartitionRow>(rows), AllRows<ShareRecordsRow>(rows));
  const ScopedLock lock(mutex_);
  share_groups_.swap(groups);
}

void SnapshotCluster::ApplyTransactions(const ClusterSnapshot& snapshot) {
  TransactionsRow row = FindRow(snapshot.rows, TransactionsRow()).value_or(TransactionsRow());
  std::vector<TransactionDescription> transactions;
  for (auto& [about, start_ms, timeout_ms] : row.entries) {
    about.start_time = absl::FromUnixMillis(start_ms);
    about.timeout =
        timeout_ms == INT64_MAX ? absl::InfiniteDuration() : absl::Milliseconds(timeout_ms);
    transactions.push_back(std::move(about));
  }
  const ScopedLock lock(mutex_);
  transactions_ = std::move(transactions);
}

// Reports only events that describe the state of the directory. The other events matter only to the
// owner, or happened only in a dry run of recovery.
void SnapshotCluster::ReportEvents(const ClusterSnapshot& snapshot) {
  const std::set<std::string> before = std::exchange(reported_, {});
  const HealthRow health = FindRow(snapshot.rows, HealthRow()).value_or(HealthRow());
  for (const HealthRow::EventField& event : health.events) {
    using enum Event::Kind;
    if (event.kind != kDamage && event.kind != kBrokerOffline && event.kind != kUnknownDirectory &&
        event.kind != kDiskFailed) {
      continue;
    }
    if (!reported_.insert(event.message).second || before.contains(event.message)) continue;
    context_.reporter.Report(
        {event.kind, event.partition.topic.empty() ? std::nullopt : std::optional(event.partition),
         event.message});
  }
}

void SnapshotCluster::Close(const absl::Status& why) {
  for (const auto& [id, partition] : partitions_) partition->Close(why, /*close_files=*/true);
  disk_.reset();
}

std::vector<std::string> SnapshotCluster::ListGroups() const {
  const ScopedLock lock(mutex_);
  std::set<std::string> names;
  for (const auto& [name, group] : groups_) names.insert(name);
  const auto has_topic = [&](const auto& entry) {
    return catalog_.FindById(entry.second.topic_id) != nullptr;
  };
  for (const auto& [name, rows] : offsets_) {
    if (std::ranges::any_of(rows, has_topic)) names.insert(name);
  }
  return {names.begin(), names.end()};
}

GroupDescription SnapshotCluster::DescribeMembers(const std::string& group) const {
  const ScopedLock lock(mutex_);
  GroupDescription description = groups_.contains(group) ? groups_.at(group) : GroupDescription();
  description.name = group;
  return description;
}

std::vector<OffsetRow> SnapshotCluster::OffsetsOf(const std::string& group) const {
  const ScopedLock lock(mutex_);
  std::vector<OffsetRow> rows;
  if (!offsets_.contains(group)) return rows;
  for (const auto& [id, row] : offsets_.at(group)) rows.push_back(row);
  return rows;
}

std::optional<OffsetRow> SnapshotCluster::FindCommitted(const std::string& group,
                                                        const ReadablePartition& partition) const {
  const PartitionId id{partition.topic_id(), partition.name().partition};
  const ScopedLock lock(mutex_);
  if (!offsets_.contains(group) || !offsets_.at(group).contains(id)) return std::nullopt;
  return offsets_.at(group).at(id);
}

std::vector<std::string> SnapshotCluster::ListShareGroups() const {
  const ScopedLock lock(mutex_);
  std::vector<std::string> names;
  for (const auto& [name, group] : share_groups_) names.push_back(name);
  return names;
}

std::optional<ShareGroupState> SnapshotCluster::FindShareGroup(std::string_view name) const {
  const ScopedLock lock(mutex_);
  const auto found = share_groups_.find(name);
  return found == share_groups_.end() ? std::nullopt : std::optional(found->second);
}

std::vector<TransactionDescription> SnapshotCluster::ListTransactions() const {
  const ScopedLock lock(mutex_);
  return transactions_;
}

bool SnapshotCluster::AwaitNewFiles(const ReadablePartition& partition, const LogContents& log,
                                    Offset offset) {
  const auto replaced = [&] {
    const absl::StatusOr<ReadablePartition::Source> leader = partition.leader();
    return !leader.ok() || leader->contents.get() != &log;
  };
  const std::pair place{PartitionId{partition.topic_id(), partition.name().partition}, offset};
  ScopedLock lock(mutex_);
  if (unexplained_.contains(place)) return replaced();
  lock.unlock();
  // A directory that had no owner may have gained one since the last poll.
  if (!live_ && !context_.env.disk->HolderOf(context_.options.directory)) return replaced();
  if (context_.runtime->Await(applied_, context_.runtime->Now() + kPublishLagMax, replaced).ok())
    return true;
  lock.lock();
  // A place that is forgotten costs its reader only another wait.
  constexpr size_t kUnexplainedMax = 4096;
  if (unexplained_.size() == kUnexplainedMax) unexplained_.clear();
  unexplained_.insert(place);
  return false;
}

absl::Status ReadOnlyCore::CheckWritable() const {
  const std::string& directory = options.directory;
  const std::optional<DirectoryHolder> holder = env.disk->HolderOf(directory);
  return Error(Reason::kReadOnly, "%s was opened read-only%s", directory,
               holder ? ", while " + holder->name + " had it open" : "");
}

}  // namespace inlog::internal
