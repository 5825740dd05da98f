#include "controller/topic.h"
#include "env/files.h"
#include "log/file_names.h"
#include "ops/log_builder.h"
#include "ops/partition_reader.h"
#include "ops/transfer.h"

namespace inlog::internal {
namespace {

// Returns nothing if the owner cleaned a segment during the export.
absl::StatusOr<std::optional<TransferReport>> ExportOnce(OperationContext& operation,
                                                         const ClusterSnapshot& snapshot,
                                                         const PartitionSnapshot& partition,
                                                         const std::string& directory,
                                                         Progress& progress) {
  INLOG_RETURN_IF_ERROR(partition.offline_reason);
  const Offset start = partition.state.start_offset;
  PartitionReader reader(operation, snapshot, partition);
  reader.Pin(start);
  progress.Expect(reader.BytesFrom(start));
  INLOG_ASSIGN_OR_RETURN(
      const TopicConfig config,
      ParseTopicConfig(FindRow(snapshot.rows, TopicRow{partition.name.topic})->settings));
  const Offset first = reader.FirstBatch();
  INLOG_ASSIGN_OR_RETURN(LogBuilder log,
                         LogBuilder::Create({operation.env, operation.reporter, partition.name,
                                             partition.state.topic_id, directory},
                                            config.log, first));
  Transfer transfer(std::span(&log, 1));

  // Our epochs mean nothing to Kafka. A Java consumer that has seen an epoch above the broker's
  // takes the broker for an outdated leader, and waits for ever.
  std::string restamped;
  const auto take = [&](std::string_view batches) -> absl::Status {
    restamped = batches;
    for (const BatchView batch : EachBatch(batches)) {
      PlaceBatch(restamped.data() + (batch.bytes().data() - batches.data()), batch.base_offset(),
                 /*epoch=*/0);
    }
    INLOG_RETURN_IF_ERROR(transfer.Append(restamped));
    return progress.Add(batches.size());
  };
  const auto lose = [](OffsetRange /*lost*/, const absl::Status& why) { return why; };
  INLOG_ASSIGN_OR_RETURN(const bool whole,
                         reader.Read({first, partition.high_watermark}, take, lose));
  if (!whole) return std::nullopt;
  INLOG_ASSIGN_OR_RETURN(TransferReport report,
                         transfer.Finish(start, AllRows<CommitRow>(snapshot.rows)));
  INLOG_RETURN_IF_ERROR(log.Finish().status());
  // Kafka stores a partition's first offset only in this file.
  EpochTable epochs = log.contents().Epochs();
  epochs.DropBefore(start);
  INLOG_RETURN_IF_ERROR(ReplaceFileDurably(
      *operation.env.disk, JoinPath(directory, kEpochsFileName), epochs.Serialize()));
  // Kafka refuses a log whose topic id differs from its own, and writes the file if it is missing.
  INLOG_RETURN_IF_ERROR(operation.env.disk->Remove(JoinPath(directory, kIdentityFileName)));
  INLOG_RETURN_IF_ERROR(operation.env.disk->Remove(JoinPath(directory, kTransactionsFileName)));
  INLOG_RETURN_IF_ERROR(operation.env.disk->SyncDirectory(directory));
  INLOG_RETURN_IF_ERROR(progress.Finish());
  return report;
}

}  // namespace

absl::StatusOr<TransferReport> Export(OperationContext& operation, const TopicPartition& partition,
                                      const std::string& directory,
                                      const ProgressCallback& on_progress) {
  constexpr int kTriesMax = 10;
  INLOG_RETURN_IF_ERROR(CheckTopicName(partition.topic));
  Progress progress(*operation.env.scheduler, on_progress);
  for (int tries = 0; tries < kTriesMax; ++tries) {
    INLOG_ASSIGN_OR_RETURN(const ClusterSnapshot snapshot, operation.take_snapshot());
    INLOG_ASSIGN_OR_RETURN(const std::vector<PartitionSnapshot> all,
                           snapshot.Partitions(partition.topic));
    if (partition.partition < 0 || partition.partition >= std::ssize(all))
      return NoSuchPartition(partition.topic, partition.partition, std::ssize(all));
    INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<Destination> destination,
                           Destination::Claim(*operation.env.disk, directory, snapshot));
    INLOG_ASSIGN_OR_RETURN(
        std::optional<TransferReport> report,
        ExportOnce(operation, snapshot, all[static_cast<size_t>(partition.partition)],
                   destination->path(), progress));
    if (!report) continue;
    INLOG_RETURN_IF_ERROR(destination->Keep());
    return *std::move(report);
  }
  return Error(Reason::kTimedOut, "%s was cleaned faster than it could be copied, %d times over",
               partition.ToString(), kTriesMax);
}

}  // namespace inlog::internal
