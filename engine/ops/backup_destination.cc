#include "ops/backup_destination.h"

#include "broker/broker.h"
#include "env/files.h"
#include "metadata/backup_files.h"
#include "metadata/directory_format.h"

namespace inlog::internal {
namespace {

// Each backup has a new cluster id. So a backup of a backup names the cluster behind both.
absl::StatusOr<TopicId> ClusterBehind(const ClusterSnapshot& source) {
  INLOG_ASSIGN_OR_RETURN(const std::optional<TopicId> copied,
                         SourceOfBackup(*source.disk, source.directory));
  if (copied) return *copied;
  INLOG_ASSIGN_OR_RETURN(const std::optional<Layout> layout,
                         ReadLayoutIn(*source.disk, source.directory));
  if (layout) return layout->cluster;
  // A running engine does not need its layout file, and a backup is then most welcome.
  for (const BrokerDescription& broker : source.Brokers()) {
    if (const auto cluster = ClusterOfBroker(*source.disk, broker.directory, broker.id))
      return *cluster;
  }
  return Error(Reason::kIoError, "cannot tell which cluster %s holds: its %s is missing or damaged",
               source.directory, kLayoutFileName);
}

absl::Status NotReplaceable(const std::string& path) {
  return Error(Reason::kForeignDirectory,
               "%s is not empty, and a backup will not replace it: it is a data directory, a "
               "backup that has been opened for writing, or a backup by an earlier release",
               path);
}

}  // namespace

absl::StatusOr<std::unique_ptr<BackupDestination>> BackupDestination::Claim(
    Disk& disk, const std::string& path, const ClusterSnapshot& source) {
  INLOG_ASSIGN_OR_RETURN(const std::string absolute, PathOutside(disk, path, source));
  INLOG_ASSIGN_OR_RETURN(const TopicId cluster, ClusterBehind(source));
  std::unique_ptr<BackupDestination> destination(new BackupDestination(disk, absolute, cluster));
  INLOG_ASSIGN_OR_RETURN(const bool is_backup, IsMarkedAsBackup(disk, absolute));
  INLOG_RETURN_IF_ERROR(is_backup ? destination->ClaimEarlier() : destination->ClaimEmpty(source));
  return destination;
}

absl::Status BackupDestination::ClaimEmpty(const ClusterSnapshot& source) {
  absl::StatusOr<std::unique_ptr<Destination>> claimed = Destination::Claim(disk_, path_, source);
  if (ReasonOf(claimed.status()) == Reason::kForeignDirectory && CheckFinished(disk_, path_).ok() &&
      ReadLayoutIn(disk_, path_).value_or(std::nullopt).has_value()) {
    return NotReplaceable(path_);
  }
  INLOG_ASSIGN_OR_RETURN(empty_, std::move(claimed));
  return absl::OkStatus();
}

absl::Status BackupDestination::ClaimEarlier() {
  INLOG_ASSIGN_OR_RETURN(earlier_lock_, ClaimEngineDirectory(disk_, path_, std::nullopt));
  INLOG_RETURN_IF_ERROR(CheckEarlier());
  INLOG_RETURN_IF_ERROR(SettleBackup(disk_, path_));
  needs_settling_ = true;
  // Even if it stays empty, since it must replace the earlier stores.
  return CreateDirectoriesDurably(disk_, PathOfNew(kStoresDirectoryName));
}

absl::Status BackupDestination::CheckEarlier() const {
  // An earlier release leaves the mark when it opens a backup, but its brokers note a version.
  INLOG_ASSIGN_OR_RETURN(const std::vector<DirectoryEntry> entries, disk_.List(path_));
  for (const DirectoryEntry& entry : entries) {
    if (entry.is_directory && Broker::LastSeen(disk_, JoinPath(path_, entry.name)) != VersionRow())
      return NotReplaceable(path_);
  }
  INLOG_ASSIGN_OR_RETURN(const std::optional<TopicId> copied, SourceOfBackup(disk_, path_));
  if (copied == source_cluster_) return absl::OkStatus();
  return Error(Reason::kForeignDirectory, "%s holds a backup of %s; choose another directory",
               path_,
               copied ? "another cluster" : "an unknown cluster, as its inlog.backup is damaged");
}

BackupDestination::~BackupDestination() {
  // If this fails, the next backup or open does it.
  if (needs_settling_) SettleBackup(disk_, path_).IgnoreError();
}

std::string BackupDestination::PathOfNew(std::string_view name) const {
  return has_earlier() ? JoinPath(path_, NextBackupName(name)) : JoinPath(path_, name);
}

absl::Status BackupDestination::Commit(const Layout& layout) {
  INLOG_RETURN_IF_ERROR(
      ReplaceFileDurably(disk_, JoinPath(path_, kLayoutFileName), layout.Serialize()));
  if (has_earlier()) {
    needs_settling_ = false;
    return SettleBackup(disk_, path_);
  }
  INLOG_RETURN_IF_ERROR(MarkBackup(disk_, path_, source_cluster_));
  INLOG_RETURN_IF_ERROR(MarkEngineDirectory(disk_, path_));
  return empty_->Keep();
}

}  // namespace inlog::internal
