// Kafka's record batch, magic 2. All numbers are big-endian.
//
//    0 i64 base offset       23 i32 last offset delta   53 i32 base sequence
//    8 i32 length after it   27 i64 base timestamp      57 i32 record count
//   12 i32 leader epoch      35 i64 max timestamp       61     records
//   16 i8  magic             43 i64 producer id
//   17 u32 CRC-32C from 21   51 i16 producer epoch
//   21 i16 attributes
//
// The checksum leaves out bytes 0-16, so a log checks those against the neighbouring batches.
#pragma once

#include <cstdint>
#include <iterator>
#include <span>
#include <string_view>

#include "format/crc32c.h"
#include "format/wire.h"
#include "inlog/types.h"

namespace inlog::internal {

inline constexpr size_t kBatchHeaderBytes = 61;
inline constexpr size_t kBatchBytesMax = size_t{1} << 30;
inline constexpr int64_t kNoTimestamp = -1;

namespace batch_at {
inline constexpr size_t kBaseOffset = 0;
inline constexpr size_t kLength = 8;
inline constexpr size_t kLeaderEpoch = 12;
inline constexpr size_t kMagic = 16;
inline constexpr size_t kCrc = 17;
inline constexpr size_t kAttributes = 21;
inline constexpr size_t kLastOffsetDelta = 23;
inline constexpr size_t kBaseTimestamp = 27;
inline constexpr size_t kMaxTimestamp = 35;
inline constexpr size_t kProducerId = 43;
inline constexpr size_t kProducerEpoch = 51;
inline constexpr size_t kBaseSequence = 53;
inline constexpr size_t kCount = 57;
}  // namespace batch_at

inline constexpr int8_t kMagic = 2;

inline constexpr uint16_t kCodecBits = 0x07;
inline constexpr uint16_t kLogAppendTimeBit = 0x08;
inline constexpr uint16_t kTransactionalBit = 0x10;
inline constexpr uint16_t kControlBit = 0x20;
inline constexpr uint16_t kDeleteHorizonBit = 0x40;

// Identifies one transaction: its producer's id, and an epoch that the producer uses for no other
// transaction.
struct ProducerStamp {
  int64_t id = -1;
  int16_t epoch = -1;

  friend auto operator<=>(const ProducerStamp&, const ProducerStamp&) = default;
};

// Reads the fields of a batch in place. The whole header must be in memory. Some methods, marked
// below, need the whole batch.
class BatchView {
 public:
  BatchView() = default;
  explicit BatchView(const char* data) : data_(data) {}

  Offset base_offset() const { return Load<int64_t>(data_ + batch_at::kBaseOffset); }
  // Up to 4 GiB if the header is damaged.
  size_t size() const { return batch_at::kLeaderEpoch + Load<uint32_t>(data_ + batch_at::kLength); }
  LeaderEpoch leader_epoch() const { return Load<int32_t>(data_ + batch_at::kLeaderEpoch); }
  int8_t magic() const { return Load<int8_t>(data_ + batch_at::kMagic); }
  uint32_t crc() const { return Load<uint32_t>(data_ + batch_at::kCrc); }
  uint16_t attributes() const { return Load<uint16_t>(data_ + batch_at::kAttributes); }
  int32_t last_offset_delta() const { return Load<int32_t>(data_ + batch_at::kLastOffsetDelta); }
  int64_t base_timestamp_ms() const { return Load<int64_t>(data_ + batch_at::kBaseTimestamp); }
  int64_t max_timestamp_ms() const { return Load<int64_t>(data_ + batch_at::kMaxTimestamp); }
  int64_t producer_id() const { return Load<int64_t>(data_ + batch_at::kProducerId); }
  int16_t producer_epoch() const { return Load<int16_t>(data_ + batch_at::kProducerEpoch); }
  int32_t base_sequence() const { return Load<int32_t>(data_ + batch_at::kBaseSequence); }
  int32_t count() const { return Load<int32_t>(data_ + batch_at::kCount); }

