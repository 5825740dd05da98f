// A backup writes a snapshot into a directory. If the owner cleans a segment before it is copied,
// the backup continues from a newer snapshot, and needs to add only what was written meanwhile.
// If the directory holds an earlier backup, its unchanged segments are reused instead of copied.
#include <set>

#include "base/check.h"
#include "base/formatted.h"
#include "broker/broker.h"
#include "common/worker.h"
#include "controller/election.h"
#include "controller/topic.h"
#include "env/files.h"
#include "metadata/directory_format.h"
#include "ops/backup_destination.h"
#include "ops/earlier_backup.h"
#include "ops/log_builder.h"
#include "ops/partition_reader.h"
#include "ops/store_backup.h"

namespace inlog::internal {
namespace {

constexpr int kPassesMax = 20;

class BackupRun {
 public:
  BackupRun(OperationContext& operation, BackupDestination& destination,
            const ProgressCallback& on_progress)
      : operation_(operation),
        disk_(*operation.env.disk),
        destination_(destination),
        progress_(*operation.env.scheduler, on_progress) {
    layout_.cluster = RandomId(*operation.env.scheduler);
    if (destination.has_earlier()) earlier_.emplace(operation, destination.path());
  }

  // Returns whether the copied logs now match the snapshot.
  absl::StatusOr<bool> CopyLogs(const ClusterSnapshot& snapshot) {
    INLOG_ASSIGN_OR_RETURN(const std::vector<PartitionSnapshot> partitions,
                           snapshot.Partitions(""));
    std::map<TopicId, TopicConfig> configs;
    for (const TopicRow& topic : AllRows<TopicRow>(snapshot.rows)) {
      INLOG_ASSIGN_OR_RETURN(configs[topic.id], ParseTopicConfig(topic.settings));
    }
    for (auto at = copies_.begin(); at != copies_.end();) {
      const bool deleted = !configs.contains(at->first.first);
      if (deleted) INLOG_RETURN_IF_ERROR(Discard(at->second));
      at = deleted ? copies_.erase(at) : std::next(at);
    }

    std::vector<std::unique_ptr<PartitionReader>> readers(partitions.size());
    uint64_t bytes = 0;
    for (size_t i = partitions.size(); i-- > 0;) {
      if (partitions[i].replicas.empty()) continue;
      readers[i] = std::make_unique<PartitionReader>(operation_, snapshot, partitions[i]);
      const Offset from = std::max(CopyOf(partitions[i]).end(), partitions[i].state.start_offset);
      if (configs[partitions[i].state.topic_id].NeedsCleaning()) readers[i]->Pin(from);
      bytes += readers[i]->BytesFrom(from);
    }
    progress_.Expect(bytes);
    INLOG_RETURN_IF_ERROR(AddBrokers(snapshot.Brokers().size()));
    bool settled = true;
    for (size_t i = 0; i < partitions.size(); ++i) {
      const std::unique_ptr<PartitionReader> reader = std::move(readers[i]);
      INLOG_ASSIGN_OR_RETURN(const bool whole, Extend(partitions[i], reader.get(),
                                                      configs[partitions[i].state.topic_id]));
      settled &= whole;
    }
    return settled;
  }

