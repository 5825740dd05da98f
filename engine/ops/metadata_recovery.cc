#include "ops/metadata_recovery.h"

#include "base/formatted.h"
#include "broker/broker.h"
#include "controller/broker_set.h"
#include "controller/topic_manager.h"
#include "env/files.h"
#include "log/journal_file.h"
#include "metadata/backup_files.h"
#include "metadata/broker_home.h"
#include "metadata/directory_format.h"
#include "ops/rows_from_logs.h"
#include "ops/store_check.h"
#include "ops/store_repair.h"
#include "snapshot/snapshot.h"

namespace inlog::internal {
namespace {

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
    // If the brokers' directories are given, opening restores a cluster whose own directory is
    // gone.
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
    INLOG_RETURN_IF_ERROR(CheckBrokerHomes(disk_, directory_, layout_));
    if (!claim.ok()) {
      INLOG_RETURN_IF_ERROR(CreateDirectoriesDurably(disk_, directory_));
      INLOG_ASSIGN_OR_RETURN(claim, disk_.Lock(directory_));
      INLOG_RETURN_IF_ERROR(MarkEngineDirectory(disk_, directory_));
      actions_.emplace_back("made inlog.format again");
    }
    if (had_layout) INLOG_RETURN_IF_ERROR(SettleBackup(disk_, directory_));
    INLOG_RETURN_IF_ERROR(ClaimBrokers());
    if (!had_layout) {
      INLOG_RETURN_IF_ERROR(
          ReplaceFileDurably(disk_, JoinPath(directory_, kLayoutFileName), layout_.Serialize()));
      actions_.push_back(
          Formatted("made %s again, with %d broker(s)", kLayoutFileName, layout_.brokers.size()));
    }
    INLOG_RETURN_IF_ERROR(SalvageCopies());
    return RecoverStores();
  }

 private:
  std::string DirectoryOf(BrokerId id) const {
    return ResolvePath(directory_, layout_.brokers[static_cast<size_t>(id - 1)].directory);
  }
  bool Exists(const std::string& path) const { return disk_.Open(path, OpenMode::kExisting).ok(); }
  // Recognizes a broker's directory by its other files, for when its identity file is lost.
  bool LooksLikeBroker(BrokerId id) const {
    if (Exists(JoinPath(DirectoryOf(id), kRecoveryPointsFileName))) return true;
    const absl::StatusOr<std::vector<LogDirectory>> logs =
        ListLogs(disk_, {{id, DirectoryOf(id)}}, {});
    return logs.ok() && !logs->empty();
  }

  // Returns whether a stored layout was found. Otherwise `layout_` gets the brokers that can be
  // found, if any.
  absl::StatusOr<bool> FindLayout() {
    INLOG_ASSIGN_OR_RETURN(const std::optional<Layout> stored, ReadLayoutIn(disk_, directory_));
    if (stored) {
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
      const std::optional<TopicId> its = ClusterOfBroker(disk_, DirectoryOf(id), id);
      if (!cluster) cluster = its;
      if (its || LooksLikeBroker(id)) count = static_cast<size_t>(id);
    }
    if (options_.broker_directories.empty() || count == 0) layout_.brokers.resize(count);
    layout_.cluster = cluster.value_or(RandomId(*env_.scheduler));
    return false;
  }

  absl::Status ClaimBrokers() {
    // An identity file that names such a broker may be correct, with its directory in the wrong
    // place.
    const auto is_misplaced = [&](BrokerId id) {
      return id >= 1 && id <= std::ssize(layout_.brokers) &&
             ClusterOfBroker(disk_, DirectoryOf(id), id) != layout_.cluster;
    };
    for (BrokerId id = 1; id <= std::ssize(layout_.brokers); ++id) {
      const std::string broker_directory = DirectoryOf(id);
      if (LooksLikeBroker(id)) {
        INLOG_ASSIGN_OR_RETURN(
            const bool marked,
            MarkBrokerDirectory(disk_, broker_directory, layout_.cluster, id, is_misplaced));
        if (marked)
          actions_.push_back(Formatted("made broker.identity in %s again", broker_directory));
      }
      Claim claim =
          ClaimBrokerDirectory(disk_, broker_directory, layout_.cluster, id, std::nullopt);
      if (ReasonOf(claim.status()) == Reason::kDirectoryLocked) return claim.status();
      offline_reason_.Update(claim.status());
      if (!claim.ok()) continue;
      present_[id] = broker_directory;
      locks_.push_back(*std::move(claim));
    }
    return absl::OkStatus();
  }

