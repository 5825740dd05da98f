#include "ops/salvage.h"

#include <map>

#include "base/errors.h"
#include "format/batch_filter.h"
#include "log/lookup.h"

namespace inlog::internal {
namespace {

// The transactions that have records before `lost`, and no record or marker after it.
absl::StatusOr<std::vector<TransactionSpan>> FindUnended(const LogContents& log, OffsetRange lost) {
  std::map<int64_t, TransactionSpan> open;
  std::vector<TransactionSpan> unended;
  const auto note = [&](BatchView batch, uint32_t /*position*/) {
    if (!batch.has(kTransactionalBit)) return;
    const bool is_marker = batch.has(kControlBit);
    const auto found = open.find(batch.producer_id());
    if (batch.base_offset() >= lost.end && found != open.end()) {
      if (found->second.producer != batch.producer()) unended.push_back(found->second);
      open.erase(found);
    } else if (batch.base_offset() < lost.start && is_marker) {
      open.erase(batch.producer_id());
    } else if (batch.base_offset() < lost.start &&
               (found == open.end() || found->second.producer != batch.producer())) {
      open[batch.producer_id()] = {batch.producer(), batch.base_offset()};
    }
  };
  for (const std::shared_ptr<Segment>& segment : log.Segments()) {
    if (segment->base() >= lost.end && open.empty()) break;
    BatchScanner scanner(segment, {0, segment->base()});
    INLOG_RETURN_IF_ERROR(ForEachSoundBatch(scanner, note));
  }
  for (const auto& [id, span] : open) unended.push_back(span);
  return unended;
}

using Markers = std::map<Offset, std::pair<ProducerStamp, Outcome>>;

absl::StatusOr<Markers> FindLostMarkers(const LogContents& log, OffsetRange lost) {
  const TransactionTable& table = log.transactions();
  const TransactionHistory history = table.HistoryAt(lost.end);
  Markers markers;
  for (const TransactionSpan& span : history.spans) {
    if (span.marker >= lost.start) markers[span.marker] = {span.producer, Outcome::kCommit};
  }
  for (const AbortedTransaction& entry : table.AbortedIn(lost)) {
    markers.try_emplace(entry.marker, ProducerStamp{entry.producer_id, 0}, Outcome::kAbort)
        .first->second.second = Outcome::kAbort;
  }
  if (history.known_from <= lost.start) return markers;

  // The table has forgotten where these commits were. It still knows every transaction that is
  // aborted or open, so any other that ends here was committed.
  INLOG_ASSIGN_OR_RETURN(const std::vector<TransactionSpan> unended, FindUnended(log, lost));
  const std::vector<AbortedTransaction> aborted = table.AbortedIn({lost.start, kNoMarker});
  Offset free = lost.start;
  for (const TransactionSpan& span : unended) {
    const auto is_its_abort = [&](const AbortedTransaction& entry) {
      return entry.producer_id == span.producer.id && entry.first <= span.first;
    };
    if (std::ranges::any_of(aborted, is_its_abort) ||
        std::ranges::count(history.spans, span.producer, &TransactionSpan::producer) > 0) {
      continue;
    }
    while (markers.contains(free)) ++free;
    if (free < lost.end) markers[free] = {span.producer, Outcome::kCommit};
  }
  return markers;
}

}  // namespace

absl::StatusOr<DamagedBytes> FindDamagedBytes(const LogContents& log, OffsetRange lost) {
  const std::shared_ptr<Segment> segment = log.Find(lost.start).holder;
  if (segment == nullptr) return DamagedBytes();
  INLOG_ASSIGN_OR_RETURN(BatchScanner scanner, ScanNear(log, segment, lost.start));
  DamagedBytes damaged_bytes{segment, scanner.place().position, scanner.place().position};
  for (BatchView batch; !scanner.AtEnd() && scanner.place().offset < lost.end;) {
    const absl::Status read = scanner.Next(batch);
    if (!read.ok() && ReasonOf(read) != Reason::kCorruption) return read;
    if (!read.ok()) INLOG_RETURN_IF_ERROR(scanner.SkipDamage().status());
    damaged_bytes.to = scanner.place().position;
    if (scanner.place().offset <= lost.start) damaged_bytes.from = damaged_bytes.to;
  }
  return damaged_bytes;
}

absl::StatusOr<std::string> Restamp(const LogContents& log, OffsetRange lost) {
  INLOG_ASSIGN_OR_RETURN(const DamagedBytes damaged_bytes, FindDamagedBytes(log, lost));
  if (damaged_bytes.to - damaged_bytes.from < kBatchHeaderBytes) return "";
  std::string bytes(kBatchHeaderBytes, '\0');
  INLOG_RETURN_IF_ERROR(damaged_bytes.segment->file().Read(damaged_bytes.from, bytes).status());
  if (BatchView(bytes.data()).last_offset_delta() != lost.end - lost.start - 1) return "";
  const std::string header = bytes;
  bytes.resize(damaged_bytes.to - damaged_bytes.from);
  INLOG_RETURN_IF_ERROR(damaged_bytes.segment->file().Read(damaged_bytes.from, bytes).status());
  PlaceBatch(bytes.data(), lost.start, log.EpochAt(lost.start).epoch);
  Put<uint32_t>(&bytes[batch_at::kLength],
                static_cast<uint32_t>(bytes.size() - batch_at::kLeaderEpoch));
  Put<int8_t>(&bytes[batch_at::kMagic], kMagic);
  const BatchView batch(bytes.data());
  const bool mended = !bytes.starts_with(header) && batch.IsFramed(bytes.size()) &&
                      batch.ComputeCrc() == batch.crc();
  return mended ? bytes : "";
}

absl::StatusOr<std::string> StandIns(const LogContents& log, OffsetRange lost) {
  INLOG_ASSIGN_OR_RETURN(const Markers markers, FindLostMarkers(log, lost));
  std::string batches;
  for (Offset at = lost.start; at < lost.end;) {
    const EpochTable::Span epoch = log.EpochAt(at);
    const auto next = markers.lower_bound(at);
    const Offset marker = next == markers.end() ? kNoMarker : next->first;
    const Offset end = std::min({lost.end, epoch.end, at + INT32_MAX, std::max(marker, at + 1)});
    std::string batch = marker == at ? MarkerBatch(next->second.first, next->second.second,
                                                   log.context().env.scheduler->WallTimeMs())
                                     : EmptyBatch({at, end}, epoch.epoch);
    PlaceBatch(batch.data(), std::exchange(at, end), epoch.epoch);
    batches += batch;
  }
  return batches;
}

}  // namespace inlog::internal
