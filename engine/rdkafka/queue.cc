#include "rdkafka/queue.h"

#include <utility>

namespace inlog::internal::rdkafka {

// The analysis cannot tell that `use` runs under the lock of the queue that it is given. So each
// caller says so with AssumeHeld.
template <typename Use>
auto Queue::AtEnd(const Use& use) {
  std::shared_ptr<Queue> kept;
  for (Queue* queue = this;; queue = kept.get()) {
    ScopedLock lock(queue->mutex_);
    if (queue->target_ == nullptr) return use(*queue);
    std::shared_ptr<Queue> next = queue->target_;
    lock.unlock();
    kept = std::move(next);
  }
}

void Queue::Call(const Waiters& waiters) {
  for (const auto& waiter : waiters) {
    if (const auto on_drained = waiter.lock()) (*on_drained)();
  }
}

void Queue::AnnounceLocked() {
  if (on_arrival_ && events_.empty() && fetched_.empty()) on_arrival_();
  changed_.Notify();
}

void Queue::Add(std::unique_ptr<Event> event, bool at_front) {
  AtEnd([&](Queue& end) {
    AssumeHeld(end.mutex_);
    end.AnnounceLocked();
    end.events_.insert(at_front ? end.events_.begin() : end.events_.end(), std::move(event));
  });
}

void Queue::Add(FetchedEntry entry) {
  AtEnd([&](Queue& end) {
    AssumeHeld(end.mutex_);
    end.AnnounceLocked();
    end.records_ += entry.records->size();
    end.bytes_ += entry.records->bytes();
    end.fetched_.push_back(std::move(entry));
  });
}

Message::Owned Queue::TakeMessageLocked() {
  Message::Owned message;
  while (message == nullptr && !fetched_.empty()) {
    Fetched& first = *fetched_.front().records;
    if (!first.is_outdated()) {
      message = first.Take();
      --records_;
      if (first.size() != 0) break;
    }
    records_ -= first.size();
    bytes_ -= first.bytes();
    fetched_.pop_front();
  }
  return message;
}

Queue::Item Queue::Pop(Scheduler& scheduler, Instant deadline, Wanted wanted) {
  while (true) {
    Item item;
    Waiters drained;
    std::shared_ptr<Queue> awaited;
    Signal::Ticket ticket = 0;
    AtEnd([&](Queue& end) {
      AssumeHeld(end.mutex_);
      if (!end.events_.empty()) {
        item.event = std::move(end.events_.front());
        return end.events_.pop_front();
      }
      if (wanted == Wanted::kEverything) item.message = end.TakeMessageLocked();
      if (end.records_ <= end.drained_at_) drained.swap(end.on_drained_);
      // A yield must not leave anything behind, because nothing would announce that again.
      item.yielded = item.message == nullptr && std::exchange(end.yielded_, false);
      // The earliest deadline is how a caller says "do not wait", without reading the clock.
      if (item.message != nullptr || item.yielded || deadline == Instant()) return;
      awaited = end.shared_from_this();
      ticket = end.changed_.ticket();
    });
    Call(drained);
    if (awaited == nullptr || !scheduler.Wait(awaited->changed_, ticket, deadline).ok())
      return item;
  }
}

void Queue::Yield() {
  AtEnd([](Queue& end) {
    AssumeHeld(end.mutex_);
    end.yielded_ = true;
    end.AnnounceLocked();
  });
}

std::vector<Queue::FetchedEntry> Queue::ExtractLocked(const Queue* origin) {
  std::vector<FetchedEntry> extracted;
  for (FetchedEntry& entry : fetched_) {
    if (origin != nullptr && entry.origin != origin) continue;
    records_ -= entry.records->size();
    bytes_ -= entry.records->bytes();
    extracted.push_back(std::move(entry));
  }
  std::erase_if(fetched_, [](const FetchedEntry& entry) { return entry.records == nullptr; });
  return extracted;
}

void Queue::Forward(const std::shared_ptr<Queue>& target) {
  forwarded_by_application_ = true;
  Redirect(target);
}

void Queue::ForwardByDefault(const std::shared_ptr<Queue>& target) {
  if (!forwarded_by_application_) Redirect(target);
}

void Queue::Redirect(const std::shared_ptr<Queue>& target) {
  for (std::shared_ptr<Queue> next = target; next != nullptr;) {
    if (next.get() == this) return;
    const std::shared_ptr<Queue> queue = std::move(next);
    const ScopedLock lock(queue->mutex_);
    next = queue->target_;
  }
  Waiters drained;
  {
    // Holding the lock keeps new records behind those that are moved. Locks are always taken in the
    // direction of the forwarding.
    const ScopedLock lock(mutex_);
    if (target_ == target) return;
    std::vector<FetchedEntry> moved = ExtractLocked(nullptr);
    drained.swap(on_drained_);
    if (target_ != nullptr) {
      target_->AtEnd([&](Queue& end) {
        AssumeHeld(end.mutex_);
        moved = end.ExtractLocked(this);
        drained.swap(end.on_drained_);
      });
    }
    target_ = target;
    changed_.Notify();
    if (target != nullptr) {
      for (std::unique_ptr<Event>& event : std::exchange(events_, {}))
        target->Push(std::move(event));
      for (FetchedEntry& entry : moved) target->Add(std::move(entry));
    } else if (!moved.empty()) {
      AnnounceLocked();
      for (FetchedEntry& entry : moved) {
        records_ += entry.records->size();
        bytes_ += entry.records->bytes();
        fetched_.push_back(std::move(entry));
      }
    }
  }
  Call(drained);
}

void Queue::Clear(const Client& owner) {
  // These are destroyed after the lock is released.
  std::vector<std::unique_ptr<Event>> events;
  std::vector<FetchedEntry> fetched;
  AtEnd([&](Queue& end) {
    AssumeHeld(end.mutex_);
    for (std::unique_ptr<Event>& event : end.events_) {
      if (&event->client == &owner) events.push_back(std::move(event));
    }
    std::erase(end.events_, nullptr);
    fetched = end.ExtractLocked(this);
  });
}

size_t Queue::size() {
  return AtEnd([](Queue& end) {
    AssumeHeld(end.mutex_);
    return end.events_.size() + end.records_;
  });
}

size_t Queue::event_count() {
  return AtEnd([](Queue& end) {
    AssumeHeld(end.mutex_);
    return end.events_.size();
  });
}

bool Queue::IsFull(size_t records_max, size_t bytes_max,
                   const std::shared_ptr<std::function<void()>>& on_drained) {
  return AtEnd([&](Queue& end) {
    AssumeHeld(end.mutex_);
    if (std::ranges::any_of(end.on_drained_,
                            [&](const auto& waiter) { return waiter.lock() == on_drained; }))
      return true;
    if (end.records_ < records_max && end.bytes_ < bytes_max) return false;
    end.drained_at_ = end.records_ / 2;
    end.on_drained_.push_back(on_drained);
    return true;
  });
}

void Queue::SetOnArrival(std::function<void()> on_arrival) {
  const ScopedLock lock(mutex_);
  on_arrival_ = std::move(on_arrival);
  if (on_arrival_ && !(events_.empty() && fetched_.empty())) on_arrival_();
}

}  // namespace inlog::internal::rdkafka
