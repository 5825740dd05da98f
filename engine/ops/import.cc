// Each replica is built next to its final directory. Then the brokers are stopped, the empty
// partition's start is raised to the first offset, and the directories are renamed into place.
// Recovery accepts the records that it finds past a recovery point, so after a crash each replica
// is either complete or empty.
#include "base/check.h"
#include "base/formatted.h"
#include "core/core.h"
#include "core/open.h"
#include "env/files.h"
#include "format/batch_filter.h"
#include "log/file_names.h"
#include "log/index_reader.h"
#include "log/log_start_file.h"
#include "metadata/directory_format.h"
#include "metadata/setting_units.h"
#include "ops/kafka_segment.h"
#include "ops/operation_context.h"
#include "ops/transfer.h"

namespace inlog {
namespace internal {
namespace {

TopicSpec SpecFor(const ImportOptions& options) {
  return {.name = options.partition.topic,
          .partitions = options.partition.partition + 1,
          .replication_factor = options.replication_factor,
          .settings = options.settings};
}

// A partition's directory as Kafka wrote it.
class Source {
 public:
  // Checks the start of every segment, so that most mistakes are found before anything is copied.
  static absl::StatusOr<Source> Open(const std::string& directory) {
    INLOG_RETURN_IF_ERROR(CheckPath(directory));
    Source source(directory);
    INLOG_RETURN_IF_ERROR(CheckFinished(*source.disk_, directory));
    INLOG_ASSIGN_OR_RETURN(const std::vector<DirectoryEntry> entries,
                           source.disk_->List(directory));
    for (const DirectoryEntry& entry : entries) {
      if (entry.name.ends_with(".log.swap")) {
        return Error(Reason::kInvalidArgument,
                     "%s holds %s: it was copied while Kafka was replacing a segment", directory,
                     entry.name);
      }
      const std::optional<Offset> base = ParseSegmentName(entry.name, kLogSuffix);
      if (!base) continue;
      source.bases_.push_back(*base);
      INLOG_ASSIGN_OR_RETURN(KafkaSegment segment,
                             KafkaSegment::Open(*source.disk_, JoinPath(directory, entry.name)));
      INLOG_RETURN_IF_ERROR(segment.Next().status());
      source.bytes_ += segment.size();
    }
    if (source.bases_.empty()) {
      return Error(
          Reason::kNotFound,
          "%s is not a Kafka partition: it has no segment such as 00000000000000000000.log",
          directory);
    }
    INLOG_RETURN_IF_ERROR(source.FindStart());
    return source;
  }

  // Where the first segment that is copied begins, and the first offset that is not deleted.
  Offset base() const { return bases_.front(); }
  Offset start() const { return start_; }
  LeaderEpoch last_epoch() const { return epoch_; }
  const std::vector<std::string>& notes() const { return notes_; }

  absl::Status CopyTo(Transfer& transfer, Progress& progress) {
    progress.Expect(bytes_);
    end_ = base();
    for (const Offset base : bases_) INLOG_RETURN_IF_ERROR(CopySegment(base, transfer, progress));
    if (end_ < start_) {
      return Error(Reason::kCorruption,
                   "%s says that the log starts at offset %d, but its segments end at offset %d",
                   JoinPath(directory_, start_file_), start_, end_);
    }
    NoteSegmentGaps();
    return transfer.Append(batches_);
  }

 private:
  explicit Source(std::string directory) : directory_(std::move(directory)) {}

  // A segment keeps its deleted records until all of its records are deleted. Kafka records the
  // first offset by raising the first entry of its epoch file. inlog has a separate file for the
  // first offset.
  absl::Status FindStart() {
    INLOG_ASSIGN_OR_RETURN(const std::string epochs,
                           ReadIfPresent(*disk_, JoinPath(directory_, kEpochsFileName)));
    INLOG_ASSIGN_OR_RETURN(const Offset own_start, ReadLogStart(*disk_, directory_));
    const Offset kafka_start = EpochTable::Parse(epochs).value_or(EpochTable()).start();
    start_file_ = own_start > kafka_start ? kLogStartFileName : kEpochsFileName;
    start_ = std::max({base(), kafka_start, own_start});
    first_base_ = base();
    while (bases_.size() > 1 && bases_[1] <= start_) bases_.erase(bases_.begin());
    if (first_base_ < base()) NoteDeleted();
    return absl::OkStatus();
  }

  // Tells the user what was left out. The records may not really be deleted, because Kafka also
  // restarts its epoch file if that file was lost.
  void NoteDeleted() {
    if (std::exchange(noted_deleted_, true)) return;
    notes_.push_back(internal::Formatted(
        "left out offsets %d to %d, which are deleted according to %s; to keep them, import a copy "
        "without that file",
        first_base_, start_ - 1, start_file_));
  }