  absl::Status Finish(const ClusterSnapshot& snapshot) {
    std::vector<std::unique_ptr<RecoveryPointFile>> recovery_points;
    for (BrokerId id = 1; id <= std::ssize(layout_.brokers); ++id) {
      INLOG_ASSIGN_OR_RETURN(
          recovery_points.emplace_back(),
          RecoveryPointFile::Open(disk_, JoinPath(DirectoryOf(id), kRecoveryPointsFileName)));
    }
    std::vector<std::pair<LogBuilder*, RecoveryPointFile*>> logs;
    for (auto& [key, copy] : copies_) {
      INLOG_CHECK(copy.logs.size() == copy.homes.size());
      for (size_t i = 0; i < copy.logs.size(); ++i)
        logs.emplace_back(&copy.logs[i],
                          recovery_points[static_cast<size_t>(copy.homes[i] - 1)].get());
    }
    // Finishing a log takes several syncs, so finish many logs in parallel.
    Scheduler& scheduler = *operation_.env.scheduler;
    std::vector<absl::Status> outcomes(logs.size());
    ShareOut(scheduler, std::min<size_t>(logs.size() / 4, 15), logs.size(), [&](size_t index) {
      const auto [log, file] = logs[index];
      const absl::StatusOr<RecoveryPoint> recovery_point =
          scheduler.status().ok() ? log->Finish() : scheduler.status();
      outcomes[index] = recovery_point.ok()
                            ? file->Put(log->contents().context().id(), *recovery_point)
                            : recovery_point.status();
    });
    for (const absl::Status& outcome : outcomes) INLOG_RETURN_IF_ERROR(outcome);
    const std::vector<StoreWrite> rows = MetadataOf(snapshot);
    for (BrokerId id = 1; id <= std::ssize(recovery_points); ++id) {
      RecoveryPointFile& file = *recovery_points[static_cast<size_t>(id - 1)];
      INLOG_RETURN_IF_ERROR(file.SetStoppedCleanly());
      INLOG_RETURN_IF_ERROR(file.Sync());
      INLOG_ASSIGN_OR_RETURN(
          const std::unique_ptr<Store> store,
          disk_.OpenStore(JoinPath(DirectoryOf(id), kMetadataDirectoryName), OpenMode::kReplace));
      INLOG_RETURN_IF_ERROR(store->Write(rows));
    }
    INLOG_RETURN_IF_ERROR(progress_.Finish());
    return destination_.Commit(layout_);
  }

  // Returns an error that names the records missing from the copy, if there are any.
  absl::Status Losses() const {
    constexpr size_t kNamedMax = 20;
    std::string named;
    size_t count = 0;
    for (const auto& [key, copy] : copies_) {
      for (const std::string& loss : copy.losses) {
        if (++count <= kNamedMax) named += (count > 1 ? "; " : "") + loss;
      }
    }
    if (count == 0) return absl::OkStatus();
    if (count > kNamedMax) named += Formatted("; and %d more", count - kNamedMax);
    return Error(Reason::kCorruption, "the backup in %s is whole except for %s",
                 destination_.path(), named);
  }

 private:
  struct Copy {
    Offset end() const { return logs.empty() ? 0 : logs.front().end_offset(); }

    BrokerIds homes;
    std::vector<LogBuilder> logs;
    // The logs hold no record before this offset.
    Offset start = 0;
    std::vector<std::string> losses;
    // The partition was offline, so a later pass cannot continue from this copy.
    bool blind = false;
  };

  Copy& CopyOf(const PartitionSnapshot& partition) {
    return copies_[{partition.state.topic_id, partition.name.partition}];
  }
  std::string DirectoryOf(BrokerId id) const {
    return destination_.PathOfNew(DefaultBrokerDirectory(id));
  }

  absl::Status AddBrokers(size_t count) {
    while (layout_.brokers.size() < count) {
      const auto id = static_cast<BrokerId>(layout_.brokers.size() + 1);
      layout_.brokers.push_back({DefaultBrokerDirectory(id)});
      const auto initialize = [&] { return Broker::Initialize(disk_, DirectoryOf(id)); };
      INLOG_RETURN_IF_ERROR(
          ClaimBrokerDirectory(disk_, DirectoryOf(id), layout_.cluster, id, initialize).status());
    }
    return absl::OkStatus();
  }

  absl::Status Discard(Copy& copy) {
    for (const LogBuilder& log : std::exchange(copy, {}).logs)
      INLOG_RETURN_IF_ERROR(RemoveTree(disk_, log.contents().context().directory));
    return absl::OkStatus();
  }

  absl::Status Restart(Copy& copy, const PartitionSnapshot& partition, const LogConfig& config,
                       Offset start, const LogContents* source) {
    INLOG_RETURN_IF_ERROR(Discard(copy));
    copy.homes = partition.state.Homes();
    for (const BrokerId id : copy.homes) {
      const LogContext context{operation_.env, operation_.reporter, partition.name,
                               partition.state.topic_id,
                               JoinPath(DirectoryOf(id), partition.name.ToString())};
      INLOG_ASSIGN_OR_RETURN(LogBuilder log, LogBuilder::Create(context, config, start));
      // Committed offsets can be from epochs whose records are gone.
      if (source != nullptr) INLOG_RETURN_IF_ERROR(log.SkipTo(start, *source));
      copy.logs.push_back(std::move(log));
    }
    return absl::OkStatus();
  }

