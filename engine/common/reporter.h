// Collects the events of background work. It keeps the recent events and the engine's health, and
// passes events to the application on a callback thread.
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/ranked_mutex.h"
#include "common/callback_threads.h"
#include "common/changes.h"
#include "inlog/event.h"

namespace inlog::internal {

// Safe to call from any thread.
class Reporter {
 public:
  // Events beyond this many that wait for on_event are dropped.
  static constexpr int64_t kWaitingMax = 10'000;

  // Keeps the events, and passes them to nobody.
  explicit Reporter(Scheduler& clock) : clock_(clock) {}
  // `on_event` and `changes` may be null. `changes` learns of every event that is not routine.
  Reporter(Scheduler& clock, CallbackThreads& threads, std::function<void(const Event&)> on_event,
           std::shared_ptr<Changes> changes);

  // Sets the event's time. May be called under any lock above Rank::kLeaf.
  void Report(Event event);
  // Reports `cause`. If the engine was healthy, health() returns `cause` from now on.
  void ReportFailure(Event::Kind kind, std::optional<TopicPartition> partition,
                     const absl::Status& cause);

  // For background work that will be tried again.
  void ReportRetry(const absl::Status& cause);

  // Runs the application's code on this thread. If the code throws, reports that and returns false.
  bool RunCallback(std::string_view what, absl::FunctionRef<void()> callback);

  absl::Status health() const;
  // As Engine::RecentEvents.
  std::vector<Event> recent(absl::LogSeverity severity_min = absl::LogSeverity::kWarning) const;

 private:
  // Returns false if the event only repeats a recent damage report or background error.
  bool Remember(Event& event);
  void Deliver(const Event& event);

  Scheduler& clock_;
  const std::function<void(const Event&)> on_event_;
  const std::shared_ptr<CallbackQueue> queue_;
  const std::shared_ptr<Changes> changes_;
  std::atomic<int64_t> waiting_{0};
  std::atomic<int64_t> dropped_{0};

  mutable RankedMutex<Rank::kLeaf> mutex_;
  absl::Status health_ INLOG_GUARDED_BY(mutex_);
  // Warnings and errors have a list of their own, so that routine events cannot push them out.
  std::deque<Event> recent_ INLOG_GUARDED_BY(mutex_);
  std::deque<Event> recent_problems_ INLOG_GUARDED_BY(mutex_);
};

}  // namespace inlog::internal
