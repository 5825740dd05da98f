#include "attach/guest/transactions.h"

#include "attach/guest/remote_consumer.h"

namespace inlog::internal {
namespace {

absl::Status BindLinked(RemoteConsumer* consumer, const std::shared_ptr<HolderLink>& link) {
  if (consumer == nullptr) return absl::OkStatus();
  return consumer->InTurn([&] { return consumer->BindTo(link); });
}

}  // namespace

absl::StatusOr<Mutex::Guard> GuestTransactions::Lock() {
  INLOG_ASSIGN_OR_RETURN(Mutex::Guard guard, mutex_.Lock());
  if (std::exchange(commit_requested_, false)) CommitOpen().IgnoreError();
  return guard;
}

absl::Status GuestTransactions::NoneOpen() const {
  return stopped_.ok() ? Misuse(kNoTransaction) : stopped_;
}

absl::StatusOr<std::shared_ptr<RemoteConsumer>> GuestTransactions::LinkTo(
    Consumer& consumer) const {
  auto* const linkable = dynamic_cast<AttachedConsumerLink*>(&consumer);
  if (linkable == nullptr) return Misuse(kForeignConsumer);
  INLOG_ASSIGN_OR_RETURN(std::shared_ptr<RemoteConsumer> remote,
                         linkable->Link(remote_->attachment()));
  const RemoteConsumer* const linked = open_ != nullptr ? open_->consumer.get() : nullptr;
  if (linked != nullptr && linked != remote.get()) return Misuse(kSecondConsumer);
  if (linked == nullptr && remote->in_transaction) return Misuse(kConsumerInOtherTransaction);
  return remote;
}

absl::Status GuestTransactions::Begin(Consumer* consumer) {
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, Lock());
  INLOG_RETURN_IF_ERROR(stopped_);
  if (open_ != nullptr) {
    if (ReasonOf(open_->status()) != Reason::kFenced) return Misuse(kTransactionOpen);
    return AbortOpen();
  }
  std::shared_ptr<RemoteConsumer> linked;
  if (consumer != nullptr) {
    INLOG_ASSIGN_OR_RETURN(linked, LinkTo(*consumer));
  }
  const auto begin = [&](const std::shared_ptr<HolderLink>& link) -> absl::Status {
    INLOG_RETURN_IF_ERROR(remote_->BindTo(link));
    INLOG_RETURN_IF_ERROR(BindLinked(linked.get(), link));
    INLOG_RETURN_IF_ERROR(link->Call<&ProducerCalls::Begin>(
        {remote_->number()}, linked != nullptr ? linked->number() : 0));
    open_ = std::make_shared<GuestTransaction>(link, linked);
    return absl::OkStatus();
  };
  Attachment& attachment = remote_->attachment();
  absl::Status begun = attachment.Enter();
  // A consumer cannot move to the next holder during one of its callbacks.
  if (begun.ok() && linked != nullptr && linked->in_callback()) {
    begun = linked->WithHolder(IfInDoubt::kFail, begin);
  } else if (begun.ok()) {
    begun = attachment.WithHolder(IfInDoubt::kRepeat, begin);
  }
  if (ReasonOf(begun) == Reason::kFenced) stopped_ = begun;
  if (!begun.ok() && linked != nullptr) linked->Rewind();
  INLOG_RETURN_IF_ERROR(WithMayBeWritten(begun, false));
  if (linked != nullptr) linked->in_transaction = true;
  unanswered_ = nullptr;
  buffer_->SetTransaction(open_);
  return absl::OkStatus();
}