  void NoteSegmentGaps() {
    constexpr size_t kNamedMax = 10;
    if (segment_gaps_.empty()) return;
    std::string named;
    for (const OffsetRange& gap :
         std::span(segment_gaps_).first(std::min(kNamedMax, segment_gaps_.size())))
      named += internal::Formatted("%s%d to %d", named.empty() ? "" : ", ", gap.start, gap.end - 1);
    if (segment_gaps_.size() > kNamedMax)
      named += internal::Formatted(" and %d more ranges", segment_gaps_.size() - kNamedMax);
    notes_.push_back(internal::Formatted(
        "no segment holds offsets %s: a segment is missing, unless Kafka's compaction removed them",
        named));
  }

  absl::Status CopySegment(Offset base, Transfer& transfer, Progress& progress) {
    // Each 2^31 offsets of a gap take a segment.
    constexpr Offset kGapMax = Offset{1} << 40;
    const std::string path = SegmentPath(directory_, base, kLogSuffix);
    if (base < end_ || base - end_ > kGapMax) {
      return Error(Reason::kCorruption, "%s cannot follow a segment that ends at offset %d", path,
                   end_ - 1);
    }
    if (base > end_) segment_gaps_.push_back({end_, base});
    INLOG_ASSIGN_OR_RETURN(KafkaSegment segment, KafkaSegment::Open(*disk_, path));
    for (uint64_t position = 0;; position = segment.position()) {
      const auto damaged = [&](std::string_view problem) {
        return Error(Reason::kCorruption, "byte %d of %s, at offset %d or later: %s", position,
                     path, std::max(base, end_), problem);
      };
      INLOG_ASSIGN_OR_RETURN(const std::optional<BatchView> batch, segment.Next());
      if (!batch) {
        INLOG_ASSIGN_OR_RETURN(const KafkaSegment::Tail tail, segment.JudgeTail());
        if (tail == KafkaSegment::Tail::kNothing || tail == KafkaSegment::Tail::kZeros) break;
        if (tail == KafkaSegment::Tail::kGarbage || base != bases_.back() ||
            IsIndexed(base, position))
          return damaged("a batch is cut short or has an invalid header");
        notes_.push_back(internal::Formatted(
            "left out the last %d bytes of %s, which are the start of a batch that "
            "was being written",
            segment.size() - position, path));
        break;
      }
      if (batch->ComputeCrc() != batch->crc()) return damaged("a batch fails its checksum");
      if (batch->base_offset() < std::max(base, end_) ||
          batch->base_offset() - base > INT32_MAX - batch->last_offset_delta()) {
        return damaged(internal::Formatted("a batch claims offset %d", batch->base_offset()));
      }
      if (const absl::Status added = Add(*batch); !added.ok())
        return damaged(internal::Formatted("a batch can never be read: %s", added.message()));
      INLOG_RETURN_IF_ERROR(progress.Add(batch->size()));
      if (batches_.size() < (size_t{256} << 10)) continue;
      INLOG_RETURN_IF_ERROR(transfer.Append(batches_));
      batches_.clear();
    }
    FillUpTo(base);
    return absl::OkStatus();
  }

  // Whether Kafka has indexed a batch past `position`. If so, the length at `position` is damaged,
  // or the file was truncated.
  bool IsIndexed(Offset base, uint64_t position) const {
    const auto file =
        disk_->Open(SegmentPath(directory_, base, kOffsetIndexSuffix), OpenMode::kExisting);
    if (!file.ok()) return false;
    IndexReader reader(**file, Index::Kind::kOffset);
    while (const std::optional<IndexEntry> entry = reader.Next().value_or(std::nullopt)) {
      if (entry->value > static_cast<int64_t>(position)) return true;
    }
    return false;
  }

  // Fails if the records of the batch cannot be decoded.
  absl::Status Add(BatchView batch) {
    // No checksum covers an epoch. inlog's epochs must rise from 0, and leave room for later ones.
    if (batch.leader_epoch() > epoch_ && batch.leader_epoch() < INT32_MAX / 2)
      epoch_ = batch.leader_epoch();
    FillUpTo(batch.base_offset());
    // CopySegment has refused any batch that goes back, so the batch keeps its offsets.
    INLOG_CHECK(end_ == batch.base_offset());
    const size_t position = batches_.size();
    if (batch.base_offset() >= start_) {
      INLOG_RETURN_IF_ERROR(CheckRecords(batch, expanded_));
      batches_.append(batch.bytes());
    } else if (batch.end_offset() <= start_) {
      batches_.append(EmptyBatch({end_, batch.end_offset()}, epoch_));
      if (batch.count() > 0) NoteDeleted();
    } else {
      INLOG_ASSIGN_OR_RETURN(const std::string rest, WithoutRecordsBefore(batch, start_));
      batches_.append(rest);
      if (BatchView(rest.data()).count() < batch.count()) NoteDeleted();
    }
    PlaceBatch(&batches_[position], end_, epoch_);
    end_ = batch.end_offset();
    return absl::OkStatus();
  }

