// What marks a directory as a backup, and how a later backup takes its place in one step.
//
// A backup is an engine's directory with the file inlog.backup, which names the cluster that was
// copied. A later backup is written beside the earlier one, with a new cluster id:
//
//   Step                                          The directory then opens as
//   --------------------------------------------  ---------------------------
//   1. Write stores.next-backup, and              the earlier backup
//      broker-<id>.next-backup for each broker
//   2. Replace cluster.layout                     the later backup
//   3. Move stores.next-backup over stores        the later backup
//   4. Move each broker's directory likewise      the later backup
//
// So the directories of step 1 count as soon as the layout names the cluster of a broker among
// them. A release that does not know these steps finds another cluster's brokers until step 4, and
// refuses to open. That is why the stores move first, and why the format's version is unchanged.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "env/disk.h"

namespace inlog::internal {

// The name that "stores" or "broker-<id>" has in step 1.
std::string NextBackupName(std::string_view name);

// Durable on return.
absl::Status MarkBackup(Disk& disk, const std::string& directory, const TopicId& source_cluster);
absl::StatusOr<bool> IsMarkedAsBackup(Disk& disk, const std::string& directory);
// The cluster that was copied. Nothing if the mark is missing or damaged.
absl::StatusOr<std::optional<TopicId>> SourceOfBackup(Disk& disk, const std::string& directory);

// For a reader, which may not move anything: the name under which `name` is found now in an
// engine's `directory`. It differs from `name` only in a backup that stopped after step 2.
absl::StatusOr<std::string> CurrentName(Disk& disk, const std::string& directory,
                                        std::string_view name);

// The caller of these two must hold the lock on the engine's `directory`. They do nothing unless it
// is a backup, and are durable on return.
//
// Takes steps 3 and 4 if step 2 was taken, and otherwise removes what step 1 wrote.
absl::Status SettleBackup(Disk& disk, const std::string& directory);
// Also removes the mark, so that no later backup replaces what an engine writes here.
absl::Status RestoreBackup(Disk& disk, const std::string& directory);

}  // namespace inlog::internal
