#include "snapshot/applier.h"

#include "snapshot/publisher.h"

namespace inlog::internal {

SnapshotApplier::SnapshotApplier(Core& core)
    : core_(core),
      catalog_(core.controller.cluster.catalog),
      world_{core.env, core.reporter, *this, core.options.replica_lag_max} {}

absl::Status SnapshotApplier::Show(const ClusterSnapshot& snapshot,
                                   const std::vector<std::string>& changed) {
  const bool new_disk = std::exchange(disk_, snapshot.disk) != snapshot.disk;
  if (changed.empty() && !new_disk) return absl::OkStatus();
  live_ = snapshot.live;
  std::set<char> tags;
  std::set<PartitionId> moved;
  OffsetChange offsets;
  for (const std::string& key : changed) {
    const char tag = key.front();
    tags.insert(tag);
    if (tag == PartitionRow::kTag || tag == EndsRow::kTag || tag == FilesRow::kTag) {
      EndsRow row;
      DecodeFields(key.substr(1), row.Key());
      moved.insert({row.topic_id, row.partition});
    } else if (OffsetRow row; tag == OffsetRow::kTag && DecodeFields(key.substr(1), row.Key())) {
      const std::optional<OffsetRow> now = FindRow(snapshot.rows, row);
      (now ? offsets.put : offsets.erase).push_back(now.value_or(row));
    }
  }
  const bool new_health = tags.contains(HealthRow::kTag);
  if (new_health) brokers_ = snapshot.Brokers();
  for (auto& [key, views] : views_) {
    if (!new_disk && !new_health) break;
    if (new_disk) views.clear();
    moved.insert(key);
  }

  if (tags.contains(TopicRow::kTag)) INLOG_RETURN_IF_ERROR(ShowTopics(snapshot));
  for (const auto& [id, number] : moved) {
    const std::shared_ptr<const Topic> topic = catalog_.FindById(id);
    if (topic != nullptr && number < topic->row.partitions)
      ShowPartition(snapshot, topic->row, *topic->partitions[static_cast<size_t>(number)]);
  }
  // After the ends, so that no offset is seen past them.
  core_.coordinator.ShowOffsets(offsets);
  if (tags.contains(GroupRow::kTag)) ShowGroups(snapshot);
  if (tags.contains(TransactionsRow::kTag)) ShowTransactions(snapshot);
  if (new_health) ShowEvents(snapshot);
  shown_.Notify();
  return absl::OkStatus();
}

absl::Status SnapshotApplier::ShowTopics(const ClusterSnapshot& snapshot) {
  for (const std::shared_ptr<const Topic>& topic : catalog_.All()) {
    const std::optional<TopicRow> now = FindRow(snapshot.rows, TopicRow{topic->row.name});
    if (now && now->id == topic->row.id) continue;
    catalog_.Erase(*topic);
    for (const std::shared_ptr<Partition>& partition : topic->partitions) {
      partition->Close(Error(Reason::kUnknownTopic, "topic %s has been deleted", topic->row.name));
      views_.erase({topic->row.id, partition->name().partition});
    }
  }
  for (TopicRow& row : AllRows<TopicRow>(snapshot.rows)) {
    UpgradeTopicRow(row);
    const std::shared_ptr<const Topic> before = catalog_.FindById(row.id);
    if (before != nullptr && before->row.partitions == row.partitions &&
        before->row.settings == row.settings) {
      continue;
    }
    INLOG_ASSIGN_OR_RETURN(const TopicConfig config, ParseTopicConfig(row.settings));
    Partitions partitions = before == nullptr ? Partitions() : before->partitions;
    for (auto number = static_cast<int32_t>(partitions.size()); number < row.partitions; ++number) {
      partitions.push_back(
          std::make_shared<Partition>(world_, row.name, PartitionRow{row.id, number}, config));
      ShowPartition(snapshot, row, *partitions.back());
    }
    catalog_.Put(std::make_shared<Topic>(row, config, std::move(partitions)));
  }
  return absl::OkStatus();
}

void SnapshotApplier::ShowPartition(const ClusterSnapshot& snapshot, const TopicRow& topic,
                                    Partition& partition) {
  const PartitionSnapshot now = snapshot.PartitionOf(topic, partition.name().partition, brokers_);
  std::vector<LogView>& views = views_[{topic.id, now.name.partition}];
  std::vector<LogView> before = std::exchange(views, {});
  Partition::Shown shown{now.state, now.high_watermark, now.stable_offset, {}, now.offline_reason};
  // A position past a marker that is not really in the log would later look like a loss.
  const auto stored_end = snapshot.stored_ends.find({topic.id, now.name.partition});
  if (!snapshot.live && stored_end != snapshot.stored_ends.end()) {
    shown.high_watermark = std::min(shown.high_watermark, stored_end->second);
    shown.stable_offset = std::min(shown.stable_offset, stored_end->second);
  }
  for (const ReplicaSnapshot& replica : now.replicas) {
    const auto grown =
        std::ranges::find_if(before, [&](LogView& view) { return view.Extend(replica); });
    if (grown == before.end()) {
      views.emplace_back(core_.env, core_.reporter, disk_, now, replica);
    } else {
      views.push_back(std::move(*grown));
      before.erase(grown);
    }
    shown.sources.push_back({nullptr, views.back().contents()});
  }
  if (!views.empty()) views.front().ShowTransactions(snapshot, now);
  partition.Show(std::move(shown));
}

void SnapshotApplier::ShowGroups(const ClusterSnapshot& snapshot) {
  std::map<std::string, GroupDescription> groups;
  for (const GroupRow& row : AllRows<GroupRow>(snapshot.rows))
    groups[row.name] = {
        row.name, row.state, row.assignor, {row.members.begin(), row.members.end()}};
  core_.coordinator.ShowGroups(std::move(groups));
}

void SnapshotApplier::ShowTransactions(const ClusterSnapshot& snapshot) {
  TransactionsRow row = FindRow(snapshot.rows, TransactionsRow()).value_or(TransactionsRow());
  std::vector<TransactionDescription> transactions;
  for (auto& [about, start_ms, timeout_ms] : row.entries) {
    about.start_time = absl::FromUnixMillis(start_ms);
    about.timeout =
        timeout_ms == INT64_MAX ? absl::InfiniteDuration() : absl::Milliseconds(timeout_ms);
    transactions.push_back(std::move(about));
  }
  core_.transactions.Show(std::move(transactions));
}

// Only what is so whoever looks. The rest is the owner's business, or has not really happened.
void SnapshotApplier::ShowEvents(const ClusterSnapshot& snapshot) {
  const std::set<std::string> before = std::exchange(told_, {});
  const HealthRow health = FindRow(snapshot.rows, HealthRow()).value_or(HealthRow());
  for (const HealthRow::EventField& event : health.events) {
    using enum Event::Kind;
    if (event.kind != kDamage && event.kind != kBrokerOffline && event.kind != kUnknownDirectory &&
        event.kind != kDiskFailed) {
      continue;
    }
    if (!told_.insert(event.message).second || before.contains(event.message)) continue;
    core_.reporter.Report(
        {event.kind, event.partition.topic.empty() ? std::nullopt : std::optional(event.partition),
         event.message});
  }
}

void SnapshotApplier::Close(const absl::Status& why) {
  for (const std::shared_ptr<Partition>& partition : core_.controller.cluster.AllPartitions())
    partition->Close(why);
  for (const auto& [key, views] : std::exchange(views_, {})) {
    for (const LogView& view : views) {
      for (const std::shared_ptr<Segment>& segment : view.contents()->Segments()) segment->Close();
    }
  }
  disk_.reset();
}

bool SnapshotApplier::AwaitNewFiles(const Partition& partition, const LogContents& log,
                                    Offset offset) {
  const auto replaced = [&] {
    const absl::StatusOr<Partition::Source> leader = partition.leader();
    return !leader.ok() || leader->contents.get() != &log;
  };
  const std::pair place{PartitionId{partition.topic_id(), partition.name().partition}, offset};
  std::unique_lock lock(mutex_);
  if (unexplained_.contains(place)) return replaced();
  lock.unlock();
  // A directory that had no owner may have got one since it was last looked at.
  if (!live_ && !core_.env.disk->HolderOf(core_.options.directory)) return replaced();
  if (core_.runtime->Await(shown_, core_.runtime->Now() + kPublishLagMax, replaced).ok())
    return true;
  lock.lock();
  unexplained_.insert(place);
  return false;
}

}  // namespace inlog::internal
