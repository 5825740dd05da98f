#include "ops/earlier_backup.h"

#include "base/check.h"
#include "broker/broker.h"
#include "controller/broker_set.h"
#include "env/files.h"
#include "log/cursor.h"
#include "log/identity.h"
#include "log/log_directory.h"
#include "log/lookup.h"

namespace inlog::internal {
namespace {

// The batch that ends at some offset.
struct EndingBatch {
  std::shared_ptr<Segment> segment;
  Offset base_offset = 0;
  uint64_t size_bytes = 0;
  uint64_t end_position = 0;
};

// Nothing if no readable batch ends exactly at `end`.
std::optional<EndingBatch> BatchEndingAt(const LogContents& log, Offset end) {
  const std::shared_ptr<Segment> holder = log.Find(end - 1).holder;
  if (holder == nullptr) return std::nullopt;
  absl::StatusOr<BatchScanner> scanner = ScanNear(log, holder, end - 1);
  for (BatchView batch; scanner.ok() && !scanner->AtEnd() && scanner->place().offset < end;) {
    if (!scanner->Next(batch).ok()) {
      if (!scanner->SkipDamage().ok()) break;
    } else if (batch.end_offset() == end) {
      return EndingBatch{holder, batch.base_offset(), batch.size(), scanner->place().position};
    }
  }
  return std::nullopt;
}

// The size of the batches from `start` up to and including `last`. The replicas of a partition can
// roll at different offsets, so the batches may be in several segments.
std::optional<uint64_t> BytesUpTo(const LogContents& log, Offset start, const EndingBatch& last) {
  std::shared_ptr<Segment> segment = log.Find(start).holder;
  if (segment == nullptr) return std::nullopt;
  uint64_t skipped = 0;
  if (segment->base() < start) {
    const std::optional<EndingBatch> before = BatchEndingAt(log, start);
    if (!before) return std::nullopt;
    skipped = before->end_position;
  }
  uint64_t bytes = last.end_position;
  for (; segment != last.segment; segment = log.Find(segment->base()).next)
    bytes += segment->extent().size_bytes;
  return bytes - skipped;
}

}  // namespace

std::shared_ptr<LogContents> EarlierBackup::LogOf(const PartitionSnapshot& partition,
                                                  BrokerId broker) {
  Disk& disk = *operation_.source;
  const std::string home = JoinPath(directory_, DefaultBrokerDirectory(broker));
  ReplicaSnapshot replica{.broker = broker, .directory = JoinPath(home, partition.name.ToString())};
  if (ReadTopicId(disk, replica.directory) != partition.state.topic_id) return nullptr;
  const std::vector<Offset> bases =
      ListSegments(disk, replica.directory).value_or(std::vector<Offset>());
  if (bases.empty()) return nullptr;

  std::unique_ptr<const RecoveryPointFile>& points = recovery_points_[broker];
  if (points == nullptr)
    points = RecoveryPointFile::Read(disk, JoinPath(home, kRecoveryPointsFileName));
  const Offset log_end = points->SyncedEnd({partition.state.topic_id, partition.name.partition});
  for (size_t i = 0; i < bases.size(); ++i) {
    const auto file =
        disk.Open(SegmentPath(replica.directory, bases[i], kLogSuffix), OpenMode::kExisting);
    const uint64_t size = file.ok() ? (*file)->Size().value_or(0) : 0;
    const Offset end = i + 1 < bases.size() ? bases[i + 1] : log_end;
    replica.segments.push_back({bases[i],
                                bases[i] + std::clamp<Offset>(end - bases[i], 0, INT32_MAX),
                                static_cast<uint32_t>(std::min<uint64_t>(size, INT32_MAX))});
  }
  return LogView(operation_.env, operation_.reporter, operation_.source, partition,
                 std::move(replica))
      .contents();
}

EarlierBackup::Logs EarlierBackup::LogsOf(const PartitionSnapshot& partition,
                                          const BrokerIds& brokers) {
  Logs logs;
  for (const BrokerId broker : brokers) {
    if (logs.emplace_back(LogOf(partition, broker)) == nullptr) return {};
  }
  return logs;
}

bool EarlierBackup::HasRecords(const PartitionSnapshot& partition, OffsetRange offsets) {
  const auto has_records = [&](const LogContents& log, const std::shared_ptr<Segment>& segment) {
    if (segment->base() >= offsets.end || segment->extent().end_offset <= offsets.start)
      return false;
    absl::StatusOr<BatchScanner> scanner = ScanNear(log, segment, offsets.start);
    while (scanner.ok() && !scanner->AtEnd() && scanner->place().offset < offsets.end) {
      BatchView batch;
      if (!scanner->Next(batch).ok()) {
        if (!scanner->SkipDamage().ok()) break;
      } else if (batch.end_offset() > offsets.start && batch.count() > 0) {
        return true;
      }
    }
    return false;
  };
  // The replicas may have moved since, so look at every broker.
  for (BrokerId broker = 1; broker <= kBrokersMax; ++broker) {
    const std::shared_ptr<LogContents> log = LogOf(partition, broker);
    if (log == nullptr) continue;
    for (const std::shared_ptr<Segment>& segment : log->Segments()) {
      if (has_records(*log, segment)) return true;
    }
  }
  return false;
}

// Each backup starts a new segment after the reused ones. A small segment is copied again with the
// records that follow it, so that frequent backups do not fill the directory with small files.
SegmentReuse::SegmentReuse(EarlierBackup::Logs earlier, std::shared_ptr<const LogContents> source,
                           const TopicConfig& config)
    : earlier_(std::move(earlier)),
      source_(std::move(source)),
      compacted_(config.compacts()),
      size_bytes_min_(std::min(int64_t{64} << 10, config.log.segment_bytes / 4)) {}

std::vector<OffsetRange> SegmentReuse::FindUnchanged(OffsetRange offsets, bool check_first) const {
  std::vector<OffsetRange> unchanged;
  if (earlier_.empty()) return unchanged;
  for (const std::shared_ptr<Segment>& segment : earlier_.front()->Segments(offsets.start)) {
    const OffsetRange its{segment->base(), segment->extent().end_offset};
    if (its.start == its.end || its.end > offsets.end ||
        segment->extent().size_bytes < size_bytes_min_ || !IsUnchanged(its)) {
      continue;
    }
    const auto is_sound = [&](const std::shared_ptr<LogContents>& log) {
      return Scan(*log, its, [](BatchView /*batch*/) { return true; });
    };
    if (!check_first || std::ranges::all_of(earlier_, is_sound)) unchanged.push_back(its);
  }
  return unchanged;
}

bool SegmentReuse::IsUnchanged(OffsetRange segment) const {
  const std::optional<EndingBatch> last = BatchEndingAt(*source_, segment.end);
  if (!last || last->base_offset < segment.start) return false;
  const std::optional<uint64_t> size = BytesUpTo(*source_, segment.start, *last);
  for (const std::shared_ptr<LogContents>& log : earlier_) {
    const std::shared_ptr<Segment> file = log->Find(segment.start).holder;
    if (file == nullptr || file->base() != segment.start || file->extent().size_bytes != size)
      return false;
  }
  // Compaction can change any batch, and by chance keep the total size. Any other log changes only
  // from some offset to its end, so its last batch stands for those before it.
  if (compacted_) return HasSameBytes(segment.start, segment, 0);
  return HasSameBytes(segment.start, {last->base_offset, segment.end},
                      size.value_or(0) - last->size_bytes);
}

bool SegmentReuse::HasSameBytes(Offset base, OffsetRange offsets, uint64_t position) const {
  std::string wanted;
  std::string found;
  for (Cursor cursor(source_, offsets.start); cursor.offset() < offsets.end; wanted.clear()) {
    if (!cursor.CopyBatches(offsets.end, size_t{256} << 10, wanted).ok()) return false;
    found.resize(wanted.size());
    for (const std::shared_ptr<LogContents>& log : earlier_) {
      const absl::StatusOr<size_t> read = log->Find(base).holder->file().Read(position, found);
      if (read.value_or(0) != wanted.size() || found != wanted) return false;
    }
    position += wanted.size();
  }
  return true;
}

bool SegmentReuse::Scan(const LogContents& log, OffsetRange segment,
                        absl::FunctionRef<bool(BatchView)> visit) const {
  BatchScanner scanner(log.Find(segment.start).holder, {0, segment.start});
  // The checksum does not cover a batch's epoch.
  EpochTable::Span epoch;
  for (BatchView batch; !scanner.AtEnd();) {
    if (!scanner.Next(batch).ok() || batch.end_offset() > segment.end) return false;
    if (batch.base_offset() >= epoch.end) epoch = source_->EpochAt(batch.base_offset());
    if (batch.leader_epoch() != epoch.epoch || !visit(batch)) return false;
  }
  return scanner.place().offset == segment.end;
}

absl::StatusOr<SegmentReuse::Outcome> SegmentReuse::Append(OffsetRange segment,
                                                           std::span<LogBuilder> logs,
                                                           Progress& progress) const {
  INLOG_CHECK(logs.size() == earlier_.size() && logs.front().end_offset() == segment.start);
  const Env& env = logs.front().contents().context().env;
  const auto link_of = [&](const LogBuilder& log) {
    return SegmentPath(log.contents().context().directory, segment.start, kStagedSuffix);
  };
  for (size_t i = 0; i < logs.size(); ++i) {
    if (env.disk->Link(earlier_[i]->Find(segment.start).holder->path(), link_of(logs[i])).ok())
      continue;
    for (const LogBuilder& log : logs) INLOG_RETURN_IF_ERROR(env.disk->Remove(link_of(log)));
    return Outcome::kNotLinked;
  }
  for (size_t i = 0; i < logs.size(); ++i) {
    bool damaged = false;
    const auto read = [&](Log::NoteBatch note) -> absl::Status {
      absl::Status stopped;
      const auto visit = [&](BatchView batch) {
        note(batch);
        if (i == 0) stopped = progress.Add(batch.size());
        return stopped.ok();
      };
      if (Scan(*earlier_[i], segment, visit) || !stopped.ok()) return stopped;
      damaged = true;
      return Error(Reason::kCorruption, "a segment of the earlier backup is damaged");
    };
    const absl::Status appended = logs[i].AppendSegment(link_of(logs[i]), segment.end, read);
    if (damaged) return Outcome::kDamaged;
    INLOG_RETURN_IF_ERROR(appended);
  }
  env.RarePath("backup reused a segment");
  return Outcome::kReused;
}

}  // namespace inlog::internal
