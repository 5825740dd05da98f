// Two ways to use a producer's transactions that cannot be left half done.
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

// An open transaction, which is aborted when this is destroyed unless it was committed. Records are
// written through the producer, which must outlive it.
class Transaction {
 public:
  // As Producer::BeginTransaction.
  static absl::StatusOr<Transaction> Begin(Producer& producer);
  static absl::StatusOr<Transaction> Begin(Producer& producer, Consumer& consumer);

  Transaction(Transaction&& other) noexcept : producer_(std::exchange(other.producer_, nullptr)) {}
  Transaction& operator=(Transaction&&) = delete;
  ~Transaction();

  // As the producer's. Either ends the transaction, whatever it returns.
  absl::Status Commit();
  absl::Status Abort();

 private:
  explicit Transaction(Producer& producer) : producer_(&producer) {}

  Producer* producer_;
};

// Writes what follows from one record, through `producer`.
using Transformer = std::function<absl::Status(const RecordView& record, Producer& producer)>;

// Consumes, transforms and produces exactly once: what each poll returns is handled in one
// transaction, which also commits the consumer's offsets. `consumer` has a group and is subscribed
// or assigned, and `producer` has a transactional id.
//
// Returns how many records it committed, once a poll finds none within `idle_timeout` or the
// consumer is woken. A transaction that loses a partition to a rebalance is aborted, and the loop
// goes on. Any other error, or an exception from `transform`, aborts it and ends the call; the
// consumer is then rewound, so calling again is safe.
absl::StatusOr<int64_t> ConsumeTransformProduce(
    Consumer& consumer, Producer& producer, const Transformer& transform,
    absl::Duration idle_timeout = absl::InfiniteDuration());

}  // namespace inlog
