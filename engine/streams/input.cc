#include "streams/input.h"

#include "base/check.h"
#include "inlog/typed_topic.h"

namespace inlog::streams::internal {

Input::Input(TopicPartition name, size_t node, const NodeSpec& spec)
    : name_(std::move(name)),
      node_(node),
      keys_(*spec.source->keys),
      values_(*spec.source->values),
      timestamp_(spec.source->timestamp),
      is_table_(spec.source->table),
      passes_nulls_(is_table_ || spec.internal) {}

absl::Status Input::Throttle(Consumer& consumer, bool over_budget, bool for_good) {
  // The limit is this high because a pause makes librdkafka drop all that it has prefetched.
  constexpr size_t kPollsMax = 16;
  const bool pause = for_good || chunks_.size() >= (paused_ || over_budget ? 1 : kPollsMax);
  if (std::exchange(paused_, pause) == pause) return absl::OkStatus();
  return pause ? consumer.Pause(name_) : consumer.Resume(name_);
}

absl::StatusOr<Offset> Input::Position(Consumer& consumer) const {
  if (!empty()) return front().offset;
  // Prefer the consumer's position, which is also past any markers. It may be unavailable during a
  // failover.
  const absl::StatusOr<inlog::Position> position = consumer.GetPosition(name_);
  if (position.ok()) return position->offset;
  if (processed_end_) return *processed_end_;
  return position.status();
}

absl::Status Input::PutBack(Consumer& consumer) {
  if (!empty()) INLOG_RETURN_IF_ERROR(consumer.Seek(name_, front().offset));
  return consumer.Resume(name_);
}

const void* Input::Decode(const Codec& codec, NullableBytes bytes, const char* part) const {
  if (!bytes && passes_nulls_) return nullptr;
  try {
    return codec.decode(bytes);
  } catch (...) {
    Throw(inlog::internal::DecodeError(front(), part, CurrentError()));
  }
}

const Message& Input::Head() {
  if (head_) return *head_;
  const RecordView& record = front();
  Message message{Decode(keys_, record.key, "key"), Decode(values_, record.value, "value"),
                  record.timestamp_ms, &record.headers};
  if (timestamp_) message.timestamp_ms = timestamp_(record, message.value);
  CheckTimestamp(message.timestamp_ms);
  return head_.emplace(message);
}

int64_t Input::Time() {
  // The step that takes the record meets the failure again, and reports it.
  return head_ || Catch([&] { Head(); }).ok() ? head_->timestamp_ms : -1;
}

void Input::Pop() {
  INLOG_DCHECK(!empty());
  head_.reset();
  processed_end_ = front().offset + 1;
  std::span<const RecordView>& records = chunks_.front().records;
  records = records.subspan(1);
  if (records.empty()) chunks_.pop_front();
}

}  // namespace inlog::streams::internal