  // Notes that the new backup lacks `offsets`. Fails if that would lose the earlier backup's copy
  // of them, which may be the last one.
  absl::Status NoteLoss(Copy& copy, const PartitionSnapshot& partition, OffsetRange offsets,
                        std::string loss) {
    offsets.start = std::max(offsets.start, partition.state.start_offset);
    if (earlier_ && offsets.start < offsets.end && earlier_->HasRecords(partition, offsets)) {
      return Error(Reason::kIoError,
                   "the earlier backup in %s is kept, because it has records that a new one would "
                   "lack: %s. Mend that, or back up to another directory",
                   destination_.path(), loss);
    }
    copy.losses.push_back(std::move(loss));
    return absl::OkStatus();
  }

  absl::Status LeaveOut(Copy& copy, const PartitionSnapshot& offline, const LogConfig& config) {
    INLOG_RETURN_IF_ERROR(Restart(copy, offline, config, offline.state.start_offset, nullptr));
    for (LogBuilder& log : copy.logs)
      INLOG_RETURN_IF_ERROR(log.SkipTo(offline.high_watermark, log.contents()));
    copy.blind = true;
    return NoteLoss(
        copy, offline, {0, INT64_MAX},
        Formatted("all of %s (%s)", offline.name.ToString(), offline.offline_reason.message()));
  }

  // Copies from the source up to `end`. Returns what PartitionReader::Read returns.
  absl::StatusOr<bool> CopyUpTo(Offset end, Copy& copy, const PartitionSnapshot& partition,
                                PartitionReader& reader) {
    const LogContents& source = *reader.leader();
    const auto take = [&](std::string_view batches) -> absl::Status {
      if (batches.empty()) return absl::OkStatus();
      // A later backup reuses whole segments only. So roll where retention will cut the source's
      // log, and after a batch that has lost deleted records and thus differs from the source's.
      const Offset base = copy.end();
      const std::shared_ptr<Segment> holder = source.Find(base).holder;
      for (LogBuilder& log : copy.logs) {
        if (holder != nullptr && holder->base() == base) INLOG_RETURN_IF_ERROR(log.Roll());
        INLOG_RETURN_IF_ERROR(log.Append(batches));
        if (base < copy.start) INLOG_RETURN_IF_ERROR(log.Roll());
      }
      return progress_.Add(batches.size());
    };
    const auto lose = [&](OffsetRange lost, const absl::Status& why) -> absl::Status {
      for (LogBuilder& log : copy.logs) INLOG_RETURN_IF_ERROR(log.SkipTo(lost.end, source));
      return NoteLoss(copy, partition, lost,
                      Formatted("offsets %d to %d of %s (%s)", lost.start, lost.end - 1,
                                partition.name.ToString(), why.message()));
    };
    return reader.Read({copy.end(), end}, take, lose);
  }

  // Like CopyUpTo the high watermark, but takes what it can from the earlier backup. If that turns
  // out to be damaged, discards the copy and returns false.
  absl::StatusOr<bool> Fill(Copy& copy, const PartitionSnapshot& partition, PartitionReader& reader,
                            const TopicConfig& config) {
    const PartitionId id{partition.state.topic_id, partition.name.partition};
    const SegmentReuse reuse(
        earlier_ ? earlier_->LogsOf(partition, copy.homes) : EarlierBackup::Logs(), reader.leader(),
        config);
    const OffsetRange wanted{std::max(copy.end(), copy.start), partition.high_watermark};
    for (const OffsetRange segment : reuse.FindUnchanged(wanted, damaged_earlier_.contains(id))) {
      INLOG_ASSIGN_OR_RETURN(const bool whole, CopyUpTo(segment.start, copy, partition, reader));
      if (!whole) return false;
      if (copy.end() != segment.start) continue;
      INLOG_ASSIGN_OR_RETURN(const SegmentReuse::Outcome outcome,
                             reuse.Append(segment, copy.logs, progress_));
      if (outcome != SegmentReuse::Outcome::kDamaged) continue;
      damaged_earlier_.insert(id);
      INLOG_RETURN_IF_ERROR(Discard(copy));
      return false;
    }
    return CopyUpTo(partition.high_watermark, copy, partition, reader);
  }

