// A topic's name together with the types of its keys and values.
#pragma once

#include <string>
#include <string_view>
#include <utility>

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

struct EncodedRecord {
  std::string topic{};
  Encoded key{};
  Encoded value{};

  // The result points into this object, which must outlive it. Use it to set a partition, headers
  // or a timestamp, or to build a batch.
  Record view() const& { return {.topic = topic, .key = key, .value = value}; }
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

 private:
  std::string name_;
  Serde<Key> keys_;
  Serde<Value> values_;
};

}  // namespace inlog
