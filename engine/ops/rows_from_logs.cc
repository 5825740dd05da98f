#include "ops/rows_from_logs.h"

#include <set>

#include "base/formatted.h"
#include "broker/broker.h"
#include "controller/election.h"
#include "controller/topic_manager.h"
#include "env/files.h"
#include "log/file_names.h"
#include "log/log_directory.h"
#include "log/log_start_file.h"
#include "ops/kafka_segment.h"
#include "snapshot/snapshot.h"

namespace inlog::internal {
namespace {

struct FoundLog : LogDirectory {
  // A log that has lost its topic id may belong to any topic.
  bool MayBeOf(const TopicId& id) const { return topic_id.value_or(id) == id; }

  OffsetRange offsets{};
  LeaderEpoch last_epoch = 0;
  int64_t max_timestamp_ms = kNoTimestamp;
  bool written = false;
  // The broker's recovery points count as complete, but this log has none.
  bool unmarked = false;
  // These two describe the log's broker.
  bool stopped_cleanly = false;
  VersionRow seen{};
};
using FoundLogs = std::vector<FoundLog>;

absl::StatusOr<FoundLog> Examine(Disk& disk, const LogDirectory& directory,
                                 const RecoveryPointFile& recovery_points) {
  INLOG_ASSIGN_OR_RETURN(const std::vector<Offset> bases, ListSegments(disk, directory.path));
  FoundLog log{directory};
  const std::optional<RecoveryPoint> recovery_point =
      recovery_points.Find({log.topic_id.value_or(TopicId()), log.name.partition});
  log.offsets = {recovery_point ? recovery_point->start_offset : bases.front(), bases.back()};
  log.last_epoch = std::max(0, recovery_point ? recovery_point->last_epoch : 0);
  log.written = HasBeenWritten(disk, log.path);
  log.unmarked = !recovery_point && !recovery_points.lost_recovery_points();
  log.stopped_cleanly = recovery_points.stopped_cleanly();
  // The latest record is in the recovery point's segment or a later one, unless that segment is
  // empty.
  const size_t earlier =
      recovery_point && recovery_point->segment_bytes == 0 && bases.size() > 1 ? 1 : 0;
  const Offset from =
      recovery_point ? std::min(recovery_point->segment_base, bases[bases.size() - 1 - earlier])
                     : 0;
  for (const Offset base : bases) {
    if (base < from) continue;
    INLOG_ASSIGN_OR_RETURN(KafkaSegment segment,
                           KafkaSegment::Open(disk, SegmentPath(log.path, base, kLogSuffix)));
    while (const std::optional<BatchView> batch = segment.Next().value_or(std::nullopt)) {
      log.offsets.end = batch->end_offset();
      log.max_timestamp_ms = std::max(log.max_timestamp_ms, batch->max_timestamp_ms());
      if (batch->leader_epoch() < INT32_MAX / 2)
        log.last_epoch = std::max(log.last_epoch, batch->leader_epoch());
    }
  }
  INLOG_ASSIGN_OR_RETURN(const Offset stored_start, ReadLogStart(disk, log.path));
  log.offsets.start = std::max(log.offsets.start, std::min(stored_start, log.offsets.end));
  return log;
}

// A topic id has one name: the name in `rows`, or else the name under which its logs are longest.
void LeaveOutCopies(const StoreRows& rows, FoundLogs& logs) {
  std::map<std::pair<TopicId, std::string>, double> lengths;
  for (const FoundLog& log : logs) {
    if (log.topic_id)
      lengths[{*log.topic_id, log.name.topic}] += static_cast<double>(log.offsets.end);
  }
  std::map<TopicId, std::string> names;
  for (const auto& [key, length] : lengths) {
    const auto& [id, name] = key;
    std::string& best = names.try_emplace(id, name).first->second;
    // A copy usually gets a longer name.
    if (std::pair(length, best.size()) > std::pair(lengths.at({id, best}), name.size()))
      best = name;
  }
  for (const TopicRow& topic : AllRows<TopicRow>(rows)) names[topic.id] = topic.name;
  std::erase_if(logs, [&](const FoundLog& log) {
    return log.topic_id && names.at(*log.topic_id) != log.name.topic;
  });
}

// Chooses the latest of the topics that share a name. A log on a broker that has seen later
// metadata wins, because that broker would have removed the earlier topic. Ties go to the log with
// the latest record, and then to `known`.
std::optional<TopicId> LatestId(const FoundLogs& logs, std::optional<TopicId> known) {
  const bool all_have_seen = std::ranges::count(logs, VersionRow(), &FoundLog::seen) == 0;
  const auto rank = [&](const FoundLog& log) {
    return std::tuple(log.topic_id.has_value(), all_have_seen ? log.seen : VersionRow(),
                      log.max_timestamp_ms, log.topic_id == known);
  };
  const std::optional<TopicId> latest = std::ranges::max_element(logs, {}, rank)->topic_id;
  return latest ? latest : known;
}

// A copy of a log under another number must not add partitions, because that would change the
// partition of the topic's keys.
void LeaveOutStrays(int32_t known_partitions, FoundLogs& logs) {
  std::set<int32_t> numbers;
  int32_t certain = known_partitions;
  for (const FoundLog& log : logs) {
    numbers.insert(log.name.partition);
    if (!log.unmarked) certain = std::max(certain, log.name.partition + 1);
  }
  int32_t gap = certain;
  while (numbers.contains(gap)) ++gap;
  std::erase_if(logs, [&](const FoundLog& log) {
    return certain > 0 && log.topic_id && log.name.partition >= certain &&
           (log.name.partition > gap || (log.written && log.stopped_cleanly));
  });
}

// All replicas count as in sync, so the first election chooses the most complete one.
PartitionRow StateOf(PartitionRow state, const FoundLogs& logs) {
  state.moving_to = state.eligible = state.in_sync = {};
  for (const FoundLog& log : logs) {
    if (!Contains(state.replicas, log.broker)) state.replicas.push_back(log.broker);
    state.in_sync.push_back(log.broker);
    state.leader_epoch = std::max(state.leader_epoch, log.last_epoch);
    state.start_offset = std::max(state.start_offset, log.offsets.start);
  }
  state.leader = state.in_sync.front();
  state.leader_epoch += kEpochLeap;
  return state;
}

class RowMaker {
 public:
  RowMaker(const Env& env, const Homes& homes, StoreRows& rows, std::vector<std::string>& actions)
      : env_(env), homes_(homes), rows_(rows), actions_(actions) {}

