#include "offline/metadata_recovery.h"

#include "absl/strings/numbers.h"
#include "broker/broker.h"
#include "controller/broker_set.h"
#include "controller/topic_manager.h"
#include "log/identity.h"
#include "metadata/directory_format.h"
#include "offline/kafka_segment.h"
#include "view/picture.h"

namespace inlog::internal {
namespace {

// One replica's directory.
struct FoundLog {
  BrokerId broker = 0;
  std::optional<TopicId> topic_id;
  Offset start = 0;
  LeaderEpoch last_epoch = 0;
};
using FoundTopic = std::map<int32_t, std::vector<FoundLog>>;

std::optional<TopicPartition> ParsePartitionName(const std::string& name) {
  const size_t dash = name.rfind('-');
  if (dash == std::string::npos) return std::nullopt;
  TopicPartition partition{name.substr(0, dash)};
  const bool sound =
      absl::SimpleAtoi(name.substr(dash + 1), &partition.partition) &&
      partition.ToString() == name && partition.partition < INT32_MAX &&
      ValidateTopicSpec({.name = partition.topic, .partitions = partition.partition + 1}).ok();
  return sound ? std::optional(partition) : std::nullopt;
}

class MetadataRecovery {
 public:
  MetadataRecovery(const Env& env, const RepairOptions& options, std::vector<std::string>& actions)
      : env_(env), disk_(*env.disk), options_(options), actions_(actions) {}

  absl::Status Run() {
    INLOG_ASSIGN_OR_RETURN(directory_, disk_.Absolute(options_.directory));
    Claim claim = ClaimEngineDirectory(disk_, directory_, std::nullopt);
    const Reason reason = ReasonOf(claim.status());
    const bool unmarked = reason == Reason::kForeignDirectory || reason == Reason::kCorruption;
    // With its brokers given, opening brings back a cluster whose own directory is gone.
    const bool gone = reason == Reason::kNotFound && !options_.broker_directories.empty();
    if (!claim.ok() && !unmarked && !gone) return claim.status();
    INLOG_ASSIGN_OR_RETURN(const bool had_layout, FindLayout());
    if (layout_.brokers.empty()) {
      return claim.ok() ? Error(Reason::kNotFound,
                                "%s has no %s that can be read, and no broker was found in it; "
                                "name the brokers' directories",
                                directory_, kLayoutFileName)
                        : claim.status();
    }
    if (!claim.ok()) {
      INLOG_RETURN_IF_ERROR(CreateDirectoriesDurably(disk_, directory_));
      INLOG_ASSIGN_OR_RETURN(claim, disk_.Lock(directory_));
      INLOG_RETURN_IF_ERROR(MarkEngineDirectory(disk_, directory_));
      actions_.push_back("made inlog.format again");
    }
    INLOG_RETURN_IF_ERROR(ClaimBrokers());
    if (!had_layout) {
      INLOG_RETURN_IF_ERROR(
          ReplaceFileDurably(disk_, JoinPath(directory_, kLayoutFileName), layout_.Serialize()));
      actions_.push_back(absl::StrFormat("made %s again, with %d broker(s)", kLayoutFileName,
                                         layout_.brokers.size()));
    }
    return RecoverStores();
  }

 private:
  std::string HomeOf(BrokerId id) const {
    return ResolvePath(directory_, layout_.brokers[static_cast<size_t>(id - 1)].directory);
  }
  bool Exists(const std::string& path) const { return disk_.Open(path, OpenMode::kExisting).ok(); }

  // Returns whether it was stored. Otherwise it has the brokers that can be found, if any.
  absl::StatusOr<bool> FindLayout() {
    const absl::StatusOr<std::string> text =
        ReadWholeFile(disk_, JoinPath(directory_, kLayoutFileName));
    if (ReasonOf(text.status()) != Reason::kNotFound) INLOG_RETURN_IF_ERROR(text.status());
    if (const std::optional<Layout> stored = Layout::Parse(text.value_or(""))) {
      layout_ = *stored;
      return true;
    }
    for (const std::string& given : options_.broker_directories) {
      INLOG_ASSIGN_OR_RETURN(layout_.brokers.emplace_back().directory, disk_.Absolute(given));
    }
    for (BrokerId id = 1; options_.broker_directories.empty() && id <= kBrokersMax; ++id)
      layout_.brokers.push_back({DefaultBrokerDirectory(id)});
    size_t count = 0;
    std::optional<TopicId> cluster;
    for (BrokerId id = 1; id <= std::ssize(layout_.brokers); ++id) {
      const std::optional<TopicId> its = ClusterOfBroker(disk_, HomeOf(id), id);
      if (!cluster) cluster = its;
      if (its || Exists(JoinPath(HomeOf(id), kMarksFileName))) count = static_cast<size_t>(id);
    }
    if (options_.broker_directories.empty() || count == 0) layout_.brokers.resize(count);
    layout_.cluster = cluster.value_or(RandomId(*env_.scheduler));
    return false;
  }

