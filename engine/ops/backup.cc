// A backup writes a snapshot into a directory. If the owner cleans a segment before it is copied,
// the backup continues from a newer snapshot, and needs to add only what was written meanwhile.
#include "base/check.h"
#include "base/formatted.h"
#include "broker/broker.h"
#include "common/worker.h"
#include "controller/cluster_state.h"
#include "controller/election.h"
#include "env/files.h"
#include "metadata/directory_format.h"
#include "ops/log_builder.h"
#include "ops/partition_reader.h"
#include "ops/store_check.h"

namespace inlog::internal {
namespace {

constexpr int kPassesMax = 20;

class BackupRun {
 public:
  BackupRun(OperationContext& operation, std::string directory, const ProgressCallback& on_progress)
      : operation_(operation),
        disk_(*operation.env.disk),
        directory_(std::move(directory)),
        progress_(*operation.env.scheduler, on_progress) {
    layout_.cluster = RandomId(*operation.env.scheduler);
  }

  // Call this before taking the snapshot for the logs, so that no store is ahead of the logs.
  absl::Status CopyStores(const std::string& source) {
    INLOG_ASSIGN_OR_RETURN(const std::vector<std::string> stores,
                           ListStores(*operation_.source, source));
    for (const std::string& store : stores) {
      const auto original = operation_.source->OpenStoreToRead(store);
      if (ReasonOf(original.status()) == Reason::kNotFound) continue;  // It is being created.
      INLOG_RETURN_IF_ERROR(original.ok() ? (*original)->LossAtOpen() : original.status());
      const std::string to = directory_ + store.substr(source.size());
      INLOG_RETURN_IF_ERROR(CreateDirectoriesDurably(disk_, ParentOf(to)));
      INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<Store> copy,
                             disk_.OpenLargeStore(to, OpenMode::kReplace));
      INLOG_RETURN_IF_ERROR(CopyStore(**original, *copy));
    }
    return absl::OkStatus();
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
                                                      configs[partitions[i].state.topic_id].log));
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
    INLOG_RETURN_IF_ERROR(
        ReplaceFileDurably(disk_, JoinPath(directory_, kLayoutFileName), layout_.Serialize()));
    return MarkEngineDirectory(disk_, directory_);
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
    return Error(Reason::kCorruption, "the backup in %s is whole except for %s", directory_, named);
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
    return JoinPath(directory_, layout_.brokers[static_cast<size_t>(id - 1)].directory);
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

  // `reader` is null if the partition is offline.
  absl::StatusOr<bool> Extend(const PartitionSnapshot& partition, PartitionReader* reader,
                              const LogConfig& config) {
    Copy& copy = CopyOf(partition);
    const LogContents* const source = reader != nullptr ? &reader->leader() : nullptr;
    const auto skip = [&](Offset end) -> absl::Status {
      for (LogBuilder& log : copy.logs)
        INLOG_RETURN_IF_ERROR(log.SkipTo(end, source != nullptr ? *source : log.contents()));
      return absl::OkStatus();
    };
    if (reader == nullptr) {
      INLOG_RETURN_IF_ERROR(Restart(copy, partition, config, partition.state.start_offset, source));
      INLOG_RETURN_IF_ERROR(skip(partition.high_watermark));
      copy.losses = {Formatted("all of %s (%s)", partition.name.ToString(),
                               partition.offline_reason.message())};
      copy.blind = true;
      return true;
    }
    const Offset end = copy.end();
    const bool goes_on =
        copy.homes == partition.state.Homes() && !copy.blind &&
        end >= partition.state.start_offset && end <= partition.high_watermark &&
        copy.logs.front().contents().EpochAt(end - 1).epoch == source->EpochAt(end - 1).epoch;
    if (!goes_on) {
      INLOG_RETURN_IF_ERROR(Restart(copy, partition, config, reader->FirstBatch(), source));
    } else if (partition.state.start_offset > copy.start) {
      for (LogBuilder& log : copy.logs)
        INLOG_RETURN_IF_ERROR(log.EraseBefore(partition.state.start_offset));
    }
    copy.start = partition.state.start_offset;

    const auto take = [&](std::string_view batches) -> absl::Status {
      for (LogBuilder& log : copy.logs) INLOG_RETURN_IF_ERROR(log.Append(batches));
      return progress_.Add(batches.size());
    };
    const auto lose = [&](OffsetRange lost, const absl::Status& why) {
      copy.losses.push_back(Formatted("offsets %d to %d of %s (%s)", lost.start, lost.end - 1,
                                      partition.name.ToString(), why.message()));
      return skip(lost.end);
    };
    INLOG_ASSIGN_OR_RETURN(const bool whole, reader->Read(copy.end(), take, lose));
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
  const std::string directory_;
  Progress progress_;
  Layout layout_;
  std::map<PartitionId, Copy> copies_;
};

}  // namespace

absl::Status Backup(OperationContext& operation, const std::string& directory,
                    const ProgressCallback& on_progress) {
  INLOG_ASSIGN_OR_RETURN(ClusterSnapshot snapshot, operation.take_snapshot());
  INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<Destination> destination,
                         Destination::Claim(*operation.env.disk, directory, snapshot));
  BackupRun run(operation, destination->path(), on_progress);
  // From here on, kCorruption must mean only that a finished backup lacks some records. Any other
  // corruption becomes kIoError.
  const auto failed = [](const absl::Status& status) {
    return ReasonOf(status) == Reason::kCorruption ? MakeError(Reason::kIoError, MessageOf(status))
                                                   : status;
  };
  INLOG_RETURN_IF_ERROR(failed(run.CopyStores(snapshot.directory)));
  for (int pass = 0; pass < kPassesMax; ++pass) {
    absl::StatusOr<ClusterSnapshot> later = operation.take_snapshot();
    const absl::StatusOr<bool> settled = later.ok() ? run.CopyLogs(*later) : later.status();
    INLOG_RETURN_IF_ERROR(failed(settled.status()));
    if (!*settled) continue;
    INLOG_RETURN_IF_ERROR(failed(run.Finish(*later)));
    INLOG_RETURN_IF_ERROR(destination->Keep());
    return run.Losses();
  }
  return Error(Reason::kTimedOut,
               "the logs were cleaned faster than they could be copied, %d times over", kPassesMax);
}

}  // namespace inlog::internal
