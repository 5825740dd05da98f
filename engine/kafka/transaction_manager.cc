#include "kafka/transaction_manager.h"

#include <array>

#include "client/contract.h"
#include "kafka/consumer_coordinator.h"

namespace inlog::internal::kafka {
namespace {

absl::Status Aborted(const absl::Status& cause, std::string_view advice) {
  const Reason reason = ReasonOf(cause);
  const bool telling = reason == Reason::kFenced || reason == Reason::kNotAssigned;
  return Error(telling ? reason : Reason::kTransactionAborted,
               "the transaction was aborted, so %s: %s",
               reason == Reason::kFenced ? "this producer must stop" : advice, cause.message());
}

}  // namespace

absl::Status TransactionManager::NoneOpen() const {
  std::array<char, 512> detail{};
  INLOG_RETURN_IF_ERROR(
      ToStatus(rd_kafka_fatal_error(sender_.client(), detail.data(), detail.size()), "go on",
               detail.data()));
  return Misuse(kNoTransaction);
}

absl::Status TransactionManager::Admit() {
  const State state = state_;
  if (state == State::kOpen) return absl::OkStatus();
  const ScopedLock lock(failure_mutex_);
  return state == State::kFailed ? Aborted(failure_, "call AbortTransaction and begin again")
                                 : NoneOpen();
}

void TransactionManager::NoteFailedWrite(const absl::Status& failure) {
  if (ReasonOf(failure) == Reason::kBufferFull) return;
  const ScopedLock lock(failure_mutex_);
  if (State open = State::kOpen; state_.compare_exchange_strong(open, State::kFailed))
    failure_ = failure;
}

absl::Status TransactionManager::LinkTo(Consumer& consumer) {
  auto* const linkable = dynamic_cast<LinkableConsumer*>(&consumer);
  if (linkable == nullptr) return Misuse(kForeignConsumer);
  INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<TransactionConsumerLink> link,
                         linkable->Link(connection_));
  if (link == link_) return absl::OkStatus();
  if (link_ != nullptr || link->in_transaction.exchange(true))
    return Error(Reason::kMisuse, "a transaction has one consumer, and a consumer one transaction");
  link_ = link;
  return absl::OkStatus();
}

absl::Status TransactionManager::Begin(Consumer* consumer) {
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, mutex_.Lock());
  if (state_ != State::kIdle) return Misuse(kTransactionOpen);
  if (consumer != nullptr) INLOG_RETURN_IF_ERROR(LinkTo(*consumer));
  const absl::Status begun =
      ToStatus(RdError(rd_kafka_begin_transaction(sender_.client())).get(), "begin a transaction");
  sender_.TakeFailure().IgnoreError();
  begun.ok() ? state_.store(State::kOpen) : Finish(/*committed=*/false);
  return begun;
}

absl::Status TransactionManager::AddOffsets(Consumer& consumer,
                                            std::optional<std::vector<CommittedOffset>> offsets) {
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, mutex_.Lock());
  if (state_ == State::kIdle || state_ == State::kInDoubt) return NoneOpen();
  absl::Status added = LinkTo(consumer);
  if (added.ok() && offsets) {
    if (!offsets_) offsets_.emplace();
    for (CommittedOffset& offset : *offsets) {
      std::erase_if(*offsets_, [&](const CommittedOffset& earlier) {
        return earlier.partition == offset.partition;
      });
      offsets_->push_back(std::move(offset));
    }
  }
  if (added.ok()) added = link_->membership->OfferToTransaction(offsets_).status();
  if (added.ok()) return Admit();
  NoteFailedWrite(added);
  return added;
}

absl::Status TransactionManager::Prepare() {
  if (state_.exchange(State::kInDoubt) == State::kFailed) {
    const ScopedLock lock(failure_mutex_);
    return failure_;
  }
  sender_.Flush(absl::InfiniteDuration()).IgnoreError();
  INLOG_RETURN_IF_ERROR(sender_.AwaitIdle(absl::InfiniteDuration()));
  INLOG_RETURN_IF_ERROR(sender_.TakeFailure());
  if (link_ == nullptr) return absl::OkStatus();
  if (link_->membership == nullptr)
    return Error(Reason::kNotAssigned, "the transaction's consumer was destroyed");
  INLOG_ASSIGN_OR_RETURN(offsets_, link_->membership->OfferToTransaction(offsets_));
  if (offsets_->empty()) return absl::OkStatus();
  const Owned<rd_kafka_consumer_group_metadata_t, rd_kafka_consumer_group_metadata_destroy> member(
      rd_kafka_consumer_group_metadata(link_->membership->client()));
  return ToStatus(
      RdError(rd_kafka_send_offsets_to_transaction(sender_.client(), ToList(*offsets_).get(),
                                                   member.get(), connection_.timeout_ms()))
          .get(),
      "commit offsets");
}

absl::Status TransactionManager::Commit() {
  if (connection_.on_delivery_thread()) return Misuse(kCommitInCallback);
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, mutex_.Lock());
  if (state_ == State::kIdle) return NoneOpen();
  absl::Status failure = state_ == State::kInDoubt ? absl::OkStatus() : Prepare();
  if (failure.ok()) {
    const RdError error(rd_kafka_commit_transaction(sender_.client(), connection_.timeout_ms()));
    failure = ToStatus(error.get(), "commit the transaction");
    if (error != nullptr && rd_kafka_error_is_retriable(error.get()) != 0)
      return WithMayBeWritten(failure);
  }
  if (failure.ok()) {
    Finish(/*committed=*/true);
    return failure;
  }
  const absl::Status aborted = AbortLocked();
  return Aborted(ReasonOf(aborted) == Reason::kFenced ? aborted : failure, "begin again");
}

absl::Status TransactionManager::Abort() {
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, mutex_.Lock());
  if (state_ == State::kInDoubt)
    return WithMayBeWritten(Error(
        Reason::kTimedOut,
        "the transaction may have been committed; call CommitTransaction again to learn that"));
  return state_ == State::kIdle ? absl::OkStatus() : AbortLocked();
}

absl::Status TransactionManager::AbortLocked() {
  // Wait first: an abort that overtakes the request to add a partition is fatal to the producer.
  sender_.AwaitIdle(connection_.timeout()).IgnoreError();
  const RdError error(rd_kafka_abort_transaction(sender_.client(), connection_.timeout_ms()));
  // Discard the failures of the aborted Sends, so that the next Flush does not report them.
  sender_.Flush(connection_.timeout()).IgnoreError();
  Finish(/*committed=*/false);
  const absl::Status aborted = ToStatus(error.get(), "abort the transaction");
  if (error == nullptr || rd_kafka_error_is_retriable(error.get()) == 0) return aborted;
  // librdkafka now accepts nothing except another abort.
  const ScopedLock lock(failure_mutex_);
  state_ = State::kFailed;
  return failure_ = aborted;
}

void TransactionManager::Finish(bool committed) {
  if (const std::shared_ptr<TransactionConsumerLink> link = std::exchange(link_, nullptr)) {
    if (committed && link->membership != nullptr) link->membership->NoteCommitted(*offsets_);
    if (!committed) link->rewind_due = true;
    link->in_transaction = false;
  }
  offsets_.reset();
  state_ = State::kIdle;
}

}  // namespace inlog::internal::kafka