  ProducerStamp producer() const { return {producer_id(), producer_epoch()}; }
  bool has(uint16_t bits) const { return (attributes() & bits) != 0; }
  // The base offset must have been checked.
  Offset end_offset() const { return base_offset() + last_offset_delta() + 1; }

  // Whether the header could be that of a batch which fits in `available` bytes.
  bool IsFramed(size_t available) const {
    return magic() == kMagic && size() >= kBatchHeaderBytes && size() <= available &&
           size() <= INT32_MAX && last_offset_delta() >= 0 && count() >= 0;
  }

  // These need the whole batch.
  std::string_view bytes() const { return {data_, size()}; }
  std::string_view body() const { return {data_ + kBatchHeaderBytes, size() - kBatchHeaderBytes}; }
  Checksummed checksummed() const {
    return {{data_ + batch_at::kAttributes, size() - batch_at::kAttributes}, crc()};
  }
  uint32_t ComputeCrc() const { return Crc32c(checksummed().bytes); }

 private:
  const char* data_ = nullptr;
};

// Sound batches that lie end to end: for (const BatchView batch : EachBatch(bytes)).
class EachBatch {
 public:
  explicit EachBatch(std::string_view bytes) : rest_(bytes) {}

  EachBatch begin() const { return *this; }
  static std::default_sentinel_t end() { return {}; }
  bool operator==(std::default_sentinel_t /*end*/) const { return rest_.empty(); }
  BatchView operator*() const { return BatchView(rest_.data()); }
  void operator++() { rest_.remove_prefix(BatchView(rest_.data()).size()); }

 private:
  std::string_view rest_;
};

// What a batch's header says, apart from its place in a log.
struct BatchShape {
  size_t size = kBatchHeaderBytes;
  int32_t count = 0;
  uint16_t attributes = 0;
  int64_t base_timestamp_ms = kNoTimestamp;
  int64_t max_timestamp_ms = kNoTimestamp;
  ProducerStamp producer{};

  void JoinTransaction(ProducerStamp stamp) {
    attributes |= kTransactionalBit;
    producer = stamp;
  }
  void UseLogAppendTime(int64_t now_ms) {
    attributes |= kLogAppendTimeBit;
    max_timestamp_ms = now_ms;
  }
};

// Writes every header field except the base offset, the leader epoch and the checksum.
inline void PutShape(char* batch, const BatchShape& shape) {
  Put<uint32_t>(batch + batch_at::kLength,
                static_cast<uint32_t>(shape.size - batch_at::kLeaderEpoch));
  Put<int8_t>(batch + batch_at::kMagic, kMagic);
  Put<uint16_t>(batch + batch_at::kAttributes, shape.attributes);
  Put<int32_t>(batch + batch_at::kLastOffsetDelta, shape.count - 1);
  Put<int64_t>(batch + batch_at::kBaseTimestamp, shape.base_timestamp_ms);
  Put<int64_t>(batch + batch_at::kMaxTimestamp, shape.max_timestamp_ms);
  Put<int64_t>(batch + batch_at::kProducerId, shape.producer.id);
  Put<int16_t>(batch + batch_at::kProducerEpoch, shape.producer.epoch);
  Put<int32_t>(batch + batch_at::kBaseSequence, -1);
  Put<int32_t>(batch + batch_at::kCount, shape.count);
}

inline void PutChecksum(char* batch, size_t size) {
  Put<uint32_t>(batch + batch_at::kCrc,
                Crc32c({batch + batch_at::kAttributes, size - batch_at::kAttributes}));
}

// Writes the header, checksum included, of a batch whose records are in place.
inline void SealBatch(char* batch, const BatchShape& shape) {
  PutShape(batch, shape);
  PutChecksum(batch, shape.size);
}

// Sets a batch's base offset and leader epoch. The checksum does not cover them, so it stays valid.
inline void PlaceBatch(char* batch, Offset base_offset, LeaderEpoch epoch) {
  Put<int64_t>(batch + batch_at::kBaseOffset, base_offset);
  Put<int32_t>(batch + batch_at::kLeaderEpoch, epoch);
}

}  // namespace inlog::internal
