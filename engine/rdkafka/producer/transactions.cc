#include "rdkafka/producer/transactions.h"

#include <utility>

namespace inlog::internal::rdkafka {
namespace {

Failure StillRunning(std::string_view what) {
  return {RD_KAFKA_RESP_ERR__TIMED_OUT,
          Formatted("%s has not finished yet; call again to resume", std::string(what)),
          Failure::Kind::kRetriable};
}

// In a test, a client outlives its engine and makes a new producer in the next one. That engine
// does not know which producer was the newest, so this does. Only clients of one test share a
// scheduler.
std::shared_ptr<std::atomic<bool>> ClaimTransactionalId(const Client& client) {
  using Key = std::pair<const Scheduler*, std::string>;
  static constinit std::mutex mutex;
  static auto* const claims = new std::map<Key, std::weak_ptr<std::atomic<bool>>>();
  auto is_superseded = std::make_shared<std::atomic<bool>>(false);
  if (!client.is_in_test()) return is_superseded;
  const ScopedLock lock(mutex);
  std::erase_if(*claims, [](const auto& claim) { return claim.second.expired(); });
  auto& newest = (*claims)[{&client.scheduler(), client.settings().String("transactional.id")}];
  if (const auto earlier = std::exchange(newest, is_superseded).lock()) *earlier = true;
  return is_superseded;
}

// Requests repeats an attempt whose status is transient. This keeps the cause, but ends that.
absl::Status Final(const absl::Status& status) {
  return IsTransient(status) ? MakeError(Reason::kTransactionAborted, std::string(status.message()))
                             : status;
}

}  // namespace

ProducerOptions ProducerOptionsOf(const Client& client) {
  const Topic::Options topic(client.conf(), *client.conf().default_topic);
  return {.compression = topic.compression,
          .delivery_timeout = topic.message_timeout,
          .transactional_id = client.settings().String("transactional.id"),
          .transaction_timeout = client.settings().Milliseconds("transaction.timeout.ms")};
}

Transactions::Transactions(Client& client, Outbox& outbox)
    : client_(client),
      outbox_(outbox),
      is_configured_(client.type() == RD_KAFKA_PRODUCER &&
                     !client.settings().String("transactional.id").empty()),
      engine_mutex_(client.scheduler(), "a transactional producer") {}

Failure Transactions::Check(std::initializer_list<State> allowed) {
  client_.GiveWay();
  if (client_.type() != RD_KAFKA_PRODUCER)
    return {RD_KAFKA_RESP_ERR__INVALID_ARG, "only a producer has transactions"};
  if (!is_configured_)
    return {RD_KAFKA_RESP_ERR__NOT_CONFIGURED, "transactions need the setting transactional.id"};
  if (client_.has_fatal()) return client_.fatal();
  const ScopedLock lock(mutex_);
  const State state = state_;
  if (std::ranges::count(allowed, state) != 0) return {};
  switch (state) {
    case State::kNew:
      return {RD_KAFKA_RESP_ERR__STATE, "init_transactions() must be called first"};
    case State::kReady:
      return {RD_KAFKA_RESP_ERR__STATE, "transactions are initialized, and none is open"};
    case State::kOpen:
      return {RD_KAFKA_RESP_ERR__STATE, "a transaction is open"};
    case State::kAbortable:
      return failure_;
    default:
      return {RD_KAFKA_RESP_ERR__CONFLICT,
              "an earlier call has not finished; call it again to resume"};
  }
}

Failure Transactions::Fatal(const Failure& failure) {
  client_.RaiseFatal(failure.code, failure.text);
  return {failure.code, failure.text, Failure::Kind::kFatal};
}

void Transactions::NoteFailure(const Failure& failure) {
  if (!is_configured_) return;
  if (failure.code == RD_KAFKA_RESP_ERR__FENCED) Fatal(failure);
  const ScopedLock lock(mutex_);
  if (!failure_.failed()) failure_ = {failure.code, failure.text, Failure::Kind::kAbortable};
  State open = State::kOpen;
  state_.compare_exchange_strong(open, State::kAbortable);
}

std::optional<Failure> Transactions::StartOrResume(Instant deadline, Requests::Attempt attempt) {
  ScopedLock lock(mutex_);
  if (unfinished_ == nullptr)
    unfinished_ = client_.requests().Start(Instant::Never(), std::move(attempt));
  const std::shared_ptr<Requests::Outcome> outcome = unfinished_;
  lock.unlock();
  std::optional<Failure> failure = outcome->Await(client_.scheduler(), deadline);
  lock.lock();
  if (failure) unfinished_.reset();
  return failure;
}

absl::Status Transactions::ConnectLocked(const std::shared_ptr<Cluster>& cluster) {
  if (cluster == nullptr) return MakeError(Reason::kDisconnected, "the cluster is down");
  if (cluster == cluster_) return absl::OkStatus();
  if (is_superseded_ == nullptr) is_superseded_ = ClaimTransactionalId(client_);
  if (*is_superseded_)
    return MakeError(Reason::kFenced, "a newer producer has the transactional id");
  INLOG_ASSIGN_OR_RETURN(producer_, cluster->NewProducer(ProducerOptionsOf(client_)));
  cluster_ = cluster;
  return absl::OkStatus();
}

Failure Transactions::Init(int timeout_ms) {
  if (Failure refused = Check({State::kNew, State::kInitializing}); refused.failed())
    return refused;
  state_ = State::kInitializing;
  const absl::Duration timeout = client_.settings().Milliseconds("transaction.timeout.ms");
  const Instant deadline = timeout_ms < 0 ? client_.scheduler().Now() + 2 * timeout
                                          : DeadlineAfter(client_.scheduler(), timeout_ms);
  const std::optional<Failure> failure =
      StartOrResume(deadline, [this, timeout](Cluster& /*cluster*/) {
        const absl::Duration limit = client_.connection().settings().transaction_timeout_max;
        if (timeout > limit) {
          Fatal({RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT,
                 Formatted("transaction.timeout.ms is over the transaction.max.timeout.ms of %d",
                           absl::ToInt64Milliseconds(limit))});
          return absl::OkStatus();
        }
        INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, engine_mutex_.Lock());
        return ConnectLocked(client_.connection().Peek());
      });
  if (client_.has_fatal()) return client_.fatal();
  if (!failure) return StillRunning("init_transactions()");
  if (failure->failed()) return Fatal(*failure);
  state_ = State::kReady;
  return {};
}

