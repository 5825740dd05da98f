#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <mutex>

#include "base/lock.h"
#include "inlog/runtime.h"

namespace inlog::internal {

// Real threads, with clocks that a test can move forward. Safe to call from any thread.
class AdvancingScheduler final : public Scheduler {
 public:
  // Also wakes every timed wait, because each sleeps until a moment of the real clock.
  void Advance(absl::Duration by);

  int64_t WallTimeMs() override { return real_->WallTimeMs() + absl::ToInt64Milliseconds(lead()); }
  Instant Now() override { return real_->Now() + lead(); }
  uint64_t Random() override { return real_->Random(); }
  absl::StatusOr<std::shared_ptr<Task>> Spawn(std::string name,
                                              std::function<void()> body) override {
    return real_->Spawn(std::move(name), std::move(body));
  }
  absl::Status Wait(Signal& signal, Signal::Ticket ticket, Instant deadline) override;
  absl::Status Yield(std::string_view step) override { return real_->Yield(step); }
  absl::Status status() override { return real_->status(); }

 private:
  absl::Duration lead() const { return absl::Nanoseconds(lead_nanos_.load()); }

  const std::shared_ptr<Scheduler> real_ = NewSystemScheduler();
  std::atomic<int64_t> lead_nanos_{0};
  std::mutex mutex_;
  std::list<Signal*> timed_waits_ INLOG_GUARDED_BY(mutex_);
};

}  // namespace inlog::internal