absl::Status GuestTransactions::AddOffsets(Consumer& consumer,
                                           std::optional<std::vector<CommittedOffset>> offsets) {
  INLOG_RETURN_IF_ERROR(remote_->attachment().Enter());
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, Lock());
  if (open_ == nullptr) return NoneOpen();
  const absl::Status added = [&]() -> absl::Status {
    INLOG_ASSIGN_OR_RETURN(open_->consumer, LinkTo(consumer));
    RemoteConsumer& linked = *open_->consumer;
    linked.in_transaction = true;
    INLOG_RETURN_IF_ERROR(open_->status());
    INLOG_RETURN_IF_ERROR(BindLinked(&linked, open_->link));
    return open_->link->Call<&ProducerCalls::AddOffsets>({remote_->number()}, linked.number(),
                                                         offsets);
  }();
  if (added.ok()) return added;
  // Otherwise the transaction's records could be committed without these offsets.
  open_->Fail(added);
  return IsDisconnected(added) ? open_->status() : added;
}

absl::Status GuestTransactions::AddGroupOffsets(const GroupMetadata& member,
                                                const std::vector<CommittedOffset>& offsets) {
  INLOG_RETURN_IF_ERROR(remote_->attachment().Enter());
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, Lock());
  if (open_ == nullptr) return NoneOpen();
  const absl::Status added =
      open_->link->Call<&ProducerCalls::AddGroupOffsets>({remote_->number()}, member, offsets);
  if (!added.ok()) open_->Fail(added);
  return added.ok() || IsDisconnected(added) ? open_->status() : added;
}

absl::Status GuestTransactions::AddAccepted(const absl::StatusOr<AcceptedRecords>& accepted) {
  INLOG_RETURN_IF_ERROR(remote_->attachment().Enter());
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, Lock());
  if (open_ == nullptr) return NoneOpen();
  const absl::Status added =
      accepted.ok() ? open_->link->Call<&ProducerCalls::AddAccepted>({remote_->number()}, *accepted)
                    : accepted.status();
  // Otherwise the transaction's records could be committed while their jobs stay unfinished.
  if (!added.ok()) open_->Fail(added);
  return added.ok() || IsDisconnected(added) ? open_->status() : added;
}

absl::Status GuestTransactions::Commit() {
  if (buffer_->callbacks().OnCallbackThread()) return Misuse(kCommitInCallback);
  const Handle wanted = buffer_->transaction();
  if (wanted != nullptr) {
    // A Send that failed has failed the transaction, which reports that.
    const absl::Status flushed = buffer_->Flush(absl::InfiniteDuration());
    if (ReasonOf(flushed) == Reason::kMisuse) return flushed;
  }
  absl::StatusOr<Mutex::Guard> guard = Lock();
  // The holder of the lock may be committing this transaction.
  if (!guard.ok()) return WithMayBeWritten(guard.status());
  // A callback may have ended the transaction meanwhile, and may even have begun another.
  if (wanted != nullptr && wanted->outcome) return *wanted->outcome;
  const absl::Status outcome = open_ != nullptr ? CommitOpen() : CommitAgain();
  guard->reset();
  // The callbacks may have sent more records, which have callbacks too.
  if (wanted != nullptr) buffer_->Flush(absl::InfiniteDuration()).IgnoreError();
  return outcome;
}

absl::Status GuestTransactions::CommitAsync(DoneCallback done) {
  const auto start = [&](DoneCallback complete) -> absl::Status {
    INLOG_RETURN_IF_ERROR(remote_->attachment().Enter());
    INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, Lock());
    if (open_ == nullptr && unanswered_ == nullptr) return NoneOpen();
    const Handle transaction = open_ != nullptr ? open_ : unanswered_;
    if (open_ == nullptr) {
      transaction->outcome = CommitAgain();
    } else if (open_->link->InCallback()) {
      // The holder lets only this thread use the consumer until the callback has returned.
      CommitOpen().IgnoreError();
    } else {
      buffer_->SetTransaction(nullptr);
      commit_requested_ = true;
      if (open_->consumer != nullptr) {
        open_->consumer->SetPendingCommit([weak = weak_from_this()] {
          if (const auto self = weak.lock()) self->Lock().IgnoreError();
        });
      }
    }
    buffer_->PostAfterFlush(
        [self = shared_from_this(), transaction, complete = std::move(complete)] {
          const absl::StatusOr<Mutex::Guard> locked = self->Lock();
          complete(locked.ok() ? *transaction->outcome : WithMayBeWritten(locked.status()));
        });
    return absl::OkStatus();
  };
  return buffer_->callbacks().StartAsync("a CommitTransactionAsync callback", std::move(done), 0,
                                         start);
}

