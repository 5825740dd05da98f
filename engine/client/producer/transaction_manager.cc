#include "client/producer/transaction_manager.h"

#include <algorithm>
#include <iterator>

#include "base/check.h"
#include "client/consumer/consumer_coordinator.h"
#include "client/contract.h"
#include "client/producer/blocking_append.h"

namespace inlog::internal {
namespace {

using State = LiveTransaction::State;

// Writes the markers on the caller's thread, so that the outcome is visible when the call returns.
// The coordinator writes any marker that fails here.
void WriteMarkers(const LiveTransaction& transaction, Scheduler& caller, absl::Duration timeout) {
  INLOG_CHECK(transaction.has_ended());
  const Outcome outcome =
      transaction.state() == State::kCommitted ? Outcome::kCommit : Outcome::kAbort;
  const std::vector<LiveTransaction::Participant> participants = transaction.participants();
  // Readers need not wait for the sync of a commit's marker, because the decision is durable. But
  // after a failover they would wait for a marker that the new leader lacks.
  const auto must_wait = [&](const Partition& partition) {
    return outcome != Outcome::kCommit || !partition.HasOneReplica();
  };
  std::vector<absl::StatusOr<std::optional<AppendInfo>>> tries;
  for (const auto& [partition, writes] : participants) {
    const std::optional<AppendInfo> written =
        tries.emplace_back(partition->EndTransaction(transaction.stamp(), outcome, nullptr))
            .value_or(std::nullopt);
    if (written && tries.size() > 1 && must_wait(*partition) &&
        partition->LeaderToSync(*written) != nullptr)
      partition->RequestSynced(written->offsets.end);
  }
  for (size_t i = 0; i < participants.size(); ++i) {
    Partition& partition = *participants[i].partition;
    if (tries[i].value_or(std::nullopt) && !must_wait(partition)) continue;
    const auto write = [&](const WriteRequest& /*request*/,
                           const std::shared_ptr<Watcher>& watcher) {
      return partition.EndTransaction(transaction.stamp(), outcome, watcher);
    };
    FinishAppend(partition, write, {}, tries[i], caller, timeout).IgnoreError();
  }
}

// Returns the input records whose offsets are about to be committed and that may not be synced yet.
// If a power cut lost those records, the transaction's output would outlive its input, and the
// offsets would be pulled back.
std::vector<LiveTransaction::Participant> UnsyncedInputs(const GroupCommit& offsets,
                                                         const OffsetStore& store) {
  std::vector<LiveTransaction::Participant> inputs;
  for (const PartitionCommit& commit : offsets.commits) {
    // The consumer belongs to the producer's engine, so its partitions are live ones.
    const auto live = std::dynamic_pointer_cast<Partition>(commit.partition);
    INLOG_CHECK(live != nullptr);
    const Partition& partition = *live;
    if (partition.config().log.durability == Durability::kPowerLoss ||
        commit.offset <= partition.start_offset() || commit.leader_epoch == kEpochPastEnd)
      continue;
    const std::optional<OffsetRow> before = store.Find(offsets.group, partition);
    if (before && before->offset == commit.offset && before->leader_epoch == commit.leader_epoch)
      continue;
    inputs.push_back({live, {{{commit.offset, commit.offset}, commit.leader_epoch}}});
  }
  return inputs;
}

}  // namespace

absl::StatusOr<std::shared_ptr<TransactionManager>> TransactionManager::Make(
    const Client& client, const ProducerOptions& options, const IdClaim& claim,
    std::shared_ptr<RecordAccumulator> queue) {
  INLOG_ASSIGN_OR_RETURN(
      std::shared_ptr<TransactionalIdOwner> id_owner,
      client.core().transactions.Claim(options.transactional_id, claim, client.runtime()));
  return std::make_shared<TransactionManager>(client, options, std::move(id_owner),
                                              std::move(queue));
}

TransactionManager::TransactionManager(const Client& client, const ProducerOptions& options,
                                       std::shared_ptr<TransactionalIdOwner> id_owner,
                                       std::shared_ptr<RecordAccumulator> queue)
    : client_(client),
      coordinator_(client.core().transactions),
      timeout_(options.transaction_timeout),
      delivery_timeout_(options.delivery_timeout),
      id_owner_(std::move(id_owner)),
      queue_(std::move(queue)),
      mutex_(client_.runtime(), "another thread to end the producer's transaction") {}

void TransactionManager::Close() {
  absl::StatusOr<Mutex::Guard> guard = Lock();
  if (!guard.ok()) return;
  closed_ = true;
  // A killed client leaves its transaction open, until it times out or a new producer fences it.
  if (open_ == nullptr || client_.killed()) return;
  coordinator_.Abort(open_, ProducerClosed());
  Finish();
  guard->reset();
  AwaitCallbacks().IgnoreError();
}

absl::StatusOr<Mutex::Guard> TransactionManager::Lock() {
  INLOG_ASSIGN_OR_RETURN(Mutex::Guard guard, mutex_.Lock());
  CarryOutCommit();
  return guard;
}

absl::Status TransactionManager::AwaitCallbacks() {
  const absl::Status flushed = queue_->Flush(absl::InfiniteDuration());
  // A Send that failed has aborted the transaction, which reports that.
  return ReasonOf(flushed) == Reason::kMisuse ? flushed : absl::OkStatus();
}

absl::Status TransactionManager::NoneOpen() const {
  if (id_owner_->fenced) return Fenced(*id_owner_);
  return closed_ ? ProducerClosed() : Misuse(kNoTransaction);
}

absl::StatusOr<std::shared_ptr<TransactionConsumerLink>> TransactionManager::LinkTo(
    Consumer& consumer) const {
  auto* const linkable = dynamic_cast<LinkableConsumer*>(&consumer);
  if (linkable == nullptr) return Misuse(kForeignConsumer);
  INLOG_ASSIGN_OR_RETURN(std::shared_ptr<TransactionConsumerLink> link,
                         linkable->Link(client_.core()));
  if ((link_ != nullptr && link != link_) || !unlinked_offsets_.group.empty())
    return Misuse(kSecondConsumer);
  if (link_ == nullptr && link->in_transaction) return Misuse(kConsumerInOtherTransaction);
  return link;
}

absl::Status TransactionManager::Begin(Consumer* consumer) {
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, Lock());
  if (closed_) return ProducerClosed();
  // A kill may have interrupted the last commit and left `open_` set.
  if (client_.killed()) return client_.runtime().status();
  if (open_ != nullptr && !id_owner_->fenced) return Misuse(kTransactionOpen);
  if (open_ != nullptr) Finish();
  INLOG_CHECK(link_ == nullptr && !offsets_.has_value());
  std::shared_ptr<TransactionConsumerLink> link;
  if (consumer != nullptr) {
    INLOG_ASSIGN_OR_RETURN(link, LinkTo(*consumer));
  }
  const absl::Status entered = client_.Enter("begin transaction");
  absl::StatusOr<Handle> begun = entered.ok() ? coordinator_.Begin(id_owner_, timeout_) : entered;
  if (!begun.ok() && link != nullptr) link->Rewind();
  INLOG_ASSIGN_OR_RETURN(open_, std::move(begun));
  if (link != nullptr) link->in_transaction = true;
  link_ = std::move(link);
  unanswered_ = nullptr;
  committed_async_ = false;
  queue_->SetTransaction(open_);
  return absl::OkStatus();
}

