#include "upkeep/unknown_logs.h"

#include <set>

#include "absl/strings/numbers.h"
#include "base/errors.h"
#include "log/identity.h"
#include "view/picture.h"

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

// Only the names, which costs one listing however many there are.
absl::StatusOr<std::vector<TopicPartition>> ListLogNames(Disk& disk, const std::string& home,
                                                         BrokerId broker, const StoreRows& rows) {
  std::set<TopicPartition> doomed;
  for (const DoomedRow& row : AllRows<DoomedRow>(rows)) {
    if (row.broker == broker) doomed.insert({row.topic, row.partition});
  }
  INLOG_ASSIGN_OR_RETURN(const std::vector<DirectoryEntry> entries, disk.List(home));
  std::vector<TopicPartition> names;
  for (const DirectoryEntry& entry : entries) {
    const std::optional<TopicPartition> name = ParsePartitionName(entry.name);
    if (entry.is_directory && name && !doomed.contains(*name)) names.push_back(*name);
  }
  return names;
}

}  // namespace

absl::StatusOr<std::vector<LogDirectory>> ListLogs(Disk& disk, const std::string& home,
                                                   BrokerId broker, const StoreRows& rows) {
  INLOG_ASSIGN_OR_RETURN(const auto names, ListLogNames(disk, home, broker, rows));
  std::vector<LogDirectory> logs;
  for (const TopicPartition& name : names)
    logs.push_back({name, ReadTopicId(disk, JoinPath(home, name.ToString()))});
  return logs;
}

absl::StatusOr<std::vector<LogDirectory>> ListUnknownLogs(Disk& disk, const std::string& home,
                                                          BrokerId broker, const StoreRows& rows) {
  INLOG_ASSIGN_OR_RETURN(const auto names, ListLogNames(disk, home, broker, rows));
  std::vector<LogDirectory> logs;
  for (const TopicPartition& name : names) {
    if (name.partition < FindRow(rows, TopicRow{name.topic}).value_or(TopicRow()).partitions)
      continue;
    const std::string directory = JoinPath(home, name.ToString());
    if (!ListSegments(disk, directory).value_or(std::vector<Offset>()).empty())
      logs.push_back({name, ReadTopicId(disk, directory)});
  }
  return logs;
}

absl::StatusOr<std::vector<Offset>> ListSegments(Disk& disk, const std::string& directory) {
  INLOG_ASSIGN_OR_RETURN(const std::vector<DirectoryEntry> entries, disk.List(directory));
  std::vector<Offset> bases;
  for (const DirectoryEntry& entry : entries) {
    if (const auto base = ParseSegmentName(entry.name, kLogSuffix)) bases.push_back(*base);
  }
  return bases;
}

}  // namespace inlog::internal
