#include "simulation/bank_worker.h"

#include "base/errors.h"
#include "simulation/feature.h"

namespace inlog::scenario {
namespace {

class Worker {
 public:
  Worker(Run& run, BankModel& model, Cluster& cluster, std::string id)
      : run_(run), model_(model), cluster_(cluster), id_(std::move(id)) {}

  absl::Status Work(const BankPlan& plan) {
    INLOG_ASSIGN_OR_RETURN(teller_, NewTeller(run_, model_, cluster_, id_, timeout_));
    INLOG_ASSIGN_OR_RETURN(consumer_,
                           cluster_.NewConsumer({.group = kBankGroup,
                                                 .max_poll_records = run_.OneOf<size_t>({1, 3, 9}),
                                                 .instance_id = rng().OneIn(4) ? id_ : "",
                                                 .session_timeout = absl::Milliseconds(20),
                                                 .max_poll_interval = absl::Milliseconds(100)}));
    INLOG_RETURN_IF_ERROR(plan.assigns ? consumer_->Assign(plan.orders)
                                       : consumer_->Subscribe({kOrders}, Callbacks()));
    const bool by_hand = !rng().OneIn(3);
    while (true) {
      absl::Status status = by_hand ? PayByHand() : PayInALoop();
      if (absl::IsCancelled(status) || ReasonOf(status) == Reason::kFenced) return status;
      // After any other error, the same producer and consumer must be fit to go on.
      if (BankOk(run_, status, id_)) continue;
      INLOG_RETURN_IF_ERROR(cluster_.runtime().Sleep(absl::Milliseconds(++failures_ * 5)));
    }
  }

 private:
  Rng& rng() { return run_.rng(); }

  // The way to keep the work of a transaction that polls.
  RebalanceCallbacks Callbacks() {
    return {.on_revoked = [this](const std::vector<TopicPartition>& /*partitions*/) {
      if (!polling_within_ || rng().OneIn(2)) return;
      polling_within_ = false;
      if (BankOk(run_, Commit(), "a commit in on_revoked")) run_.RarePath("commit in on_revoked");
    }};
  }

  absl::Status Pay(const RecordView& record) {
    const std::optional<BankModel::EntryId> order = model_.Saw(record);
    if (!order) return absl::CancelledError();
    const int64_t amount = model_.entry(*order).amount;
    const std::string account = std::to_string(amount % 5);
    for (const BankModel::Entry& entry : {
             BankModel::Entry{{}, {kDebits, 0}, order, account, amount},
             BankModel::Entry{{}, {kCredits, 0}, {}, account, amount},
             BankModel::Entry{{}, {kJournalTopic, 0}, {}, account, amount},
         }) {
      INLOG_ASSIGN_OR_RETURN(const BankModel::EntryId id, teller_->Enter(entry));
      if (entry.partition.topic == kJournalTopic && !first_line_) first_line_ = id;
    }
    return rng().OneIn(3) ? cluster_.runtime().Sleep(run_.DrawPause(absl::Milliseconds(8)))
                          : absl::OkStatus();
  }

  absl::Status PayAll(const Records& records) {
    for (const RecordView& record : records) INLOG_RETURN_IF_ERROR(Pay(record));
    return absl::OkStatus();
  }

  absl::Status PayInALoop() {
    const auto pay = [this](const RecordView& record, Producer& /*teller*/) {
      INLOG_RETURN_IF_ERROR(Pay(record));
      return rng().OneIn(20) ? MakeError(Reason::kTransactionAborted, "the worker thinks again")
                             : absl::OkStatus();
    };
    return ConsumeTransformProduce(*consumer_, *teller_, pay, absl::Hours(1)).status();
  }

  absl::Status PayByHand() {
    INLOG_ASSIGN_OR_RETURN(const Records records, consumer_->Poll(absl::Hours(1)));
    const bool ties_late = rng().OneIn(3);
    INLOG_RETURN_IF_ERROR(ties_late ? teller_->BeginTransaction()
                                    : teller_->BeginTransaction(*consumer_));
    first_line_.reset();
    absl::Status status = PayAll(records);
    if (ties_late) status.Update(teller_->AddOffsets(*consumer_, std::nullopt));
    // The commit of one that has failed must fail too.
    if (!status.ok() && !absl::IsCancelled(status) && rng().OneIn(2)) return Commit();
    if (status.ok()) status = End();
    if (!status.ok()) teller_->AbortTransaction().IgnoreError();
    return status;
  }

