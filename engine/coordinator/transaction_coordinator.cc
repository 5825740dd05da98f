#include "coordinator/transaction_coordinator.h"

#include <algorithm>

#include "base/check.h"
#include "base/formatted.h"
#include "coordinator/store_answer.h"
#include "metadata/row_codec.h"

namespace inlog::internal {
namespace {

// The delay lets many commits share the write that records their completion.
constexpr absl::Duration kCompletionDelay = absl::Milliseconds(100);

CommitRow RowOf(const LiveTransaction& transaction) {
  CommitRow row{transaction.stamp().id, transaction.stamp().epoch};
  for (const LiveTransaction::Participant& participant : transaction.participants())
    row.partitions.emplace_back(participant.partition->topic_id(),
                                participant.partition->name().partition);
  return row;
}

}  // namespace

absl::Status Fenced(const TransactionalIdOwner& id_owner) {
  return Error(Reason::kFenced,
               "a newer producer has the transactional id %s, so this one must stop",
               Quoted(id_owner.transactional_id));
}

TransactionCoordinator::TransactionCoordinator(const Env& env, Reporter& reporter, Store& store,
                                               const Catalog& catalog, GroupCoordinator& groups)
    : env_(env),
      reporter_(reporter),
      store_(store),
      catalog_(catalog),
      groups_(groups),
      worker_(env.scheduler),
      markers_(env, reporter, worker_,
               [this](const MarkerWriter::Transactions& done) { Complete(done); }) {}

absl::Status TransactionCoordinator::Start() {
  IdClaims claims;
  INLOG_RETURN_IF_ERROR(claims.Load(store_));
  {
    const Lock lock(mutex_);
    claims_ = std::move(claims);
  }
  INLOG_ASSIGN_OR_RETURN(const std::vector<CommitRow> rows, LoadRows<CommitRow>(store_));
  for (const CommitRow& row : rows) {
    const auto transaction = std::make_shared<LiveTransaction>(
        ProducerStamp{row.producer_id, row.producer_epoch}, State::kCommitted);
    for (const auto& [topic_id, number] : row.partitions) {
      const std::shared_ptr<const Topic> topic = catalog_.FindById(topic_id);
      if (topic == nullptr) continue;
      INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<Partition> partition,
                             topic->FindPartition(number));
      transaction->Add(partition);
    }
    markers_.Add(transaction);
    const Lock lock(mutex_);
    live_[transaction->stamp()] = {transaction};
  }
  for (const std::shared_ptr<const Topic>& topic : catalog_.All()) {
    for (const std::shared_ptr<Partition>& partition : topic->partitions)
      FindMissingMarkers(partition);
  }
  markers_.Drive();
  worker_.StartOnDemand("inlog-txn");
  return env_.EnsureThread(worker_);
}

void TransactionCoordinator::Close(const absl::Status& why) {
  worker_.Stop();
  Lock lock(mutex_);
  closed_ = why;
  const std::map<ProducerStamp, Live> live = live_;
  lock.unlock();
  for (const auto& [stamp, entry] : live) {
    Abort(entry.transaction, why);
    entry.transaction->Move(State::kDeciding, State::kInDoubt, why);
  }
  WriteMarkers();
  markers_.Clear();
  lock.lock();
  live_.clear();
}

absl::StatusOr<std::shared_ptr<TransactionalIdOwner>> TransactionCoordinator::Claim(
    const std::string& transactional_id, const IdClaim& claim, Scheduler& caller) {
  const auto id_owner = std::make_shared<TransactionalIdOwner>();
  id_owner->transactional_id = transactional_id;
  const auto stored = std::make_shared<StoreAnswer>();
  Lock lock(mutex_);
  if (claim.resumes && !claims_.IsLatest(transactional_id, claim.resume_token))
    return Fenced(*id_owner);
  OffsetChange change{.done = StoreAnswer::Setter(stored)};
  if (!claim.resumes)
    change.other = claims_.Set(transactional_id, claim.resume_token, env_.scheduler->WallTimeMs());
  const bool stores = !change.other.empty();
  // Submit under the lock, so that the claims are stored in their order.
  if (stores && !groups_.offsets().Submit(std::move(change)))
    return Error(Reason::kClosed, "the engine is closed");
  if (id_owners_.size() > 2 * id_owners_after_pruning_) {
    std::erase_if(id_owners_, [](const auto& entry) { return entry.second.expired(); });
    id_owners_after_pruning_ = id_owners_.size();
  }
  if (const std::shared_ptr<TransactionalIdOwner> old =
          std::exchange(id_owners_[transactional_id], id_owner).lock()) {
    old->fenced = true;
    id_owner->last = old->last;
  }
  const Handle last = id_owner->last.lock();
  lock.unlock();
  if (last != nullptr) {
    if (Abort(last, Fenced(*id_owner))) env_.RarePath("transaction fenced");
    INLOG_RETURN_IF_ERROR(last->AwaitDecision(caller));
  }
  if (stores) INLOG_RETURN_IF_ERROR(WithMayBeWritten(stored->Await(caller), false));
  return id_owner;
}

