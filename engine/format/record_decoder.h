// Batches into records, without copying them.
#pragma once

#include <cstdint>

#include "format/batch.h"
#include "inlog/record.h"

namespace inlog::internal {

// Walks the records of one batch. Safe on any bytes.
class RecordDecoder {
 public:
  RecordDecoder() = default;
  // `records` is the batch's body, uncompressed. It must outlive the decoder; `batch` need not.
  RecordDecoder(BatchView batch, std::string_view records)
      : rest_(records),
        base_offset_(batch.base_offset()),
        timestamp_ms_(batch.has(kLogAppendTimeBit) ? batch.max_timestamp_ms()
                                                   : batch.base_timestamp_ms()),
        delta_mask_(batch.has(kLogAppendTimeBit) ? 0 : -1),
        last_offset_delta_(batch.last_offset_delta()),
        left_(batch.count()) {}

  int32_t left() const { return static_cast<int32_t>(left_); }
  size_t bytes_left() const { return rest_.size(); }
  const char* rest() const { return rest_.data(); }
  Offset next_offset_min() const { return base_offset_ + offset_delta_ + 1; }

  // Passes over the records below `offset`, as far as they are sound.
  [[gnu::noinline]] void SkipTo(Offset offset) {
    RecordView record;
    for (RecordDecoder next = *this; left_ > 0 && next.Next(record) && record.offset < offset;)
      *this = next;
  }

  // Sets the offset, timestamp, key, value and headers. False if the record is malformed. Needs
  // left() > 0.
  [[gnu::always_inline]] bool Next(RecordView& record) {
    WireReader outer(rest_);
    WireReader in(outer.Text());
    rest_ = outer.rest();
    in.Raw(1);
    const int64_t timestamp_delta = in.Varint();
    const int64_t offset_delta = in.Varint();
    record.key = in.Bytes();
    record.value = in.Bytes();
    record.headers = {};
    if (in.left() != 1 || in.rest().front() != 0) {
      const size_t header_count = in.Count();
      record.headers = HeadersView(in.rest(), static_cast<uint32_t>(header_count));
      for (size_t i = 0; i < header_count; ++i) {
        in.Text();
        in.Bytes();
      }
    } else {
      in.Raw(1);
    }
    --left_;
    // Each record that is left needs an offset, or a fault in it would have none to be reported at.
    if (!in.done() || offset_delta <= offset_delta_ || offset_delta > last_offset_delta_ - left_ ||
        (left_ == 0 && !rest_.empty())) [[unlikely]] {
      return false;
    }
    offset_delta_ = offset_delta;
    record.offset = base_offset_ + offset_delta;
    return !__builtin_add_overflow(timestamp_ms_, timestamp_delta & delta_mask_,
                                   &record.timestamp_ms);
  }

 private:
  std::string_view rest_;
  Offset base_offset_ = 0;
  int64_t timestamp_ms_ = 0;
  // Zero if every record has the batch's timestamp.
  int64_t delta_mask_ = 0;
  int64_t offset_delta_ = -1;
  int64_t last_offset_delta_ = 0;
  int64_t left_ = 0;
};

}  // namespace inlog::internal
