#include "offline/metadata_recovery.h"

#include <ranges>

#include "broker/broker.h"
#include "controller/broker_set.h"
#include "controller/topic_manager.h"
#include "env/files.h"
#include "log/file_names.h"
#include "metadata/directory_format.h"
#include "offline/kafka_segment.h"
#include "upkeep/unknown_logs.h"
#include "view/picture.h"

namespace inlog::internal {
namespace {

// One replica's directory.
struct FoundLog {
  BrokerId broker = 0;
  std::optional<TopicId> topic_id;
  Offset start = 0;
  LeaderEpoch last_epoch = 0;
  int64_t max_timestamp_ms = kNoTimestamp;
};
using FoundTopic = std::map<int32_t, std::vector<FoundLog>>;

// One that has lost its identity may be any topic's.
bool MayBeOf(const FoundLog& log, const TopicId& id) { return log.topic_id.value_or(id) == id; }

bool HasLogOf(const FoundTopic& topic, const TopicId& id) {
  return std::ranges::any_of(topic | std::views::values | std::views::join,
                             [&](const FoundLog& log) { return MayBeOf(log, id); });
}

class MetadataRecovery {
 public:
  MetadataRecovery(const Env& env, const RepairOptions& options, std::vector<std::string>& actions)
      : env_(env), disk_(*env.disk), options_(options), actions_(actions) {}

  absl::Status Run() {
    INLOG_ASSIGN_OR_RETURN(directory_, disk_.Absolute(options_.directory));
    INLOG_RETURN_IF_ERROR(CheckFinished(disk_, directory_));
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
  // By what is left when its identity is lost.
  bool LooksLikeBroker(BrokerId id) const {
    return Exists(JoinPath(HomeOf(id), kMarksFileName)) ||
           !ListUnknownLogs(disk_, HomeOf(id), id, {})
                .value_or(std::vector<LogDirectory>())
                .empty();
  }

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
      if (its || LooksLikeBroker(id)) count = static_cast<size_t>(id);
    }
    if (options_.broker_directories.empty() || count == 0) layout_.brokers.resize(count);
    layout_.cluster = cluster.value_or(RandomId(*env_.scheduler));
    return false;
  }

