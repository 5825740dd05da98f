// Decodes batches into records, without copying the records.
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
    Deltas deltas;
    if (!TakePlain(record, deltas)) [[unlikely]] {
      // Copies, so that the decoder itself can stay in registers.
      std::string_view rest = rest_;
      Deltas other;
      if (!TakeAny(rest, record, other)) return false;
      rest_ = rest;
      deltas = other;
    }
    --left_;
    // Each remaining record must have an offset left for it. Otherwise damage to that record could
    // not be reported at any offset.
    if (deltas.offset <= offset_delta_ || deltas.offset > last_offset_delta_ - left_ ||
        (left_ == 0 && !rest_.empty())) [[unlikely]] {
      return false;
    }
    offset_delta_ = deltas.offset;
    record.offset = base_offset_ + deltas.offset;
    return !__builtin_add_overflow(timestamp_ms_, deltas.timestamp & delta_mask_,
                                   &record.timestamp_ms);
  }

 private:
  struct Deltas {
    int64_t timestamp = 0;
    int64_t offset = 0;
  };

  [[gnu::noinline, gnu::flatten]] static bool TakeAny(std::string_view& rest, RecordView& record,
                                                      Deltas& deltas) {
    WireReader outer(rest);
    WireReader in(outer.Text());
    rest = outer.rest();
    in.Raw(1);
    deltas = {.timestamp = in.Varint(), .offset = in.Varint()};
    record.key = in.Bytes();
    record.value = in.Bytes();
    const size_t header_count = in.Count();
    record.headers = HeadersView(in.rest(), static_cast<uint32_t>(header_count));
    for (size_t i = 0; i < header_count; ++i) {
      in.Text();
      in.Bytes();
    }
    return in.done();
  }

  // A faster TakeAny for a record with a value, no headers and no varint of more than two bytes.
  // Returns false for any other record. It checks the bounds a few times, and not at every byte.
  [[gnu::always_inline]] bool TakePlain(RecordView& record, Deltas& deltas) {
    constexpr size_t kBeforeValueMax = 11;
    constexpr size_t kNull = 1;
    if (rest_.size() < kBeforeValueMax) return false;
    const auto* const bytes = reinterpret_cast<const uint8_t*>(rest_.data());
    size_t at = 0;
    size_t second_bytes = 0;
    const auto zigzagged = [&]() -> size_t {
      const size_t first = bytes[at++];
      if (first < 0x80) return first;
      second_bytes |= bytes[at];
      return (first - 0x80) | (size_t{bytes[at++]} << 7);
    };
    const size_t length = zigzagged();
    const size_t end = at++ + (length / 2);
    deltas = {.timestamp = Unzigzag(zigzagged()), .offset = Unzigzag(zigzagged())};
    const size_t key = zigzagged();
    size_t signs = length;
    if (key == kNull) {
      record.key = std::nullopt;
    } else {
      record.key = std::string_view(rest_.data() + at, key / 2);
      signs |= key;
      at += key / 2;
      if (at + 2 > rest_.size()) return false;
    }
    const size_t value = zigzagged();
    if ((((signs | value) & 1) | (second_bytes & 0x80)) != 0 || at + (value / 2) + 1 != end ||
        end > rest_.size() || bytes[end - 1] != 0)
      return false;
    record.value = std::string_view(rest_.data() + at, value / 2);
    record.headers = {};
    rest_.remove_prefix(end);
    return true;
  }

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