Failure Transactions::Begin() {
  if (Failure refused = Check({State::kReady}); refused.failed()) return refused;
  const ScopedLock lock(mutex_);
  failure_ = {};
  state_ = State::kOpen;
  return {};
}

absl::StatusOr<std::shared_ptr<Producer>> Transactions::Use(
    const std::shared_ptr<Cluster>& cluster) {
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, engine_mutex_.Lock());
  // A message that another thread produced just as the transaction ended belongs to none.
  if (const State state = state_; state == State::kReady || state == State::kAborting)
    return MakeError(Reason::kTransactionAborted, "the transaction has ended");
  if (is_begun_) return producer_;
  INLOG_RETURN_IF_ERROR(ConnectLocked(cluster));
  INLOG_RETURN_IF_ERROR(producer_->BeginTransaction());
  is_begun_ = true;
  return producer_;
}

Failure Transactions::SendOffsets(std::vector<CommittedOffset> offsets, const GroupMetadata& member,
                                  int timeout_ms) {
  if (Failure refused = Check({State::kOpen}); refused.failed()) return refused;
  std::erase_if(offsets, [](const CommittedOffset& offset) { return offset.offset < 0; });
  if (offsets.empty()) return {};
  const auto add = [this, member, offsets = std::move(offsets)](Cluster& /*cluster*/) {
    INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<Producer> producer,
                           Use(client_.connection().Peek()));
    return Final(producer->AddGroupOffsets(member, offsets));
  };
  // The wait has no limit while the attempt runs. So no offsets can arrive in a later transaction.
  const absl::Duration timeout = timeout_ms < 0
                                     ? client_.settings().Milliseconds("transaction.timeout.ms")
                                     : absl::Milliseconds(timeout_ms);
  Failure failure = *client_.requests()
                         .Start(client_.scheduler().Now() + timeout, add)
                         ->Await(client_.scheduler(), Instant::Never());
  if (!failure.failed() || failure.kind == Failure::Kind::kRetriable) return failure;
  if (failure.code == RD_KAFKA_RESP_ERR_NON_EMPTY_GROUP)
    failure.code = RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID;
  NoteFailure(failure);
  return Check({});
}