absl::Status GuestTransactions::CommitOpen() {
  const Handle transaction = open_;
  buffer_->SetTransaction(nullptr);
  if (const absl::Status waited = buffer_->AwaitOutcomes(); !waited.ok()) transaction->Fail(waited);
  absl::Status outcome = transaction->status();
  if (!outcome.ok()) {
    Call<&ProducerCalls::Abort>(*transaction).IgnoreError();
  } else {
    outcome = Call<&ProducerCalls::Commit>(*transaction);
    if (IsDisconnected(outcome) && !MayBeWritten(outcome))
      outcome = RemoteProducer::AbortedBy(outcome);
  }
  Finish(outcome);
  if (MayBeWritten(outcome)) unanswered_ = transaction;
  return outcome;
}

absl::Status GuestTransactions::CommitAgain() {
  if (unanswered_ == nullptr) return NoneOpen();
  const absl::Status outcome = Call<&ProducerCalls::Commit>(*unanswered_);
  // The next holder does not know the transaction, so the doubt stays.
  if (IsDisconnected(outcome) || absl::IsCancelled(outcome)) return *unanswered_->outcome;
  if (!MayBeWritten(outcome)) unanswered_ = nullptr;
  return outcome;
}

absl::Status GuestTransactions::Abort() {
  INLOG_ASSIGN_OR_RETURN(Mutex::Guard guard, mutex_.Lock());
  if (std::exchange(commit_requested_, false) && CommitOpen().ok())
    return Misuse(kAbortAfterCommit);
  if (unanswered_ != nullptr) {
    const absl::Status aborted = Call<&ProducerCalls::Abort>(*unanswered_);
    if (!IsDisconnected(aborted) && !absl::IsCancelled(aborted)) return aborted;
    return WithContext(*unanswered_->outcome, "the transaction may have been committed");
  }
  if (open_ == nullptr) return ReasonOf(stopped_) == Reason::kFenced ? stopped_ : absl::OkStatus();
  const absl::Status aborted = AbortOpen();
  guard.reset();
  buffer_->Flush(absl::InfiniteDuration()).IgnoreError();
  return aborted;
}

absl::Status GuestTransactions::AbortOpen() {
  buffer_->SetTransaction(nullptr);
  buffer_->AwaitOutcomes().IgnoreError();
  // Whatever this call returns, the transaction is never committed, because nobody asks for that.
  const absl::Status aborted = Call<&ProducerCalls::Abort>(*open_);
  const bool fenced = ReasonOf(aborted) == Reason::kFenced;
  open_->Fail(fenced ? aborted : Error(Reason::kOther, "the producer aborted the transaction"));
  Finish(fenced ? aborted : open_->status());
  return ReasonOf(stopped_) == Reason::kFenced ? stopped_ : absl::OkStatus();
}

void GuestTransactions::Finish(const absl::Status& outcome) {
  const Handle transaction = std::exchange(open_, nullptr);
  transaction->outcome = outcome;
  if (ReasonOf(outcome) == Reason::kFenced) stopped_ = outcome;
  if (const std::shared_ptr<RemoteConsumer> consumer =
          std::exchange(transaction->consumer, nullptr)) {
    if (!outcome.ok()) consumer->Rewind();
    consumer->in_transaction = false;
  }
}

void GuestTransactions::Close() {
  const absl::StatusOr<Mutex::Guard> guard = Lock();
  if (!guard.ok()) return;
  if (open_ != nullptr) AbortOpen().IgnoreError();
  stopped_.Update(ProducerClosed());
}

}  // namespace inlog::internal
