#include "upkeep/unknown_logs.h"

#include <set>

#include "absl/strings/numbers.h"
#include "broker/broker.h"
#include "broker/doom.h"
#include "log/identity.h"
#include "log/log_directory.h"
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

// Looks into only those that are `wanted`.
absl::StatusOr<std::vector<LogDirectory>> ListSome(
    Disk& disk, const Homes& homes, const StoreRows& rows,
    absl::FunctionRef<bool(const TopicPartition&)> wanted) {
  std::map<BrokerId, std::vector<DoomedRow>> doomed_on;
  for (const DoomedRow& row : AllRows<DoomedRow>(rows)) doomed_on[row.broker].push_back(row);
  std::vector<LogDirectory> logs;
  for (const auto& [broker, home] : homes) {
    std::set<TopicPartition> doomed;
    for (const DoomedRow& row : ConfirmDoom(disk, home, doomed_on[broker]))
      doomed.insert({row.topic, row.partition});
    // A running owner may remove any directory meanwhile.
    const absl::StatusOr<std::vector<DirectoryEntry>> entries = disk.List(home);
    if (ReasonOf(entries.status()) == Reason::kNotFound) continue;
    INLOG_RETURN_IF_ERROR(entries.status());
    for (const DirectoryEntry& entry : *entries) {
      const std::optional<TopicPartition> name = ParsePartitionName(entry.name);
      if (!entry.is_directory || !name || doomed.contains(*name) || !wanted(*name)) continue;
      const std::string path = JoinPath(home, entry.name);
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
  return ListSome(disk, homes, rows, [](const TopicPartition& /*name*/) { return true; });
}

absl::StatusOr<std::vector<UnknownLog>> ListUnknownLogs(Disk& disk, const Homes& homes,
                                                        const StoreRows& rows) {
  std::map<std::string, TopicRow> topics;
  std::map<TopicId, std::string> names;
  for (const TopicRow& topic : AllRows<TopicRow>(rows)) {
    topics[topic.name] = topic;
    names[topic.id] = topic.name;
  }
  const auto is_unknown = [&](const TopicPartition& name) {
    return !topics.contains(name.topic) || name.partition >= topics.at(name.topic).partitions;
  };
  INLOG_ASSIGN_OR_RETURN(const auto logs, ListSome(disk, homes, rows, is_unknown));

  // One that was never written to has no mark, so its siblings speak for it.
  std::set<std::pair<std::string, TopicId>> marked;
  std::map<BrokerId, std::unique_ptr<const MarkFile>> marks;
  for (const LogDirectory& log : logs) {
    std::unique_ptr<const MarkFile>& file = marks[log.broker];
    if (file == nullptr)
      file = MarkFile::Read(disk, JoinPath(homes.at(log.broker), kMarksFileName));
    if (log.topic_id && (file->lost_marks() || file->Find({*log.topic_id, log.name.partition})))
      marked.emplace(log.name.topic, *log.topic_id);
  }
  const auto origin_of = [&](const LogDirectory& log) {
    using enum UnknownLog::Origin;
    const std::string& topic = log.name.topic;
    if (!log.topic_id) return kStranger;
    if (names.contains(*log.topic_id) && names.at(*log.topic_id) != topic) return kCopy;
    if (topics.contains(topic) && topics.at(topic).id != *log.topic_id) return kNamesake;
    return marked.contains({topic, *log.topic_id}) ? kForgotten : kStranger;
  };
  std::vector<UnknownLog> unknown;
  for (const LogDirectory& log : logs) unknown.push_back({log, origin_of(log)});
  return unknown;
}

}  // namespace inlog::internal
