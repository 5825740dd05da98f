#include "upkeep/salvage.h"

#include "base/errors.h"
#include "log/lookup.h"

namespace inlog::internal {

absl::StatusOr<Stretch> FindStretch(const LogContents& log, OffsetRange lost) {
  const std::shared_ptr<Segment> segment = log.Find(lost.start).holder;
  if (segment == nullptr) return Stretch();
  INLOG_ASSIGN_OR_RETURN(BatchScanner scanner, ScanNear(log, segment, lost.start));
  Stretch stretch{segment, scanner.place().position, scanner.place().position};
  for (BatchView batch; !scanner.AtEnd() && scanner.place().offset < lost.end;) {
    const absl::Status read = scanner.Next(batch);
    if (!read.ok() && ReasonOf(read) != Reason::kCorruption) return read;
    if (!read.ok()) INLOG_RETURN_IF_ERROR(scanner.SkipDamage().status());
    stretch.to = scanner.place().position;
    if (scanner.place().offset <= lost.start) stretch.from = stretch.to;
  }
  return stretch;
}

absl::StatusOr<std::string> Restamp(const LogContents& log, OffsetRange lost) {
  INLOG_ASSIGN_OR_RETURN(const Stretch stretch, FindStretch(log, lost));
  if (stretch.to - stretch.from < kBatchHeaderBytes) return "";
  std::string bytes(kBatchHeaderBytes, '\0');
  INLOG_RETURN_IF_ERROR(stretch.segment->file().Read(stretch.from, bytes).status());
  if (BatchView(bytes.data()).last_offset_delta() != lost.end - lost.start - 1) return "";
  const std::string header = bytes;
  bytes.resize(stretch.to - stretch.from);
  INLOG_RETURN_IF_ERROR(stretch.segment->file().Read(stretch.from, bytes).status());
  PlaceBatch(bytes.data(), lost.start, log.EpochAt(lost.start).epoch);
  Put<uint32_t>(&bytes[batch_at::kLength],
                static_cast<uint32_t>(bytes.size() - batch_at::kLeaderEpoch));
  Put<int8_t>(&bytes[batch_at::kMagic], kMagic);
  const BatchView batch(bytes.data());
  const bool mended = !bytes.starts_with(header) && batch.IsFramed(bytes.size()) &&
                      batch.ComputeCrc() == batch.crc();
  return mended ? bytes : "";
}

}  // namespace inlog::internal
