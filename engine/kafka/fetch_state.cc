#include "kafka/fetch_state.h"

#include <algorithm>
#include <span>

#include "client/contract.h"
#include "format/wire.h"

namespace inlog::internal::kafka {
namespace {

// librdkafka gives a header's key as a C string, but finds a header only by its whole key.
bool IsWholeKey(const rd_kafka_headers_t* headers, const char* key, const void* value) {
  const void* found = nullptr;
  size_t size = 0;
  for (size_t i = 0; rd_kafka_header_get(headers, i, key, &found, &size) == 0; ++i) {
    if (found == value) return true;
  }
  return false;
}

}  // namespace

size_t PartitionFetchState::Receive(const rd_kafka_message_t& message, rd_kafka_t* client) {
  if (!position_) return 0;
  if (message.offset != next_) [[unlikely]]
    NoteJump(message.offset, client);
  next_ = message.offset;
  if (message.err != RD_KAFKA_RESP_ERR_NO_ERROR) {
    if (!HasNews()) position_ = next_;
    return 0;
  }
  ++next_;

  WireWriter headers;
  uint32_t count = 0;
  if (rd_kafka_headers_t* list = nullptr; rd_kafka_message_headers(&message, &list) == 0) {
    const char* key = nullptr;
    const void* value = nullptr;
    bool whole = true;
    for (size_t size = 0; rd_kafka_header_get_all(list, count, &key, &value, &size) == 0; ++count) {
      const std::string_view name = key;
      // The value usually lies right behind the key, and then no search is needed.
      whole &= value == key + name.size() + 1 || IsWholeKey(list, key, value);
      headers.Bytes(name).Bytes(value == nullptr
                                    ? NullableBytes()
                                    : std::string_view(static_cast<const char*>(value), size));
    }
    if (!whole) [[unlikely]] {
      notices_.push_back(
          {WithPartition(Error(Reason::kUnsupported,
                               "the record at offset %d of %s has a header whose key "
                               "has a zero byte, and librdkafka cuts the key there",
                               message.offset, name_.ToString()),
                         name_),
           received_});
    }
  }
  ++received_;
  const size_t size = message.key_len + message.len + headers.str().size();
  Chunk& chunk = ChunkFor(size);
  RecordView& view = arrived_.emplace_back();
  view.topic = chunk.topic;
  view.partition = name_.partition;
  view.offset = message.offset;
  view.timestamp_ms = rd_kafka_message_timestamp(&message, nullptr);
  view.key = chunk.Keep(message.key, message.key_len);
  view.value = chunk.Keep(message.payload, message.len);
  if (count > 0) view.headers = {*chunk.Keep(headers.str().data(), headers.str().size()), count};
  view.topic_id = &chunk.topic_id;
  return size;
}

PartitionFetchState::Chunk& PartitionFetchState::ChunkFor(size_t size) {
  const std::string* const last = chunks_.empty() ? nullptr : &chunks_.back()->bytes;
  if (last != nullptr && last->size() + size <= last->capacity()) return *chunks_.back();
  const size_t doubled = last == nullptr ? 1024 : std::min(2 * last->size(), size_t{64} << 10);
  Chunk& chunk = *chunks_.emplace_back(std::make_shared<Chunk>(Chunk{name_.topic}));
  chunk.bytes.reserve(std::max(size, doubled));
  return chunk;
}

NullableBytes PartitionFetchState::Chunk::Keep(const void* data, size_t size) {
  if (data == nullptr) return std::nullopt;
  const char* const kept = bytes.data() + bytes.size();
  bytes.append(static_cast<const char*>(data), size);
  return std::string_view(kept, size);
}

void PartitionFetchState::ForgetArrived() {
  arrived_.clear();
  taken_ = 0;
  if (!chunks_.empty()) chunks_.erase(chunks_.begin(), chunks_.end() - 1);
}

// When the position is out of range, librdkafka silently moves to the start of the log. Any other
// gap in the offsets comes from markers or compaction, and is not reported.
void PartitionFetchState::NoteJump(Offset offset, rd_kafka_t* client) {
  Offset start = 0;
  Offset end = 0;
  rd_kafka_get_watermark_offsets(client, name_.topic.c_str(), name_.partition, &start, &end);
  if (offset < next_) {
    const absl::Status stale =
        Error(Reason::kStalePosition, "%s no longer reaches offset %d, and is read again from %d",
              name_.ToString(), next_, offset);
    notices_.push_back({WithUnreadableRange(stale, name_, {offset, next_}), received_});
  } else if (start > next_) {
    notices_.push_back({DeletedUnread(name_, {next_, std::min(start, offset)}), received_});
  }
}

absl::Status PartitionFetchState::Read(Delivery& delivery) {
  if (!position_) {
    if (!delivery.views.empty()) return absl::OkStatus();
    return WithPartition(NowhereToStart(name_), name_);
  }
  std::span<const RecordView> ready = std::span(arrived_).subspan(taken_);
  // The number, counted as `received_` is, of the next record to deliver.
  const auto first_ready = [&] { return received_ - (arrived_.size() - taken_); };
  if (!notices_.empty()) ready = ready.first(notices_.front().after - first_ready());
  size_t count = 0;
  for (; count < ready.size() && !delivery.full(); ++count) {
    --delivery.records_left;
    delivery.bytes_left -= static_cast<int64_t>(PayloadSize(ready[count]));
  }
  if (count > 0) {
    ready = ready.first(count);
    delivery.views.insert(delivery.views.end(), ready.begin(), ready.end());
    delivery.owners.insert(delivery.owners.end(), chunks_.begin(), chunks_.end());
    position_ = delivered_end_ = ready.back().offset + 1;
    taken_ += count;
  }
  if (taken_ == arrived_.size()) ForgetArrived();
  const auto notice_is_next = [&] {
    return !notices_.empty() && notices_.front().after == first_ready();
  };
  absl::Status notice;
  if (delivery.views.empty() && notice_is_next()) {
    notice = std::move(notices_.front().status);
    notices_.pop_front();
  }
  if (!notice_is_next()) position_ = arrived_.empty() ? next_ : arrived_[taken_].offset;
  return notice;
}

void PartitionFetchState::MoveTo(Offset offset) {
  if (!HasUncommitted() || offset <= *rewind_position_) {
    rewind_position_ = offset;
    delivered_end_ = 0;
  }
  position_ = next_ = offset;
  ForgetArrived();
  received_ = 0;
  notices_.clear();
}

}  // namespace inlog::internal::kafka
