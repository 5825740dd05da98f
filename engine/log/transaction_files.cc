#include "log/transaction_files.h"

#include <algorithm>

#include "base/errors.h"
#include "env/files.h"
#include "log/file_names.h"
#include "log/lookup.h"

namespace inlog::internal {
namespace {

constexpr size_t kEntryBytes = 34;

std::string Encode(const std::vector<AbortedTransaction>& aborted) {
  WireWriter out;
  for (const AbortedTransaction& entry : aborted)
    out.Fixed<int16_t>(0)
        .Fixed(entry.producer_id)
        .Fixed(entry.first)
        .Fixed(entry.marker)
        .Fixed(entry.stable);
  return out.str();
}

std::string Encode(const TransactionHistory& history) {
  WireWriter out;
  out.Fixed(history.known_from);
  for (const TransactionSpan& span : history.spans)
    out.Fixed(span.producer.id).Fixed(span.producer.epoch).Fixed(span.first).Fixed(span.marker);
  return WireWriter().Fixed(Crc32c(out.str())).Raw(out.str()).str();
}

// If `bytes` is damaged, returns a history that knows nothing before `end`.
TransactionHistory ParseHistory(std::string_view bytes, Offset end) {
  WireReader in(bytes);
  const auto crc = in.Fixed<uint32_t>();
  if (!in.ok() || in.left() > INT32_MAX || crc != Crc32c(in.rest())) return {end, {}};
  TransactionHistory history{in.Fixed<int64_t>(), {}};
  while (in.left() > 0)
    history.spans.push_back(
        {{in.Fixed<int64_t>(), in.Fixed<int16_t>()}, in.Fixed<int64_t>(), in.Fixed<int64_t>()});
  return history;
}

absl::Status Rebuild(LogContents& log, const RecoveryPoint& recovery_point,
                     const std::vector<AbortedTransaction>& indexed) {
  log.context().env.RarePath("transactions rebuilt");
  TransactionTable& table = log.transactions();
  table.Restore({}, {}, {recovery_point.aborted_from, 0});
  Offset next = 0;
  for (const std::shared_ptr<Segment>& segment : log.Segments()) {
    BatchScanner scanner(segment, {0, segment->base()});
    INLOG_RETURN_IF_ERROR(ForEachSoundBatch(scanner, [&](BatchView batch, uint32_t /*position*/) {
      // A compaction that was interrupted leaves segments that overlap.
      if (batch.end_offset() <= next || batch.end_offset() > segment->extent().end_offset) return;
      if (batch.base_offset() > next) table.NoteDamage({next, batch.base_offset()}, indexed);
      if (batch.has(kTransactionalBit)) table.Note(batch);
      next = batch.end_offset();
    }));
    table.ShortenHistory(next);
  }
  table.NoteDamage({next, recovery_point.end_offset}, indexed);
  log.context().Report(Event::Kind::kRebuilt, "rebuilt the index of its transactions");
  return absl::OkStatus();
}

}  // namespace

std::vector<AbortedTransaction> ParseAbortIndex(std::string_view bytes) {
  std::vector<AbortedTransaction> aborted;
  for (WireReader in(bytes); in.left() >= kEntryBytes && in.Fixed<int16_t>() == 0;) {
    const AbortedTransaction entry{in.Fixed<int64_t>(), in.Fixed<int64_t>(), in.Fixed<int64_t>(),
                                   in.Fixed<int64_t>()};
    if (entry.first < 0 || entry.first >= entry.marker ||
        (!aborted.empty() && entry.marker <= aborted.back().marker))
      break;
    aborted.push_back(entry);
  }
  return aborted;
}

absl::Status WriteAbortIndex(const LogContents& log, OffsetRange offsets) {
  Disk& disk = *log.context().env.disk;
  const std::string path = SegmentPath(log.context().directory, offsets.start, kAbortIndexSuffix);
  const std::string wanted = Encode(log.transactions().AbortedIn(offsets));
  INLOG_ASSIGN_OR_RETURN(const std::string found, ReadIfPresent(disk, path));
  // Rewrite the file even if it is correct, because it may be only in the cache.
  if (!wanted.empty()) return ReplaceFileDurably(disk, path, wanted);
  if (found.empty()) return absl::OkStatus();
  INLOG_RETURN_IF_ERROR(disk.Remove(path));
  return disk.SyncDirectory(log.context().directory);
}

void DescribeTransactions(const TransactionTable& table, RecoveryPoint& recovery_point) {
  recovery_point.aborted_from = std::min(
      std::max(table.aborted_from(), recovery_point.start_offset), recovery_point.end_offset);
  recovery_point.transactions_checksum =
      table.Checksum({recovery_point.aborted_from, recovery_point.end_offset});
}

absl::Status TransactionFiles::Load(LogContents& log, const RecoveryPoint& recovery_point,
                                    const std::vector<Offset>& indexed_bases) {
  const LogContext& context = log.context();
  stored_end_ = recovery_point.end_offset;
  if (recovery_point.transactions_checksum == 0 && indexed_bases.empty()) return absl::OkStatus();

  std::vector<AbortedTransaction> aborted;
  for (const Offset base : indexed_bases) {
    INLOG_ASSIGN_OR_RETURN(
        const std::string bytes,
        ReadIfPresent(*context.env.disk, SegmentPath(context.directory, base, kAbortIndexSuffix)));
    const std::vector<AbortedTransaction> entries = ParseAbortIndex(bytes);
    untidy_ |= entries.size() * kEntryBytes != bytes.size();
    for (const AbortedTransaction& entry : entries) {
      const std::shared_ptr<Segment> holder = log.Find(entry.marker).holder;
      untidy_ |=
          entry.marker >= recovery_point.end_offset || holder == nullptr || holder->base() != base;
      if (aborted.empty() || entry.marker > aborted.back().marker) aborted.push_back(entry);
    }
  }
  if (recovery_point.transactions_checksum == 0) return absl::OkStatus();

  INLOG_ASSIGN_OR_RETURN(
      const std::string history,
      ReadIfPresent(*context.env.disk, JoinPath(context.directory, kTransactionsFileName)));
  const OffsetRange markers{recovery_point.aborted_from, recovery_point.end_offset};
  log.transactions().Restore(ParseHistory(history, recovery_point.end_offset), aborted, markers);
  // An even checksum means that the table was unknown. The checksum of a known table is odd.
  if (log.transactions().Checksum(markers) == recovery_point.transactions_checksum &&
      recovery_point.transactions_checksum % 2 == 1)
    return absl::OkStatus();
  untidy_ = true;
  return Rebuild(log, recovery_point, aborted);
}

absl::Status TransactionFiles::Store(LogContents& log, RecoveryPoint& recovery_point) {
  DescribeTransactions(log.transactions(), recovery_point);
  absl::Status stored;
  if (recovery_point.transactions_checksum != 0)
    stored = StoreHistory(log, recovery_point.end_offset);
  if (stored.ok()) stored = StoreAborted(log, recovery_point.end_offset);
  stored_end_ = recovery_point.end_offset;
  untidy_ = !stored.ok();
  if (ReasonOf(stored) != Reason::kDiskFull) return stored;
  // Freeing space needs a new recovery point, so the checkpoint must succeed. Remove the old
  // history, which could mislead recovery.
  stored_history_.clear();
  Disk& disk = *log.context().env.disk;
  INLOG_RETURN_IF_ERROR(disk.Remove(JoinPath(log.context().directory, kTransactionsFileName)));
  return disk.SyncDirectory(log.context().directory);
}

absl::Status TransactionFiles::StoreHistory(LogContents& log, Offset end) {
  // Until the new recovery point is stored, the history must also serve the old one.
  log.transactions().ShortenHistory(stored_end_);
  std::string history = Encode(log.transactions().HistoryAt(end));
  if (history == stored_history_) return absl::OkStatus();
  INLOG_RETURN_IF_ERROR(ReplaceFileDurably(
      *log.context().env.disk, JoinPath(log.context().directory, kTransactionsFileName), history));
  stored_history_ = std::move(history);
  return absl::OkStatus();
}

absl::Status TransactionFiles::StoreAborted(const LogContents& log, Offset end) {
  const LogContext& context = log.context();
  const auto segment_at = [&](Offset offset) {
    const LogContents::Neighbours around = log.Find(offset);
    return OffsetRange{around.holder == nullptr ? offset : around.holder->base(),
                       around.next == nullptr ? end : std::min(around.next->base(), end)};
  };
  if (untidy_) {
    for (const std::shared_ptr<Segment>& segment : log.Segments())
      INLOG_RETURN_IF_ERROR(WriteAbortIndex(log, segment_at(segment->base())));
    return absl::OkStatus();
  }
  const std::vector<AbortedTransaction> fresh = log.transactions().AbortedIn({stored_end_, end});
  for (auto first = fresh.begin(); first != fresh.end();) {
    const OffsetRange segment = segment_at(first->marker);
    const auto last = std::find_if(first, fresh.end(),
                                   [&](const auto& entry) { return entry.marker >= segment.end; });
    INLOG_ASSIGN_OR_RETURN(
        const std::unique_ptr<File> file,
        context.env.disk->Open(SegmentPath(context.directory, segment.start, kAbortIndexSuffix),
                               OpenMode::kCreateIfMissing));
    INLOG_ASSIGN_OR_RETURN(const uint64_t size, file->Size());
    INLOG_RETURN_IF_ERROR(file->Write(size, Encode(std::vector(std::exchange(first, last), last))));
    INLOG_RETURN_IF_ERROR(file->Sync());
    if (size == 0) INLOG_RETURN_IF_ERROR(context.env.disk->SyncDirectory(context.directory));
  }
  return absl::OkStatus();
}

}  // namespace inlog::internal
