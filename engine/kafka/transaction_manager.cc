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

// Whether a commit that failed for good may have been applied. A refusal says nothing about an
// earlier request whose answer was lost.
bool MayBeApplied(const rd_kafka_error_t& error, int64_t requests_sent) {
  const rd_kafka_resp_err_t code = rd_kafka_error_code(&error);
  const bool refused =
      code != RD_KAFKA_RESP_ERR_UNKNOWN && ReasonOf(ToStatus(code, "")) != Reason::kTimedOut;
  return requests_sent > (refused ? 1 : 0);
}

}  // namespace

absl::Status TransactionManager::NoneOpen() const {
  if (closed_) return ProducerClosed();
  std::array<char, 512> detail{};
  INLOG_RETURN_IF_ERROR(
      ToStatus(rd_kafka_fatal_error(sender_->client(), detail.data(), detail.size()), "go on",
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
                         linkable->Link(*connection_));
  if (link == link_) return absl::OkStatus();
  if (link_ != nullptr || link->in_transaction.exchange(true))
    return Error(Reason::kMisuse, "a transaction has one consumer, and a consumer one transaction");
  link_ = link;
  return absl::OkStatus();
}

absl::Status TransactionManager::Begin(Consumer* consumer) {
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, Lock());
  if (closed_) return ProducerClosed();
  // Kafka did not answer when the last transaction ended, so finish that first.
  if (state_ == State::kInDoubt) INLOG_RETURN_IF_ERROR(ResumeCommit());
  if (abort_unfinished_) INLOG_RETURN_IF_ERROR(AbortLocked());
  if (state_ != State::kIdle) return Misuse(kTransactionOpen);
  ++begun_;
  if (consumer != nullptr) INLOG_RETURN_IF_ERROR(LinkTo(*consumer));
  const RdError error(rd_kafka_begin_transaction(sender_->client()));
  absl::Status begun = ToStatus(error.get(), "begin a transaction");
  // The client never recovers from a fatal error, so do not let one look temporary. For example, an
  // abort is fatal if the broker went away before it learned of the transaction.
  if (ReasonOf(begun) == Reason::kIoError && rd_kafka_error_is_fatal(error.get()) != 0)
    begun = Error(Reason::kFenced, "this producer must be replaced: %s", MessageOf(begun));
  sender_->TakeFailure().IgnoreError();
  begun.ok() ? state_.store(State::kOpen) : Finish(/*committed=*/false);
  return begun;
}

absl::Status TransactionManager::AddOffsets(Consumer& consumer,
                                            std::optional<std::vector<CommittedOffset>> offsets) {
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, Lock());
  if (state_ == State::kIdle || state_ == State::kInDoubt || abort_unfinished_) return NoneOpen();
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

absl::StatusOr<Mutex::Guard> TransactionManager::Lock() {
  INLOG_ASSIGN_OR_RETURN(Mutex::Guard guard, mutex_.Lock());
  CarryOutCommit();
  return guard;
}

absl::StatusOr<std::shared_ptr<TransactionManager::CommitRequest>>
TransactionManager::RequestCommit() {
  if (state_ == State::kIdle) return NoneOpen();
  auto request = std::make_shared<CommitRequest>();
  const State before = state_.exchange(State::kInDoubt);
  request->is_first = before != State::kInDoubt;
  if (before == State::kOpen) request->status = TakeOffsets(*request);
  if (before == State::kFailed) {
    const ScopedLock lock(failure_mutex_);
    request->status = failure_;
  }
  return requested_ = request;
}

absl::Status TransactionManager::TakeOffsets(CommitRequest& request) {
  if (link_ == nullptr) return absl::OkStatus();
  if (link_->membership == nullptr)
    return Error(Reason::kNotAssigned, "the transaction's consumer was destroyed");
  INLOG_ASSIGN_OR_RETURN(request.offsets, link_->membership->OfferToTransaction(offsets_));
  confirm_ = link_->membership->ExpectCommit(request.offsets);
  if (!request.offsets.empty())
    request.member.reset(rd_kafka_consumer_group_metadata(link_->membership->client()));
  return absl::OkStatus();
}

void TransactionManager::CarryOutCommit() {
  if (const std::shared_ptr<CommitRequest> request = std::exchange(requested_, nullptr))
    request->status = CommitLocked(*request);
}

absl::Status TransactionManager::Prepare(const CommitRequest& request) {
  INLOG_RETURN_IF_ERROR(request.status);
  INLOG_RETURN_IF_ERROR(sender_->AwaitIdle(absl::InfiniteDuration()));
  INLOG_RETURN_IF_ERROR(sender_->TakeFailure());
  if (request.offsets.empty()) return absl::OkStatus();
  return ToStatus(
      RdError(rd_kafka_send_offsets_to_transaction(sender_->client(), ToList(request.offsets).get(),
                                                   request.member.get(), connection_->timeout_ms()))
          .get(),
      "commit offsets");
}

absl::Status TransactionManager::Commit() {
  if (connection_->on_callback_thread()) return Misuse(kCommitInCallback);
  const uint64_t wanted = state_ == State::kOpen ? begun_.load() : 0;
  // A Send that failed is reported again below.
  if (const absl::Status flushed =
          wanted != 0 ? sender_->Flush(absl::InfiniteDuration()) : absl::OkStatus();
      ReasonOf(flushed) == Reason::kMisuse)
    return flushed;
  absl::StatusOr<Mutex::Guard> guard = Lock();
  // The thread that holds the mutex may be committing this transaction.
  if (!guard.ok()) return WithMayBeWritten(guard.status());
  // A callback may have ended the transaction meanwhile, and may even have begun another.
  if (wanted != 0 && last_committed_ == wanted) return absl::OkStatus();
  if (wanted != 0 && last_aborted_ == wanted)
    return Aborted(Error(Reason::kTransactionAborted, "another thread ended it"), "begin again");
  if (wanted != 0 && begun_ != wanted)
    return WithMayBeWritten(Misuse("another thread ended the transaction and began the next"));
  INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<CommitRequest> request, RequestCommit());
  CarryOutCommit();
  guard->reset();
  // The callbacks may have sent more records, which have callbacks too.
  sender_->Flush(connection_->timeout()).IgnoreError();
  return request->status;
}

