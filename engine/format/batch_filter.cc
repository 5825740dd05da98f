#include "format/batch_filter.h"

#include "base/errors.h"
#include "format/record_decoder.h"

namespace inlog::internal {

std::string EmptyBatch(OffsetRange offsets, LeaderEpoch epoch) {
  std::string batch(kBatchHeaderBytes, '\0');
  PutShape(batch.data(), {});
  Put<int32_t>(batch.data() + batch_at::kLastOffsetDelta,
               static_cast<int32_t>(offsets.end - offsets.start - 1));
  PutChecksum(batch.data(), batch.size());
  PlaceBatch(batch.data(), offsets.start, epoch);
  return batch;
}

absl::StatusOr<std::string_view> RecordBytes(BatchView batch, ByteBuffer& buffer) {
  if (!batch.has(kCodecBits) || batch.count() == 0) return batch.body();
  buffer.Resize(0);
  INLOG_RETURN_IF_ERROR(Decompress(batch.attributes() & kCodecBits, batch.body(), buffer));
  return buffer.view();
}

absl::Status CheckRecords(BatchView batch, ByteBuffer& buffer) {
  INLOG_ASSIGN_OR_RETURN(const std::string_view records, RecordBytes(batch, buffer));
  RecordView record;
  for (RecordDecoder decoder(batch, records); decoder.left() > 0;) {
    if (!decoder.Next(record)) return Error(Reason::kCorruption, "a record is malformed");
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> WithoutRecordsBefore(BatchView batch, Offset start) {
  BatchFilter filter;
  const auto is_kept = [&](const RecordView& record) { return record.offset >= start; };
  INLOG_ASSIGN_OR_RETURN(const BatchFilter::Result kept,
                         filter.Filter(batch, std::nullopt, is_kept));
  if (!kept.batch.empty()) return std::string(kept.batch);
  return EmptyBatch({batch.base_offset(), batch.end_offset()}, batch.leader_epoch());
}

absl::StatusOr<BatchFilter::Result> BatchFilter::Filter(
    BatchView batch, std::optional<int64_t> horizon_ms,
    absl::FunctionRef<bool(const RecordView&)> keep) {
  INLOG_ASSIGN_OR_RETURN(const std::string_view records, RecordBytes(batch, expanded_));
  kept_.clear();
  bool has_tombstones = false;
  int64_t max_timestamp_ms = kNoTimestamp;
  RecordView record;
  for (RecordDecoder decoder(batch, records); decoder.left() > 0;) {
    const size_t start = records.size() - decoder.bytes_left();
    if (!decoder.Next(record)) return Error(Reason::kCorruption, "a record is malformed");
    if (!keep(record)) continue;
    kept_.push_back(records.substr(start, records.size() - decoder.bytes_left() - start));
    has_tombstones |= record.key && !record.value;
    max_timestamp_ms = std::max(max_timestamp_ms, record.timestamp_ms);
  }
  if (kept_.empty()) return Result{};

  // Kafka keeps the horizon in place of the base timestamp.
  const bool stamps = has_tombstones && horizon_ms && !batch.has(kDeleteHorizonBit);
  const int64_t base_ms = stamps ? *horizon_ms : batch.base_timestamp_ms();
  Result result{batch.bytes(), std::nullopt};
  if (stamps || (has_tombstones && batch.has(kDeleteHorizonBit))) result.horizon_ms = base_ms;
  if (!stamps && std::ssize(kept_) == batch.count()) return result;

  Encode(batch, batch.base_timestamp_ms() - base_ms);
  char* const header = out_.data();
  Put<uint32_t>(header + batch_at::kLength,
                static_cast<uint32_t>(out_.size() - batch_at::kLeaderEpoch));
  if (stamps)
    Put<uint16_t>(header + batch_at::kAttributes,
                  BatchView(header).attributes() | kDeleteHorizonBit);
  Put<int64_t>(header + batch_at::kBaseTimestamp, base_ms);
  Put<int64_t>(header + batch_at::kMaxTimestamp, max_timestamp_ms);
  Put<int32_t>(header + batch_at::kCount, static_cast<int32_t>(kept_.size()));
  PutChecksum(header, out_.size());
  result.batch = out_.view();
  return result;
}

void BatchFilter::Encode(BatchView batch, int64_t shift) {
  out_.Resize(0);
  out_.Append(batch.bytes().substr(0, kBatchHeaderBytes));
  records_.Resize(0);
  ByteBuffer& into = batch.has(kCodecBits) ? records_ : out_;
  for (const std::string_view record : kept_) {
    if (shift == 0 || batch.has(kLogAppendTimeBit)) {
      into.Append(record);
      continue;
    }
    WireReader in(WireReader(record).Text());
    const std::string_view attributes = in.Raw(1);
    const int64_t delta = in.Varint() + shift;
    char* const start = into.Room(record.size() + VarintSize(delta) + 1);
    char* at = PutVarint(start, static_cast<int64_t>(1 + VarintSize(delta) + in.left()));
    *at++ = attributes[0];
    into.Resize(into.size() + static_cast<size_t>(PutVarint(at, delta) - start));
    into.Append(in.rest());
  }
  if (!batch.has(kCodecBits)) return;
  if (records_.size() <= kExpandedBytesMax) {
    return Compress(static_cast<Compression>(batch.attributes() & kCodecBits), records_.view(),
                    out_);
  }
  out_.Append(records_.view());
  Put<uint16_t>(out_.data() + batch_at::kAttributes,
                static_cast<uint16_t>(batch.attributes() & ~kCodecBits));
}

}  // namespace inlog::internal
