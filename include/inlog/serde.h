// Turning keys and values into bytes, and back.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "inlog/record.h"
#include "inlog/status.h"

namespace inlog {

// A key or value that owns its bytes, or null.
using Encoded = std::optional<std::string>;

// A serializer and a deserializer. Both functions must be safe to call from several threads at
// once. They may throw instead of returning an error.
template <typename T>
struct Serde {
  std::function<absl::StatusOr<Encoded>(const T& value)> encode{};
  std::function<absl::StatusOr<T>(NullableBytes bytes)> decode{};
};

// A serde for which null is an error. `encode` takes a T and returns a std::string, and `decode`
// takes a std::string_view and returns a T; either may wrap its result in absl::StatusOr.
template <typename T, typename Encode, typename Decode>
Serde<T> MakeSerde(Encode encode, Decode decode) {
  return {[encode = std::move(encode)](const T& value) -> absl::StatusOr<Encoded> {
            absl::StatusOr<std::string> bytes = encode(value);
            if (!bytes.ok()) return bytes.status();
            return Encoded(*std::move(bytes));
          },
          [decode = std::move(decode)](NullableBytes bytes) -> absl::StatusOr<T> {
            if (!bytes) return MakeError(Reason::kUndecodable, "it is null");
            return decode(*bytes);
          }};
}

// Maps null to std::nullopt and back. `serde` handles all other values.
template <typename T>
Serde<std::optional<T>> Nullable(Serde<T> serde) {
  using Result = absl::StatusOr<std::optional<T>>;
  return {[encode = std::move(serde.encode)](const std::optional<T>& value) {
            return value ? encode(*value) : absl::StatusOr<Encoded>(Encoded());
          },
          [decode = std::move(serde.decode)](NullableBytes bytes) -> Result {
            if (!bytes) return Result(std::optional<T>());
            absl::StatusOr<T> value = decode(bytes);
            if (!value.ok()) return value.status();
            return Result(std::optional<T>(std::in_place, *std::move(value)));
          }};
}

// The bytes as they are, like Kafka's StringSerializer (UTF-8) and ByteArraySerializer.
Serde<std::string> StringSerde();
Serde<std::vector<uint8_t>> BytesSerde();

namespace internal {
std::string EncodeBigEndian(uint64_t value, size_t size_bytes);
absl::StatusOr<uint64_t> DecodeBigEndian(std::string_view bytes, size_t size_bytes);
}  // namespace internal

// Big-endian in exactly sizeof(T) bytes, like Kafka's Short, Integer and LongSerializer.
template <std::integral T>
Serde<T> IntegerSerde() {
  return MakeSerde<T>(
      [](T value) { return internal::EncodeBigEndian(static_cast<uint64_t>(value), sizeof(T)); },
      [](std::string_view bytes) -> absl::StatusOr<T> {
        const absl::StatusOr<uint64_t> value = internal::DecodeBigEndian(bytes, sizeof(T));
        if (!value.ok()) return value.status();
        return static_cast<T>(*value);
      });
}

// The serde that a type gets where none is given. Specialize it for your own types.
template <typename T>
struct DefaultSerde;
template <>
struct DefaultSerde<std::string> {
  static Serde<std::string> Get() { return StringSerde(); }
};
template <>
struct DefaultSerde<std::vector<uint8_t>> {
  static Serde<std::vector<uint8_t>> Get() { return BytesSerde(); }
};
template <std::integral T>
struct DefaultSerde<T> {
  static Serde<T> Get() { return IntegerSerde<T>(); }
};
template <typename T>
struct DefaultSerde<std::optional<T>> {
  static Serde<std::optional<T>> Get() { return Nullable(DefaultSerde<T>::Get()); }
};

}  // namespace inlog
