#include "kafka/feed.h"

#include <algorithm>

#include "format/wire.h"

namespace inlog::internal::kafka {

size_t Feed::Receive(const rd_kafka_message_t& message, rd_kafka_t* client) {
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
    for (size_t size = 0; rd_kafka_header_get_all(list, count, &key, &value, &size) == 0; ++count)
      headers.Bytes(key).Bytes(value == nullptr
                                   ? NullableBytes()
                                   : std::string_view(static_cast<const char*>(value), size));
  }
  const size_t size = message.key_len + message.len + headers.str().size();
  if (chunk_ == nullptr || chunk_->bytes.size() + size > chunk_->bytes.capacity()) {
    const size_t doubled =
        chunk_ == nullptr ? 1024 : std::min(2 * chunk_->bytes.size(), size_t{64} << 10);
    chunk_ = std::make_shared<Chunk>(Chunk{name_.topic});
    chunk_->bytes.reserve(std::max(size, doubled));
  }
  const RecordView view{.topic = chunk_->topic,
                        .partition = name_.partition,
                        .offset = message.offset,
                        .timestamp_ms = rd_kafka_message_timestamp(&message, nullptr),
                        .key = Keep(message.key, message.key_len),
                        .value = Keep(message.payload, message.len),
                        .headers = {*Keep(headers.str().data(), headers.str().size()), count},
                        .topic_id = &chunk_->topic_id};
  arrived_.push_back({view, size, chunk_});
  return size;
}

NullableBytes Feed::Keep(const void* data, size_t size) {
  if (data == nullptr) return std::nullopt;
  std::string& bytes = chunk_->bytes;
  return std::string_view(bytes.append(static_cast<const char*>(data), size))
      .substr(bytes.size() - size);
}

// Out of range, librdkafka goes to the start without a word. Other gaps are markers or compaction.
void Feed::NoteJump(Offset offset, rd_kafka_t* client) {
  Offset start = 0;
  Offset end = 0;
  rd_kafka_get_watermark_offsets(client, name_.topic.c_str(), name_.partition, &start, &end);
  if (!notice_.ok() || (offset > next_ && start <= next_)) return;
  before_notice_ = arrived_.size();
  const OffsetRange lost =
      offset > next_ ? OffsetRange{next_, std::min(start, offset)} : OffsetRange{offset, next_};
  notice_ = WithUnreadableRange(
      offset > next_ ? Error(Reason::kOffsetOutOfRange,
                             "%s: offsets %d to %d were deleted before they were read",
                             name_.ToString(), lost.start, lost.end - 1)
                     : Error(Reason::kStalePosition,
                             "%s no longer reaches offset %d, and is read again from %d",
                             name_.ToString(), next_, offset),
      name_, lost);
}

absl::Status Feed::Read(Delivery& delivery) {
  if (!position_) {
    if (!delivery.views.empty()) return absl::OkStatus();
    return WithPartition(
        Error(Reason::kNoCommittedOffset, "%s has no committed offset to start from; seek first",
              name_.ToString()),
        name_);
  }
  for (; !arrived_.empty() && !delivery.full() && (notice_.ok() || before_notice_ > 0);
       arrived_.pop_front()) {
    Arrival& arrival = arrived_.front();
    delivery.views.push_back(arrival.view);
    if (delivery.owners.empty() || delivery.owners.back() != arrival.chunk)
      delivery.owners.push_back(std::move(arrival.chunk));
    --delivery.records_left;
    delivery.bytes_left -= static_cast<int64_t>(arrival.size);
    position_ = delivered_end_ = arrival.view.offset + 1;
    --before_notice_;
  }
  absl::Status notice = delivery.views.empty() ? std::exchange(notice_, {}) : absl::OkStatus();
  if (notice_.ok()) position_ = arrived_.empty() ? next_ : arrived_.front().view.offset;
  return notice;
}

void Feed::MoveTo(Offset offset) {
  if (!HasUncommitted() || offset <= *anchor_) {
    anchor_ = offset;
    delivered_end_ = 0;
  }
  position_ = next_ = offset;
  arrived_.clear();
  notice_ = absl::OkStatus();
}

}  // namespace inlog::internal::kafka