void TransactionCoordinator::ForgetClaim(const std::string& transactional_id,
                                         int64_t resume_token) {
  const Lock lock(mutex_);
  if (claims_.IsLatest(transactional_id, resume_token))
    groups_.Submit({.other = claims_.Set(transactional_id, 0, 0)});
}

absl::StatusOr<TransactionCoordinator::Handle> TransactionCoordinator::Begin(
    const std::shared_ptr<TransactionalIdOwner>& id_owner, absl::Duration timeout) {
  const Lock lock(mutex_);
  INLOG_RETURN_IF_ERROR(closed_);
  if (id_owner->fenced) return Fenced(*id_owner);
  // The id is far above the sequential ids of Kafka, which an imported log may contain.
  if (id_owner->next.id < 0 || id_owner->next.epoch == INT16_MAX)
    id_owner->next = {static_cast<int64_t>((env_.scheduler->Random() >> 2) | (uint64_t{1} << 62)),
                      0};
  const auto transaction = std::make_shared<LiveTransaction>(
      id_owner->next, State::kOpen, id_owner,
      TransactionDescription{.transactional_id = id_owner->transactional_id,
                             .start_time = env_.scheduler->WallTime(),
                             .timeout = timeout});
  ++id_owner->next.epoch;
  env_.NoteChange(Changes::kTransactions);
  id_owner->last = transaction;
  Live& live = live_[transaction->stamp()] = {transaction};
  if (timeout != absl::InfiniteDuration())
    live.timeout = worker_.PostAt(env_.scheduler->Now() + timeout,
                                  [=, this] { TimeOut(transaction, timeout); });
  return transaction;
}

void TransactionCoordinator::TimeOut(const Handle& transaction, absl::Duration timeout) {
  const absl::Status why = Error(
      Reason::kTransactionAborted, "the transaction of %s was still open after its timeout of %s",
      Quoted(transaction->Describe().transactional_id), absl::FormatDuration(timeout));
  if (!Abort(transaction, why)) return;
  env_.RarePath("transaction timed out");
  reporter_.Report(
      {.kind = Event::Kind::kTransactionAborted, .message = std::string(MessageOf(why))});
}

void TransactionCoordinator::Decide(const Handle& transaction, GroupCommit offsets,
                                    std::vector<std::shared_ptr<RowSource>> sources) {
  if (!transaction->Move(State::kOpen, State::kDeciding)) return;
  OffsetChange change{.sources = std::move(sources),
                      .decides = true,
                      .attended = true,
                      .done = [this, transaction](const absl::Status& stored) {
                        NoteDecision(transaction, stored);
                      }};
  if (CommitRow row = RowOf(*transaction); !row.partitions.empty())
    change.other = {PutRow(std::move(row))};
  const absl::Status submitted = groups_.Commit(offsets.group, offsets.session.get(),
                                                std::move(offsets.commits), std::move(change));
  submitted.ok() ? groups_.offsets().Write() : NoteDecision(transaction, submitted);
}

void TransactionCoordinator::NoteDecision(const Handle& transaction, const absl::Status& stored) {
  INLOG_CHECK(transaction->state() == State::kDeciding || transaction->state() == State::kInDoubt);
  if (MayBeWritten(stored)) {
    env_.RarePath("commit in doubt");
    transaction->Move(State::kDeciding, State::kInDoubt, stored);
    return ResolveDoubt(transaction, absl::ZeroDuration());
  }
  transaction->Move(State::kDeciding, stored.ok() ? State::kCommitted : State::kAborted, stored);
  End(transaction, stored.ok() ? kCompletionDelay : absl::ZeroDuration());
}

// A failed write of the decision is undone by the next write that succeeds. Until then, recovery
// after a crash could find the decision stored, so the transaction cannot be aborted yet.
void TransactionCoordinator::ResolveDoubt(const Handle& transaction, absl::Duration delay) {
  INLOG_CHECK(transaction->state() == State::kInDoubt);
  const auto done = [=, this](const absl::Status& undone) {
    if (!undone.ok())
      return ResolveDoubt(transaction,
                          std::clamp(2 * delay, absl::Milliseconds(10), absl::Seconds(5)));
    transaction->Move(State::kInDoubt, State::kAborted);
    End(transaction, absl::ZeroDuration());
  };
  worker_.PostAt(env_.scheduler->Now() + delay, [=, this] {
    groups_.Submit({.other = {EraseRow(RowOf(*transaction))}, .done = done});
  });
}