absl::Status TransactionManager::AddOffsets(Consumer& consumer,
                                            std::optional<std::vector<CommittedOffset>> offsets) {
  INLOG_RETURN_IF_ERROR(client_.Enter("add offsets"));
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, Lock());
  if (open_ == nullptr) return NoneOpen();
  const absl::Status added = [&]() -> absl::Status {
    INLOG_ASSIGN_OR_RETURN(link_, LinkTo(consumer));
    link_->in_transaction = true;
    INLOG_RETURN_IF_ERROR(open_->status());
    if (offsets) {
      INLOG_ASSIGN_OR_RETURN(std::vector<PartitionCommit> commits,
                             link_->membership->Resolve(*std::move(offsets)));
      if (!offsets_) offsets_.emplace();
      offsets_->insert(offsets_->end(), commits.begin(), commits.end());
    }
    INLOG_ASSIGN_OR_RETURN(const GroupCommit all, Offsets());
    return client_.coordinator().CheckCommit(all.group, all.session.get(), all.commits);
  }();
  // Abort, or the transaction's records could be committed without these offsets.
  if (!added.ok()) coordinator_.Abort(open_, added);
  return added;
}

absl::Status TransactionManager::AddGroupOffsets(const GroupMetadata& member,
                                                 std::vector<CommittedOffset> offsets) {
  INLOG_RETURN_IF_ERROR(client_.Enter("add offsets"));
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, Lock());
  if (open_ == nullptr) return NoneOpen();
  const absl::Status added = [&]() -> absl::Status {
    GroupCommit& all = unlinked_offsets_;
    if (link_ != nullptr || (!all.group.empty() && all.group != member.group))
      return Misuse(kSecondConsumer);
    INLOG_RETURN_IF_ERROR(open_->status());
    INLOG_RETURN_IF_ERROR(CheckGroupOffsets(member, offsets));
    INLOG_ASSIGN_OR_RETURN(GroupCommit more,
                           client_.coordinator().Resolve(member, std::move(offsets)));
    if (!all.group.empty() && all.session != more.session)
      return Error(Reason::kNotAssigned, "cannot commit the offsets of two members together");
    INLOG_RETURN_IF_ERROR(
        client_.coordinator().CheckCommit(more.group, more.session.get(), more.commits));
    all.group = more.group;
    all.session = more.session;
    std::ranges::move(more.commits, std::back_inserter(all.commits));
    return absl::OkStatus();
  }();
  if (!added.ok()) coordinator_.Abort(open_, added);
  return added;
}

