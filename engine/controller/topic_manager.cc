#include "controller/topic_manager.h"

#include <set>
#include <utility>

#include "base/check.h"
#include "controller/placement.h"
#include "metadata/row_codec.h"
#include "metadata/setting_units.h"

namespace inlog::internal {
namespace {

// With the longest topic name, a directory's name then just fits in 255 bytes.
constexpr int64_t kPartitionsMax = 100'000;

absl::Status CheckPartitionCount(int64_t partitions) {
  if (partitions >= 1 && partitions <= kPartitionsMax) return absl::OkStatus();
  return Error(Reason::kInvalidArgument, "a topic must have 1 to %d partitions, not %d",
               kPartitionsMax, partitions);
}

int64_t PartitionsOf(const TopicSpec& spec) {
  return spec.replica_assignment.empty() ? spec.partitions : std::ssize(spec.replica_assignment);
}

std::vector<PendingDeletionRow> DeletionsOfAll(const std::string& topic,
                                               const std::vector<PartitionRow>& states) {
  std::vector<PendingDeletionRow> pending_deletions;
  for (const PartitionRow& state : states) {
    for (const BrokerId broker : state.All())
      pending_deletions.push_back({broker, state.topic_id, state.partition, topic});
  }
  return pending_deletions;
}

template <typename Row, typename Function>
void AddEach(std::vector<StoreWrite>& writes, const std::vector<Row>& rows, Function write) {
  for (const Row& row : rows) writes.push_back(write(row));
}

}  // namespace

absl::Status CheckReplicas(const BrokerSet& brokers, const BrokerIds& replicas) {
  if (replicas.empty() || std::set(replicas.begin(), replicas.end()).size() != replicas.size()) {
    return Error(Reason::kInvalidArgument,
                 "a partition's replicas must be on one or more different brokers");
  }
  for (const BrokerId broker : replicas) INLOG_RETURN_IF_ERROR(brokers.CheckId(broker));
  return absl::OkStatus();
}

absl::Status CheckReplicationFactor(const BrokerSet& brokers, int32_t replication_factor) {
  if (replication_factor >= 1 && replication_factor <= brokers.count()) return absl::OkStatus();
  return Error(Reason::kInvalidArgument,
               "the replication factor cannot be %d: the engine has %d broker%s",
               replication_factor, brokers.count(), brokers.count() == 1 ? "" : "s");
}

std::shared_ptr<Partition> TopicManager::NewPartition(const TopicRow& row,
                                                      const TopicConfig& config,
                                                      PartitionRow state) {
  ++placed_;
  return std::make_shared<Partition>(states_.partition_context(), row.name, std::move(state),
                                     config);
}

absl::Status TopicManager::Load() {
  Store& store = cluster_.store;
  INLOG_ASSIGN_OR_RETURN(cluster_.pending_deletions, LoadRows<PendingDeletionRow>(store));
  if (!cluster_.pending_deletions.empty()) cluster_.env.RarePath("deletion resumed");
  INLOG_ASSIGN_OR_RETURN(std::vector<PartitionRow> rows, LoadRows<PartitionRow>(store));
  std::map<PartitionId, PartitionRow> states;
  for (PartitionRow& row : rows) {
    INLOG_RETURN_IF_ERROR(WithContext(CheckReplicas(cluster_.brokers, row.All()),
                                      "the metadata names more brokers than were given"));
    states[{row.topic_id, row.partition}] = row;
  }

  INLOG_ASSIGN_OR_RETURN(std::vector<TopicRow> topics, LoadRows<TopicRow>(store));
  for (TopicRow& row : topics) {
    UpgradeTopicRow(row);
    INLOG_ASSIGN_OR_RETURN(const TopicConfig config, ParseTopicConfig(row.settings));
    Partitions partitions;
    for (int32_t number = 0; number < row.partitions; ++number) {
      const auto state = states.find({row.id, number});
      if (state == states.end())
        return Error(Reason::kCorruption, "the metadata lacks %s-%d", row.name, number);
      partitions.push_back(NewPartition(row, config, state->second));
    }
    cluster_.catalog.Put(std::make_shared<Topic>(row, config, std::move(partitions)));
  }
  if (!cluster_.brokers.forced()) return absl::OkStatus();
  // The metadata may be out of date. A replica that it shows as moved away may since have been
  // moved back, so do not delete it.
  std::vector<StoreWrite> cancellations;
  std::erase_if(cluster_.pending_deletions, [&](const PendingDeletionRow& row) {
    if (row.being_created || cluster_.catalog.FindById(row.topic_id) == nullptr) return false;
    cancellations.push_back(EraseRow(row));
    return true;
  });
  return store.Write(cancellations);
}

absl::Status TopicManager::CreateTopic(const TopicSpec& spec, bool if_absent) {
  INLOG_RETURN_IF_ERROR(Create(spec, if_absent));
  // Also if the topic existed: the thread that created it may not have reached this line yet.
  on_topic_changed(spec.name, /*deleted=*/false);
  return absl::OkStatus();
}

absl::Status TopicManager::AddPartitions(std::string_view name, int32_t total, bool moves_keys) {
  INLOG_RETURN_IF_ERROR(GrowTo(name, total, moves_keys));
  on_topic_changed(std::string(name), /*deleted=*/false);
  return absl::OkStatus();
}

absl::Status TopicManager::DeleteTopic(std::string_view name) {
  INLOG_RETURN_IF_ERROR(Delete(name));
  on_topic_changed(std::string(name), /*deleted=*/true);
  return absl::OkStatus();
}

absl::Status TopicManager::Create(const TopicSpec& spec, bool if_absent) {
  INLOG_RETURN_IF_ERROR(ValidateTopicSpec(spec));
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, cluster_.Lock());
  if (const std::shared_ptr<const Topic> other = cluster_.catalog.FindCollision(spec.name)) {
    if (other->row.name != spec.name) {
      return Error(Reason::kTopicExists,
                   "topic %s collides with topic %s: '.' and '_' count as the same", spec.name,
                   other->row.name);
    }
    return if_absent ? absl::OkStatus()
                     : Error(Reason::kTopicExists, "topic %s already exists", spec.name);
  }
  // -1 asks for the cluster's default.
  int32_t replication_factor = spec.replication_factor == -1 ? 1 : spec.replication_factor;
  for (const BrokerIds& replicas : spec.replica_assignment) {
    INLOG_RETURN_IF_ERROR(CheckReplicas(cluster_.brokers, replicas));
    if (replicas.size() != spec.replica_assignment.front().size()) {
      return Error(Reason::kInvalidArgument,
                   "every partition of a new topic must have the same number of replicas");
    }
    replication_factor = static_cast<int32_t>(replicas.size());
  }
  INLOG_RETURN_IF_ERROR(CheckReplicationFactor(cluster_.brokers, replication_factor));
  INLOG_ASSIGN_OR_RETURN(const Settings settings, SettingsOf(spec));
  INLOG_ASSIGN_OR_RETURN(const TopicConfig config, ParseTopicConfig(settings));
  const TopicRow row = NewTopicRow(spec.name, RandomId(*cluster_.env.scheduler),
                                   static_cast<int32_t>(PartitionsOf(spec)), settings);
  return Grow(row, config, {}, spec.replica_assignment, static_cast<size_t>(replication_factor));
}

