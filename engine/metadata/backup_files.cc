#include "metadata/backup_files.h"

#include "base/errors.h"
#include "env/files.h"
#include "metadata/directory_format.h"
#include "metadata/layout.h"

namespace inlog::internal {
namespace {

constexpr std::string_view kBackupFileName = "inlog.backup";
constexpr std::string_view kBackupPrefix = "backup of ";
constexpr std::string_view kNextBackupSuffix = ".next-backup";

// The names of the directories that step 1 wrote, without their suffix, in the order of moving.
absl::StatusOr<std::vector<std::string>> ListNext(Disk& disk, const std::string& directory) {
  INLOG_ASSIGN_OR_RETURN(const std::vector<DirectoryEntry> entries, disk.List(directory));
  std::vector<std::string> names;
  for (const DirectoryEntry& entry : entries) {
    if (!entry.is_directory || !entry.name.ends_with(kNextBackupSuffix)) continue;
    std::string name = entry.name.substr(0, entry.name.size() - kNextBackupSuffix.size());
    const auto place = name == kStoresDirectoryName ? names.begin() : names.end();
    names.insert(place, std::move(name));
  }
  return names;
}

// Whether step 2 has been taken, and step 4 is unfinished.
absl::StatusOr<bool> NextCounts(Disk& disk, const std::string& directory) {
  INLOG_ASSIGN_OR_RETURN(const std::optional<Layout> layout, ReadLayoutIn(disk, directory));
  for (BrokerId id = 1; layout && id <= std::ssize(layout->brokers); ++id) {
    const std::string next = JoinPath(directory, NextBackupName(DefaultBrokerDirectory(id)));
    INLOG_ASSIGN_OR_RETURN(const bool counts, HoldsBroker(disk, next, layout->cluster, id));
    if (counts) return true;
  }
  return false;
}

}  // namespace

std::string NextBackupName(std::string_view name) {
  return std::string(name).append(kNextBackupSuffix);
}

absl::Status MarkBackup(Disk& disk, const std::string& directory, const TopicId& source_cluster) {
  return ReplaceFileDurably(disk, JoinPath(directory, kBackupFileName),
                            std::string(kBackupPrefix) + source_cluster.ToString() + "\n");
}

absl::StatusOr<bool> IsMarkedAsBackup(Disk& disk, const std::string& directory) {
  const absl::Status opened =
      disk.Open(JoinPath(directory, kBackupFileName), OpenMode::kExisting).status();
  if (ReasonOf(opened) == Reason::kNotFound) return false;
  INLOG_RETURN_IF_ERROR(opened);
  return true;
}

absl::StatusOr<std::optional<TopicId>> SourceOfBackup(Disk& disk, const std::string& directory) {
  INLOG_ASSIGN_OR_RETURN(std::string text,
                         ReadIfPresent(disk, JoinPath(directory, kBackupFileName)));
  if (!text.starts_with(kBackupPrefix) || !text.ends_with('\n')) return std::nullopt;
  text.pop_back();
  return TopicId::Parse(text.substr(kBackupPrefix.size()));
}

absl::StatusOr<std::string> CurrentName(Disk& disk, const std::string& directory,
                                        std::string_view name) {
  INLOG_ASSIGN_OR_RETURN(const bool is_backup, IsMarkedAsBackup(disk, directory));
  if (!is_backup) return std::string(name);
  INLOG_ASSIGN_OR_RETURN(const std::vector<std::string> names, ListNext(disk, directory));
  if (std::ranges::count(names, name) == 0) return std::string(name);
  INLOG_ASSIGN_OR_RETURN(const bool counts, NextCounts(disk, directory));
  return counts ? NextBackupName(name) : std::string(name);
}

absl::Status SettleBackup(Disk& disk, const std::string& directory) {
  INLOG_ASSIGN_OR_RETURN(const bool is_backup, IsMarkedAsBackup(disk, directory));
  if (!is_backup) return absl::OkStatus();
  // The process that took the last step may have been killed before it synced that step.
  INLOG_RETURN_IF_ERROR(disk.SyncDirectory(directory));
  INLOG_ASSIGN_OR_RETURN(const std::vector<std::string> names, ListNext(disk, directory));
  INLOG_ASSIGN_OR_RETURN(const bool counts, NextCounts(disk, directory));
  for (const std::string& name : names) {
    const std::string current = JoinPath(directory, name);
    const std::string next = NextBackupName(current);
    INLOG_RETURN_IF_ERROR(RemoveTree(disk, counts ? current : next));
    if (counts) INLOG_RETURN_IF_ERROR(disk.Rename(next, current));
    INLOG_RETURN_IF_ERROR(disk.SyncDirectory(directory));
  }
  return absl::OkStatus();
}

absl::Status RestoreBackup(Disk& disk, const std::string& directory) {
  INLOG_ASSIGN_OR_RETURN(const bool is_backup, IsMarkedAsBackup(disk, directory));
  if (!is_backup) return absl::OkStatus();
  INLOG_RETURN_IF_ERROR(SettleBackup(disk, directory));
  INLOG_RETURN_IF_ERROR(disk.Remove(JoinPath(directory, kBackupFileName)));
  return disk.SyncDirectory(directory);
}

}  // namespace inlog::internal