  absl::Status Add(const std::vector<LogDirectory>& directories) {
    std::map<BrokerId, std::unique_ptr<const RecoveryPointFile>> recovery_points;
    std::map<BrokerId, VersionRow> seen;
    for (const auto& [id, broker_directory] : homes_) {
      recovery_points[id] =
          RecoveryPointFile::Read(*env_.disk, JoinPath(broker_directory, kRecoveryPointsFileName));
      seen[id] = Broker::LastSeen(*env_.disk, broker_directory);
    }
    FoundLogs logs;
    for (const LogDirectory& directory : directories) {
      INLOG_ASSIGN_OR_RETURN(logs.emplace_back(),
                             Examine(*env_.disk, directory, *recovery_points.at(directory.broker)));
      logs.back().seen = seen.at(directory.broker);
    }
    LeaveOutCopies(rows_, logs);
    std::map<std::string, FoundLogs> topics;
    for (FoundLog& log : logs) topics[log.name.topic].push_back(std::move(log));
    for (const auto& [name, its] : topics) INLOG_RETURN_IF_ERROR(AddTopic(name, its));
    // Make the recovery points count as lost. Otherwise recovery would treat a log that has no
    // recovery point as a torn write.
    for (const BrokerId id : lacking_recovery_points_)
      INLOG_RETURN_IF_ERROR(SetAside(env_, homes_.at(id), kRecoveryPointsFileName, actions_));
    return absl::OkStatus();
  }

 private:
  void Apply(StoreWrite write) { ApplyWrites({&write, 1}, rows_); }