  absl::Status ClaimBrokers() {
    for (BrokerId id = 1; id <= std::ssize(layout_.brokers); ++id) {
      const std::string home = HomeOf(id);
      if (LooksLikeBroker(id)) {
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

  // What the brokers that are present know of the metadata.
  struct Survey {
    // The latest copy's, and its broker.
    StoreRows rows;
    VersionRow version{.lineage = -1};
    BrokerId holder = kNoBroker;
    std::ptrdiff_t votes = 0;
    VersionRow seen;
  };

  absl::StatusOr<Survey> SurveyStores() const {
    Survey survey;
    for (const auto& [id, lock] : present_) {
      survey.seen = std::max(survey.seen, Broker::LastSeen(disk_, HomeOf(id)));
      const auto store = disk_.OpenStoreToRead(JoinPath(HomeOf(id), kMetadataDirectoryName));
      absl::StatusOr<StoreRows> its = store.ok() ? ReadAllRows(**store) : store.status();
      if (IsShortage(its.status()) || ReasonOf(its.status()) == Reason::kReadOnly)
        return its.status();
      const std::optional<VersionRow> version =
          its.ok() ? FindRow(*its, VersionRow()) : std::nullopt;
      if (!version) continue;
      if (layout_.brokers[static_cast<size_t>(id - 1)].voter && version->lineage >= layout_.lineage)
        ++survey.votes;
      if (*version <= survey.version) continue;
      survey.rows = *std::move(its);
      survey.version = *version;
      survey.holder = id;
    }
    return survey;
  }

  // Why it must be made again. Empty if it need not.
  absl::StatusOr<std::string> FindLoss(const Survey& survey) const {
    if (survey.rows.empty()) {
      return "no copy of the metadata could be read, so it was made again from the logs: committed "
             "offsets and topic settings are lost";
    }
    if (2 * survey.votes <= std::ranges::count(layout_.brokers, true, &Layout::Place::voter)) {
      return "most copies of the metadata were lost, so they were made again from one that may "
             "lack the last changes";
    }
    if (survey.seen > survey.version) {
      return "the metadata had lost its last changes, so it was filled in from the logs: the last "
             "committed offsets and topic settings may be lost";
    }
    for (const auto& [id, lock] : present_) {
      INLOG_ASSIGN_OR_RETURN(const std::vector<LogDirectory> unknown,
                             ListUnknownLogs(disk_, HomeOf(id), id, survey.rows));
      if (unknown.empty() || !absence_.ok()) continue;
      return absl::StrFormat("the metadata did not know %s, so it was filled in from the logs",
                             unknown.front().name.ToString());
    }
    return "";
  }

  absl::Status RecoverStores() {
    if (present_.empty()) return absl::OkStatus();
    INLOG_ASSIGN_OR_RETURN(Survey survey, SurveyStores());
    INLOG_ASSIGN_OR_RETURN(const std::string loss, FindLoss(survey));
    if (loss.empty()) return absl::OkStatus();
    // The broker that is away may have all that the others lack.
    if (!absence_.ok() && !options_.without_majority) {
      return Error(Reason::kNoMajority,
                   "too few sound copies of the metadata are at hand; bring the brokers back, or "
                   "repair --without-majority if they are gone for good: %s",
                   absence_.message());
    }
    StoreRows& rows = survey.rows;
    if (!absence_.ok() && !rows.empty()) return absl::OkStatus();
    actions_.push_back(loss);
    INLOG_RETURN_IF_ERROR(AddWhatTheLogsSay(rows));
    const int64_t lineage =
        std::max({survey.version.lineage, survey.seen.lineage, layout_.lineage});
    ApplyWrites({{PutRow(VersionRow{.lineage = lineage + 1})}}, rows);
    for (const auto& [id, lock] : present_) {
      if (id != survey.holder) INLOG_RETURN_IF_ERROR(SetAside(id, kMetadataDirectoryName));
      INLOG_RETURN_IF_ERROR(Rewrite(id, rows, id == survey.holder));
    }
    return absl::OkStatus();
  }

  // The latest copy is changed in one write, so that a crash cannot leave none.
  absl::Status Rewrite(BrokerId id, const StoreRows& rows, bool in_place) {
    INLOG_ASSIGN_OR_RETURN(const auto store,
                           disk_.OpenStore(JoinPath(HomeOf(id), kMetadataDirectoryName),
                                           in_place ? OpenMode::kExisting : OpenMode::kReplace));
    INLOG_ASSIGN_OR_RETURN(const StoreRows before, ReadAllRows(*store));
    return store->Write(Difference(before, rows));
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
  absl::StatusOr<std::optional<FoundLog>> Examine(BrokerId id, const LogDirectory& found,
                                                  const MarkFile& marks, bool& marks_fall_short) {
    const std::string directory = JoinPath(HomeOf(id), found.name.ToString());
    INLOG_ASSIGN_OR_RETURN(const std::vector<Offset> bases, ListSegments(disk_, directory));
    if (bases.empty()) return std::nullopt;
    FoundLog log{id, found.topic_id};
    const std::optional<Mark> mark =
        marks.Find({log.topic_id.value_or(TopicId()), found.name.partition});
    log.start = mark ? mark->start_offset : bases.front();
    log.last_epoch = std::max(0, mark ? mark->last_epoch : 0);
    for (const Offset base : bases) {
      if (mark && base < mark->segment_base) continue;
      INLOG_ASSIGN_OR_RETURN(KafkaSegment segment,
                             KafkaSegment::Open(disk_, SegmentPath(directory, base, kLogSuffix)));
      marks_fall_short |= !mark && (base > 0 || segment.size() > 0);
      while (const std::optional<BatchView> batch = segment.Next().value_or(std::nullopt)) {
        log.max_timestamp_ms = std::max(log.max_timestamp_ms, batch->max_timestamp_ms());
        if (batch->leader_epoch() < INT32_MAX / 2)
          log.last_epoch = std::max(log.last_epoch, batch->leader_epoch());
      }
    }
    return log;
  }

  absl::StatusOr<std::map<std::string, FoundTopic>> FindLogs(const StoreRows& rows) {
    std::map<std::string, FoundTopic> topics;
    for (const auto& [id, lock] : present_) {
      INLOG_ASSIGN_OR_RETURN(const auto marks,
                             MarkFile::Open(disk_, JoinPath(HomeOf(id), kMarksFileName)));
      INLOG_ASSIGN_OR_RETURN(const auto directories, ListLogs(disk_, HomeOf(id), id, rows));
      bool marks_fall_short = false;
      for (const LogDirectory& found : directories) {
        INLOG_ASSIGN_OR_RETURN(const std::optional<FoundLog> log,
                               Examine(id, found, *marks, marks_fall_short));
        if (log) topics[found.name.topic][found.name.partition].push_back(*log);
      }
      // Unless the marks count as lost, recovery would take a log without one for a torn write.
      if (marks_fall_short && !marks->lost_marks())
        INLOG_RETURN_IF_ERROR(SetAside(id, kMarksFileName));
    }
    return topics;
  }

  absl::Status AddWhatTheLogsSay(StoreRows& rows) {
    std::vector<StoreWrite> writes;
    INLOG_ASSIGN_OR_RETURN(auto topics, FindLogs(rows));
    for (auto& [name, partitions] : topics) {
      std::optional<TopicRow> known = FindRow(rows, TopicRow{name});
      // It was deleted and made again since.
      if (known && !HasLogOf(partitions, known->id)) {
        for (int32_t number = 0; number < known->partitions; ++number)
          writes.push_back(EraseRow(PartitionRow{known->id, number}));
        known.reset();
      }
      TopicRow topic = known.value_or(TopicRow{name, IdOf(partitions)});
      INLOG_RETURN_IF_ERROR(SetAsideNamesakes(topic, partitions));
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

  // The logs of another topic with its name, which was deleted while their broker was stopped.
  absl::Status SetAsideNamesakes(const TopicRow& topic, FoundTopic& partitions) {
    const auto is_namesake = [&](const FoundLog& log) { return !MayBeOf(log, topic.id); };
    for (auto& [number, logs] : partitions) {
      for (const FoundLog& log : logs) {
        if (is_namesake(log))
          INLOG_RETURN_IF_ERROR(
              SetAside(log.broker, TopicPartition{topic.name, number}.ToString()));
      }
      std::erase_if(logs, is_namesake);
    }
    std::erase_if(partitions, [](const auto& entry) { return entry.second.empty(); });
    return absl::OkStatus();
  }

  // Of namesakes, the one with the latest record.
  TopicId IdOf(const FoundTopic& topic) const {
    const FoundLog* latest = nullptr;
    for (const auto& [number, logs] : topic) {
      for (const FoundLog& log : logs) {
        if (log.topic_id && (latest == nullptr || log.max_timestamp_ms > latest->max_timestamp_ms))
          latest = &log;
      }
    }
    return latest == nullptr ? RandomId(*env_.scheduler) : *latest->topic_id;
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
