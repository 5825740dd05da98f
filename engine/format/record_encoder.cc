#include "format/record_encoder.h"

#include "base/errors.h"

namespace inlog::internal {

[[gnu::flatten]] BatchShape MeasureBatch(std::span<const Record> records, int64_t now_ms) {
  BatchShape shape{.base_timestamp_ms = records.front().timestamp_ms.value_or(now_ms)};
  for (const Record& record : records) {
    const int64_t timestamp_ms = record.timestamp_ms.value_or(now_ms);
    shape.size += RecordEncoder(record, timestamp_ms - shape.base_timestamp_ms, shape.count).size();
    shape.max_timestamp_ms = std::max(shape.max_timestamp_ms, timestamp_ms);
    ++shape.count;
    if (shape.size > kBatchBytesMax)
      break;  // The caller refuses it, before the count can overflow.
  }
  return shape;
}

[[gnu::flatten]] void EncodeBatch(std::span<const Record> records, int64_t now_ms,
                                  const BatchShape& shape, char* batch) {
  // First, or the checksum would stall on stores that have yet to reach the cache.
  PutShape(batch, shape);
  char* at = batch + kBatchHeaderBytes;
  int32_t offset_delta = 0;
  for (const Record& record : records) {
    const int64_t timestamp_delta = record.timestamp_ms.value_or(now_ms) - shape.base_timestamp_ms;
    at = RecordEncoder(record, timestamp_delta, offset_delta++).Write(at);
  }
  INLOG_CHECK(at == batch + shape.size);
  PutChecksum(batch, shape.size);
}

absl::Status BatchTooLarge() {
  return Error(Reason::kRecordTooLarge, "a batch is larger than the limit of %d bytes",
               kBatchBytesMax);
}

absl::Status BatchBuilder::Assign(std::span<const Record> records, int64_t now_ms) {
  const BatchShape shape = MeasureBatch(records, now_ms);
  if (shape.size > kBatchBytesMax) return BatchTooLarge();
  Clear();
  Reserve(shape.size);
  EncodeBatch(records, now_ms, shape_ = shape, buffer_.data());
  return absl::OkStatus();
}

void BatchBuilder::Compress(Compression codec) {
  const std::string_view records(buffer_.data() + kBatchHeaderBytes,
                                 shape_.size - kBatchHeaderBytes);
  if (codec == Compression::kNone || (shape_.attributes & kCodecBits) != 0 ||
      records.size() > kExpandedBytesMax)
    return;
  thread_local ByteBuffer compressed;
  compressed.Resize(0);
  internal::Compress(codec, records, compressed);
  buffer_.Resize(kBatchHeaderBytes);
  buffer_.Append(compressed.view());
  shape_.size = buffer_.size();
  shape_.attributes |= static_cast<uint16_t>(codec);
  if (compressed.capacity() > (size_t{1} << 20)) compressed = {};
}

}  // namespace inlog::internal
