// A topic's name together with the types of its keys and values.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "inlog/producer.h"
#include "inlog/record.h"
#include "inlog/serde.h"
#include "inlog/status.h"

namespace inlog {

template <typename Key, typename Value>
struct TypedRecord {
  Key key;
  Value value;
  // The offset, timestamp, headers and bytes. Valid only while the record's Records lives.
  RecordView raw;
};

// A typed record to write, with the optional fields of a Record. The headers are views, which must
// stay valid until the call that takes the record returns.
template <typename Key, typename Value>
struct NewRecord {
  std::optional<int32_t> partition{};
  Key key;
  Value value;
  std::vector<Header> headers{};
  std::optional<int64_t> timestamp_ms{};
};

struct EncodedRecord {
  std::string topic{};
  Encoded key{};
  Encoded value{};

  // The result points into this object, which must outlive it.
  Record view() const& INLOG_LIFETIME_BOUND { return {.topic = topic, .key = key, .value = value}; }
  Record view() const&& = delete;
};

namespace internal {

absl::Status EncodeError(std::string_view topic, std::string_view part, const absl::Status& cause);
absl::Status DecodeError(const RecordView& record, std::string_view part,
                         const absl::Status& cause);

template <typename Function, typename Argument>
auto CallSerde(const Function& function, const Argument& argument) -> decltype(function(argument)) {
  try {
    return function(argument);
  } catch (...) {
    return CaughtError("the serde");
  }
}

}  // namespace internal

// A plain value that holds no connection: copy it freely, and use it from any thread. A key or
// value that may be null has a std::optional type.
template <typename Key, typename Value>
class TypedTopic {
 public:
  explicit TypedTopic(std::string name, Serde<Key> keys = DefaultSerde<Key>::Get(),
                      Serde<Value> values = DefaultSerde<Value>::Get())
      : name_(std::move(name)), keys_(std::move(keys)), values_(std::move(values)) {}

  const std::string& name() const { return name_; }
  const Serde<Key>& keys() const { return keys_; }
  const Serde<Value>& values() const { return values_; }

  // Fails with kInvalidArgument if a serde fails or throws.
  absl::StatusOr<EncodedRecord> Encode(const Key& key, const Value& value) const {
    absl::StatusOr<Encoded> key_bytes = internal::CallSerde(keys_.encode, key);
    if (!key_bytes.ok()) return internal::EncodeError(name_, "key", key_bytes.status());
    absl::StatusOr<Encoded> value_bytes = internal::CallSerde(values_.encode, value);
    if (!value_bytes.ok()) return internal::EncodeError(name_, "value", value_bytes.status());
    return EncodedRecord{name_, *std::move(key_bytes), *std::move(value_bytes)};
  }

  // Fails with kUndecodable if a serde fails or throws. The error names the record's partition and
  // offset. Other records are not affected.
  absl::StatusOr<TypedRecord<Key, Value>> Decode(const RecordView& record) const {
    absl::StatusOr<Key> key = internal::CallSerde(keys_.decode, record.key);
    if (!key.ok()) return internal::DecodeError(record, "key", key.status());
    absl::StatusOr<Value> value = internal::CallSerde(values_.decode, record.value);
    if (!value.ok()) return internal::DecodeError(record, "value", value.status());
    return TypedRecord<Key, Value>{*std::move(key), *std::move(value), record};
  }

  // These call Encode, and then the producer's method of the same name.
  absl::StatusOr<Receipt> Append(Producer& producer, const Key& key, const Value& value,
                                 const AppendOptions& options = {}) const {
    const absl::StatusOr<EncodedRecord> record = Encode(key, value);
    if (!record.ok()) return record.status();
    return producer.Append(record->view(), options);
  }
  absl::Status Send(Producer& producer, const Key& key, const Value& value,
                    SendCallback done = nullptr) const {
    const absl::StatusOr<EncodedRecord> record = Encode(key, value);
    if (!record.ok()) return record.status();
    return producer.Send(record->view(), std::move(done));
  }

  // The same, with a partition, headers or a timestamp:
  //
  //   orders.Append(producer, {.key = id, .value = order, .headers = {{"v", "2"}}});
  absl::StatusOr<Receipt> Append(Producer& producer, const NewRecord<Key, Value>& record) const {
    return Append<>(producer, record, {});
  }
  template <typename = void>  // So that a key and a value are preferred, if both could match.
  absl::StatusOr<Receipt> Append(Producer& producer, const NewRecord<Key, Value>& record,
                                 const AppendOptions& options) const {
    return WithEncoded(record,
                       [&](const Record& bytes) { return producer.Append(bytes, options); });
  }
  template <typename = void>
  absl::Status Send(Producer& producer, const NewRecord<Key, Value>& record,
                    SendCallback done = nullptr) const {
    return WithEncoded(record,
                       [&](const Record& bytes) { return producer.Send(bytes, std::move(done)); });
  }
  // Encodes the record, and adds it to `batch`.
  absl::Status AddTo(RecordBatch& batch, const NewRecord<Key, Value>& record) const {
    return WithEncoded(record, [&](const Record& bytes) {
      batch.Add(bytes);
      return absl::OkStatus();
    });
  }

 private:
  template <typename Use>
  auto WithEncoded(const NewRecord<Key, Value>& record, const Use& use) const
      -> decltype(use(Record())) {
    const absl::StatusOr<EncodedRecord> encoded = Encode(record.key, record.value);
    if (!encoded.ok()) return encoded.status();
    return use({name_, record.partition, encoded->key, encoded->value, record.headers,
                record.timestamp_ms});
  }

  std::string name_;
  Serde<Key> keys_;
  Serde<Value> values_;
};

}  // namespace inlog
