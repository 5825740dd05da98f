// Encodes records into batches. A record has these fields. The attributes are one byte, and all
// other numbers are varints:
//
//   length, attributes, timestamp delta, offset delta, key, value, header count, (key, value)...
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>

#include "base/check.h"
#include "format/batch.h"
#include "format/codec.h"
#include "inlog/record.h"

namespace inlog::internal {

// One record, at its place in a batch.
class RecordEncoder {
 public:
  RecordEncoder(const Record& record, int64_t timestamp_delta, int32_t offset_delta)
      : record_(record), timestamp_delta_(timestamp_delta), offset_delta_(offset_delta) {
    size_t length = 1 + VarintSize(timestamp_delta) + VarintSize(offset_delta) +
                    BytesSize(record.key) + BytesSize(record.value) + VarintSize(header_count());
    for (const Header& header : record.headers) {
      length += BytesSize(header.key) + BytesSize(header.value);
    }
    length_ = static_cast<int64_t>(length);
  }

  size_t size() const { return VarintSize(length_) + static_cast<size_t>(length_); }

  char* Write(char* at) const {
    at = PutVarint(at, length_);
    *at++ = 0;
    at = PutVarint(PutVarint(at, timestamp_delta_), offset_delta_);
    at = PutBytes(PutBytes(at, record_.key), record_.value);
    at = PutVarint(at, header_count());
    for (const Header& header : record_.headers)
      at = PutBytes(PutBytes(at, header.key), header.value);
    return at;
  }

 private:
  int64_t header_count() const { return static_cast<int64_t>(record_.headers.size()); }

  const Record& record_;
  const int64_t timestamp_delta_;
  const int32_t offset_delta_;
  int64_t length_ = 0;
};

// For encoding straight into a log: measure, claim that much space, then encode. `records` must not
// be empty. Records without a timestamp get `now_ms`.
inline BatchShape MeasureBatch(std::span<const Record> records, int64_t now_ms) {
  INLOG_DCHECK(!records.empty());
  BatchShape shape{.base_timestamp_ms = records.front().timestamp_ms.value_or(now_ms)};
  for (const Record& record : records) {
    const int64_t timestamp_ms = record.timestamp_ms.value_or(now_ms);
    shape.size += RecordEncoder(record, timestamp_ms - shape.base_timestamp_ms, shape.count).size();
    shape.max_timestamp_ms = std::max(shape.max_timestamp_ms, timestamp_ms);
    ++shape.count;
    // The caller refuses such a batch. Stop here, before the count can overflow.
    if (shape.size > kBatchBytesMax) break;
  }
  return shape;
}

// Leaves room for the header.
inline void EncodeRecords(std::span<const Record> records, int64_t now_ms, const BatchShape& shape,
                          char* batch) {
  char* at = batch + kBatchHeaderBytes;
  int32_t offset_delta = 0;
  for (const Record& record : records) {
    const int64_t timestamp_delta = record.timestamp_ms.value_or(now_ms) - shape.base_timestamp_ms;
    at = RecordEncoder(record, timestamp_delta, offset_delta++).Write(at);
  }
  INLOG_CHECK(at == batch + shape.size);
}

inline void EncodeBatch(std::span<const Record> records, int64_t now_ms, const BatchShape& shape,
                        char* batch) {
  // The header is written first. Otherwise the checksum would wait for stores that have not reached
  // the cache.
  PutShape(batch, shape);
  EncodeRecords(records, now_ms, shape, batch);
  PutChecksum(batch, shape.size);
}

absl::Status BatchTooLarge();

// Gathers records one by one, in a buffer that grows.
class BatchBuilder {
 public:
  // Adds nothing and returns false if the batch has records and would pass `size_max`.
  [[gnu::flatten]] bool Add(const Record& record, int64_t timestamp_ms, size_t size_max) {
    if (shape_.count == 0) shape_.base_timestamp_ms = timestamp_ms;
    const RecordEncoder encoder(record, timestamp_ms - shape_.base_timestamp_ms, shape_.count);
    const size_t size = shape_.size + encoder.size();
    if (size > size_max && shape_.count > 0) return false;
    if (size > capacity()) Reserve(std::max(size, std::min(2 * size, size_max)));
    encoder.Write(buffer_.data() + shape_.size);
    // A producer fills many batches in turn, which is too many for the processor's own prefetching.
    // A reused buffer is also still in the cache of the processor that wrote it to the log, and
    // fetching a line from there takes as long as adding several records.
    constexpr size_t kAheadBytes = 1024;
    const size_t from = std::max(shape_.size + kAheadBytes, size + 64);
    for (size_t at = from; at < std::min(size + kAheadBytes + 64, capacity()); at += 64)
      __builtin_prefetch(buffer_.data() + at, 1);
    shape_.size = size;
    ++shape_.count;
    shape_.max_timestamp_ms = std::max(shape_.max_timestamp_ms, timestamp_ms);
    return true;
  }

  // The finished batch. It may be sealed again after its shape is changed.
  std::span<char> Seal() {
    INLOG_DCHECK(shape_.size <= capacity());
    SealBatch(buffer_.data(), shape_);
    return {buffer_.data(), shape_.size};
  }

  BatchShape& shape() { return shape_; }
  size_t capacity() const { return buffer_.capacity(); }
  void Reserve(size_t capacity) {
    buffer_.Resize(shape_.count > 0 ? shape_.size : 0);
    buffer_.Reserve(capacity);
  }
  // Replaces the batch's contents with `records`. Fails if they are too large for one batch.
  absl::Status Assign(std::span<const Record> records, int64_t now_ms);
  // Call it after all records are added. Does nothing if the batch is already compressed, or is too
  // large to compress.
  void Compress(Compression codec);
  // Keeps the buffer.
  void Clear() { shape_ = {}; }

 private:
  ByteBuffer buffer_;
  BatchShape shape_;
};

}  // namespace inlog::internal
