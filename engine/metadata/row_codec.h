// Converts the rows of metadata/tables.h to and from the keys and values of a Store.
#pragma once

#include <algorithm>
#include <bit>
#include <concepts>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "absl/time/time.h"
#include "base/errors.h"
#include "env/store_rows.h"
#include "format/wire.h"
#include "inlog/store.h"
#include "inlog/types.h"

namespace inlog::internal {

// Specialize this, with a static Write(out, value) and Read(in, value), for a type that has no
// encoding below.
template <typename T>
struct FieldCodec;

// In microseconds. The conversion saturates, so the two extremes stand for the infinities.
template <>
struct FieldCodec<absl::Duration> {
  static void Write(WireWriter& out, absl::Duration duration) {
    out.Varint(absl::ToInt64Microseconds(absl::Ceil(duration, absl::Microseconds(1))));
  }
  static void Read(WireReader& in, absl::Duration& duration) {
    const int64_t micros = in.Varint();
    duration = absl::Microseconds(micros);
    if (micros == INT64_MAX) duration = absl::InfiniteDuration();
    if (micros == INT64_MIN) duration = -absl::InfiniteDuration();
  }
};

template <>
struct FieldCodec<double> {
  static void Write(WireWriter& out, double value) { out.Varint(std::bit_cast<int64_t>(value)); }
  static void Read(WireReader& in, double& value) { value = std::bit_cast<double>(in.Varint()); }
};

template <typename T>
void WriteField(WireWriter& out, const T& field) {
  if constexpr (requires { FieldCodec<T>::Write(out, field); }) {
    FieldCodec<T>::Write(out, field);
  } else if constexpr (std::integral<T> || std::is_enum_v<T>) {
    out.Varint(static_cast<int64_t>(field));
  } else if constexpr (requires(T parts) { parts.Fields(); }) {
    std::apply([&](const auto&... part) { (WriteField(out, part), ...); }, T(field).Fields());
  } else if constexpr (std::same_as<T, std::string>) {
    out.Bytes(field);
  } else if constexpr (std::same_as<T, TopicId>) {
    for (const uint8_t byte : field.bytes) out.Fixed(byte);
  } else if constexpr (std::ranges::range<T>) {
    out.Count(field.size());
    for (const auto& item : field) WriteField(out, item);
  } else {
    const auto& [first, second] = field;
    WriteField(out, first);
    WriteField(out, second);
  }
}

template <typename T>
void ReadField(WireReader& in, T& field) {
  if constexpr (requires { FieldCodec<T>::Read(in, field); }) {
    FieldCodec<T>::Read(in, field);
  } else if constexpr (std::integral<T> || std::is_enum_v<T>) {
    field = static_cast<T>(in.Varint());
  } else if constexpr (requires { field.Fields(); }) {
    std::apply([&](auto&... part) { (ReadField(in, part), ...); }, field.Fields());
  } else if constexpr (std::same_as<T, std::string>) {
    field = in.Text();
  } else if constexpr (std::same_as<T, TopicId>) {
    const std::string_view bytes = in.Raw(field.bytes.size());
    std::copy(bytes.begin(), bytes.end(), field.bytes.begin());
  } else if constexpr (requires { typename T::mapped_type; }) {
    std::vector<std::pair<typename T::key_type, typename T::mapped_type>> items;
    ReadField(in, items);
    field = {items.begin(), items.end()};
  } else if constexpr (std::ranges::range<T>) {
    field.clear();
    for (size_t left = in.Count(); left > 0 && in.ok(); --left) ReadField(in, field.emplace_back());
  } else {
    auto& [first, second] = field;
    ReadField(in, first);
    ReadField(in, second);
  }
}

// Encodes a struct as its members, in order. Naming too few or too many does not compile.
#define INLOG_STRUCT_FIELDS(Type, ...)                                                  \
  template <>                                                                           \
  struct FieldCodec<Type> {                                                             \
    static auto Tie(auto& all) {                                                        \
      auto& [__VA_ARGS__] = all;                                                        \
      return std::tie(__VA_ARGS__);                                                     \
    }                                                                                   \
    static void Write(WireWriter& out, const std::same_as<Type> auto& all) {            \
      std::apply([&](const auto&... part) { (WriteField(out, part), ...); }, Tie(all)); \
    }                                                                                   \
    static void Read(WireReader& in, std::same_as<Type> auto& all) {                    \
      std::apply([&](auto&... part) { (ReadField(in, part), ...); }, Tie(all));         \
    }                                                                                   \
  }

INLOG_STRUCT_FIELDS(StuckRecord, partition, offset, error);

template <typename Fields>
std::string EncodeFields(const Fields& fields) {
  WireWriter out;
  std::apply([&](const auto&... field) { (WriteField(out, field), ...); }, fields);
  return out.str();
}

template <typename Fields>
bool DecodeFields(std::string_view bytes, const Fields& fields) {
  WireReader in(bytes);
  std::apply([&](auto&... field) { ((in.done() ? void() : ReadField(in, field)), ...); }, fields);
  return in.done();
}

template <typename Row>
StoreWrite PutRow(Row row) {
  return {Row::kTag + EncodeFields(row.Key()), EncodeFields(row.Value())};
}

// Only the row's key fields matter.
template <typename Row>
StoreWrite EraseRow(Row row) {
  return {Row::kTag + EncodeFields(row.Key()), std::nullopt};
}

// Returns the row in `rows` that has the same key fields as `row`. Assumes that it is well-formed.
template <typename Row>
std::optional<Row> FindRow(const StoreRows& rows, Row row) {
  const auto found = rows.find(EraseRow(row).key);
  if (found == rows.end()) return std::nullopt;
  DecodeFields(found->second, row.Value());
  return row;
}

template <typename Row>
absl::StatusOr<std::vector<Row>> LoadRows(Store& store) {
  std::vector<Row> rows;
  bool sound = true;
  INLOG_RETURN_IF_ERROR(
      store.Scan({&Row::kTag, 1}, [&](std::string_view key, std::string_view value) {
        Row& row = rows.emplace_back();
        sound = DecodeFields(key.substr(1), row.Key()) && DecodeFields(value, row.Value());
        return sound;
      }));
  if (!sound)
    return Error(Reason::kCorruption, "the metadata has a malformed row in table %c", Row::kTag);
  return rows;
}

}  // namespace inlog::internal
