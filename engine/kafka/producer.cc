#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "client/contract.h"
#include "client/guards/guarded_producer.h"
#include "format/record_encoder.h"
#include "kafka/handles.h"
#include "kafka/router.h"
#include "kafka/settings.h"
#include "kafka/transaction_manager.h"

namespace inlog::internal::kafka {
namespace {

// librdkafka's limits on one batch.
constexpr size_t kRequestBytesMax = 1'000'000'000;
constexpr size_t kBatchRecordsMax = 1'000'000;

Settings DefaultsFor(const ProducerOptions& options, absl::Duration call_timeout) {
  const bool transactional = !options.transactional_id.empty();
  const absl::Duration timeout =
      transactional ? std::min(options.delivery_timeout, options.transaction_timeout)
                    : options.delivery_timeout;
  Settings settings{{"acks", options.acks == Acks::kAll ? "all" : "1"},
                    {"enable.idempotence", options.acks == Acks::kAll ? "true" : "false"},
                    {"max.in.flight", "5"},
                    {"compression.codec", kCodecNames.at(static_cast<size_t>(options.compression))},
                    {"linger.ms", absl::StrCat(absl::ToDoubleMilliseconds(options.linger))},
                    {"batch.size", absl::StrCat(options.batch_bytes)},
                    {"batch.num.messages", absl::StrCat(kBatchRecordsMax)},
                    {"message.max.bytes", absl::StrCat(kRequestBytesMax)},
                    {"message.timeout.ms", absl::StrCat(std::max(Milliseconds(timeout), 1))},
                    {"queue.buffering.max.kbytes",
                     absl::StrCat(std::min<size_t>((options.buffer_bytes >> 10) + 1, INT32_MAX))},
                    // Each message takes about 128 bytes of memory, in addition to its own bytes.
                    {"queue.buffering.max.messages",
                     absl::StrCat(std::min<size_t>((options.buffer_bytes / 128) + 1, INT32_MAX))},
                    {"retry.backoff.ms", "20"}};
  if (!transactional) return settings;
  settings["transactional.id"] = options.transactional_id;
  // 15 minutes is Kafka's default limit on the timeout.
  const absl::Duration transaction_timeout = options.transaction_timeout == absl::InfiniteDuration()
                                                 ? absl::Minutes(15)
                                                 : options.transaction_timeout;
  settings["transaction.timeout.ms"] = absl::StrCat(Milliseconds(transaction_timeout));
  // librdkafka waits this long for the coordinator to take a transaction's offsets, whatever
  // timeout the call has.
  settings["socket.timeout.ms"] = absl::StrCat(Milliseconds(
      std::clamp(std::min(call_timeout, transaction_timeout), absl::Seconds(1), absl::Minutes(5))));
  return settings;
}

ClientSetup SetupFor(const ProducerOptions& options, const Connection& connection) {
  const Settings& given = connection.settings();
  ClientSetup setup{.defaults = DefaultsFor(options, connection.timeout())};
  // librdkafka derives this from the transaction's timeout, and refuses a pair that does not fit.
  if (given.contains("transaction.timeout.ms")) setup.defaults.erase("socket.timeout.ms");
  // Without idempotence, a retry could reorder the requests that are in flight.
  bool idempotent = options.acks == Acks::kAll;
  if (const auto text = FindSetting(given, {"enable.idempotence"}); text && idempotent)
    idempotent = absl::SimpleAtob(*text, &idempotent) && idempotent;
  if (!idempotent) setup.fixed["max.in.flight"] = "1";
  return setup;
}

// For a client that sends nothing until it is flushed, and then sends all as one batch. No setting
// of the application may split that batch.
ClientSetup SetupForWholeBatches(ProducerOptions options, const Connection& connection) {
  int64_t given_ms = 0;
  const auto given =
      FindSetting(connection.settings(), {"message.timeout.ms", "delivery.timeout.ms"});
  if (given && absl::SimpleAtoi(*given, &given_ms) && given_ms > 0)
    options.delivery_timeout = absl::Milliseconds(given_ms);
  options.linger = std::min(options.delivery_timeout / 2, absl::Minutes(1));
  options.batch_bytes = options.buffer_bytes = kRequestBytesMax;
  ClientSetup setup = SetupFor(options, connection);
  for (const char* name : {"linger.ms", "batch.size", "batch.num.messages", "message.max.bytes",
                           "queue.buffering.max.kbytes", "queue.buffering.max.messages"})
    setup.fixed.insert(setup.defaults.extract(name));
  return setup;
}

// Producer, on Kafka, inside a GuardedProducer. A Router chooses the partitions, and a
// MessageSender writes the records.
class KafkaProducer {
 public:
  KafkaProducer(const ProducerOptions& options, std::shared_ptr<Connection> connection,
                std::shared_ptr<MessageSender> sender)
      : connection_(std::move(connection)),
        options_(options),
        sender_(std::move(sender)),
        router_(*connection_, *sender_, options.partitioner) {
    if (!options.transactional_id.empty())
      transaction_manager_ = std::make_shared<TransactionManager>(connection_, sender_);
  }

  ~KafkaProducer() {
    sender_->Close();
    if (batches_ != nullptr) batches_->Close();
  }

  TransactionManager* transactions() { return transaction_manager_.get(); }

  absl::Status Close() {
    if (connection_->on_callback_thread()) return Misuse(kCloseInCallback);
    EndWrites();
    return AwaitCallbacks();
  }

