// Uses only the public interfaces, so that it works with any Cluster.
#include "inlog/transaction.h"

#include <map>

#include "base/errors.h"

namespace inlog {
namespace {

absl::Status Ended() {
  return MakeError(Reason::kMisuse, "this transaction has ended; begin another");
}

void Unpoll(const Records& records, Consumer& consumer) {
  std::map<TopicPartition, Offset> firsts;
  for (const RecordView& record : records) firsts.emplace(record.topic_partition(), record.offset);
  for (const auto& [partition, offset] : firsts) consumer.Seek(partition, offset).IgnoreError();
}

absl::Status TransformAll(const Records& records, Consumer& consumer, Producer& producer,
                          const Transformer& transform) {
  absl::StatusOr<Transaction> begun = Transaction::Begin(producer, consumer);
  // A Begin that is refused as misuse changes nothing, so it has not rewound the consumer.
  if (ReasonOf(begun.status()) == Reason::kMisuse) Unpoll(records, consumer);
  INLOG_ASSIGN_OR_RETURN(Transaction transaction, std::move(begun));
  for (const RecordView& record : records) INLOG_RETURN_IF_ERROR(transform(record, producer));
  return transaction.Commit();
}

}  // namespace

Result<Transaction> Transaction::Begin(Producer& producer) {
  INLOG_RETURN_IF_ERROR(producer.BeginTransaction());
  return Transaction(producer);
}

Result<Transaction> Transaction::Begin(Producer& producer, Consumer& consumer) {
  INLOG_RETURN_IF_ERROR(producer.BeginTransaction(consumer));
  return Transaction(producer);
}

Transaction::~Transaction() {
  if (producer_ != nullptr) Abort().IgnoreError();
}

absl::Status Transaction::Commit() {
  if (producer_ == nullptr) return Ended();
  const absl::Status committed = producer_->CommitTransaction();
  // If only the answer was lost, a second call returns the real outcome.
  const absl::Status outcome = MayBeWritten(committed) ? producer_->CommitTransaction() : committed;
  Producer& producer = *std::exchange(producer_, nullptr);
  if (outcome.ok()) return outcome;
  // An abort succeeds only if the transaction will never be visible, which ends any doubt.
  const bool aborted = producer.AbortTransaction().ok();
  // After any other error, such as a closed producer, the first answer still stands.
  const Reason reason = ReasonOf(outcome);
  const bool ended = aborted || reason == Reason::kFenced || reason == Reason::kTransactionAborted;
  if (ended && !MayBeWritten(outcome)) return outcome;
  return aborted ? internal::WithMayBeWritten(committed, false) : committed;
}

absl::Status Transaction::Abort() {
  return producer_ == nullptr ? Ended() : std::exchange(producer_, nullptr)->AbortTransaction();
}

absl::StatusOr<int64_t> ConsumeTransformProduce(Consumer& consumer, Producer& producer,
                                                const Transformer& transform,
                                                absl::Duration idle_timeout) {
  for (int64_t committed = 0;;) {
    INLOG_ASSIGN_OR_RETURN(const Records records, consumer.Poll(idle_timeout));
    if (records.empty()) return committed;
    const absl::Status transformed = TransformAll(records, consumer, producer, transform);
    if (transformed.ok()) committed += std::ssize(records);
    if (ReasonOf(transformed) != Reason::kNotAssigned) INLOG_RETURN_IF_ERROR(transformed);
  }
}

}  // namespace inlog
