// The part of ShareGroup that hands out records, takes acknowledgements and runs the timers.
#include <algorithm>

#include "base/check.h"
#include "share/share_group.h"

namespace inlog::internal {
namespace {

bool Takes(const ShareMember& member, const std::vector<TopicPartition>& paused,
           const TopicPartition& partition) {
  return std::ranges::find(member.row.topics, partition.topic) != member.row.topics.end() &&
         std::ranges::find(paused, partition) == paused.end();
}

// How long a timer may sleep for a record that is due after `left` by the wall clock. That clock
// can jump forward, and nothing announces the jump.
absl::Duration TimeToRecheck(absl::Duration left) {
  return std::min(left, std::clamp(left / 64, absl::Seconds(1), absl::Seconds(30)));
}

}  // namespace

// Tells the group that a partition has changed.
class ShareGroup::Alarm final : public Watcher {
 public:
  Alarm(std::weak_ptr<ShareGroup> group, PartitionId id)
      : group_(std::move(group)), id_(std::move(id)) {}

  void OnProgress() override {
    const std::shared_ptr<ShareGroup> group = group_.lock();
    if (group == nullptr) return;
    const Lock lock(group->mutex_);
    const auto found = group->slots_.find(id_);
    if (found == group->slots_.end() || group->closed_) return;
    group->context_.ReadClocks();
    group->TouchLocked(found->second);
    group->SettleLocked();
  }