  void FillUpTo(Offset offset) {
    while (end_ < offset) {
      const OffsetRange gap{end_, std::min(offset, end_ + INT32_MAX)};
      batches_.append(EmptyBatch(gap, epoch_));
      end_ = gap.end;
    }
  }

  std::shared_ptr<Disk> disk_ = NewReadOnlyPosixDisk(NewPosixScheduler());
  std::string directory_;
  std::vector<Offset> bases_;
  uint64_t bytes_ = 0;
  Offset first_base_ = 0;
  Offset start_ = 0;
  std::string_view start_file_;
  bool noted_deleted_ = false;
  Offset end_ = 0;
  LeaderEpoch epoch_ = 0;
  std::string batches_;
  ByteBuffer expanded_;
  // Offsets between the end of a segment and the start of the next.
  std::vector<OffsetRange> segment_gaps_;
  std::vector<std::string> notes_;
};

class Import {
 public:
  Import(Engine& engine, const ImportOptions& options, Source& source)
      : engine_(engine),
        core_(CoreOf(engine)),
        operation_(NewOperationContext(engine)),
        options_(options),
        source_(source) {}

  absl::StatusOr<TransferReport> Run() {
    absl::StatusOr<TransferReport> report = Build();
    if (report.ok()) report = Install(*std::move(report));
    if (!report.ok()) {
      for (const std::string& broker_directory : homes_)
        RemoveTree(*operation_->env.disk, JoinPath(broker_directory, kImportDirectoryName))
            .IgnoreError();
      if (created_) engine_.admin().DeleteTopic(options_.partition.topic).IgnoreError();
    }
    return report;
  }

 private:
  absl::StatusOr<std::shared_ptr<Partition>> FindOrCreatePartition() {
    const auto& [topic, number] = options_.partition;
    const Catalog& catalog = core_.controller.cluster.catalog;
    const Reason missing = ReasonOf(catalog.Find(options_.partition).status());
    if (missing == Reason::kUnknownTopic) {
      INLOG_RETURN_IF_ERROR(engine_.admin().CreateTopic(SpecFor(options_)));
      created_ = true;
    } else if (missing == Reason::kUnknownPartition) {
      INLOG_RETURN_IF_ERROR(
          core_.controller.topics.AddPartitions(topic, number + 1, /*moves_keys=*/false));
    }
    return catalog.Find(options_.partition);
  }

  bool IsAsAsked() const {
    const Settings own = engine_.admin()
                             .DescribeTopic(options_.partition.topic)
                             .value_or(TopicDescription())
                             .effective_settings;
    const auto holds = [&](const auto& setting) {
      return own.contains(setting.first) && own.at(setting.first) == setting.second;
    };
    return created_ ||
           (options_.replication_factor <= std::ssize(state_.replicas) &&
            std::ranges::all_of(WithPlainNumbers(options_.settings).value_or(options_.settings),
                                holds));
  }

  absl::StatusOr<TransferReport> Build() {
    const std::string name = options_.partition.ToString();
    INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<Partition> partition, FindOrCreatePartition());
    state_ = partition->state();
    const std::vector<BrokerDescription> brokers = engine_.DescribeBrokers();
    for (const BrokerId id : state_.All()) {
      const std::shared_ptr<Replica> replica = partition->ReplicaOn(id);
      if (replica == nullptr) {
        return Error(Reason::kNotEnoughReplicas,
                     "%s has a replica on broker %d, which is not running", name, id);
      }
      // An interrupted import may have raised the start of an empty partition.
      if (replica->contents()->SizeBytes() > 0 || replica->end() > source_.base()) {
        return Error(
            Reason::kUnexpectedEnd,
            "%s has been written to, and ends at offset %d; import needs an empty partition", name,
            replica->end());
      }
      homes_.push_back(brokers[static_cast<size_t>(id - 1)].directory);
    }

