// Two helpers that never leave a producer's transaction open by accident.
#pragma once

#include <cstdint>
#include <functional>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "inlog/consumer.h"
#include "inlog/producer.h"

namespace inlog {

// An open transaction. The destructor aborts it unless it was committed. Write records through the
// producer, which must outlive this object. Only one thread at a time may use this object.
class Transaction {
 public:
  // As Producer::BeginTransaction.
  static Result<Transaction> Begin(Producer& producer);
  static Result<Transaction> Begin(Producer& producer, Consumer& consumer);

  Transaction(Transaction&& other) noexcept : producer_(std::exchange(other.producer_, nullptr)) {}
  Transaction& operator=(Transaction&&) = delete;
  ~Transaction();

  // As Producer::CommitTransaction and AbortTransaction. Each ends the transaction whatever it
  // returns, so a second call fails with kMisuse. If Commit fails with MayBeWritten(status), the
  // transaction may have been committed.
  absl::Status Commit();
  absl::Status Abort();

 private:
  explicit Transaction(Producer& producer) : producer_(&producer) {}

  Producer* producer_;
};

// Writes the output for one input record through `producer`. It may run more than once for a
// record; only its writes through `producer` take effect exactly once.
using Transformer = std::function<absl::Status(const RecordView& record, Producer& producer)>;

// Consumes, transforms and produces exactly once, on the calling thread. The records of each poll
// are handled in one transaction, which also commits the consumer's offsets. `consumer` must have a
// group and be subscribed or assigned, and `producer` must have a transactional id.
//
// Returns the number of input records committed, once a poll finds no records within `idle_timeout`
// or the consumer is woken. A transaction that loses a partition to a rebalance is aborted, and the
// loop continues. Any other error, or an exception from `transform`, aborts the transaction and
// ends the call. The consumer is then rewound, so calling again is safe.
absl::StatusOr<int64_t> ConsumeTransformProduce(
    Consumer& consumer, Producer& producer, const Transformer& transform,
    absl::Duration idle_timeout = absl::InfiniteDuration());

}  // namespace inlog