  absl::Status ClaimBrokers() {
    for (BrokerId id = 1; id <= std::ssize(layout_.brokers); ++id) {
      const std::string home = HomeOf(id);
      if (Exists(JoinPath(home, kMarksFileName))) {
        INLOG_ASSIGN_OR_RETURN(const bool marked,
                               MarkBrokerDirectory(disk_, home, layout_.cluster, id));
        if (marked) actions_.push_back(absl::StrFormat("made broker.identity in %s again", home));
      }
      Claim claim = ClaimBrokerDirectory(disk_, home, layout_.cluster, id, std::nullopt);
      if (ReasonOf(claim.status()) == Reason::kDirectoryLocked) return claim.status();
      absence_.Update(claim.status());
      if (claim.ok()) present_[id] = *std::move(claim);
    }
    return absl::OkStatus();
  }

  absl::Status RecoverStores() {
    StoreRows rows;
    VersionRow latest{.lineage = -1};
    std::ptrdiff_t votes = 0;
    for (const auto& [id, lock] : present_) {
      const auto store = disk_.OpenStoreToRead(JoinPath(HomeOf(id), kMetadataDirectoryName));
      absl::StatusOr<StoreRows> its = store.ok() ? ReadAllRows(**store) : store.status();
      if (IsShortage(its.status()) || ReasonOf(its.status()) == Reason::kReadOnly)
        return its.status();
      const std::optional<VersionRow> version =
          its.ok() ? FindRow(*its, VersionRow()) : std::nullopt;
      if (!version) continue;
      votes +=
          layout_.brokers[static_cast<size_t>(id - 1)].voter && version->lineage >= layout_.lineage
              ? 1
              : 0;
      if (*version <= latest) continue;
      latest = *version;
      rows = *std::move(its);
    }
    if (present_.empty() ||
        2 * votes > std::ranges::count(layout_.brokers, true, &Layout::Place::voter))
      return absl::OkStatus();
    // The broker that is away may have all that the others lack.
    if (!absence_.ok() && !options_.without_majority) {
      return Error(Reason::kNoMajority,
                   "too few copies of the metadata are at hand; bring the brokers back, or repair "
                   "without a majority if they are gone for good: %s",
                   absence_.message());
    }
    if (!absence_.ok() && !rows.empty()) return absl::OkStatus();
    actions_.emplace_back(rows.empty()
                              ? "no copy of the metadata could be read, so it was made again from "
                                "the logs: committed offsets and topic settings are lost"
                              : "most copies of the metadata were lost, so they were made again "
                                "from one that may lack the last changes");
    INLOG_RETURN_IF_ERROR(AddWhatTheLogsSay(rows));
    ApplyWrites({{PutRow(VersionRow{.lineage = std::max(latest.lineage, layout_.lineage) + 1})}},
                rows);
    for (const auto& [id, lock] : present_) {
      INLOG_RETURN_IF_ERROR(SetAside(id, kMetadataDirectoryName));
      INLOG_ASSIGN_OR_RETURN(
          const auto store,
          disk_.OpenStore(JoinPath(HomeOf(id), kMetadataDirectoryName), OpenMode::kReplace));
      INLOG_RETURN_IF_ERROR(store->Write(Difference({}, rows)));
    }
    return absl::OkStatus();
  }

  absl::Status SetAside(BrokerId id, std::string_view name) {
    const std::string path = JoinPath(HomeOf(id), name);
    if (!disk_.List(path).ok() && !Exists(path)) return absl::OkStatus();
    const std::string found = JoinPath(HomeOf(id), "lost+found");
    const std::string aside =
        absl::StrFormat("%s/%s-%d", found, name, env_.scheduler->WallTimeMs());
    INLOG_RETURN_IF_ERROR(CreateDirectoriesDurably(disk_, found));
    INLOG_RETURN_IF_ERROR(disk_.Rename(path, aside));
    actions_.push_back(absl::StrFormat("moved %s to %s", path, aside));
    INLOG_RETURN_IF_ERROR(disk_.SyncDirectory(found));
    return disk_.SyncDirectory(HomeOf(id));
  }

