// Decodes batches into records, without copying the records.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "format/batch.h"
#include "inlog/record.h"

namespace inlog::internal {

// A record with a value, no headers and no varint of more than two bytes. Most records are plain,
// and need their bounds checked only a few times, and not at every byte.
class PlainRecord {
 public:
  // The most bytes that come before the value, apart from the key's own.
  static constexpr ptrdiff_t kPrefixBytesMax = 11;

  // Reads the record at `at`, which must be at least kPrefixBytesMax before `limit`. Returns false
  // if the record is not plain, is malformed or goes past `limit`.
  [[gnu::always_inline]] bool Parse(const char* at, const char* limit) {
    size_t length = 0;
    if (!TakeShort(at, length) || (length & 1) != 0 || length / 2 > Distance(at, limit))
        [[unlikely]]
      return false;
    end_ = at + (length / 2);
    ++at;  // The attributes.
    if (!TakeShort(at, timestamp_)) [[unlikely]]
      return false;
    offset_at_ = at;
    return TakeShort(at, offset_) && TakeContents(at, limit);
  }

  // Like Parse, for a record that must fill `body`, and have the batch's offset and timestamp.
  [[gnu::always_inline]] bool ParseOnly(std::string_view body) {
    const char* const limit = body.data() + body.size();
    const char* at = body.data();
    size_t length = 0;
    // After the length come the attributes, and then a byte for each of the two deltas.
    if (std::ssize(body) < kPrefixBytesMax || !TakeShort(at, length) ||
        length != 2 * Distance(at, limit) || Load<uint16_t>(at + 1) != 0) [[unlikely]]
      return false;
    end_ = limit;
    return TakeContents(at + 3, limit);
  }

  // Counts the records after this one that differ from it only in the bytes of their keys and
  // values, and whose offsets go up by one. Comparing is cheaper than parsing, and records often
  // have a fixed size. This record starts at `start`. Counts at most `count_max`, and none that
  // ends past `limit`. It may count fewer than there are.
  [[gnu::always_inline]] size_t CountAlike(const char* start, const char* limit,
                                           size_t count_max) const {
    const size_t size = Distance(start, end_);
    const size_t prefix_bytes = Distance(start, key_);
    if (prefix_bytes > sizeof(uint64_t) || size < sizeof(uint64_t)) return 0;
    // The prefix has every field before the key. A varint's first byte has its lowest bits, and
    // counting stops before that byte of the offset overflows.
    const uint64_t prefix_mask = ~uint64_t{0} << (8 * (sizeof(uint64_t) - prefix_bytes));
    const uint64_t step = uint64_t{2} << (8 * (sizeof(uint64_t) - 1 - Distance(start, offset_at_)));
    count_max = std::min(count_max, (0x7F - (offset_ & 0x7F)) / 2);
    uint64_t prefix = Load<uint64_t>(start) & prefix_mask;
    // These are the same byte if the value's size has only one.
    const size_t size_first = prefix_bytes + (key_size_ / 2);
    const size_t size_last = Distance(start, value_) - 1;
    size_t count = 0;
    for (const char* at = end_; count < count_max && size <= Distance(at, limit); at += size) {
      prefix += step;
      if ((Load<uint64_t>(at) & prefix_mask) != prefix || at[size_first] != start[size_first] ||
          at[size_last] != start[size_last] || at[size - 1] != 0) [[unlikely]]
        break;
      ++count;
    }
    return count;
  }

  // Moves to the next record that CountAlike has counted. `size` is the size of each.
  void PassAlike(ptrdiff_t size) {
    offset_ += 2;
    key_ += size;
    value_ += size;
    end_ += size;
  }

  const char* end() const { return end_; }
  int64_t timestamp_delta() const { return Unzigzag(timestamp_); }
  int64_t offset_delta() const { return Unzigzag(offset_); }
  // `delta` must not be negative.
  bool HasOffsetDelta(int64_t delta) const { return offset_ == 2 * static_cast<size_t>(delta); }
  [[gnu::always_inline]] NullableBytes key() const {
    return key_size_ == kNull ? NullableBytes() : std::string_view(key_, key_size_ / 2);
  }
  std::string_view value() const { return {value_, Distance(value_, end_ - 1)}; }

 private:
  static constexpr size_t kNull = 1;

