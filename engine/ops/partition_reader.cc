#include "ops/partition_reader.h"

#include "base/check.h"
#include "broker/healing.h"
#include "format/batch_filter.h"
#include "log/lookup.h"

namespace inlog::internal {

PartitionReader::PartitionReader(OperationContext& operation, const ClusterSnapshot& snapshot,
                                 const PartitionSnapshot& partition)
    : operation_(operation),
      snapshot_(snapshot),
      partition_(partition),
      readable_(operation.env, operation.reporter, partition.name.topic, partition.state) {
  INLOG_CHECK(!partition.replicas.empty());
  readable_.Apply(snapshot, partition);
  sources_ = readable_.Sources();
}

std::span<const SegmentSpan> PartitionReader::SpansFrom(Offset from) const {
  const std::vector<SegmentSpan>& spans = partition_.replicas.front().segments;
  return {std::ranges::find_if(spans, [&](const SegmentSpan& span) { return span.end > from; }),
          spans.end()};
}

Offset PartitionReader::FirstBatch() const {
  const Offset start = partition_.state.start_offset;
  for (const ReadablePartition::Source& source : sources_) {
    const std::shared_ptr<Segment> holder = source.contents->Find(start).holder;
    if (holder == nullptr || start >= partition_.high_watermark) continue;
    absl::StatusOr<BatchScanner> scanner = ScanNear(*source.contents, holder, start);
    for (BatchView batch; scanner.ok() && !scanner->AtEnd();) {
      if (!scanner->Next(batch).ok()) {
        if (!scanner->SkipDamage().ok() || scanner->place().offset > start) break;
      } else if (batch.end_offset() > start) {
        return batch.base_offset();
      }
    }
  }
  return start;
}

uint64_t PartitionReader::BytesFrom(Offset from) const {
  double bytes = 0;
  for (const SegmentSpan& span : SpansFrom(from)) {
    bytes += span.size_bytes * static_cast<double>(span.end - std::max(from, span.base)) /
             static_cast<double>(std::max<Offset>(1, span.end - span.base));
  }
  return static_cast<uint64_t>(bytes);
}

void PartitionReader::Pin(Offset from) {
  // Open the oldest segments last. They are cleaned first, and the pool keeps the files that were
  // used most recently.
  const std::span<const SegmentSpan> spans = SpansFrom(from);
  for (size_t i = spans.size(); i > 0; --i)
    leader()->Find(spans[i - 1].base).holder->file().Size().IgnoreError();
}

bool PartitionReader::LacksMarker(const TransactionTable& copy) const {
  if (copy.missing_markers() > 0) return true;
  // A marker at or past the high watermark is not copied. The snapshot then has the decision.
  const std::vector<CommitRow> commits = AllRows<CommitRow>(snapshot_.rows);
  const std::vector<AbortedTransaction> aborts =
      snapshot_.AbortedFrom(partition_, partition_.high_watermark);
  return std::ranges::any_of(copy.Open(), [&](const TransactionSpan& span) {
    const auto is_its_commit = [&](const CommitRow& row) {
      return ProducerStamp{row.producer_id, row.producer_epoch} == span.producer;
    };
    const auto is_its_abort = [&](const AbortedTransaction& entry) {
      return entry.producer_id == span.producer.id && entry.first <= span.first;
    };
    return std::ranges::count(partition_.open, span.producer, &TransactionSpan::producer) == 0 &&
           std::ranges::none_of(commits, is_its_commit) &&
           std::ranges::none_of(aborts, is_its_abort);
  });
}

absl::StatusOr<bool> PartitionReader::HasChanged(const SegmentSpan& span) const {
  INLOG_ASSIGN_OR_RETURN(
      const std::optional<ClusterSnapshot> later,
      operation_.FindChange(snapshot_, partition_, partition_.replicas.front(), span));
  return later.has_value();
}

absl::StatusOr<bool> PartitionReader::Read(OffsetRange offsets, Take take, Lose lose) {
  std::string batches;
  const auto copy = [&](Cursor& cursor, Offset limit) -> absl::Status {
    const Offset start = partition_.state.start_offset;
    if (cursor.offset() >= start) return cursor.CopyBatches(limit, size_t{256} << 10, batches);
    // This batch begins with deleted records, which are not copied.
    INLOG_RETURN_IF_ERROR(cursor.CopyBatches(limit, 1, batches, /*decode=*/true));
    if (batches.empty()) return absl::OkStatus();
    INLOG_ASSIGN_OR_RETURN(batches, WithoutRecordsBefore(BatchView(batches.data()), start));
    return absl::OkStatus();
  };
  Cursor cursor(leader(), offsets.start);
  for (const SegmentSpan& span : SpansFrom(offsets.start)) {
    if (cursor.offset() >= offsets.end) break;
    const Offset end = std::min(span.end, offsets.end);
    if (cursor.offset() >= end) continue;
    for (; cursor.offset() < end; batches.clear()) {
      const absl::Status read = ReadAroundDamage(readable_, nullptr, cursor, end, copy);
      INLOG_RETURN_IF_ERROR(take(batches));
      if (read.ok()) continue;
      if (IsShortage(read) || absl::IsCancelled(read)) return read;
      INLOG_ASSIGN_OR_RETURN(const bool changed, HasChanged(span));
      if (changed) return false;
      const Offset resume = UnreadableRange(read).value_or(OffsetRange{0, end}).end;
      const OffsetRange lost{cursor.offset(), std::clamp(resume, cursor.offset() + 1, end)};
      INLOG_RETURN_IF_ERROR(lose(lost, read));
      cursor = Cursor(cursor.log(), lost.end);
    }
    // A compacted segment reads without errors, so check whether the file was replaced.
    if (EndsAsInSnapshot(*leader(), span)) continue;
    INLOG_ASSIGN_OR_RETURN(const bool changed, HasChanged(span));
    if (changed) return false;
  }
  if (cursor.offset() < offsets.end) {
    INLOG_RETURN_IF_ERROR(
        lose({cursor.offset(), offsets.end},
             Error(Reason::kCorruption, "the log ends at offset %d", cursor.offset())));
  }
  return true;
}

}  // namespace inlog::internal