absl::Status TransactionManager::AddAccepted(const absl::StatusOr<AcceptedRecords>& accepted) {
  INLOG_RETURN_IF_ERROR(client_.Enter("add accepted"));
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, Lock());
  if (open_ == nullptr) return NoneOpen();
  const auto accepts =
      accepted.ok() ? client_.core().shares.NewAccepts(*accepted) : accepted.status();
  if (accepts.ok()) {
    accepts_.push_back(*accepts);
    return open_->status();
  }
  // Abort, or the transaction's records could be committed while their jobs stay unfinished.
  coordinator_.Abort(open_, accepts.status());
  return accepts.status();
}

void TransactionManager::ReleaseIfAborted() {
  if (open_->state() != State::kAborted) return;
  for (const std::shared_ptr<TransactionAccepts>& accepts : accepts_) accepts->Abort();
}

absl::StatusOr<GroupCommit> TransactionManager::Offsets() {
  if (link_ == nullptr) return unlinked_offsets_;
  if (link_->membership == nullptr)
    return Error(Reason::kNotAssigned, "cannot commit: the transaction's consumer was destroyed");
  return link_->membership->OfferToTransaction(offsets_);
}

absl::Status TransactionManager::NoteFailedWrite(const absl::Status& failure) {
  if (id_owner_->fenced) return Fenced(*id_owner_);
  const Handle open = queue_->transaction();
  if (open != nullptr && ReasonOf(failure) != Reason::kBufferFull)
    coordinator_.Abort(open, failure);
  return failure;
}

absl::Status TransactionManager::EndWrites() {
  INLOG_CHECK(open_ != nullptr);
  queue_->SetTransaction(nullptr);
  INLOG_RETURN_IF_ERROR(queue_->AwaitOutcomes());
  return open_->AwaitWriters(client_.runtime());
}

absl::Status TransactionManager::SyncRecords(const GroupCommit& offsets) {
  std::vector<LiveTransaction::Participant> participants = open_->participants();
  std::ranges::move(UnsyncedInputs(offsets, client_.coordinator().offsets()),
                    std::back_inserter(participants));
  // Start all the syncs at once, except for the first partition's, which this thread does itself.
  for (const auto& [partition, writes] : participants) {
    if (partition == participants.front().partition) continue;
    for (const AppendInfo& written : writes) partition->RequestSynced(written.offsets.end);
  }
  for (const auto& [partition, writes] : participants) {
    for (const AppendInfo& written : writes) {
      INLOG_ASSIGN_OR_RETURN(
          const bool kept, AwaitSynced(*partition, written, client_.runtime(), delivery_timeout_));
      if (kept) continue;
      client_.core().env.RarePath("transaction lost records");
      return Error(Reason::kTransactionAborted,
                   "%s lost some of the transaction's records with a broker",
                   partition->name().ToString());
    }
  }
  return absl::OkStatus();
}

