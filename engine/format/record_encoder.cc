#include "format/record_encoder.h"

#include "base/errors.h"

namespace inlog::internal {

absl::Status BatchTooLarge() {
  return Error(Reason::kRecordTooLarge, "a batch is larger than the limit of %d bytes",
               kBatchBytesMax);
}

[[gnu::flatten]] absl::Status BatchBuilder::Assign(std::span<const Record> records,
                                                   int64_t now_ms) {
  const BatchShape shape = MeasureBatch(records, now_ms);
  if (shape.size > kBatchBytesMax) return BatchTooLarge();
  Clear();
  Reserve(shape.size);
  EncodeRecords(records, now_ms, shape_ = shape, buffer_.data());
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