  // A broker that is offline may have all the metadata that the others lack.
  absl::Status CheckNoneIsAway() const {
    if (offline_reason_.ok() || options_.without_majority) return absl::OkStatus();
    return Error(Reason::kNoMajority,
                 "too few sound copies of the metadata are available; bring the brokers back, or "
                 "repair --without-majority if they are lost permanently: %s",
                 offline_reason_.message());
  }

  // While a majority of the copies is undamaged, opening the engine rebuilds the damaged copies.
  absl::Status SalvageCopies() {
    std::map<std::string, absl::Status> damaged;
    size_t sound = 0;
    for (const auto& [id, broker_directory] : present_) {
      INLOG_RETURN_IF_ERROR(ResumeSalvages(env_, broker_directory, actions_));
      const std::string copy = JoinPath(broker_directory, kMetadataDirectoryName);
      const absl::Status checked = CheckStore(disk_, copy);
      if (ReasonOf(checked) == Reason::kCorruption) damaged[copy] = checked;
      sound += checked.ok() && disk_.List(copy).ok() ? 1U : 0U;
    }
    if (damaged.empty() || 2 * sound > layout_.brokers.size()) return absl::OkStatus();
    INLOG_RETURN_IF_ERROR(CheckNoneIsAway());
    // A copy with missing rows is a state that the metadata never had. Erase its version, so that
    // no engine opens it as valid.
    const auto erase_version = [](Store& saved, SalvageLoss loss) {
      return loss == SalvageLoss::kSomeRows ? saved.Write({{EraseRow(VersionRow())}})
                                            : absl::OkStatus();
    };
    for (const auto& [copy, damage] : damaged)
      INLOG_RETURN_IF_ERROR(SalvageStore(env_, copy, damage, erase_version, actions_));
    return absl::OkStatus();
  }

  // What the brokers that are present know of the metadata.
  struct Survey {
    // The rows, version and broker of the latest copy. A copy without a version is used only if
    // there is no other.
    StoreRows rows;
    VersionRow version{.lineage = -1};
    BrokerId holder = kNoBroker;
    std::ptrdiff_t votes = 0;
    VersionRow seen;
  };

