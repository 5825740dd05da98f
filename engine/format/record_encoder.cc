#include "format/record_encoder.h"

#include "base/check.h"
#include "base/errors.h"
#include "format/per_thread.h"

namespace inlog::internal {
namespace {

struct CompressedRecords {
  ByteBuffer bytes;
};

}  // namespace

absl::Status BatchTooLarge() {
  return Error(Reason::kRecordTooLarge, "a batch is larger than the limit of %d bytes",
               kBatchBytesMax);
}

[[gnu::flatten]] absl::Status BatchBuilder::Assign(std::span<const Record> records,
                                                   int64_t now_ms) {
  // One pass, into room for the most that the framing can take.
  constexpr size_t kRecordFramingMax = 36;
  constexpr size_t kHeaderFramingMax = 10;
  size_t bound = kBatchHeaderBytes;
  for (const Record& record : records)
    bound += PayloadSize(record) + kRecordFramingMax + (kHeaderFramingMax * record.headers.size());
  if (bound > kBatchBytesMax && MeasureBatch(records, now_ms).size > kBatchBytesMax)
    return BatchTooLarge();
  Clear();
  Reserve(std::min(bound, kBatchBytesMax));
  INLOG_DCHECK(!records.empty());
  BatchShape shape{.base_timestamp_ms = records.front().timestamp_ms.value_or(now_ms)};
  char* at = buffer_.data() + kBatchHeaderBytes;
  for (const Record& record : records) {
    const int64_t timestamp_ms = record.timestamp_ms.value_or(now_ms);
    at = RecordEncoder(record, timestamp_ms - shape.base_timestamp_ms, shape.count++).Write(at);
    shape.max_timestamp_ms = std::max(shape.max_timestamp_ms, timestamp_ms);
  }
  shape.size = static_cast<size_t>(at - buffer_.data());
  INLOG_DCHECK(shape.size <= capacity());
  shape_ = shape;
  return absl::OkStatus();
}

void BatchBuilder::Compress(Compression codec) {
  const std::string_view records(buffer_.data() + kBatchHeaderBytes,
                                 shape_.size - kBatchHeaderBytes);
  if (codec == Compression::kNone || (shape_.attributes & kCodecBits) != 0 ||
      records.size() > kExpandedBytesMax)
    return;
  ByteBuffer& compressed = PerThread<CompressedRecords>().bytes;
  compressed.Resize(0);
  internal::Compress(codec, records, compressed);
  buffer_.Resize(kBatchHeaderBytes);
  // Records that do not compress get a little larger, and Append would then double the buffer.
  buffer_.Reserve(kBatchHeaderBytes + compressed.size());
  buffer_.Append(compressed.view());
  shape_.size = buffer_.size();
  shape_.attributes |= static_cast<uint16_t>(codec);
  if (compressed.capacity() > (size_t{1} << 20)) compressed = {};
}

}  // namespace inlog::internal
