#include "rdkafka/consumer/fetched.h"

namespace inlog::internal::rdkafka {
namespace {

class RecordRun final : public Fetched {
 public:
  RecordRun(ConsumedPartition& partition, uint64_t version, std::shared_ptr<const Records> records,
            std::span<const RecordView> views)
      : partition_(partition), version_(version), records_(std::move(records)), rest_(views) {
    for (const RecordView& view : views)
      bytes_ += view.key.value_or("").size() + view.value.value_or("").size();
  }

  size_t size() const override { return rest_.size(); }
  size_t bytes() const override { return bytes_; }
  bool is_outdated() const override { return partition_.version != version_; }

  // The bytes are copied because the application may write to them, and they may be the log itself.
  Message::Owned Take() override {
    const RecordView& record = rest_.front();
    rest_ = rest_.subspan(1);
    Message::Owned message =
        Message::Make(&partition_.topic, record.partition, record.key, record.value);
    message->fields.offset = record.offset;
    message->timestamp_ms = record.timestamp_ms;
    message->timestamp_type = partition_.topic.timestamp_type();
    if (!record.headers.empty()) message->headers = new Headers(record.headers);
    message->source = &partition_;
    message->version = version_;
    message->next_offset = record.offset + 1;
    message->leader_epoch = record.leader_epoch;
    return message;
  }

 private:
  ConsumedPartition& partition_;
  const uint64_t version_;
  const std::shared_ptr<const Records> records_;
  std::span<const RecordView> rest_;
  size_t bytes_ = 0;
};

class Notice final : public Fetched {
 public:
  explicit Notice(Message::Owned message) : message_(std::move(message)) {}

  size_t size() const override { return message_ != nullptr ? 1 : 0; }
  size_t bytes() const override { return 0; }
  bool is_outdated() const override { return message_->source->version != message_->version; }
  Message::Owned Take() override { return std::move(message_); }

 private:
  Message::Owned message_;
};

}  // namespace

std::unique_ptr<Fetched> FetchedRecords(ConsumedPartition& partition, uint64_t version,
                                        std::shared_ptr<const Records> records,
                                        std::span<const RecordView> views) {
  return std::make_unique<RecordRun>(partition, version, std::move(records), views);
}

std::unique_ptr<Fetched> FetchedNotice(ConsumedPartition& partition, uint64_t version,
                                       Offset offset, const Failure& failure) {
  Message::Owned message =
      Message::MakeError(&partition.topic, partition.name.partition, offset, failure);
  message->source = &partition;
  message->version = version;
  message->is_hidden = !failure.failed();
  if (!failure.failed() || failure.code == RD_KAFKA_RESP_ERR__PARTITION_EOF)
    message->next_offset = offset;
  return std::make_unique<Notice>(std::move(message));
}

}  // namespace inlog::internal::rdkafka
