// The rows of a store, as they are in RocksDB and in its changelog. Numbers are 8 big-endian bytes,
// and a "sized" key has its length before it, so that no other key starts with it. Bytes that may
// be null are sized too, with -1 for null.
//
//   Store         Key                                        Value
//   every one     's'                                        see changelog.h
//   key-value     'k' key                                    the value
//                 'h' sized-row time                         what the row held until that time
//                 'e' time row                               nothing: the 'h' rows by age
//   windows       't'                                        (its timestamp is stream time)
//                 't' 'g'                                    see ClosingBoundary
//                 'w' end start key                          an open window's aggregate
//                 'c' end start key                          a closed one's, while it is retained
//   sessions and  the same, and 'k' sized-key end start      nothing
//   sliding ones  'x' end start key                          a closed one that the operator needs
//   stream join   't' which                                  (times, the boundary, and a counter)
//                 'k' side sized-key time number             the record's value
//                 'l' or 'r' time number sized-key           nothing: that side's rows by age
//                 'u' deadline number side sized-key         the value of one that has no match yet
//   suppress      't', and 'k' key                           1 or 0, the old value if 1, the latest
//                 'u' time key                               nothing: the keys by first change
//   foreign-key   'k' sized-foreign-key left-key             the left key's partition
//   join          'k' left-key, in a second store            nothing: the key has a result
//
// Each value, except that of 's', is preceded by a timestamp.
#pragma once

#include <endian.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "inlog/store.h"
#include "inlog/streams/windows.h"

namespace inlog::streams::internal {

inline constexpr char kStampTag = 's';
inline constexpr char kKeyTag = 'k';
inline constexpr char kTimeTag = 't';
inline constexpr char kOpenTag = 'w';
inline constexpr char kClosedTag = 'c';
inline constexpr char kHiddenTag = 'x';
inline constexpr char kHistoryTag = 'h';
inline constexpr char kExpiryTag = 'e';
inline constexpr std::array kSideTags = {'l', 'r'};
inline constexpr char kUnmatchedTag = 'u';

inline constexpr size_t kNumberBytes = 8;

inline std::array<char, kNumberBytes> BigEndian(int64_t number) {
  return std::bit_cast<std::array<char, kNumberBytes>>(htobe64(static_cast<uint64_t>(number)));
}

// The big-endian number at `position`, where `bytes` must have one.
inline uint64_t WordAt(std::string_view bytes, size_t position) {
  uint64_t word = 0;
  std::memcpy(&word, bytes.data() + position, kNumberBytes);
  return be64toh(word);
}

// Bytewise order. Keys are short, so a call of memcmp would cost more than comparing them.
struct KeyOrder {
  bool operator()(std::string_view a, std::string_view b) const {
    const size_t common = std::min(a.size(), b.size());
    if (common < kNumberBytes) return a < b;
    // The last word overlaps the one before it.
    const size_t last = common - kNumberBytes;
    size_t at = 0;
    while (at < last && WordAt(a, at) == WordAt(b, at)) at += kNumberBytes;
    at = std::min(at, last);
    return WordAt(a, at) != WordAt(b, at) ? WordAt(a, at) < WordAt(b, at) : a.size() < b.size();
  }
};

// Reuses the memory of `text`, unless a small value would then hold on to that of a large one.
inline void Overwrite(std::string& text, std::string_view bytes) {
  if (text.size() == bytes.size()) {
    bytes.copy(text.data(), bytes.size());
  } else {
    text.assign(bytes);
    if (text.capacity() > 2 * bytes.size() + 64) text.shrink_to_fit();
  }
}

// Builds a key or a value. Start reuses the allocated memory.
class RowWriter {
 public:
  RowWriter& Start(char tag) {
    size_ = 0;
    return Byte(tag);
  }
  RowWriter& Byte(char byte) { return Bytes({&byte, 1}); }
  RowWriter& Number(int64_t number) {
    const std::array<char, kNumberBytes> big = BigEndian(number);
    return Bytes({big.data(), big.size()});
  }
  RowWriter& Bytes(std::string_view bytes) {
    if (size_ + bytes.size() > bytes_.size()) bytes_.resize(size_ + bytes.size());
    size_ += bytes.copy(bytes_.data() + size_, bytes.size());
    return *this;
  }
  RowWriter& Sized(std::string_view bytes) { return Number(std::ssize(bytes)).Bytes(bytes); }
  RowWriter& Nullable(const std::optional<std::string_view>& bytes) {
    return bytes ? Sized(*bytes) : Number(-1);
  }
  RowWriter& EndAndStart(Window window) { return Number(window.end_ms).Number(window.start_ms); }

  const std::string& str() {
    if (bytes_.size() != size_) bytes_.resize(size_);
    return bytes_;
  }
  std::string Take() {
    bytes_.resize(std::exchange(size_, 0));
    return std::exchange(bytes_, {});
  }

 private:
  // Keys are written over the last one, which mostly has the same size. Appending costs a call.
  std::string bytes_;
  size_t size_ = 0;
};

// Parses a key or a value. Reading past the end gives zeros.
class RowReader {
 public:
  explicit RowReader(std::string_view bytes) : rest_(bytes) {}

  std::string_view Bytes(size_t size) {
    const std::string_view bytes = rest_.substr(0, size);
    rest_.remove_prefix(bytes.size());
    return bytes;
  }
  RowReader& Skip(size_t size) {
    Bytes(size);
    return *this;
  }
  int64_t Number() {
    if (rest_.size() >= kNumberBytes) return static_cast<int64_t>(WordAt(Bytes(kNumberBytes), 0));
    uint64_t number = 0;
    for (const char byte : Bytes(kNumberBytes)) number = number << 8 | static_cast<uint8_t>(byte);
    return static_cast<int64_t>(number);
  }
  std::string_view Sized() { return Bytes(static_cast<size_t>(Number())); }
  std::optional<std::string_view> Nullable() {
    const int64_t size = Number();
    return size < 0 ? std::nullopt : std::optional(Bytes(static_cast<size_t>(size)));
  }
  Window EndAndStart() {
    const int64_t end_ms = Number();
    return {Number(), end_ms};
  }
  std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
};

struct RowValue {
  std::string_view bytes{};
  int64_t timestamp_ms = 0;

  static RowValue Parse(std::string_view stored) {
    RowReader reader(stored);
    const int64_t time = reader.Number();
    return {reader.rest(), time};
  }
};

struct Row {
  std::string key;
  std::string value;
  int64_t timestamp_ms = 0;
};

// The rows that have the same tag as `first`, starting at `first`.
inline KeyRange RestOfTag(std::string first) {
  std::string limit(1, static_cast<char>(first.front() + 1));
  return {std::move(first), std::move(limit)};
}

// The rows of a key-value store from `first` to `last`, which may be null. Throws.
struct Codec;
KeyRange KeysBetween(const Codec& keys, const void* first, const void* last);

}  // namespace inlog::streams::internal