  // Nothing if it has no segment.
  absl::StatusOr<std::optional<FoundLog>> Examine(BrokerId id, const TopicPartition& name,
                                                  const MarkFile& marks, bool& marks_fall_short) {
    const std::string directory = JoinPath(HomeOf(id), name.ToString());
    INLOG_ASSIGN_OR_RETURN(const std::vector<DirectoryEntry> entries, disk_.List(directory));
    std::vector<Offset> bases;
    for (const DirectoryEntry& entry : entries) {
      if (const auto base = ParseSegmentName(entry.name, kLogSuffix)) bases.push_back(*base);
    }
    if (bases.empty()) return std::nullopt;
    FoundLog log{id, ReadTopicId(disk_, directory)};
    const std::optional<Mark> mark = marks.Find({log.topic_id.value_or(TopicId()), name.partition});
    log.start = mark ? mark->start_offset : bases.front();
    log.last_epoch = std::max(0, mark ? mark->last_epoch : 0);
    for (const Offset base : bases) {
      if (mark && base < mark->segment_base) continue;
      INLOG_ASSIGN_OR_RETURN(KafkaSegment segment,
                             KafkaSegment::Open(disk_, SegmentPath(directory, base, kLogSuffix)));
      marks_fall_short |= !mark && (base > 0 || segment.size() > 0);
      while (const std::optional<BatchView> batch = segment.Next().value_or(std::nullopt)) {
        if (batch->leader_epoch() < INT32_MAX / 2)
          log.last_epoch = std::max(log.last_epoch, batch->leader_epoch());
      }
    }
    return log;
  }

  absl::StatusOr<std::map<std::string, FoundTopic>> FindLogs() {
    std::map<std::string, FoundTopic> topics;
    for (const auto& [id, lock] : present_) {
      INLOG_ASSIGN_OR_RETURN(const auto marks,
                             MarkFile::Open(disk_, JoinPath(HomeOf(id), kMarksFileName)));
      INLOG_ASSIGN_OR_RETURN(const std::vector<DirectoryEntry> entries, disk_.List(HomeOf(id)));
      bool marks_fall_short = false;
      for (const DirectoryEntry& entry : entries) {
        const std::optional<TopicPartition> name = ParsePartitionName(entry.name);
        if (!entry.is_directory || !name) continue;
        INLOG_ASSIGN_OR_RETURN(const std::optional<FoundLog> log,
                               Examine(id, *name, *marks, marks_fall_short));
        if (log) topics[name->topic][name->partition].push_back(*log);
      }
      // Unless the marks count as lost, recovery would take a log without one for a torn write.
      if (marks_fall_short && !marks->lost_marks())
        INLOG_RETURN_IF_ERROR(SetAside(id, kMarksFileName));
    }
    return topics;
  }

  absl::Status AddWhatTheLogsSay(StoreRows& rows) {
    std::vector<StoreWrite> writes;
    INLOG_ASSIGN_OR_RETURN(const auto topics, FindLogs());
    for (const auto& [name, partitions] : topics) {
      const std::optional<TopicRow> known = FindRow(rows, TopicRow{name});
      TopicRow topic = known.value_or(TopicRow{name, IdOf(partitions)});
      topic.partitions = std::max(topic.partitions, partitions.rbegin()->first + 1);
      writes.push_back(PutRow(topic));
      if (!known)
        actions_.push_back(
            absl::StrFormat("recovered topic %s with %d partition(s)", name, topic.partitions));
      for (int32_t number = 0; number < topic.partitions; ++number) {
        const PartitionRow key{topic.id, number};
        const auto logs = partitions.find(number);
        if (logs != partitions.end()) {
          writes.push_back(PutRow(StateOf(FindRow(rows, key).value_or(key), logs->second)));
        } else if (!FindRow(rows, key)) {
          writes.push_back(
              PutRow(StateOf(key, {{.broker = present_.begin()->first, .topic_id = {}}})));
          actions_.push_back(
              absl::StrFormat("no log of %s-%d was found, so it starts again empty", name, number));
        }
      }
    }
    ApplyWrites(writes, rows);
    return absl::OkStatus();
  }

  TopicId IdOf(const FoundTopic& topic) const {
    std::map<TopicId, int> votes;
    for (const auto& [number, logs] : topic) {
      for (const FoundLog& log : logs) {
        if (log.topic_id) ++votes[*log.topic_id];
      }
    }
    if (votes.empty()) return RandomId(*env_.scheduler);
    return std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; })->first;
  }

  // All count as in sync, so the first election takes the most complete.
  static PartitionRow StateOf(PartitionRow state, const std::vector<FoundLog>& logs) {
    state.moving_to = state.eligible = state.in_sync = {};
    for (const FoundLog& log : logs) {
      if (!Contains(state.replicas, log.broker)) state.replicas.push_back(log.broker);
      state.in_sync.push_back(log.broker);
      state.leader_epoch = std::max(state.leader_epoch, log.last_epoch);
      state.start_offset = std::max(state.start_offset, log.start);
    }
    state.leader = state.in_sync.front();
    state.leader_epoch += kEpochLeap;
    return state;
  }

  const Env& env_;
  Disk& disk_;
  const RepairOptions& options_;
  std::vector<std::string>& actions_;
  std::string directory_;
  Layout layout_;
  std::map<BrokerId, std::unique_ptr<DirectoryLock>> present_;
  // Why the first broker that is not present is not.
  absl::Status absence_;
};

}  // namespace

absl::Status RecoverMetadata(const Env& env, const RepairOptions& options,
                             std::vector<std::string>& actions) {
  return MetadataRecovery(env, options, actions).Run();
}

}  // namespace inlog::internal
