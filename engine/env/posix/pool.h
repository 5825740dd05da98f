// Limits the use of a scarce resource, descriptors or mappings, by keeping only the most recently
// used.
#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <mutex>

#include "base/check.h"
#include "base/lock.h"

namespace inlog::internal {

// An evicted item stays alive until its users drop it. Safe to call from any thread.
template <typename T>
class Pool {
  struct Entry;

 public:
  // One owner's place in the pool. The owner must Drop it before destroying it.
  class Slot {
    friend class Pool;
    typename std::list<Entry>::iterator entry_;
    bool filled_ = false;
  };

  Pool(size_t count_max, uint64_t weight_max) : count_max_(count_max), weight_max_(weight_max) {}

  // Null if the slot is empty, or was evicted.
  std::shared_ptr<T> Get(Slot& slot) {
    const ScopedLock lock(mutex_);
    if (!slot.filled_) return nullptr;
    entries_.splice(entries_.begin(), entries_, slot.entry_);
    return slot.entry_->value;
  }

  void Put(Slot& slot, std::shared_ptr<T> value, uint64_t weight = 0) {
    std::list<Entry> evicted;  // Destroyed after the lock is released: unmapping can be slow.
    const ScopedLock lock(mutex_);
    if (slot.filled_) Evict(slot, evicted);
    while (!entries_.empty() && (entries_.size() >= count_max_ || weight_ + weight > weight_max_)) {
      Evict(*entries_.back().slot, evicted);
    }
    slot.entry_ = entries_.insert(entries_.begin(), {&slot, std::move(value), weight});
    slot.filled_ = true;
    weight_ += weight;
  }

  void Drop(Slot& slot) {
    std::list<Entry> evicted;
    const ScopedLock lock(mutex_);
    if (slot.filled_) Evict(slot, evicted);
  }

 private:
  struct Entry {
    Slot* slot;
    std::shared_ptr<T> value;
    uint64_t weight;
  };

  void Evict(Slot& slot, std::list<Entry>& into) INLOG_REQUIRES(mutex_) {
    INLOG_CHECK(slot.filled_ && slot.entry_->slot == &slot);
    INLOG_CHECK(weight_ >= slot.entry_->weight);
    weight_ -= slot.entry_->weight;
    into.splice(into.end(), entries_, slot.entry_);
    slot.filled_ = false;
  }

  const size_t count_max_;
  const uint64_t weight_max_;
  std::mutex mutex_;
  std::list<Entry> entries_ INLOG_GUARDED_BY(mutex_);
  uint64_t weight_ INLOG_GUARDED_BY(mutex_) = 0;
};

}  // namespace inlog::internal
