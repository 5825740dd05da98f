#include "ops/unknown_logs.h"

#include <set>

#include "absl/strings/numbers.h"
#include "broker/pending_deletion.h"
#include "log/identity.h"
#include "log/log_directory.h"
#include "snapshot/snapshot.h"

namespace inlog::internal {
namespace {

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

// Examines only the directories for which `wanted` returns true.
absl::StatusOr<std::vector<LogDirectory>> ListSome(
    Disk& disk, const Homes& homes, const StoreRows& rows,
    absl::FunctionRef<bool(BrokerId, const TopicPartition&)> wanted) {
  std::map<BrokerId, std::vector<PendingDeletionRow>> deletions_on;
  for (const PendingDeletionRow& row : AllRows<PendingDeletionRow>(rows))
    deletions_on[row.broker].push_back(row);
  std::vector<LogDirectory> logs;
  for (const auto& [broker, broker_directory] : homes) {
    std::set<TopicPartition> pending_deletions;
    for (const PendingDeletionRow& row :
         ConfirmDeletions(disk, broker_directory, deletions_on[broker]))
      pending_deletions.insert({row.topic, row.partition});
    // A running owner may remove any directory meanwhile.
    const absl::StatusOr<std::vector<DirectoryEntry>> entries = disk.List(broker_directory);
    if (ReasonOf(entries.status()) == Reason::kNotFound) continue;
    INLOG_RETURN_IF_ERROR(entries.status());
    for (const DirectoryEntry& entry : *entries) {
      const std::optional<TopicPartition> name = ParsePartitionName(entry.name);
      if (!entry.is_directory || !name || pending_deletions.contains(*name) ||
          !wanted(broker, *name))
        continue;
      const std::string path = JoinPath(broker_directory, entry.name);
      const absl::StatusOr<std::vector<Offset>> bases = ListSegments(disk, path);
      if (ReasonOf(bases.status()) == Reason::kNotFound) continue;
      INLOG_RETURN_IF_ERROR(bases.status());
      if (!bases->empty()) logs.push_back({broker, *name, path, ReadTopicId(disk, path)});
    }
  }
  return logs;
}

}  // namespace

absl::StatusOr<std::vector<LogDirectory>> ListLogs(Disk& disk, const Homes& homes,
                                                   const StoreRows& rows) {
  return ListSome(disk, homes, rows,
                  [](BrokerId /*broker*/, const TopicPartition& /*name*/) { return true; });
}

absl::StatusOr<std::vector<LogDirectory>> ListUnknownLogs(Disk& disk, const Homes& homes,
                                                          const StoreRows& rows) {
  return ListSome(disk, homes, rows, [&](BrokerId broker, const TopicPartition& name) {
    const std::optional<TopicRow> topic = FindRow(rows, TopicRow{name.topic});
    const std::optional<PartitionRow> state =
        topic ? FindRow(rows, PartitionRow{topic->id, name.partition}) : std::nullopt;
    return !state || !Contains(state->All(), broker);
  });
}

}  // namespace inlog::internal
