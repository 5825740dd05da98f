#include "coordinator/live_transaction.h"

#include <algorithm>

#include "base/check.h"

namespace inlog::internal {
namespace {

// The steps of the diagram in the header.
bool IsLegalStep(LiveTransaction::State from, LiveTransaction::State to) {
  using enum LiveTransaction::State;
  if (from == kOpen) return to == kDeciding || to == kAborted;
  if (from == kDeciding) return to == kInDoubt || to == kCommitted || to == kAborted;
  return from == kInDoubt && to == kAborted;
}

}  // namespace

absl::Status LiveTransaction::cause() const {
  const ScopedLock lock(mutex_);
  return cause_;
}

absl::Status LiveTransaction::Explain(std::string_view advice) const {
  const absl::Status why = WithMayBeWritten(cause(), false);
  if (ReasonOf(why) == Reason::kFenced || absl::IsCancelled(why)) return why;
  const bool lost_input =
      ReasonOf(why) == Reason::kNotAssigned || ReasonOf(why) == Reason::kLockLost;
  return Error(lost_input ? ReasonOf(why) : Reason::kTransactionAborted, "%s: %s", advice,
               why.message());
}

absl::Status LiveTransaction::Refusal() const {
  if (cause().ok())
    return Error(Reason::kMisuse, "the transaction is being committed; begin another");
  return Explain("the transaction was aborted, so call AbortTransaction and begin again");
}

bool LiveTransaction::Move(State from, State to, const absl::Status& cause) {
  INLOG_CHECK(IsLegalStep(from, to));
  {
    const ScopedLock lock(mutex_);
    if (state() != from) return false;
    cause_.Update(cause);
    INLOG_CHECK(cause_.ok() == (to == State::kDeciding || to == State::kCommitted));
    state_ = to;
  }
  changed_.Notify();
  return true;
}

absl::Status LiveTransaction::Enlist(Partition& partition) {
  {
    const ScopedLock lock(mutex_);
    if (state() == State::kOpen) {
      Participant& participant = participants_[&partition];
      if (participant.partition == nullptr) participant.partition = partition.shared_from_this();
      return absl::OkStatus();
    }
  }
  partition.env().RarePath("late write refused");
  return Refusal();
}

void LiveTransaction::Add(const std::shared_ptr<Partition>& partition) {
  INLOG_CHECK(has_ended());
  const ScopedLock lock(mutex_);
  participants_[partition.get()].partition = partition;
}

void LiveTransaction::NoteAcknowledged(const Partition& partition, const AppendInfo& written) {
  const ScopedLock lock(mutex_);
  std::vector<AppendInfo>& writes = participants_.at(&partition).writes;
  const auto same = std::ranges::find(writes, written.epoch, &AppendInfo::epoch);
  if (same == writes.end()) {
    writes.push_back(written);
  } else if (same->offsets.end < written.offsets.end) {
    *same = written;
  }
}

std::vector<LiveTransaction::Participant> LiveTransaction::participants() const {
  std::vector<Participant> all;
  {
    const ScopedLock lock(mutex_);
    for (const auto& [address, participant] : participants_) all.push_back(participant);
  }
  std::ranges::sort(all, {}, [](const Participant& participant) {
    return std::tie(participant.partition->name(), participant.partition->topic_id());
  });
  return all;
}

TransactionDescription LiveTransaction::Describe() const {
  TransactionDescription description = description_;
  description.producer_id = stamp().id;
  description.producer_epoch = stamp().epoch;
  const State now = state();
  description.state = now == State::kOpen ? TransactionState::kOpen
                      : now == State::kDeciding || now == State::kCommitted
                          ? TransactionState::kCommitting
                          : TransactionState::kAborting;
  for (const Participant& participant : participants())
    description.partitions.push_back(participant.partition->name());
  return description;
}

void LiveTransaction::LeaveWrite() {
  INLOG_DCHECK(writers_.load() > 0);
  if (--writers_ == 0) changed_.Notify();
}

absl::Status LiveTransaction::AwaitWriters(Scheduler& caller) {
  return caller.Await(changed_, Instant::Never(), [&] { return writers_ == 0; });
}

absl::Status LiveTransaction::AwaitDecision(Scheduler& caller) {
  return caller.Await(changed_, Instant::Never(), [&] { return state() > State::kDeciding; });
}

}  // namespace inlog::internal
