#pragma once

#include <memory>
#include <span>

#include "rdkafka/errors.h"
#include "rdkafka/headers.h"

namespace inlog::internal::rdkafka {

struct ConsumedPartition;
class Topic;

// An rd_kafka_message_t and its hidden part, in one allocation with the copied key and value. The
// hidden part is found by address, because the field `_private` belongs to the application.
struct Message {
  struct Deleter {
    void operator()(Message* message) const;
  };
  using Owned = std::unique_ptr<Message, Deleter>;

  // With `copy_value` false, the message points to the caller's value.
  static Owned Make(Topic* topic, int32_t partition, NullableBytes key, NullableBytes value,
                    bool copy_value = true);
  // A consumer's error, whose text is the payload. `topic` may be null.
  static Owned MakeError(Topic* topic, int32_t partition, Offset offset, const Failure& failure);
  static Message& Of(const rd_kafka_message_t* fields) {
    return *reinterpret_cast<Message*>(const_cast<rd_kafka_message_t*>(fields));
  }

  Topic& topic() const;
  NullableBytes key() const { return Bytes(fields.key, fields.key_len); }
  NullableBytes value() const { return Bytes(fields.payload, fields.len); }
  static NullableBytes Bytes(const void* start, size_t size) {
    if (start == nullptr) return std::nullopt;
    return std::string_view(static_cast<const char*>(start), size);
  }

  rd_kafka_message_t fields{};
  // Owned. A plain pointer keeps the layout standard, which Of relies on.
  Headers* headers = nullptr;
  int64_t timestamp_ms = -1;
  rd_kafka_timestamp_type_t timestamp_type = RD_KAFKA_TIMESTAMP_NOT_AVAILABLE;
  rd_kafka_msg_status_t status = RD_KAFKA_MSG_STATUS_NOT_PERSISTED;

  // For a message that the application produced.
  bool is_produced = false;
  bool frees_payload = false;
  // The application named the partition, so it must not be chosen again.
  bool is_placed = false;
  int32_t attempts = 0;
  Instant produced_at{};
  Instant finished_at{};
  absl::Status outcome{};

  // For a fetched message: where it came from, and what handing it over does to the position.
  ConsumedPartition* source = nullptr;
  uint64_t version = 0;
  Offset next_offset = -1;
  LeaderEpoch leader_epoch = kNoEpoch;
  // It only moves the position, and the application never sees it.
  bool is_hidden = false;
};

// For a loop that is at `index`. Produced messages pass from thread to thread, so without this the
// loop would wait for memory at each one.
inline void PrefetchAhead(std::span<const Message::Owned> messages, size_t index) {
  constexpr size_t kDistance = 8;
  constexpr size_t kLineBytes = 64;
  if (index + kDistance >= messages.size()) return;
  const auto* const start = reinterpret_cast<const char*>(messages[index + kDistance].get());
  for (size_t offset = 0; offset < sizeof(Message) + kLineBytes; offset += kLineBytes)
    __builtin_prefetch(start + offset);
}

}  // namespace inlog::internal::rdkafka
