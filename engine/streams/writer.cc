#include "streams/writer.h"

namespace inlog::streams::internal {

absl::StatusOr<std::unique_ptr<Writer>> Writer::Open(Cluster& cluster,
                                                     const ApplicationOptions& options,
                                                     const std::string& transactional_id) {
  auto writer = std::make_unique<Writer>();
  // Nobody sees these records before the commit, which flushes, so they may wait for full batches.
  INLOG_ASSIGN_OR_RETURN(writer->transactional_,
                         cluster.NewProducer({.linger = absl::Milliseconds(100),
                                              .transactional_id = transactional_id,
                                              .transaction_timeout = options.transaction_timeout}));
  if (options.guarantee == Guarantee::kAtLeastOnce) {
    INLOG_ASSIGN_OR_RETURN(writer->plain_, cluster.NewProducer());
  }
  return writer;
}

absl::Status Writer::Begin() {
  INLOG_ASSIGN_OR_RETURN(Transaction begun, Transaction::Begin(*transactional_));
  transaction_.emplace(std::move(begun));
  return absl::OkStatus();
}

absl::Status Writer::Commit(Consumer& consumer, std::vector<CommittedOffset> offsets) {
  if (plain_ != nullptr) INLOG_RETURN_IF_ERROR(plain_->Flush());
  if (!transaction_) INLOG_RETURN_IF_ERROR(Begin());
  INLOG_RETURN_IF_ERROR(transactional_->AddOffsets(consumer, std::move(offsets)));
  const absl::Status committed = transaction_->Commit();
  transaction_.reset();
  return committed;
}

void StepOutput::Check(const Item& item) {
  const std::string_view topic = item.to->topic;
  const TopicLimits& limits = item.to->limits;
  const size_t bytes =
      inlog::internal::PayloadSize(item) + (limits.header_bytes * item.headers.size());
  if (bytes > limits.record_bytes) {
    Throw(Error(Reason::kRecordTooLarge,
                "a record for the topic %s has %d bytes, and its max.message.bytes is %d",
                Quote(topic), bytes, limits.record_bytes));
  }
  if (!item.key && limits.needs_keys) {
    Throw(Error(Reason::kInvalidArgument, "the topic %s is compacted, so a record needs a key",
                Quote(topic)));
  }
  if (item.timestamp_ms < limits.first_ms || item.timestamp_ms == INT64_MAX) {
    Throw(Error(Reason::kInvalidArgument, "the topic %s takes no timestamp of %d", Quote(topic),
                item.timestamp_ms));
  }
  if (limits.behind_ms == INT64_MAX && item.timestamp_ms - limits.ahead_ms <= last_wall_time_ms_)
    return;
  last_wall_time_ms_ = runtime_.WallTimeMs();
  const int64_t ahead_ms = item.timestamp_ms - last_wall_time_ms_;
  if (ahead_ms > limits.ahead_ms || -ahead_ms > limits.behind_ms) {
    Throw(Error(Reason::kInvalidArgument,
                "the timestamp %d is beyond the message.timestamp.%s.max.ms of the topic %s",
                item.timestamp_ms, ahead_ms > 0 ? "after" : "before", Quote(topic)));
  }
}

void StepOutput::Add(const Destination& to, Encoded key, Encoded value, std::vector<Header> headers,
                     int64_t timestamp_ms) {
  Item item{&to, std::move(key), std::move(value), std::move(headers), timestamp_ms};
  Check(item);
  items_.push_back(std::move(item));
}

absl::Status StepOutput::SendAll(Writer& writer) {
  for (Item& item : items_) {
    const Record record{.topic = item.to->topic,
                        .key = item.key,
                        .value = item.value,
                        .headers = std::move(item.headers),
                        .timestamp_ms = item.timestamp_ms};
    INLOG_RETURN_IF_ERROR(item.to->internal ? writer.Send(record) : writer.Output(record));
  }
  items_.clear();
  return absl::OkStatus();
}

}  // namespace inlog::streams::internal