absl::Status TopicManager::GrowTo(std::string_view name, int32_t total, bool moves_keys) {
  INLOG_RETURN_IF_ERROR(CheckPartitionCount(total));
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, cluster_.Lock());
  INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<const Topic> topic, cluster_.catalog.Find(name));
  if (total <= topic->row.partitions) {
    return Error(Reason::kInvalidArgument,
                 "topic %s already has %d partitions; the number can only be raised, not set to %d",
                 name, topic->row.partitions, total);
  }
  if (topic->config.log.key_index) {
    return Error(
        Reason::kMisuse,
        "topic %s has key.index=true, so it cannot get more partitions: keys would move to "
        "other partitions, away from their records",
        name);
  }
  TopicRow row = topic->row;
  row.partitions = total;
  row.keys_have_moved |= moves_keys;
  return Grow(row, topic->config, topic->partitions, {}, topic->ReplicationFactor());
}

absl::StatusOr<std::vector<PartitionRow>> TopicManager::Place(
    const TopicRow& row, size_t first, const std::vector<BrokerIds>& assignment, size_t replicas) {
  INLOG_CHECK(first < static_cast<size_t>(row.partitions));
  INLOG_CHECK(assignment.empty() || std::ssize(assignment) == row.partitions);
  const BrokerIds running = cluster_.brokers.Running();
  if (running.empty()) return Error(Reason::kNotEnoughReplicas, "no broker is running");
  BrokerIds stopped;
  for (BrokerId id = 1; id <= cluster_.brokers.count(); ++id) {
    if (!Contains(running, id)) stopped.push_back(id);
  }
  std::vector<PartitionRow> states;
  for (size_t number = first; number < static_cast<size_t>(row.partitions); ++number) {
    PartitionRow& state = states.emplace_back(PartitionRow{row.id, static_cast<int32_t>(number)});
    state.replicas = assignment.empty()
                         ? PlaceReplicas(placed_ + number - first, replicas, running, stopped)
                         : assignment[number];
    for (const BrokerId broker : state.replicas) {
      if (Contains(running, broker)) state.in_sync.push_back(broker);
    }
    if (state.in_sync.empty()) {
      return Error(Reason::kNotEnoughReplicas, "none of the brokers of %s-%d is running", row.name,
                   number);
    }
    state.leader = state.in_sync.front();
    INLOG_RETURN_IF_ERROR(cluster_.CheckVacant({row.name, state.partition}, state.in_sync));
  }
  return states;
}

