#include "format/record_encoder.h"

#include <cstring>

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

void BatchBuilder::Reserve(size_t capacity) {
  if (capacity <= capacity_) return;
  auto grown =
      std::make_unique_for_overwrite<char[]>(capacity);  // NOLINT(modernize-avoid-c-arrays)
  if (shape_.count > 0) std::memcpy(grown.get(), buffer_.get(), shape_.size);
  buffer_ = std::move(grown);
  capacity_ = capacity;
}

}  // namespace inlog::internal
