// A transactional producer that tells the bank's model all that it does and is told. Being a
// Producer itself, it also sees the transactions that ConsumeTransformProduce makes.
#pragma once

#include <memory>
#include <optional>

#include "base/errors.h"
#include "simulation/bank_model.h"
#include "simulation/run.h"

namespace inlog::scenario {

class Teller final : public Producer {
 public:
  Teller(Run& run, BankModel& model, Runtime& runtime, std::unique_ptr<Producer> producer)
      : run_(run), model_(model), runtime_(runtime), producer_(std::move(producer)) {}

  // Writes `entry` in the open transaction, by Send or by Append.
  absl::StatusOr<BankModel::EntryId> Enter(BankModel::Entry entry) {
    entry.transaction = last_;
    const BankModel::EntryId id = model_.Invent(std::move(entry), run_.OneOf<size_t>({0, 0, 150}));
    const auto note = [&model = model_, id](const absl::StatusOr<Receipt>& receipt) {
      if (receipt.ok()) model.Stored(id, receipt->offset);
      return receipt.status();
    };
    const absl::Status written =
        run_.rng().OneIn(3) ? note(Append(model_.RecordOf(id)))
                            : Send(model_.RecordOf(id),
                                   [note](const auto& receipt) { note(receipt).IgnoreError(); });
    if (written.ok()) return id;
    model_.Aborted(*last_, "one of its writes failed");
    return written;
  }
  // The last transaction must not commit, whatever the producer tries.
  void Doom(std::string_view why) { model_.Aborted(*last_, why); }

  absl::Status BeginTransaction() override { return Begun(producer_->BeginTransaction()); }
  absl::Status BeginTransaction(Consumer& consumer) override {
    return Begun(producer_->BeginTransaction(consumer));
  }
  absl::Status CommitTransaction() override {
    // The producer gives the answer to the abandoned commit, and would not repeat it.
    if (!abandoned_commit_.ok()) return abandoned_commit_;
    model_.AskedToCommit(*last_);
    const absl::Status status =
        run_.rng().OneIn(3) ? CommitWithoutBlocking() : producer_->CommitTransaction();
    if (status.ok()) model_.Committed(*last_, "its commit succeeded");
    if (!status.ok() && !MayBeWritten(status))
      model_.Aborted(*last_, "its commit gave " + status.ToString());
    answered_ = !MayBeWritten(status);
    return status;
  }
  absl::Status AbortTransaction() override {
    const absl::Status status = producer_->AbortTransaction();
    if (status.ok() && !answered_) model_.Aborted(*last_, "its abort succeeded");
    return status;
  }

  absl::Status AddOffsets(Consumer& consumer,
                          std::optional<std::vector<CommittedOffset>> offsets) override {
    return producer_->AddOffsets(consumer, std::move(offsets));
  }
  absl::StatusOr<Receipt> AppendBatch(std::span<const Record> records,
                                      const AppendOptions& options) override {
    return producer_->AppendBatch(records, options);
  }
  absl::Status Send(const Record& record, SendCallback done) override {
    return producer_->Send(record, std::move(done));
  }
  absl::Status Flush(absl::Duration timeout) override { return producer_->Flush(timeout); }
  absl::Status FlushAsync(DoneCallback done) override {
    return producer_->FlushAsync(std::move(done));
  }
  absl::Status CommitTransactionAsync(DoneCallback /*done*/) override {
    return MakeError(Reason::kUnsupported, "a teller chooses for itself how it commits");
  }
  absl::Status Close() override { return producer_->Close(); }

 private:
  absl::Status CommitWithoutBlocking() {
    struct Answer {
      Signal signal{"an asynchronous commit"};
      std::optional<absl::Status> status;
    };
    const auto answer = std::make_shared<Answer>();
    const absl::Status started = producer_->CommitTransactionAsync([answer](const auto& status) {
      answer->status = status;
      answer->signal.Notify();
    });
    // Such a commit has changed nothing, so the transaction still needs an end.
    if (!started.ok()) return producer_->CommitTransaction();
    const absl::Status waited = runtime_.Await(answer->signal, Instant::Never(),
                                               [&] { return answer->status.has_value(); });
    if (answer->status) return *answer->status;
    return abandoned_commit_ = internal::WithMayBeWritten(waited);
  }

  absl::Status Begun(absl::Status status) {
    if (!status.ok()) return status;
    last_ = model_.Begin();
    answered_ = false;
    run_.sim().Note(absl::StrFormat("begins transaction %d", *last_));
    return status;
  }

  Run& run_;
  BankModel& model_;
  Runtime& runtime_;
  const std::unique_ptr<Producer> producer_;
  std::optional<BankModel::TransactionId> last_;
  bool answered_ = true;
  // Why the teller stopped waiting for an asynchronous commit: it was killed.
  absl::Status abandoned_commit_;
};

}  // namespace inlog::scenario
