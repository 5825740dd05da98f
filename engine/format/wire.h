// Kafka's primitive encodings: big-endian integers, zigzag varints and length-prefixed bytes.
#pragma once

#include <array>
#include <bit>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

namespace inlog::internal {

template <std::integral T>
T ToBigEndian(T value) {
  const auto bits = static_cast<std::make_unsigned_t<T>>(value);
  if constexpr (sizeof(T) == 1 || std::endian::native == std::endian::big) {
    return value;
  } else if constexpr (sizeof(T) == 2) {
    return static_cast<T>(__builtin_bswap16(bits));
  } else if constexpr (sizeof(T) == 4) {
    return static_cast<T>(__builtin_bswap32(bits));
  } else {
    return static_cast<T>(__builtin_bswap64(bits));
  }
}

template <std::integral T>
T Load(const char* at) {
  T value;
  std::memcpy(&value, at, sizeof value);
  return ToBigEndian(value);
}

template <std::integral T>
void Put(char* at, std::type_identity_t<T> value) {
  value = ToBigEndian(value);
  std::memcpy(at, &value, sizeof value);
}

inline uint64_t Zigzag(int64_t value) {
  return (static_cast<uint64_t>(value) << 1) ^ static_cast<uint64_t>(value >> 63);
}

inline int64_t Unzigzag(uint64_t bits) { return static_cast<int64_t>((bits >> 1) ^ -(bits & 1)); }

inline size_t VarintSize(int64_t value) {
  const uint64_t bits = Zigzag(value);
  if (bits < 0x80) return 1;
  if (bits < 0x4000) return 2;
  return (static_cast<size_t>(std::bit_width(bits)) + 6) / 7;
}

// The Put functions that take no type return the byte after what they wrote.
inline char* PutVarint(char* at, int64_t value) {
  uint64_t bits = Zigzag(value);
  for (; bits >= 0x80; bits >>= 7) *at++ = static_cast<char>(bits | 0x80);
  *at++ = static_cast<char>(bits);
  return at;
}

inline size_t BytesSize(const std::optional<std::string_view>& bytes) {
  return bytes ? VarintSize(static_cast<int64_t>(bytes->size())) + bytes->size() : 1;
}

// A varint length, -1 for null, then the bytes.
inline char* PutBytes(char* at, const std::optional<std::string_view>& bytes) {
  if (!bytes) return PutVarint(at, -1);
  at = PutVarint(at, static_cast<int64_t>(bytes->size()));
  if (!bytes->empty()) std::memcpy(at, bytes->data(), bytes->size());
  return at + bytes->size();
}

// Appends to a string, where speed does not matter.
class WireWriter {
 public:
  template <std::integral T>
  WireWriter& Fixed(T value) {
    std::array<char, sizeof(T)> bytes{};
    Put<T>(bytes.data(), value);
    return Raw({bytes.data(), bytes.size()});
  }
  WireWriter& Varint(int64_t value) {
    const size_t start = out_.size();
    out_.resize(start + VarintSize(value));
    PutVarint(&out_[start], value);
    return *this;
  }
  WireWriter& Count(size_t count) { return Varint(static_cast<int64_t>(count)); }
  WireWriter& Bytes(const std::optional<std::string_view>& bytes) {
    return bytes ? Count(bytes->size()).Raw(*bytes) : Varint(-1);
  }
  WireWriter& Raw(std::string_view bytes) {
    out_.append(bytes);
    return *this;
  }

  const std::string& str() const& { return out_; }
  std::string str() && { return std::move(out_); }

 private:
  std::string out_;
};

// Decodes bytes that may be malformed, and never reads out of bounds. At the first malformed value,
// ok() becomes false and stays false, and every later read gives zero or nothing. So a decoder
// needs to check only once, at its end.
class WireReader {
 public:
  WireReader() = default;
  explicit WireReader(std::string_view bytes) : at_(bytes.data()), end_(at_ + bytes.size()) {}

  bool ok() const { return ok_; }
  // Whether all bytes were read, and were well-formed.
  bool done() const { return ok_ && at_ == end_; }
  std::string_view rest() const { return {at_, left()}; }
  size_t left() const { return static_cast<size_t>(end_ - at_); }

  template <std::integral T>
  T Fixed() {
    const std::string_view bytes = Raw(sizeof(T));
    return bytes.empty() ? T{} : Load<T>(bytes.data());
  }

  int64_t Varint() {
    uint64_t bits = 0;
    const auto is_last = [&](unsigned shift) {
      const auto byte = static_cast<uint8_t>(*at_++);
      bits |= uint64_t{byte & 0x7FU} << shift;
      return byte < 0x80;
    };
    // Nearly all have one byte or two.
    if (at_ != end_ && is_last(0)) [[likely]]
      return Unzigzag(bits);
    if (at_ != end_ && is_last(7)) [[likely]]
      return Unzigzag(bits);
    for (unsigned shift = 14; at_ != end_ && shift < 64; shift += 7) {
      if (is_last(shift)) return Unzigzag(bits);
    }
    Fail();
    return 0;
  }

  // The number of items that follow, each of at least a byte.
  size_t Count() {
    const auto count = static_cast<uint64_t>(Varint());
    if (count <= left()) return count;
    Fail();
    return 0;
  }

  std::optional<std::string_view> Bytes() {
    const int64_t size = Varint();
    if (size == -1) return std::nullopt;
    return Raw(static_cast<size_t>(size));
  }

  // Bytes that may not be null.
  std::string_view Text() { return Raw(static_cast<size_t>(Varint())); }

  std::string_view Raw(size_t size) {
    if (size > left()) [[unlikely]] {
      Fail();
      return {};
    }
    at_ += size;
    return {at_ - size, size};
  }

  void Fail() {
    ok_ = false;
    at_ = end_;
  }

 private:
  const char* at_ = nullptr;
  const char* end_ = nullptr;
  bool ok_ = true;
};

}  // namespace inlog::internal