 private:
  const std::weak_ptr<ShareGroup> group_;
  const PartitionId id_;
};

std::shared_ptr<Watcher> ShareGroup::NewAlarm(const PartitionId& id) {
  return std::make_shared<Alarm>(weak_from_this(), id);
}

void ShareGroup::TouchLocked(const SlotPtr& slot) {
  SharePartition& partition = slot->state;
  if (partition.erased()) return;
  if (!std::exchange(slot->active, true)) active_.push_back(slot);
  if (partition.has_changes() && !std::exchange(slot->changed, true))
    changed_.push_back(partition.id());
  next_deadline_ = std::min(next_deadline_, partition.next_deadline());
  if (partition.next_due_ms() > context_.wall_ms)
    next_due_ms_ = std::min(next_due_ms_, partition.next_due_ms());
  if (partition.Has(SharePartition::Queue::kDeadLetters) && services_.on_dead_letters)
    services_.on_dead_letters();
}

std::list<ShareGroup::SlotPtr>::iterator ShareGroup::FindWorkLocked(
    absl::FunctionRef<bool(const TopicPartition&)> wanted) {
  auto at = active_.begin();
  while (at != active_.end()) {
    SharePartition& partition = (*at)->state;
    const bool has_step = partition.NextStep(false) != SharePartition::Step::kNothing;
    // Following the log may have changed the partition's rows and times.
    if (partition.has_changes() && !(*at)->changed) TouchLocked(*at);
    if (has_step && wanted(partition.name())) break;
    if (has_step) {
      ++at;
    } else if (partition.Watch((*at)->alarm)) {
      // The timer must know of a record that is not due, even if the clock was just set back.
      if (partition.next_due_ms() > context_.wall_ms)
        next_due_ms_ = std::min(next_due_ms_, partition.next_due_ms());
      (*at)->active = false;
      at = active_.erase(at);
    }
  }
  return at;
}

void ShareGroup::SettleLocked() {
  if (closed_) return;
  if (std::exchange(had_suspect_, context_.suspects_acquired > 0) && !had_suspect_) {
    for (const auto& [id, slot] : slots_) {
      using enum SharePartition::Queue;
      if (slot->state.Has(kSuspects) || slot->state.Has(kIsolated)) TouchLocked(slot);
    }
  }
  if (!waiting_.empty()) {
    // One member is enough, because its poll comes here again.
    FindWorkLocked([&](const TopicPartition& partition) INLOG_REQUIRES(mutex_) {
      const auto taker = std::find_if(waiting_.rbegin(), waiting_.rend(), [&](ShareMember* member) {
        return Takes(*member, member->paused, partition);
      });
      if (taker == waiting_.rend()) return false;
      (*taker)->signal.Notify();
      waiting_.erase(std::next(taker).base());
      return true;
    });
  }

  constexpr absl::Duration kWriteDelay = absl::Milliseconds(20);
  if (write_at_ == Instant::Never() && (!changed_.empty() || !rows_.empty()))
    write_at_ = context_.now + kWriteDelay;
  Instant due = std::min(next_deadline_, write_at_);
  if (!members_.empty() && next_due_ms_ != INT64_MAX)
    due = std::min(
        due, context_.now + TimeToRecheck(absl::Milliseconds(next_due_ms_ - context_.wall_ms)));
  if (due >= timer_.first) return;
  Worker& worker = services_.groups.worker();
  worker.Cancel(timer_);
  timer_ = worker.PostAt(due, [weak = weak_from_this()] {
    if (const std::shared_ptr<ShareGroup> self = weak.lock()) self->OnTimer();
  });
}

void ShareGroup::OnTimer() {
  const Lock lock(mutex_);
  if (closed_) return;
  services_.groups.worker().Cancel(std::exchange(timer_, {Instant::Never(), 0}));
  AdvanceLocked();
  if (write_at_ <= context_.now) {
    // Collect ends this wait.
    write_at_ = context_.now + absl::Seconds(1);
    const auto done = [&reporter = services_.reporter](const absl::Status& written) {
      if (!written.ok()) reporter.ReportRetry(WithContext(written, "cannot store a share group"));
    };
    services_.groups.Submit({.sources = {shared_from_this()}, .done = done});
  }
  SettleLocked();
}

void ShareGroup::AdvanceLocked() {
  context_.ReadClocks();
  if (context_.now < next_deadline_ && context_.wall_ms < next_due_ms_) return;
  next_deadline_ = Instant::Never();
  next_due_ms_ = INT64_MAX;
  for (const auto& [id, slot] : slots_) {
    SharePartition& partition = slot->state;
    if (partition.next_deadline() <= context_.now || partition.next_due_ms() <= context_.wall_ms) {
      partition.Advance();
      TouchLocked(slot);
    } else {
      next_deadline_ = std::min(next_deadline_, partition.next_deadline());
      next_due_ms_ = std::min(next_due_ms_, partition.next_due_ms());
    }
  }
}

absl::Status ShareGroup::Fetch(const SlotPtr& slot, bool dead_letters, size_t records_wanted) {
  ShareFetch fetch = slot->state.BeginFetch(dead_letters, records_wanted, slots_.size());
  // Another member may have work in another partition meanwhile.
  SettleLocked();
  WithoutLock(mutex_, [&] { fetch.Run(); });
  context_.ReadClocks();
  const absl::Status fetched = slot->state.EndFetch(fetch);
  TouchLocked(slot);
  if (fetch.reader != nullptr) WithoutLock(mutex_, [&] { fetch.reader.reset(); });
  return fetched;
}

absl::StatusOr<Acquired> ShareGroup::Acquire(ShareMember& member, const SharePollOptions& options) {
  using enum SharePartition::Step;
  const auto takes = [&](const TopicPartition& name) {
    return Takes(member, options.paused, name);
  };
  SlotPtr slot;
  const Lock lock(mutex_);
  std::erase(waiting_, &member);
  AdvanceLocked();
  Acquired acquired;
  absl::Status status;
  while (status.ok() && acquired.records.empty()) {
    INLOG_RETURN_IF_ERROR(CheckOpenLocked());
    if (!member.joined) return Error(Reason::kClosed, "the consumer has left its share group");
    const auto turn = FindWorkLocked(takes);
    if (turn == active_.end()) {
      member.paused = options.paused;
      waiting_.push_back(&member);
      break;
    }
    slot = *turn;
    active_.splice(active_.end(), active_, turn);
    if (slot->state.NextStep(false) == kFetch) status = Fetch(slot, false, options.max_records);
    if (!status.ok() || !member.joined || slot->state.erased()) continue;
    const SharePartition::Step step = slot->state.NextStep(false);
    if (step == kReportLoss) status = slot->state.TakeLoss();
    if (step == kAcquire)
      acquired = slot->state.Acquire(member.row.token, false, options.max_records, members_.size());
    TouchLocked(slot);
  }
  SettleLocked();
  INLOG_RETURN_IF_ERROR(status);
  return acquired;
}

void ShareGroup::EndWaiting(ShareMember& member) {
  const Lock lock(mutex_);
  // A member that is not waiting any more was woken for work, which another member must now do.
  if (std::erase(waiting_, &member) > 0) return;
  context_.ReadClocks();
  SettleLocked();
}

Acquired ShareGroup::AcquireDeadLetters(MemberToken owner, size_t records_max, std::string& topic) {
  using enum SharePartition::Step;
  std::vector<SlotPtr> slots;
  const Lock lock(mutex_);
  context_.ReadClocks();
  for (const auto& [id, slot] : slots_) {
    if (slot->state.Has(SharePartition::Queue::kDeadLetters)) slots.push_back(slot);
  }
  Acquired acquired;
  for (const SlotPtr& slot : slots) {
    const auto next_step = [&]() INLOG_REQUIRES(mutex_) {
      return closed_ || slot->state.erased() ? kNothing : slot->state.NextStep(true);
    };
    // After a failed read, the partition's timer brings the writer back.
    while (next_step() == kFetch) Fetch(slot, true, records_max).IgnoreError();
    if (next_step() != kAcquire) continue;
    acquired = slot->state.Acquire(owner, true, records_max, 1);
    TouchLocked(slot);
    break;
  }
  topic = context_.settings.dead_letter_topic;
  SettleLocked();
  return acquired;
}

absl::Status ShareGroup::ChangeRecords(
    const std::vector<ShareAck>& acks,
    absl::FunctionRef<bool(SharePartition&, const ShareAck&)> change) {
  const Lock lock(mutex_);
  context_.ReadClocks();
  absl::Status status;
  for (const ShareAck& ack : acks) {
    const auto found = slots_.find(ack.partition);
    if (found == slots_.end()) {
      status.Update(Error(Reason::kLockLost, "share group %s no longer reads the record's topic",
                          Quoted(context_.group)));
      continue;
    }
    SharePartition& partition = found->second->state;
    if (!change(partition, ack) && status.ok()) {
      context_.env.RarePath("lock lost");
      const auto [first, end] = ack.offsets;
      status = WithPartition(
          Error(Reason::kLockLost,
                "%s: this member does not hold %s: the lock has expired, the directory's holder "
                "has died, or the record was acknowledged before",
                partition.name().ToString(),
                end == first + 1 ? Formatted("offset %d", first)
                                 : Formatted("one of the offsets %d to %d", first, end - 1)),
          partition.name());
    }
    TouchLocked(found->second);
  }
  SettleLocked();
  return status;
}

absl::Status ShareGroup::Acknowledge(MemberToken owner, const std::vector<ShareAck>& acks) {
  return ChangeRecords(acks, [&](SharePartition& partition, const ShareAck& ack) {
    return partition.Acknowledge(owner, ack);
  });
}

absl::Status ShareGroup::Decide(const AcceptedRecords& accepted, uint64_t transaction,
                                SharePartition::Decision decision) {
  return ChangeRecords(accepted.acks, [&](SharePartition& partition, const ShareAck& ack) {
    return partition.Decide(accepted.member, ack, transaction, decision);
  });
}

}  // namespace inlog::internal