    std::vector<LogBuilder> logs;
    for (const std::string& broker_directory : homes_) {
      const LogContext context{operation_->env, operation_->reporter, options_.partition,
                               state_.topic_id, JoinPath(broker_directory, kImportDirectoryName)};
      INLOG_ASSIGN_OR_RETURN(LogBuilder log,
                             LogBuilder::Create(context, partition->config().log, source_.base()));
      logs.push_back(std::move(log));
    }
    Transfer transfer(logs);
    Progress progress(*operation_->env.scheduler, options_.on_progress);
    INLOG_RETURN_IF_ERROR(source_.CopyTo(transfer, progress));
    INLOG_ASSIGN_OR_RETURN(TransferReport report, transfer.Finish(source_.start(), {}));
    report.notes.insert(report.notes.end(), source_.notes().begin(), source_.notes().end());
    if (!IsAsAsked()) {
      report.notes.push_back(internal::Formatted(
          "topic %s was there already, and keeps its own settings and replication factor",
          options_.partition.topic));
    }
    for (LogBuilder& log : logs) {
      INLOG_CHECK(log.end_offset() == report.offsets.end);
      INLOG_ASSIGN_OR_RETURN(recovery_points_.emplace_back(), log.Finish());
    }
    INLOG_RETURN_IF_ERROR(progress.Finish());
    return report;
  }

  absl::StatusOr<TransferReport> Install(TransferReport report) {
    INLOG_CHECK(recovery_points_.size() == homes_.size());
    Disk& disk = *operation_->env.disk;
    // The directories stay locked, and the metadata open.
    INLOG_RETURN_IF_ERROR(core_.controller.brokers.CloseAll(EngineClosed()));
    const PartitionId key{state_.topic_id, state_.partition};
    const auto store_recovery_point = [&](const std::string& broker_directory,
                                          const RecoveryPoint& recovery_point) -> absl::Status {
      INLOG_ASSIGN_OR_RETURN(
          const auto recovery_points,
          RecoveryPointFile::Open(disk, JoinPath(broker_directory, kRecoveryPointsFileName)));
      INLOG_RETURN_IF_ERROR(recovery_points->Put(key, recovery_point));
      return recovery_points->Sync();
    };
    // Store the state first. Otherwise the offsets below the log's new start would count as lost.
    state_.leader_epoch = std::max(state_.leader_epoch, source_.last_epoch()) + 1;
    state_.start_offset = source_.start();
    // After a crash, the other replicas copy from the replica that is installed first.
    state_.leader = state_.All().front();
    state_.in_sync = {state_.leader};
    state_.eligible.clear();
    Store& store = core_.store;
    INLOG_RETURN_IF_ERROR(store.Write({{PutRow(state_)}}));
    for (const std::string& broker_directory : homes_) {
      INLOG_RETURN_IF_ERROR(
          store_recovery_point(broker_directory, EmptyRecoveryPoint(source_.base())));
      INLOG_RETURN_IF_ERROR(
          RemoveTree(disk, JoinPath(broker_directory, options_.partition.ToString())));
    }
    for (size_t i = 0; i < homes_.size(); ++i) {
      INLOG_RETURN_IF_ERROR(disk.Rename(JoinPath(homes_[i], kImportDirectoryName),
                                        JoinPath(homes_[i], options_.partition.ToString())));
      INLOG_RETURN_IF_ERROR(disk.SyncDirectory(homes_[i]));
      INLOG_RETURN_IF_ERROR(store_recovery_point(homes_[i], recovery_points_[i]));
    }
    state_.in_sync = state_.All();
    INLOG_RETURN_IF_ERROR(store.Write({{PutRow(state_)}}));
    return report;
  }

  Engine& engine_;
  Core& core_;
  const std::unique_ptr<OperationContext> operation_;
  const ImportOptions& options_;
  Source& source_;
  bool created_ = false;
  PartitionRow state_;
  // The directories of the partition's brokers, and the recovery points of the logs built there.
  std::vector<std::string> homes_;
  std::vector<RecoveryPoint> recovery_points_;
};

}  // namespace
}  // namespace internal

absl::StatusOr<TransferReport> ImportPartition(const ImportOptions& options) {
  using namespace internal;
  if (options.partition.partition < 0 || options.partition.partition == INT32_MAX)
    return Error(Reason::kInvalidArgument, "there can be no partition %d",
                 options.partition.partition);
  INLOG_RETURN_IF_ERROR(ValidateTopicSpec(SpecFor(options)));
  INLOG_ASSIGN_OR_RETURN(Source source, Source::Open(options.source));
  INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<Engine> engine,
                         Engine::Open({.directory = options.directory,
                                       .allow_network_filesystem = options.allow_network_filesystem,
                                       .lock_timeout = options.lock_timeout}));
  absl::StatusOr<TransferReport> report = Import(*engine, options, source).Run();
  const absl::Status closed = engine->Close();
  return report.ok() && !closed.ok() ? closed : report;
}

}  // namespace inlog