  // `reader` is null if the partition is offline.
  absl::StatusOr<bool> Extend(const PartitionSnapshot& partition, PartitionReader* reader,
                              const TopicConfig& config) {
    Copy& copy = CopyOf(partition);
    if (reader == nullptr) {
      INLOG_RETURN_IF_ERROR(LeaveOut(copy, partition, config.log));
      return true;
    }
    const LogContents* const source = reader->leader().get();
    const Offset end = copy.end();
    const bool goes_on =
        copy.homes == partition.state.Homes() && !copy.blind &&
        end >= partition.state.start_offset && end <= partition.high_watermark &&
        copy.logs.front().contents().EpochAt(end - 1).epoch == source->EpochAt(end - 1).epoch;
    if (!goes_on) {
      INLOG_RETURN_IF_ERROR(Restart(copy, partition, config.log, reader->FirstBatch(), source));
    } else if (partition.state.start_offset > copy.start) {
      for (LogBuilder& log : copy.logs)
        INLOG_RETURN_IF_ERROR(log.EraseBefore(partition.state.start_offset));
    }
    copy.start = partition.state.start_offset;

    INLOG_ASSIGN_OR_RETURN(const bool whole, Fill(copy, partition, *reader, config));
    if (copy.logs.empty()) return false;
    for (LogBuilder& log : copy.logs) {
      INLOG_CHECK(log.end_offset() == copy.end());
      log.Rest();
    }
    const TransactionTable& copied = copy.logs.front().contents().transactions();
    const bool may_lack_marker =
        whole ? goes_on && reader->LacksMarker(copied) : copied.has_kafka_producers();
    if (!may_lack_marker) return whole;
    // The next pass copies the partition from its start.
    operation_.env.RarePath("backup missed a marker");
    INLOG_RETURN_IF_ERROR(Discard(copy));
    return false;
  }

  static std::vector<StoreWrite> MetadataOf(const ClusterSnapshot& snapshot) {
    std::vector<StoreWrite> writes{PutRow(VersionRow())};
    for (const auto& [key, value] : snapshot.rows) {
      if (IsMetadataKey(key) && key[0] != VersionRow::kTag && key[0] != PendingDeletionRow::kTag &&
          key[0] != PartitionRow::kTag) {
        writes.push_back({key, value});
      }
    }
    for (PartitionRow& state : AllRows<PartitionRow>(snapshot.rows)) {
      state.in_sync = state.replicas = state.Homes();
      state.moving_to = state.eligible = {};
      state.leader = state.replicas.front();
      // The original keeps running. The jump in epoch ensures that a later position in the original
      // is never mistaken for a position in the copy.
      state.leader_epoch += kEpochLeap;
      writes.push_back(PutRow(state));
    }
    return writes;
  }

  OperationContext& operation_;
  Disk& disk_;
  BackupDestination& destination_;
  Progress progress_;
  Layout layout_;
  std::map<PartitionId, Copy> copies_;
  std::optional<EarlierBackup> earlier_;
  // The partitions in which the earlier backup has shown damage.
  std::set<PartitionId> damaged_earlier_;
};

}  // namespace

absl::Status Backup(OperationContext& operation, const std::string& directory,
                    const ProgressCallback& on_progress) {
  INLOG_ASSIGN_OR_RETURN(ClusterSnapshot snapshot, operation.take_snapshot());
  // From here on, kCorruption must mean only that a finished backup lacks some records. Any other
  // corruption becomes kIoError.
  const auto failed = [](const absl::Status& status) {
    return ReasonOf(status) == Reason::kCorruption ? MakeError(Reason::kIoError, MessageOf(status))
                                                   : status;
  };
  const auto destination = BackupDestination::Claim(*operation.env.disk, directory, snapshot);
  INLOG_RETURN_IF_ERROR(failed(destination.status()));
  BackupRun run(operation, **destination, on_progress);
  // Before the snapshot for the logs is taken, so that no store is ahead of the logs.
  INLOG_RETURN_IF_ERROR(failed(BackUpStores(operation, snapshot.directory, **destination)));
  for (int pass = 0; pass < kPassesMax; ++pass) {
    absl::StatusOr<ClusterSnapshot> later = operation.take_snapshot();
    const absl::StatusOr<bool> settled = later.ok() ? run.CopyLogs(*later) : later.status();
    INLOG_RETURN_IF_ERROR(failed(settled.status()));
    if (!*settled) continue;
    INLOG_RETURN_IF_ERROR(failed(run.Finish(*later)));
    return run.Losses();
  }
  return Error(Reason::kTimedOut,
               "the logs were cleaned faster than they could be copied, %d times over", kPassesMax);
}

}  // namespace inlog::internal
