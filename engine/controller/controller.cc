#include "controller/controller.h"

#include "env/files.h"
#include "metadata/row_codec.h"

namespace inlog::internal {
namespace {

// With the longest topic name, a directory's name then just fits in 255 bytes.
constexpr int32_t kPartitionsMax = 100'000;

absl::Status CheckPartitionCount(int32_t partitions) {
  if (partitions >= 1 && partitions <= kPartitionsMax) return absl::OkStatus();
  return Error(Reason::kInvalidArgument, "a topic must have 1 to %d partitions, not %d",
               kPartitionsMax, partitions);
}

absl::StatusOr<Settings> SettingsOf(const TopicSpec& spec) {
  Settings settings = spec.settings;
  if (!spec.durability) return settings;
  const std::string name = DurabilityName(*spec.durability);
  if (settings.try_emplace(kDurabilitySetting, name).first->second == name) return settings;
  return Error(Reason::kInvalidSetting, "the durability is given as both %s and %s", name,
               Quoted(settings[kDurabilitySetting]));
}

TopicId RandomTopicId(Scheduler& scheduler) {
  TopicId id;
  // As in Kafka, no id looks like a command-line flag.
  while (id == TopicId() || id.ToString().starts_with('-')) {
    for (uint8_t& byte : id.bytes) byte = static_cast<uint8_t>(scheduler.Random());
  }
  return id;
}

}  // namespace

absl::Status CheckTopicSpec(const TopicSpec& spec) {
  INLOG_RETURN_IF_ERROR(CheckTopicName(spec.name));
  INLOG_RETURN_IF_ERROR(CheckPartitionCount(spec.partitions));
  if (spec.replication_factor != 1) {
    return Error(Reason::kInvalidArgument,
                 "the replication factor cannot be %d: the engine has 1 broker",
                 spec.replication_factor);
  }
  INLOG_ASSIGN_OR_RETURN(const Settings settings, SettingsOf(spec));
  return ParseTopicConfig(settings).status();
}

absl::Status Controller::Start() {
  INLOG_ASSIGN_OR_RETURN(doomed_, LoadRows<DoomedRow>(store_));
  if (!doomed_.empty()) env_.RarePath("deletion resumed");
  INLOG_RETURN_IF_ERROR(RemoveDoomed());
  INLOG_RETURN_IF_ERROR(OpenTopics());
  INLOG_ASSIGN_OR_RETURN(const std::set<std::string> unknown, broker_.UnknownDirectories());
  for (const std::string& name : unknown) {
    reporter_.Report({.kind = Event::Kind::kUnknownDirectory,
                      .message = absl::StrFormat("%s in %s belongs to no topic, and was left alone",
                                                 Quoted(name), broker_.directory())});
  }
  // First: a broker that has started can stop cleanly, and then they would never be raised.
  if (!broker_.stopped_cleanly()) INLOG_RETURN_IF_ERROR(RaiseEpochs());
  return broker_.Start();
}

absl::Status Controller::OpenTopics() {
  INLOG_ASSIGN_OR_RETURN(const std::vector<PartitionRow> states, LoadRows<PartitionRow>(store_));
  std::map<MarkFile::Key, LeaderEpoch> epochs;
  for (const PartitionRow& row : states) epochs[{row.topic_id, row.partition}] = row.leader_epoch;

  INLOG_ASSIGN_OR_RETURN(const std::vector<TopicRow> rows, LoadRows<TopicRow>(store_));
  for (const TopicRow& row : rows) {
    INLOG_ASSIGN_OR_RETURN(const TopicConfig config, ParseTopicConfig(row.settings));
    Partitions partitions;
    for (int32_t number = 0; number < row.partitions; ++number) {
      INLOG_ASSIGN_OR_RETURN(
          partitions.emplace_back(),
          broker_.OpenPartition({{row.name, number}, row.id, config, epochs[{row.id, number}]}));
    }
    catalog_.Put(std::make_shared<Topic>(row, config, std::move(partitions)));
  }
  return absl::OkStatus();
}

// A lost tail is written over, and the new records must not be taken for the old.
absl::Status Controller::RaiseEpochs() {
  std::vector<StoreWrite> writes;
  for (const std::shared_ptr<const Topic>& topic : catalog_.All()) {
    for (const std::shared_ptr<Partition>& partition : topic->partitions) {
      const LeaderEpoch epoch = partition->leader_epoch() + 1;
      partition->SetLeaderEpoch(epoch);
      writes.push_back(PutRow(PartitionRow{topic->row.id, partition->name().partition, epoch}));
    }
  }
  return store_.Write(writes);
}

absl::Status Controller::Close(const absl::Status& why) {
  const absl::StatusOr<Mutex::Guard> turn = changing_.Lock();
  closed_ = why;
  return broker_.Close(why);
}

absl::StatusOr<Mutex::Guard> Controller::BeginChange() {
  INLOG_ASSIGN_OR_RETURN(Mutex::Guard turn, changing_.Lock());
  INLOG_RETURN_IF_ERROR(closed_);
  return turn;
}

absl::Status Controller::CreateTopic(const TopicSpec& spec, bool if_absent) {
  INLOG_RETURN_IF_ERROR(CheckTopicSpec(spec));
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard turn, BeginChange());
  if (const std::shared_ptr<const Topic> other = catalog_.FindCollision(spec.name)) {
    if (other->row.name != spec.name) {
      return Error(Reason::kTopicExists,
                   "topic %s collides with topic %s: '.' and '_' count as the same", spec.name,
                   other->row.name);
    }
    if (if_absent) return absl::OkStatus();
    return Error(Reason::kTopicExists, "topic %s already exists", spec.name);
  }
  INLOG_ASSIGN_OR_RETURN(const Settings settings, SettingsOf(spec));
  INLOG_ASSIGN_OR_RETURN(const TopicConfig config, ParseTopicConfig(settings));
  const TopicRow row{spec.name, RandomTopicId(*env_.scheduler), spec.partitions,
                     spec.replication_factor, settings};
  return Grow(row, config, {});
}