absl::Status TransactionManager::Decide(const CommitRequest& request) {
  const absl::StatusOr<GroupCommit>& offsets = request.offsets;
  INLOG_RETURN_IF_ERROR(EndWrites());
  INLOG_RETURN_IF_ERROR(open_->status());
  INLOG_RETURN_IF_ERROR(offsets.status());
  INLOG_RETURN_IF_ERROR(SyncRecords(*offsets));
  const absl::Status entered = client_.Enter(kStepCommit);
  INLOG_RETURN_IF_ERROR(request.accepted ? client_.runtime().status() : entered);
  for (const std::shared_ptr<TransactionAccepts>& accepts : accepts_) {
    if (const absl::Status begun = accepts->Begin(); !begun.ok()) coordinator_.Abort(open_, begun);
  }
  coordinator_.Decide(open_, *offsets, {accepts_.begin(), accepts_.end()});
  // Even a client that is killed now must not leave locks that never expire.
  ReleaseIfAborted();
  return open_->AwaitDecision(client_.runtime());
}

absl::StatusOr<std::shared_ptr<TransactionManager::CommitRequest>>
TransactionManager::RequestCommit() {
  if (open_ == nullptr && unanswered_ == nullptr) {
    // A kill or a close may have ended the caller's wait for the last commit's callback.
    const absl::Status stopped = client_.runtime().status();
    return committed_async_ && !stopped.ok() ? WithMayBeWritten(stopped) : NoneOpen();
  }
  INLOG_CHECK(requested_ == nullptr);
  auto request = std::make_shared<CommitRequest>(CommitRequest{client_.runtime().Now()});
  if (open_ != nullptr) {
    queue_->SetTransaction(nullptr);
    request->offsets = Offsets();
    if (request->offsets.ok() && link_ != nullptr)
      request->confirm = link_->membership->ExpectCommit(request->offsets->commits);
  }
  return requested_ = request;
}

void TransactionManager::CarryOutCommit() {
  const std::shared_ptr<CommitRequest> request = std::exchange(requested_, nullptr);
  if (request == nullptr) return;
  request->outcome = CommitLocked(*request);
  if (request->outcome.ok())
    client_.core().env.meters->transaction.Note(client_.runtime().Now() - request->started);
}

absl::Status TransactionManager::Commit() {
  if (queue_->callbacks().OnCallbackThread()) return Misuse(kCommitInCallback);
  const Instant started = client_.runtime().Now();
  const Handle wanted = queue_->transaction();
  if (wanted != nullptr) INLOG_RETURN_IF_ERROR(AwaitCallbacks());
  absl::StatusOr<Mutex::Guard> guard = Lock();
  // The holder of the lock may be committing this transaction.
  if (!guard.ok()) return WithMayBeWritten(guard.status());
  // A callback may have ended the transaction meanwhile, and may even have begun another.
  if (wanted != nullptr && open_ != wanted && unanswered_ != wanted) {
    if (wanted->state() == State::kCommitted) return absl::OkStatus();
    return wanted->state() == State::kAborted ? wanted->Explain(kAbortedAdvice)
                                              : WithMayBeWritten(wanted->cause());
  }
  INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<CommitRequest> request, RequestCommit());
  request->started = started;
  CarryOutCommit();
  guard->reset();
  // The callbacks may have sent more records, which have callbacks too.
  if (wanted != nullptr) AwaitCallbacks().IgnoreError();
  return request->outcome;
}