bool TransactionCoordinator::Abort(const Handle& transaction, const absl::Status& why) {
  if (!transaction->Move(State::kOpen, State::kAborted, why)) return false;
  End(transaction, absl::ZeroDuration());
  return true;
}

absl::Status TransactionCoordinator::Abort(std::string_view transactional_id) {
  Lock lock(mutex_);
  const auto found = id_owners_.find(transactional_id);
  const std::shared_ptr<TransactionalIdOwner> id_owner =
      found == id_owners_.end() ? nullptr : found->second.lock();
  const Handle last = id_owner == nullptr ? nullptr : id_owner->last.lock();
  lock.unlock();
  if (last != nullptr && Abort(last, Error(Reason::kTransactionAborted,
                                           "an administrator aborted the transaction of %s",
                                           Quoted(transactional_id))))
    return absl::OkStatus();
  return Error(Reason::kUnknownTransaction, "the transactional id %s has no open transaction",
               Quoted(transactional_id));
}

void TransactionCoordinator::End(const Handle& transaction, absl::Duration delay) {
  INLOG_CHECK(transaction->state() > State::kDeciding);
  const Instant due = env_.scheduler->Now() + delay;
  const Lock lock(mutex_);
  const auto live = live_.find(transaction->stamp());
  if (live == live_.end()) return;
  worker_.Cancel(live->second.timeout);
  ended_.push_back(transaction);
  env_.NoteChange(Changes::kTransactions);
  if (due < ended_due_) worker_.PostAt(ended_due_ = due, [this] { WriteMarkers(); });
}

void TransactionCoordinator::WriteMissingMarkers(std::shared_ptr<Partition> partition) {
  worker_.Post([this, held = std::move(partition)] {
    FindMissingMarkers(held);
    markers_.Drive();
  });
}

void TransactionCoordinator::FindMissingMarkers(const std::shared_ptr<Partition>& partition) {
  for (const TransactionSpan& open : partition->OpenTransactions()) {
    Lock lock(mutex_);
    Handle& known = live_[open.producer].transaction;
    const bool orphan = known == nullptr;
    if (orphan) known = std::make_shared<LiveTransaction>(open.producer, State::kAborted);
    const Handle transaction = known;
    lock.unlock();
    if (!transaction->has_ended()) continue;
    env_.RarePath(transaction->state() == State::kCommitted ? "commit rolled forward"
                                                            : "orphan aborted");
    transaction->Add(partition);
    markers_.Add(transaction);
    if (!orphan) continue;
    reporter_.Report({Event::Kind::kTransactionAborted, partition->name(),
                      Formatted("%s: aborted a transaction that was left open at offset %d",
                                partition->name().ToString(), open.first)});
  }
}

void TransactionCoordinator::WriteMarkers() {
  Lock lock(mutex_);
  const std::vector<Handle> ended = std::exchange(ended_, {});
  ended_due_ = Instant::Never();
  lock.unlock();
  for (const Handle& transaction : ended) markers_.Add(transaction);
  markers_.Drive();
}

void TransactionCoordinator::Complete(const MarkerWriter::Transactions& transactions) {
  OffsetChange change;
  Lock lock(mutex_);
  for (const Handle& transaction : transactions) {
    live_.erase(transaction->stamp());
    if (transaction->state() == State::kCommitted)
      change.other.push_back(
          EraseRow(CommitRow{transaction->stamp().id, transaction->stamp().epoch}));
  }
  lock.unlock();
  // If this change is lost, the next open completes the transactions again.
  if (!change.other.empty()) groups_.Submit(std::move(change));
}

std::vector<TransactionDescription> TransactionCoordinator::List() const {
  Lock lock(mutex_);
  const std::map<ProducerStamp, Live> live = live_;
  lock.unlock();
  std::vector<TransactionDescription> listed;
  for (const auto& [stamp, entry] : live) {
    const auto holds_up = [&, own = stamp](const LiveTransaction::Participant& participant) {
      const std::vector<TransactionSpan> open = participant.partition->OpenTransactions();
      return std::ranges::find(open, own, &TransactionSpan::producer) != open.end();
    };
    if (!entry.transaction->has_ended() ||
        std::ranges::any_of(entry.transaction->participants(), holds_up))
      listed.push_back(entry.transaction->Describe());
  }
  std::ranges::stable_sort(listed, {}, &TransactionDescription::transactional_id);
  return listed;
}

}  // namespace inlog::internal
