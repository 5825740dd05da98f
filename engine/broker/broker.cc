#include "broker/broker.h"

#include <algorithm>

#include "base/check.h"
#include "base/formatted.h"
#include "broker/pending_deletion.h"
#include "env/files.h"
#include "env/watched_disk.h"
#include "log/journal_file.h"
#include "log/recovery.h"
#include "log/truncation.h"

namespace inlog::internal {
namespace {

absl::Status CloseReplicas(BrokerServices& services, const Replicas& replicas,
                           const absl::Status& why) {
  for (const std::shared_ptr<Replica>& replica : replicas) replica->StopWriting(why);
  absl::Status waited;
  // Waits for edits that are under way. An editor sees that its replica has stopped and gives up,
  // and no new edit starts afterwards.
  for (const std::shared_ptr<Replica>& replica : replicas)
    waited.Update(replica->BeginEditing().status());
  const absl::StatusOr<Mutex::Guard> paused = services.checkpointer.Pause();
  for (const std::shared_ptr<Replica>& replica : replicas) replica->Close(why);
  waited.Update(paused.status());
  return waited;
}

absl::Status CloseBrokerFiles(BrokerServices& services, const Replicas& replicas, bool started,
                              const absl::Status& why, const VersionRow& metadata) {
  Replicas written;
  for (const std::shared_ptr<Replica>& replica : replicas) {
    if (replica->StopWriting(why)) written.push_back(replica);
  }
  services.Stop();
  absl::Status closed = started ? services.checkpointer.Checkpoint(written) : absl::OkStatus();
  if (closed.ok()) closed = services.journal.Empty();
  closed.Update(CloseReplicas(services, replicas, why));
  closed.Update(services.health.failure());
  // The recovery points are already synced, so the clean-stop flag cannot reach the disk before
  // them.
  RecoveryPointFile& recovery_points = *services.recovery_points;
  if (started && closed.ok()) closed = recovery_points.SetStoppedCleanly(PartsOf(metadata));
  if (started && closed.ok()) closed = recovery_points.Sync();
  recovery_points.Close();
  return closed;
}

}  // namespace

absl::Status Broker::Initialize(Disk& disk, const std::string& directory) {
  INLOG_RETURN_IF_ERROR(
      RecoveryPointFile::Create(disk, JoinPath(directory, kRecoveryPointsFileName)));
  return disk.SyncDirectory(directory);
}

VersionRow Broker::LastSeen(Disk& disk, const std::string& directory) {
  const auto [lineage, generation, sequence] =
      RecoveryPointFile::ReadMetadataVersion(disk, JoinPath(directory, kRecoveryPointsFileName));
  return {lineage, generation, sequence};
}

absl::StatusOr<std::unique_ptr<Broker>> Broker::Open(const Env& env, Reporter& reporter,
                                                     BrokerId id, std::string directory,
                                                     BrokerServices::Options options) {
  std::shared_ptr<DiskWatch> watch = WatchOfBroker(env, directory);
  const std::string path = JoinPath(directory, kRecoveryPointsFileName);
  INLOG_ASSIGN_OR_RETURN(std::unique_ptr<RecoveryPointFile> recovery_points,
                         RecoveryPointFile::Open(*env.disk, path));
  if (recovery_points->lost_recovery_points()) {
    env.RarePath("recovery points lost");
    reporter.Report(
        {.kind = Event::Kind::kRebuilt,
         .message = path + " was missing or damaged; the logs that it covered are read in full"});
  }
  auto services = std::make_shared<BrokerServices>(env, reporter, directory, std::move(watch),
                                                   std::move(recovery_points), std::move(options));
  return std::unique_ptr<Broker>(
      new Broker(env, reporter, id, std::move(directory), std::move(services)));
}

Broker::Broker(const Env& env, Reporter& reporter, BrokerId id, std::string directory,
               std::shared_ptr<BrokerServices> services)
    : env_(env),
      reporter_(reporter),
      id_(id),
      directory_(std::move(directory)),
      services_(std::move(services)) {}

absl::Status Broker::Recover(const Partitions& partitions, bool trust_epochs) {
  INLOG_CHECK(!started_ && replicas_.empty());
  FoundJournal journal;
  if (services_->recovery_points->stopped_cleanly())
    return OpenReplicas(partitions, trust_epochs, journal);
  INLOG_RETURN_IF_ERROR(journal.Read(*env_.disk, directory_));
  INLOG_RETURN_IF_ERROR(OpenReplicas(partitions, trust_epochs, journal));
  if (!env_.dry_run && !partitions.empty()) {
    reporter_.Report(
        {.kind = Event::Kind::kRecovered,
         .message = Formatted("broker %d was not stopped cleanly, and has recovered its logs in %s",
                              id_, directory_)});
  }
  if (!journal.damage().ok()) reporter_.ReportFailure(Event::Kind::kDamage, {}, journal.damage());
  bool needed = journal.has_strays() || !journal.damage().ok();
  if (!needed && journal.has_leftovers()) {
    // Leftover entries belong to replicas that are being removed, unless a directory is unknown or
    // could not be opened.
    INLOG_ASSIGN_OR_RETURN(const std::set<std::string> unknown, UnknownDirectories());
    needed = !unknown.empty() || std::ranges::any_of(replicas_, [](const auto& entry) {
      return entry.second == nullptr;
    });
  }
  INLOG_RETURN_IF_ERROR(services_->journal.FlushMetadataNow());
  INLOG_RETURN_IF_ERROR(needed ? journal.KeepAside(env_, reporter_) : journal.Remove(*env_.disk));
  // Sync even if no journal was found: an earlier process may have removed the journal, and been
  // killed before it synced the removal.
  return env_.disk->SyncDirectory(directory_);
}

absl::Status Broker::OpenReplicas(const Partitions& partitions) {
  FoundJournal none;
  return OpenReplicas(partitions, /*trust_epochs=*/true, none);
}

absl::Status Broker::OpenReplicas(const Partitions& partitions, bool trust_epochs,
                                  FoundJournal& journal) {
  INLOG_RETURN_IF_ERROR(services_->health.failure());
  const RecoveryPointFile& recovery_points = *services_->recovery_points;
  std::vector<std::pair<Partition*, std::shared_ptr<Replica>>> opened;
  Replicas unsynced;
  for (const std::shared_ptr<Partition>& partition : partitions) {
    const std::string name = partition->name().ToString();
    std::shared_ptr<Replica>& replica = replicas_[name];
    if (replica == nullptr) {
      absl::StatusOr<std::unique_ptr<Log>> log = OpenLog(
          {env_, reporter_, partition->name(), partition->topic_id(), JoinPath(directory_, name)},
          {.config = partition->config().log,
           .recovery_point =
               recovery_points.Find({partition->topic_id(), partition->name().partition}),
           .recovery_point_may_be_lost = recovery_points.lost_recovery_points(),
           .stopped_cleanly = recovery_points.stopped_cleanly(),
           .epoch_max = trust_epochs ? partition->leader_epoch() : INT32_MAX,
           .synced_end =
               recovery_points.SyncedEnd({partition->topic_id(), partition->name().partition})});
      if (ReasonOf(log.status()) == Reason::kCorruption) {
        reporter_.ReportFailure(Event::Kind::kDamage, partition->name(), log.status());
        partition->Detach(id_, log.status());
        continue;
      }
      INLOG_RETURN_IF_ERROR(log.status());
      INLOG_RETURN_IF_ERROR(journal.Replay(**log));
      const bool needs_sync = (*log)->NeedsSync();
      replica = std::make_shared<Replica>(id_, *std::move(log), services_, partition);
      if (needs_sync) unsynced.push_back(replica);
    }
    opened.emplace_back(partition.get(), replica);
  }
  INLOG_RETURN_IF_ERROR(services_->checkpointer.Checkpoint(unsynced));
  const bool suspect = !started_ && !recovery_points.stopped_cleanly();
  for (const auto& [partition, replica] : opened) partition->Attach(replica, suspect);
  return absl::OkStatus();
}

absl::Status Broker::Start(const VersionRow& metadata) {
  INLOG_CHECK(!started_ && !closed_);
  RecoveryPointFile& recovery_points = *services_->recovery_points;
  {
    INLOG_ASSIGN_OR_RETURN(const Mutex::Guard paused, services_->checkpointer.Pause());
    INLOG_RETURN_IF_ERROR(recovery_points.SetRunning(PartsOf(metadata)));
  }
  INLOG_RETURN_IF_ERROR(recovery_points.Sync());
  if (recovery_points.lost_recovery_points())
    INLOG_RETURN_IF_ERROR(env_.disk->SyncDirectory(directory_));
  INLOG_RETURN_IF_ERROR(services_->Start());
  started_ = true;
  return absl::OkStatus();
}

void Broker::NoteMetadata(const VersionRow& metadata) {
  if (!started_ || !services_->health.failure().ok()) return;
  const auto note = [&services = *services_, metadata] { services.NoteMetadataVersion(metadata); };
  // The controller must not wait long for one of several disks.
  services_->health.has_peers() ? services_->writer.RunBriefly(note) : note();
}

absl::StatusOr<std::set<std::string>> Broker::UnknownDirectories() {
  INLOG_ASSIGN_OR_RETURN(const std::vector<DirectoryEntry> entries,
                         Occupants(*env_.disk, directory_));
  std::set<std::string> unknown;
  for (const DirectoryEntry& entry : entries) {
    if (entry.is_directory && entry.name != kMetadataDirectoryName &&
        !replicas_.contains(entry.name)) {
      unknown.insert(entry.name);
    }
  }
  return unknown;
}

absl::Status Broker::CheckVacant(const TopicPartition& name) {
  const std::string path = JoinPath(directory_, name.ToString());
  const absl::StatusOr<std::vector<DirectoryEntry>> entries = env_.disk->List(path);
  if (ReasonOf(entries.status()) == Reason::kNotFound) return absl::OkStatus();
  if (!entries.ok() || entries->empty()) return entries.status();
  return Error(Reason::kForeignDirectory,
               "%s holds files that the metadata does not know; move it away first", path);
}

absl::Status Broker::Truncate(const Divergence& divergence) {
  Replica& replica = *divergence.replica;
  INLOG_CHECK(replica.broker() == id_);
  INLOG_CHECK(divergence.divergence_offset <= replica.end());
  const absl::Status truncated = [&]() -> absl::Status {
    INLOG_ASSIGN_OR_RETURN(const Mutex::Guard editing, replica.BeginEditing());
    INLOG_RETURN_IF_ERROR(replica.Rest());
    INLOG_RETURN_IF_ERROR(services_->checkpointer.Checkpoint({divergence.replica}));
    INLOG_RETURN_IF_ERROR(services_->journal.Release(replica));
    INLOG_ASSIGN_OR_RETURN(const Mutex::Guard paused, services_->checkpointer.Pause());

    const LogContext& context = replica.context();
    RecoveryOptions options{.config = replica.config(), .epoch_max = replica.last_epoch()};
    const auto store_recovery_point = [&](const RecoveryPoint& recovery_point) {
      options.recovery_point = recovery_point;
      INLOG_RETURN_IF_ERROR(services_->recovery_points->Put(context.id(), recovery_point));
      return services_->recovery_points->Sync();
    };
    INLOG_RETURN_IF_ERROR(TruncateLog(*replica.contents(), divergence.divergence_offset,
                                      divergence.was_visible, store_recovery_point));
    INLOG_ASSIGN_OR_RETURN(std::unique_ptr<Log> log, OpenLog(context, options));
    return replica.ReplaceLog(std::move(log));
  }();
  if (!truncated.ok()) services_->health.Fail(truncated);
  return truncated;
}

absl::Status Broker::Remove(const std::vector<PendingDeletionRow>& pending_deletions,
                            const absl::Status& why) {
  Replicas open;
  for (const PendingDeletionRow& row : pending_deletions) {
    INLOG_CHECK(row.broker == id_);
    auto entry = replicas_.extract(TopicPartition{row.topic, row.partition}.ToString());
    if (!entry.empty() && entry.mapped() != nullptr) open.push_back(std::move(entry.mapped()));
  }
  INLOG_RETURN_IF_ERROR(CloseReplicas(*services_, open, why));
  INLOG_RETURN_IF_ERROR(services_->health.failure());
  // Otherwise a replay of the journal could add old records to a later replica of the same
  // partition.
  INLOG_RETURN_IF_ERROR(services_->journal.Empty());
  for (const PendingDeletionRow& row :
       ConfirmDeletions(*env_.disk, directory_, pending_deletions)) {
    const std::string name = TopicPartition{row.topic, row.partition}.ToString();
    INLOG_RETURN_IF_ERROR(RemoveTree(*env_.disk, JoinPath(directory_, name)));
    INLOG_RETURN_IF_ERROR(services_->recovery_points->Erase({row.topic_id, row.partition}));
  }
  absl::Status synced = env_.disk->SyncDirectory(directory_);
  if (synced.ok()) synced = services_->recovery_points->Sync();
  return services_->health.NoteSync(synced);
}

absl::Status Broker::Close(const absl::Status& why, const VersionRow& metadata) {
  INLOG_CHECK(!closed_);
  closed_ = true;
  Replicas all;
  for (const auto& [name, replica] : std::exchange(replicas_, {})) {
    if (replica != nullptr) all.push_back(replica);
  }
  const auto closed = std::make_shared<absl::Status>();
  INLOG_RETURN_IF_ERROR(services_->health.disk_watch().RunToEnd(
      [services = services_, all = std::move(all), started = started_, why, metadata, closed] {
        *closed = CloseBrokerFiles(*services, all, started, why, metadata);
      }));
  return *closed;
}

}  // namespace inlog::internal