absl::Status TransactionManager::CommitAsync(DoneCallback done) {
  const auto start = [&](DoneCallback complete) -> absl::Status {
    INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, Lock());
    INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<CommitRequest> request, RequestCommit());
    // The producer's queue of callbacks does the waiting, so it holds up no other client.
    sender_->PostAfterFlush([self = shared_from_this(), request, complete = std::move(complete)] {
      const absl::StatusOr<Mutex::Guard> locked = self->Lock();
      complete(locked.ok() ? request->status : WithMayBeWritten(locked.status()));
    });
    return absl::OkStatus();
  };
  return sender_->callbacks().StartAsync("a CommitTransactionAsync callback", std::move(done), 0,
                                         start);
}

absl::Status TransactionManager::CommitLocked(const CommitRequest& request) {
  INLOG_RETURN_IF_ERROR(unknown_outcome_);
  absl::Status failure;
  if (request.is_first) {
    failure = Prepare(request);
    committing_ = request.offsets;
    end_requests_before_ = sender_->end_requests();
  }
  if (failure.ok()) {
    const RdError error(rd_kafka_commit_transaction(sender_->client(), connection_->timeout_ms()));
    failure = ToStatus(error.get(), "commit the transaction");
    if (error != nullptr && rd_kafka_error_is_retriable(error.get()) != 0)
      return WithMayBeWritten(failure);
    if (error != nullptr && MayBeApplied(*error, sender_->end_requests() - end_requests_before_)) {
      GiveUpCommit();
      return unknown_outcome_ = WithMayBeWritten(
                 Error(Reason::kFenced,
                       "the transaction may have been committed, but this producer cannot learn "
                       "that any more, and must stop: %s",
                       MessageOf(failure)));
    }
  }
  if (failure.ok()) {
    last_committed_ = begun_.load();
    if (link_ != nullptr) connection_->recent_commits.Add(link_->group, committing_);
    Finish(/*committed=*/true);
    return failure;
  }
  const absl::Status aborted = AbortLocked();
  return Aborted(ReasonOf(aborted) == Reason::kFenced ? aborted : failure, "begin again");
}

absl::Status TransactionManager::Abort() {
  INLOG_ASSIGN_OR_RETURN(Mutex::Guard guard, mutex_.Lock());
  const std::shared_ptr<CommitRequest> request = requested_;
  CarryOutCommit();
  if (request != nullptr && request->status.ok()) return Misuse(kAbortAfterCommit);
  if (state_ == State::kInDoubt) {
    // A commit cannot be taken back, so only its outcome can answer this call.
    const absl::Status resumed = ResumeCommit();
    if (resumed.ok()) return Misuse("cannot abort: the commit that was in doubt has succeeded");
    return MayBeWritten(resumed) ? resumed : absl::OkStatus();
  }
  if (state_ == State::kIdle) return absl::OkStatus();
  const absl::Status aborted = AbortLocked();
  guard.reset();
  sender_->Flush(connection_->timeout()).IgnoreError();  // Waits for callbacks, where it can.
  return aborted;
}

void TransactionManager::Close() {
  const absl::StatusOr<Mutex::Guard> guard = Lock();
  if (!guard.ok() || closed_.exchange(true)) return;
  if (state_ == State::kOpen || state_ == State::kFailed) AbortLocked().IgnoreError();
  if (state_ == State::kInDoubt && MayBeWritten(ResumeCommit())) GiveUpCommit();
  abort_unfinished_ = false;
  // The client is about to be destroyed, so no later call may find a transaction.
  Finish(/*committed=*/false);
}

absl::Status TransactionManager::AbortLocked() {
  // Wait first: an abort that overtakes the request to add a partition is fatal to the producer.
  sender_->AwaitIdle(connection_->timeout()).IgnoreError();
  const RdError error(rd_kafka_abort_transaction(sender_->client(), connection_->timeout_ms()));
  // Discard the failures of the aborted Sends, so that the next Flush does not report them.
  sender_->ForgetUnflushedFailure();
  last_aborted_ = begun_.load();
  Finish(/*committed=*/false);
  const absl::Status aborted = ToStatus(error.get(), "abort the transaction");
  abort_unfinished_ = error != nullptr && rd_kafka_error_is_retriable(error.get()) != 0;
  if (!abort_unfinished_) return aborted;
  const ScopedLock lock(failure_mutex_);
  state_ = State::kFailed;
  return failure_ = aborted;
}

void TransactionManager::GiveUpCommit() {
  if (link_ != nullptr) link_->doubtful = committing_;
  Finish(/*committed=*/false);
  state_ = State::kInDoubt;
}

void TransactionManager::Finish(bool committed) {
  if (confirm_) std::exchange(confirm_, nullptr)(committed);
  if (const std::shared_ptr<TransactionConsumerLink> link = std::exchange(link_, nullptr)) {
    if (!committed) link->rewind_due = true;
    link->in_transaction = false;
  }
  offsets_.reset();
  state_ = State::kIdle;
}

}  // namespace inlog::internal::kafka
