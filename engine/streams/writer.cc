#include "streams/writer.h"

#include <algorithm>

namespace inlog::streams::internal {
namespace {

// These limit the memory that a StepOutput keeps for later steps.
constexpr size_t kSpareItemsMax = 8;
constexpr size_t kSlackBytes = 4096;

}  // namespace

absl::StatusOr<std::unique_ptr<Writer>> Writer::Open(Cluster& cluster, const Plan& plan,
                                                     const std::string& transactional_id) {
  const ApplicationOptions& options = plan.options;
  size_t batch_bytes = ProducerOptions().batch_bytes;
  for (const auto& [topic, limits] : plan.outputs)
    batch_bytes = std::max(batch_bytes, limits.batch_bytes);
  auto writer = std::make_unique<Writer>();
  // Nobody sees these records before the commit, which flushes, so they may wait for full batches.
  INLOG_ASSIGN_OR_RETURN(writer->transactional_,
                         cluster.NewProducer({.batch_bytes = batch_bytes,
                                              .linger = absl::Milliseconds(100),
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

void StepOutput::Check(const Record& record, const TopicLimits& limits) {
  const std::string_view topic = record.topic;
  const int64_t timestamp_ms = record.timestamp_ms.value_or(0);
  const size_t bytes =
      inlog::internal::PayloadSize(record) + (limits.header_bytes * record.headers.size());
  if (bytes > limits.record_bytes) {
    Throw(Error(Reason::kRecordTooLarge,
                "a record for the topic %s has %d bytes, and its max.message.bytes is %d",
                Quote(topic), bytes, limits.record_bytes));
  }
  if (!record.key && limits.needs_keys) {
    Throw(Error(Reason::kInvalidArgument, "the topic %s is compacted, so a record needs a key",
                Quote(topic)));
  }
  if (timestamp_ms < limits.first_ms || timestamp_ms == INT64_MAX) {
    Throw(Error(Reason::kInvalidArgument, "the topic %s takes no timestamp of %d", Quote(topic),
                timestamp_ms));
  }
  if (limits.behind_ms == INT64_MAX && timestamp_ms - limits.ahead_ms <= last_wall_time_ms_) return;
  last_wall_time_ms_ = runtime_.WallTimeMs();
  const int64_t ahead_ms = timestamp_ms - last_wall_time_ms_;
  if (ahead_ms > limits.ahead_ms || -ahead_ms > limits.behind_ms) {
    Throw(Error(Reason::kInvalidArgument,
                "the timestamp %d is beyond the message.timestamp.%s.max.ms of the topic %s",
                timestamp_ms, ahead_ms > 0 ? "after" : "before", Quote(topic)));
  }
}

void StepOutput::Add(const Destination& to, const NullableBytes& key, const NullableBytes& value,
                     std::vector<Header>&& headers, int64_t timestamp_ms,
                     const std::optional<int32_t>& partition) {
  if (size_ == items_.size()) items_.emplace_back();
  Item& item = items_[size_];
  const size_t bytes = (key ? key->size() : 0) + (value ? value->size() : 0);
  if (item.bytes.size() <= bytes || item.bytes.size() > 4 * bytes + kSlackBytes)
    item.bytes = std::vector<char>(bytes + 1);
  char* next = item.bytes.data();
  const auto copy = [&](const NullableBytes& from, NullableBytes& into) {
    if (!from) return into.reset();
    next += into.emplace(next, from->copy(next, from->size())).size();
  };
  item.to = &to;
  item.record.topic = to.topic;
  item.record.partition = partition;
  copy(key, item.record.key);
  copy(value, item.record.value);
  item.record.headers = std::move(headers);
  item.record.timestamp_ms = timestamp_ms;
  Check(item.record, to.limits);
  ++size_;
}

void StepOutput::Clear() {
  size_ = 0;
  if (items_.size() > kSpareItemsMax) items_.resize(kSpareItemsMax);
}

absl::Status StepOutput::SendAll(Writer& writer) {
  for (const Item& item : std::span(items_).first(size_))
    INLOG_RETURN_IF_ERROR(item.to->internal ? writer.Send(item.record)
                                            : writer.Output(item.record));
  Clear();
  return absl::OkStatus();
}

}  // namespace inlog::streams::internal
