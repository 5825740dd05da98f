#include "coordinator/marker_writer.h"

#include "base/check.h"

namespace inlog::internal {

struct MarkerWriter::Alarm final : Watcher {
  explicit Alarm(MarkerWriter& owner) : writer(owner) {}

  void OnProgress() override {
    if (ringing.exchange(true)) return;
    writer.worker_.Post([this] {
      ringing = false;
      writer.Drive();
    });
  }

  MarkerWriter& writer;
  std::atomic<bool> ringing{false};
};

MarkerWriter::MarkerWriter(const Env& env, Reporter& reporter, Worker& worker,
                           std::function<void(const Transactions&)> on_complete)
    : env_(env),
      reporter_(reporter),
      worker_(worker),
      on_complete_(std::move(on_complete)),
      alarm_(std::make_shared<Alarm>(*this)) {}

void MarkerWriter::Add(const std::shared_ptr<LiveTransaction>& transaction) {
  INLOG_CHECK(transaction->state() > LiveTransaction::State::kDeciding);
  Ending& ending = endings_[transaction->stamp()] = {transaction, {}};
  for (LiveTransaction::Participant& participant : transaction->participants())
    ending.tasks.push_back({std::move(participant.partition)});
}

void MarkerWriter::Drive() {
  Transactions complete;
  absl::Status shortage;
  for (auto& [stamp, ending] : endings_) {
    std::erase_if(ending.tasks, [&, &transaction = *ending.transaction](Task& task) {
      const absl::StatusOr<bool> done = Advance(transaction, task);
      if (IsShortage(done.status())) shortage.Update(done.status());
      return done.value_or(false);
    });
    if (ending.tasks.empty()) complete.push_back(ending.transaction);
  }
  for (const std::shared_ptr<LiveTransaction>& transaction : complete)
    endings_.erase(transaction->stamp());
  if (!complete.empty()) on_complete_(complete);
  if (shortage.ok()) return;
  // Only a shortage needs a timed retry. Any other obstacle ends when the controller acts, and that
  // notifies `alarm_`.
  reporter_.ReportRetry(WithContext(shortage, "cannot end a transaction"));
  worker_.Cancel(retry_);
  retry_ = worker_.PostAt(env_.scheduler->Now() + absl::Seconds(1), [this] { Drive(); });
}

absl::StatusOr<bool> MarkerWriter::Advance(const LiveTransaction& transaction, Task& task) {
  Partition& partition = *task.partition;
  const bool committed = transaction.state() == LiveTransaction::State::kCommitted;
  if (ReasonOf(partition.status()) == Reason::kUnknownTopic) return true;
  partition.WatchChanges(alarm_);
  while (true) {
    if (!task.written) {
      INLOG_ASSIGN_OR_RETURN(
          task.written,
          partition.EndTransaction(transaction.stamp(),
                                   committed ? Outcome::kCommit : Outcome::kAbort, alarm_));
    }
    if (!task.written) return false;
    // If an abort's marker is lost, the transaction is found open and aborted again.
    if (!committed) {
      if (const std::shared_ptr<Replica> leader = partition.LeaderToSync(*task.written))
        leader->RequestSync();
      return true;
    }
    partition.RequestSynced(task.written->offsets.end);
    INLOG_ASSIGN_OR_RETURN(const Partition::AckState ack_state,
                           partition.CheckAck(*task.written, AckLevel::kSynced, alarm_));
    if (ack_state != Partition::AckState::kLost)
      return ack_state == Partition::AckState::kAcknowledged;
    env_.RarePath("marker lost in failover");
    task.written.reset();
  }
}

}  // namespace inlog::internal
