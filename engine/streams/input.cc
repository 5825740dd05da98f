#include "streams/input.h"

#include "base/check.h"
#include "inlog/typed_topic.h"

namespace inlog::streams::internal {

std::shared_ptr<const Records> InputContext::Hold(Records records) {
  size_t bytes = 0;
  for (const RecordView& record : records)
    bytes += sizeof(RecordView) + inlog::internal::PayloadSize(record);
  held_bytes += bytes;
  return {new Records(std::move(records)), [this, bytes](const Records* done) {
            INLOG_CHECK(held_bytes >= bytes);
            held_bytes -= bytes;
            delete done;
          }};
}

bool InputContext::over_budget() const {
  constexpr size_t kBudgetMin = size_t{8} << 20;
  return held_bytes > std::max(plan.options.cache_bytes / 2, kBudgetMin);
}

absl::StatusOr<Offset> InputContext::EndOf(const TopicPartition& partition) {
  if (uncommitted_reader == nullptr) {
    INLOG_ASSIGN_OR_RETURN(uncommitted_reader,
                           cluster.NewConsumer({.isolation = Isolation::kReadUncommitted}));
  }
  INLOG_ASSIGN_OR_RETURN(const OffsetRange log, uncommitted_reader->Offsets(partition));
  return log.end;
}

Input::Input(InputContext& context, TopicPartition name)
    : context_(context),
      name_(std::move(name)),
      node_(context.plan.InputOf(name_.topic).node),
      place_(context.plan.stages.places[node_]) {}

absl::Status Input::Throttle(bool for_good) {
  // The limit is this high because a pause makes librdkafka drop all that it has prefetched.
  constexpr size_t kRecordsMax = 32768;
  const bool must_read = MustRead();
  const bool is_full = waiting_records_ >= (paused_ || context_.over_budget() ? 1 : kRecordsMax);
  const bool pause = for_good || (is_full && !must_read);
  if (std::exchange(paused_, pause) == pause) return absl::OkStatus();
  return pause ? context_.consumer.Pause(name_) : context_.consumer.Resume(name_);
}

absl::StatusOr<Offset> Input::Position() const {
  if (const std::optional<Offset> first = FirstWaiting()) return *first;
  // Prefer the consumer's position, which is also past any markers. It may be unavailable during a
  // failover.
  const absl::StatusOr<inlog::Position> position = context_.consumer.GetPosition(name_);
  if (position.ok()) return position->offset;
  if (received_end_) return *received_end_;
  return position.status();
}

absl::Status Input::PutBack() {
  if (const std::optional<Offset> first = FirstWaiting())
    INLOG_RETURN_IF_ERROR(context_.consumer.Seek(name_, *first));
  return context_.consumer.Resume(name_);
}

Input::Decoder::Decoder(const NodeSpec& spec)
    : keys_(*spec.source->keys),
      values_(*spec.source->values),
      timestamp_(spec.source->timestamp),
      passes_nulls_(spec.source->table || spec.internal) {}

const void* Input::Decoder::Decode(const RecordView& record, const Codec& codec,
                                   const NullableBytes& bytes, const char* part) const {
  if (!bytes && passes_nulls_) return nullptr;
  try {
    return codec.decode(bytes);
  } catch (...) {
    Throw(inlog::internal::DecodeError(record, part, CurrentError()));
  }
}

const Message& Input::Decoder::Decode(const RecordView& record) {
  message_.key = Decode(record, keys_, record.key, "key");
  message_.value = Decode(record, values_, record.value, "value");
  message_.headers = &record.headers;
  message_.timestamp_ms = timestamp_ ? timestamp_(record, message_.value) : record.timestamp_ms;
  CheckTimestamp(message_.timestamp_ms);
  return message_;
}

}  // namespace inlog::streams::internal