  static size_t Distance(const char* from, const char* to) {
    return static_cast<size_t>(to - from);
  }
  // Takes a varint of one or two bytes, and leaves it in zigzag form.
  [[gnu::always_inline]] static bool TakeShort(const char*& at, size_t& bits) {
    bits = static_cast<uint8_t>(*at++);
    if (bits < 0x80) return true;
    const size_t second = static_cast<uint8_t>(*at++);
    bits += (second << 7) - 0x80;
    return second < 0x80;
  }

  // Takes the rest of the record, from the size of its key on.
  [[gnu::always_inline]] bool TakeContents(const char* at, const char* limit) {
    if (!TakeShort(at, key_size_)) [[unlikely]]
      return false;
    key_ = at;
    if (key_size_ != kNull) {
      if ((key_size_ & 1) != 0 || (key_size_ / 2) + 2 > Distance(at, limit)) [[unlikely]]
        return false;
      at += key_size_ / 2;
    }
    size_t value_size = 0;
    if (!TakeShort(at, value_size)) [[unlikely]]
      return false;
    value_ = at;
    // The value must fill the record, except for the last byte, which is the number of headers.
    return static_cast<ptrdiff_t>(value_size) == 2 * (end_ - 1 - at) && end_[-1] == 0;
  }

  // These three are in zigzag form.
  size_t timestamp_ = 0;
  size_t offset_ = 0;
  size_t key_size_ = 0;
  const char* offset_at_ = nullptr;
  const char* key_ = nullptr;
  const char* value_ = nullptr;
  const char* end_ = nullptr;
};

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

  // Decodes one record from anywhere in an uncompressed batch, of which only the header is needed.
  // False if `bytes` is not exactly one record.
  static bool DecodeOne(BatchView batch, std::string_view bytes, RecordView& record) {
    RecordDecoder decoder(batch, bytes);
    decoder.left_ = 1;
    return decoder.Next(record);
  }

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
    const char* const limit = rest_.data() + rest_.size();
    if (PlainRecord plain; std::ssize(rest_) >= PlainRecord::kPrefixBytesMax &&
                           plain.Parse(rest_.data(), limit)) [[likely]] {
      record.key = plain.key();
      record.value = plain.value();
      record.headers = {};
      deltas = {.timestamp = plain.timestamp_delta(), .offset = plain.offset_delta()};
      rest_ = {plain.end(), limit};
    } else {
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

  // Does what Next does, but faster, for up to `count` plain records whose offsets have no gaps. It
  // calls `add(record, offset, timestamp_ms)` for each. It stops once bytes_left() is `bytes_floor`
  // or less, and before any record that needs more checks, such as the last. Use Next for that one.
  template <typename Add>
  [[gnu::always_inline]] void PassPlain(size_t count, size_t bytes_floor, Add add) {
    bytes_floor = std::max(bytes_floor, size_t{PlainRecord::kPrefixBytesMax});
    if (rest_.size() <= bytes_floor || offset_delta_ + left_ > last_offset_delta_) return;
    // In locals, which can stay in registers.
    const char* at = rest_.data();
    const char* const limit = at + rest_.size();
    const char* const stop = limit - bytes_floor;
    const Offset base_offset = base_offset_;
    const int64_t base_ms = timestamp_ms_;
    const int64_t delta_mask = delta_mask_;
    int64_t delta = offset_delta_ + 1;
    const int64_t delta_end = delta + std::min(static_cast<int64_t>(count), left_ - 1);
    // Where sizes vary, looking for records that are alike would only mislead the branch predictor.
    for (bool alike = true; delta < delta_end && at < stop;) {
      PlainRecord plain;
      int64_t timestamp_ms = 0;
      if (!plain.Parse(at, limit) || !plain.HasOffsetDelta(delta) ||
          __builtin_add_overflow(base_ms, plain.timestamp_delta() & delta_mask, &timestamp_ms))
          [[unlikely]]
        break;
      add(plain, base_offset + delta++, timestamp_ms);
      const char* const start = std::exchange(at, plain.end());
      if (!alike || at >= stop) continue;
      size_t more = plain.CountAlike(start, stop, static_cast<size_t>(delta_end - delta));
      for (alike = more > 0; more > 0; --more) {
        plain.PassAlike(at - start);
        add(plain, base_offset + delta++, timestamp_ms);
      }
      at = plain.end();
    }
    left_ -= delta - 1 - offset_delta_;
    offset_delta_ = delta - 1;
    rest_ = {at, limit};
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