  absl::Status End() {
    switch (rng().Below(16)) {
      case 0:
      case 1:
        return teller_->AbortTransaction();
      case 2:
        INLOG_RETURN_IF_ERROR(Stall());
        break;
      case 3:
        INLOG_RETURN_IF_ERROR(cluster_.NewProducer({.transactional_id = id_}).status());
        teller_->Doom("its producer was fenced");
        break;
      case 4:
        if (BankOk(run_, cluster_.admin().AbortTransaction(id_), "Admin::AbortTransaction"))
          teller_->Doom("an administrator aborted it, or that of its successor");
        break;
      case 5:
      case 6:
      case 7:
      case 8:
        return PollWithin();
      default:
        break;
    }
    return Commit();
  }

  absl::Status Stall() {
    const absl::Duration stall = absl::Milliseconds(run_.OneOf({70, 130}));
    INLOG_RETURN_IF_ERROR(cluster_.runtime().Sleep(stall));
    if (stall > timeout_) teller_->Doom("it outlasted its timeout");
    return absl::OkStatus();
  }

  absl::Status PollWithin() {
    for (int64_t left = rng().Between(1, 3); left > 0; --left) {
      polling_within_ = true;
      const absl::StatusOr<Records> records = consumer_->Poll(absl::Milliseconds(10));
      const bool ended = !std::exchange(polling_within_, false);
      INLOG_RETURN_IF_ERROR(records.status());
      if (ended) {
        INLOG_RETURN_IF_ERROR(teller_->BeginTransaction(*consumer_));
        first_line_.reset();
      }
      INLOG_RETURN_IF_ERROR(PayAll(*records));
    }
    return Commit();
  }

  absl::Status Commit() {
    const Offset start = consumer_->Offsets({kJournalTopic, 0}).value_or(OffsetRange()).start;
    absl::Status status = teller_->CommitTransaction();
    if (MayBeWritten(status)) status = teller_->CommitTransaction();
    if (status.ok() && first_line_) {
      run_.Require(model_.entry(*first_line_).offset >= start,
                   "retention took entry %d while its transaction was open", *first_line_);
    }
    return status;
  }

  Run& run_;
  BankModel& model_;
  Cluster& cluster_;
  const std::string id_;
  const absl::Duration timeout_ =
      run_.OneOf({absl::Milliseconds(60), absl::Milliseconds(400), absl::InfiniteDuration()});
  std::unique_ptr<Consumer> consumer_;
  std::unique_ptr<Teller> teller_;
  // The transaction's first in the journal.
  std::optional<BankModel::EntryId> first_line_;
  bool polling_within_ = false;
  int failures_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Teller>> NewTeller(Run& run, BankModel& model, Cluster& cluster,
                                                  const std::string& id, absl::Duration timeout) {
  INLOG_ASSIGN_OR_RETURN(
      std::unique_ptr<Producer> producer,
      cluster.NewProducer(
          {.linger = absl::Milliseconds(run.OneOf({0, 0, 5})),
           .compression = run.OneOf({Compression::kNone, Compression::kNone, Compression::kNone,
                                     Compression::kLz4, Compression::kSnappy, Compression::kZstd}),
           .transactional_id = id,
           .transaction_timeout = timeout}));
  return std::make_unique<Teller>(run, model, cluster.runtime(), std::move(producer));
}

bool BankOk(Run& run, const absl::Status& status, std::string_view call) {
  // A process-crash topic can lose a marker or an order that a reader has passed.
  if (run.weather().broker_failed && ReasonOf(status) == Reason::kStalePosition) return false;
  return run.Ok(status, call,
                {Reason::kTransactionAborted, Reason::kFenced, Reason::kNotAssigned,
                 Reason::kUnknownTransaction, Reason::kInstanceInUse});
}

absl::Status PayOrders(Run& run, BankModel& model, const BankPlan& plan, Cluster& cluster,
                       const std::string& id) {
  return Worker(run, model, cluster, id).Work(plan);
}

}  // namespace inlog::scenario