// The new directories are pending deletion until the topic's row names them. So a failure or a
// crash at any point leaves either the whole change or, once the directories are removed, none of
// it.
absl::Status TopicManager::Grow(const TopicRow& row, const TopicConfig& config,
                                Partitions partitions, const std::vector<BrokerIds>& assignment,
                                size_t replicas) {
  INLOG_RETURN_IF_ERROR(cluster_.RemovePendingDeletions());
  INLOG_ASSIGN_OR_RETURN(const std::vector<PartitionRow> states,
                         Place(row, partitions.size(), assignment, replicas));
  std::vector<PendingDeletionRow> pending_deletions = DeletionsOfAll(row.name, states);
  std::erase_if(pending_deletions, [&](const PendingDeletionRow& replica) {
    return cluster_.brokers.Find(replica.broker) == nullptr;
  });
  for (PendingDeletionRow& replica : pending_deletions) replica.being_created = true;
  std::vector<StoreWrite> writes;
  AddEach(writes, pending_deletions, PutRow<PendingDeletionRow>);
  INLOG_RETURN_IF_ERROR(WithMayBeWritten(cluster_.Write(writes), false));

  Partitions added;
  for (const PartitionRow& state : states) added.push_back(NewPartition(row, config, state));
  writes = {PutRow(row)};
  AddEach(writes, states, PutRow<PartitionRow>);
  AddEach(writes, pending_deletions, EraseRow<PendingDeletionRow>);
  absl::Status grown = cluster_.OpenReplicas(added);
  if (grown.ok()) grown = cluster_.Write(writes);
  if (!grown.ok()) {
    for (const std::shared_ptr<Partition>& partition : added) partition->Close(grown);
    cluster_.pending_deletions.insert(cluster_.pending_deletions.end(), pending_deletions.begin(),
                                      pending_deletions.end());
    cluster_.RemovePendingDeletions().IgnoreError();
    return grown;
  }
  for (size_t i = 0; i < added.size(); ++i) {
    added[i]->Apply(states[i]);
    if (config.log.key_index) on_key_index_changed(added[i]);
  }
  partitions.insert(partitions.end(), added.begin(), added.end());
  INLOG_CHECK(std::ssize(partitions) == row.partitions);
  cluster_.catalog.Put(std::make_shared<Topic>(row, config, std::move(partitions)));
  cluster_.env.NoteChange(Changes::kPartitions);
  cluster_.AddLogs(std::ssize(states) * static_cast<int64_t>(replicas));
  // Empty partitions have nothing to clean, so this only starts the cleaner's timer. A pass for
  // each new topic would visit all the other topics.
  if (config.NeedsCleaning() && !std::exchange(cleaner_started_, true)) states_.RequestCleaning();
  return absl::OkStatus();
}