  void Abandon() {
    EndWrites();
    const absl::Status unheard = sender_->TakeUnheardFailure();
    // A transaction reports its own failure.
    if (!unheard.ok() && !transaction_manager_)
      connection_->reporter().Report(UnheardFailure(unheard));
    AwaitCallbacks().IgnoreError();
  }

  absl::StatusOr<Receipt> AppendBatch(std::span<const Record> records,
                                      const AppendOptions& options) {
    if (closed_) return ProducerClosed();
    if (transaction_manager_) INLOG_RETURN_IF_ERROR(transaction_manager_->Admit());
    absl::StatusOr<Receipt> receipt = Write(records, options);
    if (transaction_manager_ && !receipt.ok())
      transaction_manager_->NoteFailedWrite(receipt.status());
    return receipt;
  }

  absl::Status Send(const Record& record, SendCallback done) {
    if (closed_) return ProducerClosed();
    if (transaction_manager_) INLOG_RETURN_IF_ERROR(transaction_manager_->Admit());
    const absl::StatusOr<MessageSender::Target> target = Route({&record, 1});
    absl::Status sent =
        target.ok() ? sender_->Send(*target, record, std::move(done)) : target.status();
    if (transaction_manager_ && !sent.ok()) transaction_manager_->NoteFailedWrite(sent);
    return sent;
  }

  absl::Status Flush(absl::Duration timeout) { return sender_->Flush(timeout); }
  absl::Status FlushAsync(DoneCallback done) {
    return closed_ ? ProducerClosed() : sender_->FlushAsync(std::move(done));
  }

 private:
  void EndWrites() {
    closed_ = true;
    if (transaction_manager_) transaction_manager_->Close();
    sender_->AwaitIdle(absl::InfiniteDuration()).IgnoreError();
  }

  // Flushes, and also waits for the callbacks of FlushAsync and CommitTransactionAsync.
  absl::Status AwaitCallbacks() {
    const absl::Status flushed = sender_->Flush(absl::InfiniteDuration());
    sender_->callbacks().AwaitIdle();
    return flushed;
  }

  absl::StatusOr<MessageSender::Target> Route(std::span<const Record> records) {
    // A record that is larger than the buffer would wait for room for ever.
    for (const Record& record : records) {
      if (record.value && record.value->size() > options_.buffer_bytes)
        return Error(Reason::kRecordTooLarge,
                     "a value of %d bytes is larger than the producer's buffer_bytes of %d",
                     record.value->size(), options_.buffer_bytes);
    }
    return router_.Route(records);
  }

  absl::StatusOr<Receipt> Write(std::span<const Record> records, const AppendOptions& options) {
    if (options.expected_end)
      return Unsupported("a conditional append (AppendOptions::expected_end)");
    if (options.expected_key_offset)
      return Unsupported("a conditional append (AppendOptions::expected_key_offset)");
    INLOG_ASSIGN_OR_RETURN(const MessageSender::Target target, Route(records));
    // A transaction already makes the records atomic, so they need not be one batch.
    if (records.size() == 1 || transaction_manager_)
      return sender_->Append(target, records, options.timeout);

    if (records.size() > kBatchRecordsMax || MeasureBatch(records, 0).size > kRequestBytesMax / 2)
      return Error(Reason::kRecordTooLarge,
                   "a batch for Kafka may have up to %d records and %d bytes", kBatchRecordsMax,
                   kRequestBytesMax / 2);
    INLOG_RETURN_IF_ERROR(sender_->AwaitIdle(options.timeout));
    INLOG_ASSIGN_OR_RETURN(const Mutex::Guard turn, batching_.Lock());
    if (batches_ == nullptr) {
      INLOG_ASSIGN_OR_RETURN(
          batches_,
          MessageSender::Open(connection_, options_, SetupForWholeBatches(options_, *connection_)));
    }
    // The records of an earlier call that timed out must not share a batch with these.
    INLOG_RETURN_IF_ERROR(batches_->AwaitIdle(options.timeout));
    const bool refresh =
        target.partition > std::exchange(partition_max_[target.topic],
                                         std::max(partition_max_[target.topic], target.partition));
    return batches_->Append(
        {batches_->Topic(std::string(records.front().topic), refresh), target.partition}, records,
        options.timeout);
  }

  const std::shared_ptr<Connection> connection_;
  const ProducerOptions options_;
  const std::shared_ptr<MessageSender> sender_;
  Router router_;
  // Null without a transactional id.
  std::shared_ptr<TransactionManager> transaction_manager_;
  std::atomic<bool> closed_{false};

  // Kafka stores a batch whole or not at all. The client `batches_` sends nothing until it is
  // flushed, so the records of one call become one batch.
  Mutex batching_{connection_->scheduler(), "another thread's batch"};
  std::shared_ptr<MessageSender> batches_;
  std::map<const rd_kafka_topic_t*, int32_t> partition_max_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Producer>> MakeProducer(
    const std::shared_ptr<Connection>& connection, const ProducerOptions& options) {
  INLOG_RETURN_IF_ERROR(CheckProducerOptions(options));
  INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<MessageSender> sender,
                         MessageSender::Open(connection, options, SetupFor(options, *connection)));
  auto producer = MakeHandle<GuardedProducer<KafkaProducer>>(connection->NewGuard(), options,
                                                             connection, sender);
  if (options.transactional_id.empty()) return producer;
  const RdError error(rd_kafka_init_transactions(sender->client(), connection->timeout_ms()));
  INLOG_RETURN_IF_ERROR(connection->Explain(ToStatus(error.get(), "claim the transactional id")));
  return producer;
}

}  // namespace inlog::internal::kafka