absl::Status Transactions::CommitInEngine() {
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, engine_mutex_.Lock());
  const absl::Status outcome = is_begun_ ? producer_->CommitTransaction() : absl::OkStatus();
  if (!MayBeWritten(outcome)) {
    is_begun_ &= !outcome.ok();
    return Final(outcome);
  }
  // Only the engine that made the decision can be asked for it again.
  if (!IsEngineGone(outcome) && ReasonOf(outcome) != Reason::kDisconnected)
    return MakeError(Reason::kTimedOut, std::string(outcome.message()));
  Fatal({RD_KAFKA_RESP_ERR__INCONSISTENT,
         Formatted("the transaction may or may not be committed: %s", outcome.message())});
  return absl::OkStatus();
}

Failure Transactions::Commit(int timeout_ms) {
  if (Failure refused = Check({State::kOpen, State::kCommitting}); refused.failed()) return refused;
  state_ = State::kCommitting;
  const Instant deadline = DeadlineAfter(client_.scheduler(), timeout_ms);
  if (outbox_.Flush(timeout_ms) != kNoError)
    return StillRunning("delivering the transaction's messages");
  ScopedLock lock(mutex_);
  std::optional<Failure> failure = failure_;
  lock.unlock();
  if (!failure->failed() && !client_.has_fatal())
    failure = StartOrResume(deadline, [this](Cluster& /*cluster*/) { return CommitInEngine(); });
  if (!failure) return StillRunning("commit_transaction()");
  if (failure->failed()) NoteFailure(*failure);
  state_ = failure->failed() ? State::kAbortable : State::kReady;
  return Check({State::kReady});
}

absl::Status Transactions::AbortInEngine() {
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, engine_mutex_.Lock());
  if (!std::exchange(is_begun_, false)) return absl::OkStatus();
  const absl::Status aborted = producer_->AbortTransaction();
  // The engine's next start aborts what was open.
  return IsTransient(aborted) ? absl::OkStatus() : aborted;
}

Failure Transactions::Abort(int timeout_ms) {
  ScopedLock lock(mutex_);
  // A commit that has not reached the engine can still be abandoned.
  const bool may_abandon = state_ == State::kCommitting && unfinished_ == nullptr;
  lock.unlock();
  Failure refused =
      Check({State::kOpen, State::kAbortable, may_abandon ? State::kCommitting : State::kAborting});
  if (refused.failed()) return refused;
  state_ = State::kAborting;
  const Instant deadline = DeadlineAfter(client_.scheduler(), timeout_ms);
  outbox_.Purge(/*waits=*/false);
  if (outbox_.Flush(timeout_ms) != kNoError)
    return StillRunning("reporting the transaction's messages");
  const std::optional<Failure> failure =
      StartOrResume(deadline, [this](Cluster& /*cluster*/) { return AbortInEngine(); });
  if (!failure) return StillRunning("abort_transaction()");
  if (failure->failed()) return Fatal(*failure);
  state_ = State::kReady;
  return Check({State::kReady});
}

}  // namespace inlog::internal::rdkafka