absl::Status TopicManager::AlterTopic(std::string_view name, const Settings& set,
                                      const std::vector<std::string>& unset) {
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, cluster_.Lock());
  INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<const Topic> topic, cluster_.catalog.Find(name));
  TopicRow row = topic->row;
  for (const std::string& setting : unset) {
    INLOG_RETURN_IF_ERROR(CheckSettingName(setting));
    row.settings.erase(setting);
  }
  INLOG_ASSIGN_OR_RETURN(const Settings plain, WithPlainNumbers(set));
  for (const auto& [setting, value] : plain) row.settings[setting] = value;
  INLOG_ASSIGN_OR_RETURN(const TopicConfig config, ParseTopicConfig(row.settings));
  if (config.log.key_index && row.keys_have_moved) {
    return Error(Reason::kMisuse,
                 "topic %s once had fewer partitions, so it cannot get key.index=true: a key's "
                 "older records may be in another partition. Copy the records by key into a new "
                 "topic",
                 name);
  }
  INLOG_RETURN_IF_ERROR(cluster_.Write({{PutRow(row)}}));

  for (const std::shared_ptr<Partition>& partition : topic->partitions) {
    partition->Configure(config);
    if (config.log.key_index != topic->config.log.key_index) on_key_index_changed(partition);
  }
  cluster_.catalog.Put(std::make_shared<Topic>(std::move(row), config, topic->partitions));
  cleaner_started_ = false;
  absl::Status result = states_.Reconcile(topic->partitions);
  if (config.NeedsCleaning()) states_.RequestCleaning();
  if (config.log.durability >= topic->config.log.durability) return result;
  // The durability was raised. Sync, so that records acknowledged earlier are as safe as the topic
  // now promises.
  for (const std::shared_ptr<Partition>& partition : topic->partitions) {
    for (const Partition::Source& source : partition->Sources())
      result.Update(source.replica->Sync());
  }
  return result;
}

absl::Status TopicManager::Delete(std::string_view name) {
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, cluster_.Lock());
  INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<const Topic> topic, cluster_.catalog.Find(name));
  std::vector<PartitionRow> states;
  for (const std::shared_ptr<Partition>& partition : topic->partitions)
    states.push_back(partition->state());
  const std::vector<PendingDeletionRow> pending_deletions = DeletionsOfAll(topic->row.name, states);
  std::vector<StoreWrite> writes{EraseRow(topic->row)};
  AddEach(writes, states, EraseRow<PartitionRow>);
  AddEach(writes, pending_deletions, PutRow<PendingDeletionRow>);
  INLOG_RETURN_IF_ERROR(cluster_.Write(writes));

  cluster_.pending_deletions.insert(cluster_.pending_deletions.end(), pending_deletions.begin(),
                                    pending_deletions.end());
  cluster_.catalog.Erase(*topic);
  cleaner_started_ = false;
  cluster_.env.NoteChange(Changes::kPartitions);
  const absl::Status why =
      Error(Reason::kUnknownTopic, "topic %s has been deleted", topic->row.name);
  for (const std::shared_ptr<Partition>& partition : topic->partitions) partition->Close(why);
  states_.reconciled().Notify();
  // The topic is deleted even if this fails. The removal is tried again before the name is reused.
  if (const absl::Status removed = cluster_.RemovePendingDeletions(); !removed.ok())
    cluster_.reporter.ReportRetry(removed);
  cluster_.AddLogs(-std::ssize(pending_deletions));
  return absl::OkStatus();
}

}  // namespace inlog::internal

absl::Status inlog::ValidateTopicSpec(const TopicSpec& spec) {
  INLOG_RETURN_IF_ERROR(internal::CheckTopicName(spec.name));
  INLOG_RETURN_IF_ERROR(internal::CheckPartitionCount(internal::PartitionsOf(spec)));
  INLOG_ASSIGN_OR_RETURN(const Settings settings, internal::SettingsOf(spec));
  return internal::ParseTopicConfig(settings).status();
}
