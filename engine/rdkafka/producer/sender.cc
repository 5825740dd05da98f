#include "rdkafka/producer/sender.h"

namespace inlog::internal::rdkafka {
namespace {

absl::Status NoSuchPartition(const Message& message) {
  return MakeError(
      Reason::kUnknownPartition,
      Formatted("%s has no partition %d", message.topic().name(), message.fields.partition));
}

Record RecordOf(const Message& message) {
  return {.topic = message.topic().name(),
          .partition = message.fields.partition,
          .key = message.key(),
          .value = message.value(),
          .headers = message.headers != nullptr ? message.headers->Views() : std::vector<Header>(),
          .timestamp_ms = std::max<int64_t>(message.timestamp_ms, -1)};
}

bool HaveOnePartition(const Messages& messages) {
  const rd_kafka_message_t& first = messages.front()->fields;
  return first.partition >= 0 && std::ranges::all_of(messages, [&](const Message::Owned& message) {
           return message->fields.rkt == first.rkt && message->fields.partition == first.partition;
         });
}

void ApplyResult(const absl::StatusOr<Receipt>& result, Message& message) {
  message.outcome = result.status();
  if (!result.ok()) return;
  message.fields.offset = result->offset;
  message.timestamp_ms = result->timestamp_ms;
}

Code ReportedCode(const absl::Status& outcome) {
  switch (ReasonOf(outcome)) {
    case Reason::kUnknownPartition:
      return RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION;
    case Reason::kInvalidArgument:
      return RD_KAFKA_RESP_ERR_INVALID_RECORD;
    case Reason::kTimedOut:
      return RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT;
    default:
      return CodeOf(outcome);
  }
}

}  // namespace

Sender::Sender(Client& client, Outbox& outbox, Transactions& transactions)
    : client_(client),
      outbox_(outbox),
      transactions_(transactions),
      is_idempotent_(client.settings().Boolean("enable.idempotence")),
      must_be_gapless_(client.settings().Boolean("enable.gapless.guarantee")),
      retries_max_(client.settings().Integer("retries")),
      propagation_max_(client.settings().Milliseconds("topic.metadata.propagation.max.ms")),
      refresh_nanos_(absl::ToInt64Nanoseconds(RefreshInterval(client, absl::Seconds(1)))),
      counts_traffic_(client.settings().Integer("statistics.interval.ms") != 0) {}

void Sender::Run() {
  while (std::optional<Outbox::Round> round = outbox_.NextRound()) {
    round_started_ = client_.scheduler().Now();
    described_.clear();
    if (round->is_retry) held_back_.clear();
    Write(round->messages);
    outbox_.EndRound(ReportFinished(std::move(round->messages)));
  }
  producers_.clear();
  cluster_.reset();
}

Messages Sender::ReportFinished(Messages messages) {
  // An application that polls can serve the first reports while the rest are being made.
  constexpr size_t kReportMessagesMax = 256;
  Messages finished;
  Messages retried;
  std::map<std::pair<Topic*, int32_t>, Topic::Traffic> traffic;
  const auto report = [&] {
    for (const auto& [place, sent] : std::exchange(traffic, {}))
      place.first->AddTraffic(place.second, sent);
    outbox_.Report(std::exchange(finished, {}));
  };
  for (size_t index = 0; index < messages.size(); ++index) {
    PrefetchAhead(messages, index);
    Message& message = *messages[index];
    if (const SendResult& result = results_[index]) ApplyResult(*result, message);
    const bool is_finished = Finish(message);
    const rd_kafka_message_t& fields = message.fields;
    if (is_finished && fields.err == kNoError && counts_traffic_)
      traffic[{&message.topic(), fields.partition}].Add(
          {1, static_cast<int64_t>(fields.len + fields.key_len)});
    (is_finished ? finished : retried).push_back(std::move(messages[index]));
    if (finished.size() == kReportMessagesMax) report();
  }
  report();
  return retried;
}

void Sender::Write(const Messages& messages) {
  const absl::StatusOr<std::shared_ptr<Cluster>> cluster = client_.connection().Get();
  const bool is_one_batch = HaveOnePartition(messages) && outbox_.FitOneBatch(messages);
  std::vector<Message*> batch;
  results_.assign(messages.size(), std::nullopt);
  for (size_t index = 0; index < messages.size(); ++index) {
    PrefetchAhead(messages, index);
    const Message::Owned& message = messages[index];
    if (!cluster.ok() || client_.has_fatal()) {
      HoldBack(*message, RD_KAFKA_PARTITION_UA, cluster.status());
    } else if (Route(*message, **cluster)) {
      // Route chooses the partition again if the topic has been replaced by a smaller one.
      const bool joins = is_one_batch && (batch.empty() || batch.front()->fields.partition ==
                                                               message->fields.partition);
      joins ? batch.push_back(message.get()) : Send(*message, *cluster, results_[index]);
    }
  }
  if (!batch.empty()) Append(batch, *cluster);
  // The callbacks have put the failures into `results_`.
  for (const auto& [codec, producer] : producers_) producer->Flush().IgnoreError();
  // A transaction's producer is found anew in each round, which also begins the transaction.
  if (transactions_.is_configured()) producers_.clear();
}

void Sender::HoldBack(Message& message, int32_t partition, const absl::Status& why) {
  message.outcome = why.ok() ? MakeError(Reason::kClosed, "the client has had a fatal error") : why;
  held_back_.try_emplace({&message.topic(), partition}, message.outcome);
}

absl::Status Sender::Describe(Topic& topic, Cluster& cluster) {
  if (!described_.insert(&topic).second && topic.partitions() != 0) return absl::OkStatus();
  const absl::Status found = topic.Describe(cluster, CreatorFor(client_)).status();
  if (ReasonOf(found) == Reason::kUnknownTopic) {
    missing_since_.try_emplace(&topic, round_started_);
  } else {
    missing_since_.erase(&topic);
  }
  if (ReasonOf(found) == Reason::kInvalidArgument) {
    const std::string why = Formatted("cannot create %s: %s", topic.name(), found.message());
    client_.log().Write(LOG_ERR, "TOPIC", why);
    return MakeError(Reason::kInvalidSetting, why);
  }
  return found;
}

bool Sender::Route(Message& message, Cluster& cluster) {
  Topic& topic = message.topic();
  int32_t& partition = message.fields.partition;
  const auto is_held_back = [&](int32_t where) {
    const auto found = held_back_.empty() ? held_back_.end() : held_back_.find({&topic, where});
    if (found != held_back_.end()) message.outcome = found->second;
    return found != held_back_.end();
  };
  if (is_held_back(RD_KAFKA_PARTITION_UA)) return false;
  if (topic.partitions() == 0 || partition >= topic.partitions() ||
      round_started_.nanos - topic.described_at().nanos > refresh_nanos_) {
    if (const absl::Status found = Describe(topic, cluster); !found.ok()) {
      HoldBack(message, RD_KAFKA_PARTITION_UA, found);
      return false;
    }
  }
  // Another thread may have found the topic deleted just now. Then the write fails.
  const int32_t partitions = std::max(1, topic.partitions());
  if (!message.is_placed && (partition < 0 || partition >= partitions))
    partition = topic.ChoosePartition(message, partitions);
  if (partition >= 0 && partition < partitions) return !is_held_back(partition);
  message.outcome = NoSuchPartition(message);
  return false;
}

absl::StatusOr<Producer*> Sender::ProducerFor(const Topic& topic,
                                              const std::shared_ptr<Cluster>& cluster) {
  if (cluster != cluster_) {
    producers_.clear();
    cluster_ = cluster;
  }
  // A transaction has one producer, and so one codec.
  const Compression codec =
      transactions_.is_configured() ? Compression::kNone : topic.options().compression;
  if (const auto found = producers_.find(codec); found != producers_.end())
    return found->second.get();
  ProducerOptions options = ProducerOptionsOf(client_);
  options.compression = codec;
  std::shared_ptr<Producer> producer;
  if (transactions_.is_configured()) {
    INLOG_ASSIGN_OR_RETURN(producer, transactions_.Use(cluster));
  } else {
    INLOG_ASSIGN_OR_RETURN(producer, cluster->NewProducer(options));
  }
  return (producers_[codec] = std::move(producer)).get();
}

void Sender::Send(Message& message, const std::shared_ptr<Cluster>& cluster, SendResult& result) {
  const absl::StatusOr<Producer*> producer = ProducerFor(message.topic(), cluster);
  if (!producer.ok()) return HoldBack(message, RD_KAFKA_PARTITION_UA, producer.status());
  ++message.attempts;
  message.outcome = absl::OkStatus();
  const absl::Status sent = (*producer)->Send(
      RecordOf(message), [&result](const absl::StatusOr<Receipt>& given) { result = given; });
  if (sent.ok()) return;
  message.outcome = sent;
  if (must_be_gapless_ || MayRetry(message)) HoldBack(message, message.fields.partition, sent);
}

void Sender::Append(const std::vector<Message*>& batch, const std::shared_ptr<Cluster>& cluster) {
  std::vector<Record> records;
  records.reserve(batch.size());
  for (const Message* message : batch) records.push_back(RecordOf(*message));
  const Topic& topic = batch.front()->topic();
  const absl::StatusOr<Producer*> producer = ProducerFor(topic, cluster);
  const absl::StatusOr<Receipt> receipt =
      producer.ok() ? (*producer)->AppendBatch(records) : producer.status();
  Offset offset = receipt.ok() ? receipt->offset : 0;
  for (Message* message : batch) {
    message->attempts += producer.ok() ? 1 : 0;
    message->outcome = receipt.status();
    if (!receipt.ok()) continue;
    message->fields.offset = offset++;
    if (topic.timestamp_type() == RD_KAFKA_TIMESTAMP_LOG_APPEND_TIME)
      message->timestamp_ms = receipt->timestamp_ms;
  }
}

bool Sender::MayRetry(const Message& message) const {
  const absl::Status& outcome = message.outcome;
  // The engine cannot recognize a record that it has stored before.
  if (client_.has_fatal() ||
      (is_idempotent_ &&
       (MayBeWritten(outcome) || message.status != RD_KAFKA_MSG_STATUS_NOT_PERSISTED)))
    return false;
  // A write that fails aborts its transaction.
  if (message.attempts > (transactions_.is_configured() ? 0 : retries_max_)) return false;
  if (ReasonOf(outcome) != Reason::kUnknownTopic) return IsTransient(outcome);
  const auto missing = missing_since_.find(&message.topic());
  return missing == missing_since_.end() || round_started_ - missing->second < propagation_max_;
}

bool Sender::Finish(Message& message) {
  Topic& topic = message.topic();
  const absl::Status& outcome = message.outcome;
  if (outcome.ok() && message.fields.offset >= 0) {
    message.timestamp_type = topic.timestamp_type();
    message.status = topic.options().wants_acknowledgement ? RD_KAFKA_MSG_STATUS_PERSISTED
                                                           : RD_KAFKA_MSG_STATUS_POSSIBLY_PERSISTED;
    return true;
  }
  // A killed engine runs no callbacks.
  if (outcome.ok()) {
    message.outcome =
        MakeError(Reason::kDisconnected, "the engine died while the message was written");
    message.status = RD_KAFKA_MSG_STATUS_POSSIBLY_PERSISTED;
  }
  if (MayBeWritten(outcome)) message.status = RD_KAFKA_MSG_STATUS_POSSIBLY_PERSISTED;
  if (ReasonOf(outcome) == Reason::kUnknownTopic) topic.Forget();
  const bool may_retry = MayRetry(message);
  if (may_retry && round_started_ - message.produced_at < topic.options().message_timeout) {
    HoldBack(message, message.fields.partition, outcome);
    return false;
  }
  message.fields.err = may_retry ? RD_KAFKA_RESP_ERR__MSG_TIMED_OUT : ReportedCode(outcome);
  if (client_.has_fatal() && message.status == RD_KAFKA_MSG_STATUS_NOT_PERSISTED)
    message.fields.err = RD_KAFKA_RESP_ERR__PURGE_QUEUE;
  if (must_be_gapless_) {
    client_.RaiseFatal(RD_KAFKA_RESP_ERR__GAPLESS_GUARANTEE,
                       Formatted("a message for %s has failed, so later ones would leave a gap: %s",
                                 topic.name(), outcome.message()));
  }
  transactions_.NoteFailure({message.fields.err, std::string(outcome.message())});
  return true;
}

}  // namespace inlog::internal::rdkafka