absl::Status Controller::AddPartitions(std::string_view name, int32_t total) {
  INLOG_RETURN_IF_ERROR(CheckPartitionCount(total));
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard turn, BeginChange());
  INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<const Topic> topic, catalog_.Find(name));
  if (total <= topic->row.partitions) {
    return Error(Reason::kInvalidArgument,
                 "topic %s already has %d partitions; the number can only be raised, not set to %d",
                 name, topic->row.partitions, total);
  }
  TopicRow row = topic->row;
  row.partitions = total;
  return Grow(row, topic->config, topic->partitions);
}

// The new directories are doomed until the topic's row names them, so a failure or a crash at any
// point leaves either all of the change or, once they are removed, none.
absl::Status Controller::Grow(const TopicRow& row, const TopicConfig& config,
                              Partitions partitions) {
  INLOG_RETURN_IF_ERROR(RemoveDoomed());
  const DoomedRow doomed{row.name, row.id, static_cast<int32_t>(partitions.size()), row.partitions};
  for (int32_t number = doomed.first; number < doomed.end; ++number) {
    INLOG_RETURN_IF_ERROR(broker_.CheckVacant({row.name, number}));
  }
  INLOG_RETURN_IF_ERROR(store_.Write({{PutRow(doomed)}}));

  Partitions added;
  const absl::Status grown = [&]() -> absl::Status {
    for (int32_t number = doomed.first; number < doomed.end; ++number) {
      INLOG_ASSIGN_OR_RETURN(auto partition,
                             broker_.OpenPartition({{row.name, number}, row.id, config}));
      added.push_back(std::move(partition));
    }
    return store_.Write({{PutRow(row), EraseRow(doomed)}});
  }();
  if (!grown.ok()) {
    broker_.Drop(added, grown).IgnoreError();
    if (MayBeWritten(grown)) return grown;
    doomed_.push_back(doomed);
    RemoveDoomed().IgnoreError();
    return grown;
  }
  partitions.insert(partitions.end(), added.begin(), added.end());
  catalog_.Put(std::make_shared<Topic>(row, config, std::move(partitions)));
  return absl::OkStatus();
}

absl::Status Controller::AlterTopic(std::string_view name, const Settings& set,
                                    const std::vector<std::string>& unset) {
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard turn, BeginChange());
  INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<const Topic> topic, catalog_.Find(name));
  TopicRow row = topic->row;
  for (const std::string& setting : unset) {
    INLOG_RETURN_IF_ERROR(CheckSettingName(setting));
    row.settings.erase(setting);
  }
  for (const auto& [setting, value] : set) row.settings[setting] = value;
  INLOG_ASSIGN_OR_RETURN(const TopicConfig config, ParseTopicConfig(row.settings));
  INLOG_RETURN_IF_ERROR(store_.Write({{PutRow(row)}}));

  absl::Status configured;
  for (const std::shared_ptr<Partition>& partition : topic->partitions) {
    configured.Update(partition->Configure(config));
  }
  catalog_.Put(std::make_shared<Topic>(std::move(row), config, topic->partitions));
  return configured;
}

absl::Status Controller::DeleteTopic(std::string_view name) {
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard turn, BeginChange());
  INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<const Topic> topic, catalog_.Find(name));
  DoomedRow doomed{topic->row.name, topic->row.id, 0, topic->row.partitions};
  // Partitions that failed to be added share the row's key.
  for (const DoomedRow& earlier : doomed_) {
    if (earlier.topic == doomed.topic) doomed.end = std::max(doomed.end, earlier.end);
  }
  std::vector<StoreWrite> writes{EraseRow(topic->row), PutRow(doomed)};
  for (int32_t number = 0; number < topic->row.partitions; ++number) {
    writes.push_back(EraseRow(PartitionRow{topic->row.id, number}));
  }
  INLOG_RETURN_IF_ERROR(store_.Write(writes));

  doomed_.push_back(doomed);
  catalog_.Erase(*topic);
  INLOG_RETURN_IF_ERROR(
      broker_.Drop(topic->partitions,
                   Error(Reason::kUnknownTopic, "topic %s has been deleted", topic->row.name)));
  // The topic is gone either way. What is left is tried again before its name is next used.
  if (const absl::Status removed = RemoveDoomed(); !removed.ok()) {
    reporter_.Report(
        {.kind = Event::Kind::kBackgroundError, .message = std::string(MessageOf(removed))});
  }
  return absl::OkStatus();
}

absl::Status Controller::RemoveDoomed() {
  std::vector<StoreWrite> writes;
  for (const DoomedRow& doomed : doomed_) {
    INLOG_RETURN_IF_ERROR(broker_.Remove(doomed));
    writes.push_back(EraseRow(doomed));
  }
  INLOG_RETURN_IF_ERROR(store_.Write(writes));
  doomed_.clear();
  return absl::OkStatus();
}

}  // namespace inlog::internal