absl::Status TransactionManager::CommitAsync(DoneCallback done) {
  const auto start = [&](DoneCallback complete) -> absl::Status {
    INLOG_RETURN_IF_ERROR(client_.Enter("commit transaction"));
    INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, Lock());
    INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<CommitRequest> request, RequestCommit());
    committed_async_ = request->accepted = true;
    queue_->SetOnDrained([weak = weak_from_this(), unfinished = std::weak_ptr(request)] {
      const std::shared_ptr<TransactionManager> self = weak.lock();
      if (self != nullptr && !unfinished.expired()) self->Lock().IgnoreError();
    });
    // The producer's queue of callbacks does the waiting, so it holds up no other client.
    queue_->PostAfterFlush([self = shared_from_this(), request, complete = std::move(complete)] {
      const absl::StatusOr<Mutex::Guard> locked = self->Lock();
      complete(locked.ok() ? request->outcome : WithMayBeWritten(locked.status()));
    });
    return absl::OkStatus();
  };
  return queue_->callbacks().StartAsync("a CommitTransactionAsync callback", std::move(done), 0,
                                        start);
}

absl::Status TransactionManager::CommitLocked(CommitRequest& request) {
  const Handle transaction = open_ != nullptr ? open_ : unanswered_;
  absl::Status failure;
  if (open_ != nullptr) {
    failure = Decide(request);
    if (request.confirm) request.confirm(open_->state() == State::kCommitted);
    if (client_.killed()) return WithMayBeWritten(client_.runtime().status());
    if (!failure.ok()) coordinator_.Abort(open_, failure);
    Finish();
  }
  unanswered_ = nullptr;
  INLOG_CHECK(transaction->state() != State::kOpen);
  if (transaction->state() == State::kAborted) return transaction->Explain(kAbortedAdvice);
  failure.Update(transaction->state() == State::kCommitted ? client_.Acknowledge(kStepCommitted)
                                                           : transaction->cause());
  if (!failure.ok()) unanswered_ = transaction;
  return WithMayBeWritten(failure);
}

absl::Status TransactionManager::Abort() {
  INLOG_RETURN_IF_ERROR(client_.Acknowledge("abort transaction"));
  INLOG_ASSIGN_OR_RETURN(Mutex::Guard guard, mutex_.Lock());
  const std::shared_ptr<CommitRequest> request = requested_;
  CarryOutCommit();
  if (request != nullptr && request->outcome.ok()) return Misuse(kAbortAfterCommit);
  const bool was_open = open_ != nullptr;
  const absl::Status aborted = AbortLocked();
  guard.reset();
  if (was_open) AwaitCallbacks().IgnoreError();
  return aborted;
}

absl::Status TransactionManager::AbortLocked() {
  if (open_ != nullptr) {
    coordinator_.Abort(open_,
                       Error(Reason::kTransactionAborted, "the producer aborted the transaction"));
    // An interrupted commit may already have reached the decision.
    if (open_->state() != State::kAborted) unanswered_ = open_;
    Finish();
  }
  if (unanswered_ != nullptr && unanswered_->state() == State::kCommitted) {
    return Error(Reason::kMisuse,
                 "the transaction was committed, though the answer was lost; begin another");
  } else if (unanswered_ != nullptr && unanswered_->state() != State::kAborted) {
    absl::Status why = unanswered_->cause();
    why.Update(Error(Reason::kClosed, "its decision was still being stored"));
    return WithMayBeWritten(WithContext(why, "the transaction may have been committed"));
  }
  return id_owner_->fenced ? Fenced(*id_owner_) : absl::OkStatus();
}

void TransactionManager::Finish() {
  EndWrites().IgnoreError();
  ReleaseIfAborted();
  accepts_.clear();
  const Handle transaction = std::exchange(open_, nullptr);
  const bool committed = transaction->state() == State::kCommitted;
  offsets_.reset();
  unlinked_offsets_ = {};
  if (const std::shared_ptr<TransactionConsumerLink> link = std::exchange(link_, nullptr)) {
    if (!committed) link->Rewind();
    link->in_transaction = false;
  }
  if (transaction->has_ended() && !client_.core().closing)
    WriteMarkers(*transaction, client_.runtime(), delivery_timeout_);
}

}  // namespace inlog::internal
