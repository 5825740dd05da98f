#include "keys/keyed_records.h"

#include "broker/healing.h"

namespace inlog::internal {

KeyEntry KeyedRecord::ToEntry(uint64_t hash) const {
  KeyEntry entry{.offset = view.offset, .batch_position = batch_position};
  entry.hash = hash & ((uint64_t{1} << kKeyHashBits) - 1);
  if (bytes.empty() || bytes.size() > KeyEntry::kRecordBytesMax) return entry;
  entry.record_bytes = bytes.size() & KeyEntry::kRecordBytesMax;
  entry.record_position = static_cast<uint32_t>(bytes.data() - batch.bytes().data());
  entry.record_checksum = RecordChecksum(batch.bytes(), bytes);
  return entry;
}

absl::Status VisitKeyedRecords(const ReplicaLog& log, Cursor& cursor, Offset limit,
                               absl::FunctionRef<bool(const KeyedRecord&)> visit) {
  ByteBuffer expanded;
  bool going_on = true;
  // If a batch turns out to be malformed, it is read again from another replica.
  Offset visited_end = cursor.offset();
  const auto visit_batch = [&](BatchView batch, uint32_t position,
                               OffsetRange offsets) -> absl::StatusOr<Offset> {
    if (!going_on) return offsets.start;
    if (batch.has(kControlBit) || batch.count() == 0) return offsets.end;
    const bool compressed = batch.has(kCodecBits);
    if (compressed) {
      expanded.Resize(0);
      INLOG_RETURN_IF_ERROR(Decompress(batch.attributes() & kCodecBits, batch.body(), expanded));
    }
    KeyedRecord record{{.leader_epoch = batch.leader_epoch()}, batch, position, {}};
    for (RecordDecoder decoder(batch, compressed ? expanded.view() : batch.body());
         decoder.left() > 0;) {
      const char* const start = decoder.rest();
      if (!decoder.Next(record.view)) return Error(Reason::kCorruption, "a record is malformed");
      if (record.view.offset >= offsets.end) break;
      if (record.view.offset < visited_end || !record.view.key) continue;
      if (!compressed) record.bytes = {start, decoder.rest()};
      visited_end = record.view.offset + 1;
      going_on = visit(record);
      if (!going_on) return visited_end;
    }
    return offsets.end;
  };
  const auto read = [&](Cursor& from, Offset end) { return from.VisitBatches(end, visit_batch); };
  while (going_on && cursor.offset() < limit)
    INLOG_RETURN_IF_ERROR(ReadAroundDamage(log.partition, log.source.replica, cursor, limit, read));
  return absl::OkStatus();
}

}  // namespace inlog::internal
