#include "broker/broker.h"

#include "env/files.h"
#include "log/recovery.h"

namespace inlog::internal {
namespace {

constexpr std::string_view kMarksFileName = "synced-marks";

}  // namespace

absl::Status Broker::Initialize(Disk& disk, const std::string& directory) {
  INLOG_RETURN_IF_ERROR(CreateDirectoriesDurably(disk, directory));
  INLOG_RETURN_IF_ERROR(MarkFile::Create(disk, JoinPath(directory, kMarksFileName)));
  return disk.SyncDirectory(directory);
}

absl::StatusOr<std::unique_ptr<Broker>> Broker::Open(const Env& env, Reporter& reporter,
                                                     std::string directory,
                                                     absl::Duration sync_interval) {
  const std::string path = JoinPath(directory, kMarksFileName);
  INLOG_ASSIGN_OR_RETURN(std::unique_ptr<MarkFile> marks, MarkFile::Open(*env.disk, path));
  if (marks->lost_marks()) {
    env.RarePath("marks lost");
    reporter.Report(
        {.kind = Event::Kind::kRebuilt,
         .message = path + " was missing or damaged; the logs that it covered are read in full"});
  }
  return std::unique_ptr<Broker>(
      new Broker(env, reporter, std::move(directory), std::move(marks), sync_interval));
}

Broker::Broker(const Env& env, Reporter& reporter, std::string directory,
               std::unique_ptr<MarkFile> marks, absl::Duration sync_interval)
    : env_(env),
      reporter_(reporter),
      directory_(std::move(directory)),
      marks_(std::move(marks)),
      flusher_(env, reporter, *marks_, sync_interval) {}

absl::StatusOr<std::shared_ptr<Partition>> Broker::OpenPartition(const PartitionSpec& spec) {
  INLOG_RETURN_IF_ERROR(flusher_.failure());
  const std::string name = spec.name.ToString();
  const LogContext context{env_, reporter_, spec.name, spec.topic_id, JoinPath(directory_, name)};
  absl::StatusOr<std::unique_ptr<Log>> log =
      OpenLog(context, {.config = spec.config.log,
                        .mark = marks_->Find({spec.topic_id, spec.name.partition}),
                        .mark_may_be_lost = marks_->lost_marks(),
                        .stopped_cleanly = marks_->stopped_cleanly(),
                        .epoch_max = spec.epoch});
  if (ReasonOf(log.status()) == Reason::kCorruption) {
    reporter_.ReportFailure(Event::Kind::kDamage, spec.name, log.status());
  } else {
    INLOG_RETURN_IF_ERROR(log.status());
  }
  const bool needs_sync = log.ok() && (*log)->NeedsSync();
  auto partition =
      std::make_shared<Partition>(context, std::move(log), spec.config, spec.epoch, flusher_);
  if (needs_sync) recovered_.push_back(partition);
  partitions_[name] = partition;
  return partition;
}

absl::Status Broker::Start() {
  INLOG_RETURN_IF_ERROR(flusher_.Checkpoint(std::exchange(recovered_, {})));
  INLOG_RETURN_IF_ERROR(marks_->SetRunning());
  INLOG_RETURN_IF_ERROR(marks_->Sync());
  if (marks_->lost_marks()) INLOG_RETURN_IF_ERROR(env_.disk->SyncDirectory(directory_));
  INLOG_RETURN_IF_ERROR(flusher_.Start());
  started_ = true;
  return absl::OkStatus();
}

absl::StatusOr<std::set<std::string>> Broker::UnknownDirectories() {
  INLOG_ASSIGN_OR_RETURN(const std::vector<DirectoryEntry> entries, env_.disk->List(directory_));
  std::set<std::string> unknown;
  for (const DirectoryEntry& entry : entries) {
    if (entry.is_directory && entry.name != kMetadataDirectoryName && entry.name != "lost+found" &&
        !partitions_.contains(entry.name)) {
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

absl::Status Broker::Drop(const Partitions& partitions, const absl::Status& why) {
  const absl::StatusOr<Mutex::Guard> paused = flusher_.PauseCheckpoints();
  for (const std::shared_ptr<Partition>& partition : partitions) {
    partition->Close(why);
    partitions_.erase(partition->name().ToString());
  }
  return paused.status();
}

absl::Status Broker::Remove(const DoomedRow& doomed) {
  INLOG_RETURN_IF_ERROR(flusher_.failure());
  for (int32_t partition = doomed.first; partition < doomed.end; ++partition) {
    const std::string name = TopicPartition{doomed.topic, partition}.ToString();
    INLOG_RETURN_IF_ERROR(RemoveTree(*env_.disk, JoinPath(directory_, name)));
    INLOG_RETURN_IF_ERROR(marks_->Erase({doomed.topic_id, partition}));
  }
  absl::Status synced = env_.disk->SyncDirectory(directory_);
  if (synced.ok()) synced = marks_->Sync();
  if (!synced.ok()) flusher_.Fail(synced);
  return synced;
}

absl::Status Broker::Close(const absl::Status& why) {
  Partitions all;
  Partitions written;
  for (const auto& [name, partition] : partitions_) {
    all.push_back(partition);
    if (partition->StopWriting(why)) written.push_back(partition);
  }
  flusher_.Stop();
  absl::Status closed = started_ ? flusher_.Checkpoint(written) : absl::OkStatus();
  closed.Update(Drop(all, why));
  closed.Update(flusher_.failure());
  // The marks are synced by now, so the flag cannot reach the disk ahead of them.
  if (started_ && closed.ok()) closed = marks_->SetStoppedCleanly();
  if (started_ && closed.ok()) closed = marks_->Sync();
  marks_->Close();
  return closed;
}

}  // namespace inlog::internal
