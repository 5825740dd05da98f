#include "client/consumer/fetcher.h"

#include <algorithm>
#include <limits>

#include "base/check.h"
#include "base/lock.h"
#include "client/contract.h"

namespace inlog::internal {

// The alarms that have fired. Any thread adds to the inbox, and the consumer's thread empties it.
struct Fetcher::Inbox {
  std::shared_ptr<ConsumerWakeup> wakeup;
  std::atomic<bool> filled{false};
  std::mutex mutex;
  std::vector<std::shared_ptr<Alarm>> alarms INLOG_GUARDED_BY(mutex);
};

// Watches one partition. When the partition changes, it adds itself to the inbox and wakes the
// consumer.
struct Fetcher::Alarm final : Watcher, std::enable_shared_from_this<Alarm> {
  void OnProgress() override {
    const std::shared_ptr<Inbox> target = inbox.lock();
    if (target == nullptr) return;
    {
      const ScopedLock lock(target->mutex);
      target->alarms.push_back(shared_from_this());
      target->filled.store(true);
    }
    target->wakeup->Wake();
  }

  std::weak_ptr<Inbox> inbox;
  // For the consumer's thread only. Null once the partition is given up.
  Slot* slot = nullptr;
};

Fetcher::Fetcher(std::shared_ptr<ConsumerWakeup> wakeup) : inbox_(std::make_shared<Inbox>()) {
  inbox_->wakeup = std::move(wakeup);
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): it is moved into its slot.
void Fetcher::Add(PartitionFetchState fetch_state) {
  const TopicPartition& name = fetch_state.name();
  const auto [at, added] = slots_.try_emplace(name, std::move(fetch_state));
  INLOG_CHECK(added);
  Slot& slot = at->second;
  slot.alarm = std::make_shared<Alarm>();
  slot.alarm->inbox = inbox_;
  slot.alarm->slot = &slot;
  NoteChange(at->first);
  Enter(slot);
}

void Fetcher::Remove(const std::vector<TopicPartition>& names) {
  for (const TopicPartition& name : names) {
    Slot& slot = slots_.at(name);
    Unwatch(slot);
    ReleaseBuffer(slot);
    INLOG_CHECK(slot.alarm->slot == &slot);
    slot.alarm->slot = nullptr;
    NoteChange(name);
  }
  std::erase_if(ring_, [](const Slot* slot) { return slot->alarm->slot == nullptr; });
  for (const TopicPartition& name : names) slots_.erase(name);
  INLOG_CHECK(ring_.size() <= slots_.size());
}

std::vector<TopicPartition> Fetcher::names() const {
  std::vector<TopicPartition> names;
  names.reserve(slots_.size());
  for (const auto& [name, slot] : slots_) names.push_back(name);
  return names;
}

absl::StatusOr<Fetcher::Slot*> Fetcher::FindSlot(const TopicPartition& name) {
  const auto found = slots_.find(name);
  if (found != slots_.end()) return &found->second;
  return NotHeld(name);
}

absl::StatusOr<PartitionFetchState*> Fetcher::Find(const TopicPartition& name) {
  INLOG_ASSIGN_OR_RETURN(Slot * slot, FindSlot(name));
  return &slot->fetch_state;
}

absl::StatusOr<PartitionFetchState*> Fetcher::FindToSeek(const TopicPartition& name) {
  INLOG_ASSIGN_OR_RETURN(Slot * slot, FindSlot(name));
  NoteChange(name);
  Unwatch(*slot);
  Enter(*slot);
  return &slot->fetch_state;
}

absl::Status Fetcher::SetPaused(const TopicPartition& name, bool paused) {
  INLOG_ASSIGN_OR_RETURN(Slot * slot, FindSlot(name));
  slot->paused = paused;
  NoteChange(name);
  Unwatch(*slot);
  if (paused) {
    ReleaseBuffer(*slot);
  } else {
    Enter(*slot);
  }
  return absl::OkStatus();
}

// Queues the slot after a call by the consumer itself, such as Seek. This also wakes the consumer,
// so that an event loop polls again.
void Fetcher::Enter(Slot& slot) {
  INLOG_DCHECK(!slot.watched);
  if (std::exchange(slot.in_ring, true)) return;
  ring_.push_back(&slot);
  inbox_->wakeup->Wake();
}

bool Fetcher::Watch(Slot& slot) {
  if (!slot.paused && !slot.watched) {
    if (!slot.fetch_state.Watch(slot.alarm)) return false;
    slot.watched = true;
  }
  slot.in_ring = false;
  return true;
}

void Fetcher::Unwatch(Slot& slot) {
  if (std::exchange(slot.watched, false)) slot.fetch_state.partition()->Unwatch(slot.alarm.get());
}

void Fetcher::EmptyInbox() {
  const ScopedLock lock(inbox_->mutex);
  inbox_->filled.store(false);
  for (const std::shared_ptr<Alarm>& alarm : inbox_->alarms) {
    Slot* slot = alarm->slot;
    if (slot == nullptr) continue;
    // The alarm may have fired just as it was withdrawn, and may have been registered again since.
    Unwatch(*slot);
    if (!std::exchange(slot->in_ring, true)) ring_.push_back(slot);
  }
  inbox_->alarms.clear();
}

void Fetcher::CountBuffer(Slot& slot) {
  buffer_bytes_ -= std::exchange(slot.buffer_bytes, slot.fetch_state.buffer_bytes());
  buffer_bytes_ += slot.buffer_bytes;
}

void Fetcher::ReleaseBuffer(Slot& slot) {
  slot.fetch_state.Release();
  CountBuffer(slot);
}

absl::Status Fetcher::Fill(RecordSink& sink, bool skip_deleted) {
  // Checking up to this many partitions on each poll is cheaper than watching them.
  constexpr size_t kUnwatchedMax = 8;
  // Even small polls may keep a few buffers, or each poll would read the file again.
  constexpr size_t kBufferBytesMin = size_t{1} << 20;
  constexpr size_t kSpareBytesMax = size_t{4} << 20;
  const size_t buffer_bytes_max = std::max(static_cast<size_t>(sink.bytes_left), kBufferBytesMin);
  sink.spare_bytes = std::min(buffer_bytes_max, kSpareBytesMax);
  if (inbox_->filled.load()) EmptyInbox();
  for (size_t turns = ring_.size(); turns > 0 && !sink.full(); --turns) {
    Slot& slot = *ring_.front();
    INLOG_DCHECK(slot.in_ring && !slot.watched);
    // Prefetch even without news, so that the next batch may already be in the cache when a
    // spinning consumer sees the new end.
    slot.fetch_state.PrefetchNews();
    const bool has_news = !slot.paused && slot.fetch_state.HasNews();
    Offset limit = std::numeric_limits<Offset>::max();
    if (buffer_bytes_ > buffer_bytes_max) [[unlikely]]
      limit = slot.fetch_state.batch_end().value_or(limit);
    if (has_news) NoteChange(slot.fetch_state.name());
    progressed_ |= has_news;
    absl::Status read = has_news ? slot.fetch_state.Read(sink, limit) : absl::OkStatus();
    CountBuffer(slot);
    if (buffer_bytes_ > buffer_bytes_max && slot.buffer_bytes > 0) [[unlikely]] {
      if (read.ok() && sink.full() && slot.fetch_state.batch_end()) break;
      ReleaseBuffer(slot);
    }
    const bool deleted = !read.ok() && skip_deleted && ReasonOf(read) == Reason::kUnknownTopic;
    if (!read.ok() && !deleted && !sink.views.empty()) break;

    const bool leaves = deleted || (!has_news && ring_.size() > kUnwatchedMax && Watch(slot));
    ring_.pop_front();
    slot.in_ring = !leaves;
    if (!leaves) ring_.push_back(&slot);
    if (!read.ok() && !deleted) return WithPartition(std::move(read), slot.fetch_state.name());
  }
  return absl::OkStatus();
}

bool Fetcher::HasNews() const {
  return !ring_.empty() && !ring_.back()->paused && ring_.back()->fetch_state.HasNews();
}

ConsumerProgress Fetcher::TakeChanges() {
  INLOG_CHECK(changed_.has_value());
  ConsumerProgress changes;
  for (const TopicPartition& name : *changed_) {
    if (const auto found = slots_.find(name); found != slots_.end()) {
      changes.held.push_back(found->second.fetch_state.Progress());
      changes.held.back().paused = found->second.paused;
    } else {
      changes.dropped.push_back(name);
    }
  }
  changed_->clear();
  return changes;
}

bool Fetcher::WatchAll() {
  for (; !ring_.empty(); ring_.pop_front()) {
    if (!Watch(*ring_.front())) return false;
  }
  return !inbox_->filled.load();
}

}  // namespace inlog::internal