  absl::StatusOr<Survey> SurveyStores() const {
    Survey survey;
    for (const auto& [id, broker_directory] : present_) {
      survey.seen = std::max(survey.seen, Broker::LastSeen(disk_, broker_directory));
      const auto store = disk_.OpenStoreToRead(JoinPath(broker_directory, kMetadataDirectoryName));
      absl::StatusOr<StoreRows> its = store.ok() ? ReadAllRows(**store) : store.status();
      if (IsShortage(its.status()) || ReasonOf(its.status()) == Reason::kReadOnly)
        return its.status();
      if (!its.ok()) continue;
      const std::optional<VersionRow> version = FindRow(*its, VersionRow());
      if (!version && survey.version.lineage < 0 && its->size() > survey.rows.size()) {
        survey.rows = *its;
        survey.holder = id;
      }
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

  // Describes what was lost. Returns an empty string if the metadata appears to be as the last
  // engine left it.
  std::string FindLoss(const Survey& survey) const {
    if (survey.rows.empty()) {
      return "no copy of the metadata could be read, so it was made again from the logs: committed "
             "offsets and topic settings are lost";
    }
    if (survey.version.lineage < 0) {
      return "only parts of the metadata could be read, so it was filled in from the logs: any "
             "committed offset or topic setting may be lost or out of date";
    }
    if (2 * survey.votes <= std::ranges::count(layout_.brokers, true, &Layout::Place::voter)) {
      return "most copies of the metadata were lost, so they were made again from one that may "
             "lack the last changes";
    }
    if (survey.seen > survey.version) {
      return "the metadata had lost its last changes, so it was filled in from the logs: the last "
             "committed offsets and topic settings may be lost";
    }
    return "";
  }

  // After a crash, a copy is complete only with the commits in its broker's journal.
  absl::Status ReplayJournals() {
    for (const auto& [id, broker_directory] : present_) {
      FoundJournal journal;
      if (!journal.Read(disk_, broker_directory).ok() || journal.metadata().empty()) continue;
      absl::Status opened =
          JournaledStore::Open(env_, broker_directory, OpenMode::kExisting).status();
      if (IsShortage(opened)) return opened;
    }
    return absl::OkStatus();
  }

  absl::Status RecoverStores() {
    if (present_.empty()) return absl::OkStatus();
    INLOG_RETURN_IF_ERROR(ReplayJournals());
    INLOG_ASSIGN_OR_RETURN(Survey survey, SurveyStores());
    const std::string loss = FindLoss(survey);
    StoreRows& rows = survey.rows;
    if (loss.empty()) return absl::OkStatus();
    INLOG_RETURN_IF_ERROR(CheckNoneIsAway());
    actions_.push_back(loss);
    INLOG_RETURN_IF_ERROR(AddLogsToRows(env_, present_, rows, actions_));
    EraseIncompleteTopics(rows);
    if (survey.seen > survey.version) UnsetCleaning(rows);
    const int64_t lineage =
        std::max({survey.version.lineage, survey.seen.lineage, layout_.lineage});
    ApplyWrites({{PutRow(VersionRow{.lineage = lineage + 1})}}, rows);
    for (const auto& [id, broker_directory] : present_) {
      const bool in_place = id == survey.holder;
      if (!in_place)
        INLOG_RETURN_IF_ERROR(SetAside(env_, broker_directory, kMetadataDirectoryName, actions_));
      INLOG_RETURN_IF_ERROR(Rewrite(id, rows, in_place));
    }
    return absl::OkStatus();
  }

  // Erases each topic that lacks a partition's row. Such a topic has no logs either, so its row is
  // left over from before the topic was deleted.
  static void EraseIncompleteTopics(StoreRows& rows) {
    for (const TopicRow& topic : AllRows<TopicRow>(rows)) {
      for (int32_t number = 0; number < topic.partitions; ++number) {
        if (!FindRow(rows, PartitionRow{topic.id, number})) rows.erase(EraseRow(topic).key);
      }
    }
  }

  // Unsets the settings that delete records. A lost change may have removed such a setting, and the
  // old value would now delete records that are wanted.
  void UnsetCleaning(StoreRows& rows) {
    for (TopicRow& topic : AllRows<TopicRow>(rows)) {
      for (const char* name : {"cleanup.policy", "disk.budget.policy", "retention.bytes",
                               "retention.groups", "retention.ms"}) {
        const auto setting = topic.settings.extract(name);
        if (setting.empty()) continue;
        actions_.push_back(Formatted(
            "removed %s=%s from topic %s, since it may be out of date and would delete records; "
            "set it again if it is right",
            name, setting.mapped(), topic.name));
      }
      ApplyWrites({{PutRow(topic)}}, rows);
    }
  }

  // The latest copy is changed in place with one write, so that a crash always leaves a copy.
  absl::Status Rewrite(BrokerId id, const StoreRows& rows, bool in_place) {
    INLOG_ASSIGN_OR_RETURN(const auto store,
                           disk_.OpenStore(JoinPath(DirectoryOf(id), kMetadataDirectoryName),
                                           in_place ? OpenMode::kExisting : OpenMode::kReplace));
    INLOG_ASSIGN_OR_RETURN(const StoreRows before, ReadAllRows(*store));
    return store->Write(Difference(before, rows));
  }

  const Env& env_;
  Disk& disk_;
  const RepairOptions& options_;
  std::vector<std::string>& actions_;
  std::string directory_;
  Layout layout_;
  Homes present_;
  std::vector<std::unique_ptr<DirectoryLock>> locks_;
  // Why the first offline broker is offline.
  absl::Status offline_reason_;
};

}  // namespace

absl::Status RecoverMetadata(const Env& env, const RepairOptions& options,
                             std::vector<std::string>& actions) {
  return MetadataRecovery(env, options, actions).Run();
}

}  // namespace inlog::internal