  absl::Status AddTopic(const std::string& name, FoundLogs logs) {
    const std::optional<TopicRow> known = FindRow(rows_, TopicRow{name});
    const TopicId id = LatestId(logs, known ? std::optional(known->id) : std::nullopt)
                           .value_or(RandomId(*env_.scheduler));
    const bool is_new = !known || known->id != id;
    // If the id differs, the topic was deleted and created again since the rows were written.
    for (int32_t number = 0; known && is_new && number < known->partitions; ++number)
      Apply(EraseRow(PartitionRow{known->id, number}));

    TopicRow topic = is_new ? NewTopicRow(name, id) : *known;
    const int32_t known_partitions = topic.partitions;
    for (const FoundLog& log : logs) {
      if (log.MayBeOf(id)) continue;
      INLOG_RETURN_IF_ERROR(SetAside(env_, homes_.at(log.broker), log.name.ToString(), actions_));
    }
    std::erase_if(logs, [&](const FoundLog& log) { return !log.MayBeOf(id); });
    LeaveOutStrays(known_partitions, logs);
    std::map<int32_t, FoundLogs> partitions;
    for (const FoundLog& log : logs) {
      if (log.unmarked && log.written) lacking_recovery_points_.insert(log.broker);
      partitions[log.name.partition].push_back(log);
      topic.partitions = std::max(topic.partitions, log.name.partition + 1);
    }
    Apply(PutRow(topic));
    if (topic.partitions > known_partitions) {
      actions_.push_back(
          Formatted("recovered topic %s with %d partition(s)", name, topic.partitions));
    }
    for (int32_t number = 0; number < topic.partitions; ++number) {
      const PartitionRow key{id, number};
      const std::optional<PartitionRow> state = FindRow(rows_, key);
      if (partitions.contains(number)) {
        Apply(PutRow(StateOf(state.value_or(key), partitions.at(number))));
      } else if (!state) {
        Apply(PutRow(StateOf(key, {FoundLog{{homes_.begin()->first}}})));
        actions_.push_back(
            Formatted("no log of %s-%d was found, so it starts again empty", name, number));
      }
    }
    return absl::OkStatus();
  }

  const Env& env_;
  const Homes& homes_;
  StoreRows& rows_;
  std::vector<std::string>& actions_;
  std::set<BrokerId> lacking_recovery_points_;
};

}  // namespace

absl::Status SetAside(const Env& env, const std::string& broker_directory, std::string_view name,
                      std::vector<std::string>& actions) {
  Disk& disk = *env.disk;
  const std::string path = JoinPath(broker_directory, name);
  if (!disk.List(path).ok() && !disk.Open(path, OpenMode::kExisting).ok()) return absl::OkStatus();
  const std::string found = JoinPath(broker_directory, "lost+found");
  const std::string aside = Formatted("%s/%s-%d", found, name, env.scheduler->WallTimeMs());
  INLOG_RETURN_IF_ERROR(CreateDirectoriesDurably(disk, found));
  INLOG_RETURN_IF_ERROR(MoveTree(disk, path, aside));
  actions.push_back(Formatted("moved %s to %s", path, aside));
  INLOG_RETURN_IF_ERROR(disk.SyncDirectory(found));
  return disk.SyncDirectory(broker_directory);
}

absl::Status AddLogsToRows(const Env& env, const Homes& homes, StoreRows& rows,
                           std::vector<std::string>& actions) {
  // Only a topic's deletion is final. A creation may have completed since, and a replica may have
  // been moved back.
  for (const PendingDeletionRow& row : AllRows<PendingDeletionRow>(rows)) {
    if (row.being_created ||
        FindRow(rows, TopicRow{row.topic}).value_or(TopicRow()).id == row.topic_id)
      rows.erase(EraseRow(row).key);
  }
  INLOG_ASSIGN_OR_RETURN(const std::vector<LogDirectory> logs, ListLogs(*env.disk, homes, rows));
  return RowMaker(env, homes, rows, actions).Add(logs);
}

}  // namespace inlog::internal
