// Collects the events of background work. It keeps the recent events and the engine's health, and
// passes events to the application on a Worker.
#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/ranked_mutex.h"
#include "common/worker.h"
#include "inlog/event.h"

namespace inlog::internal {

// Safe to call from any thread.
class Reporter {
 public:
  // `on_event` may be null. It runs on `delivery`.
  Reporter(Worker& delivery, std::function<void(const Event&)> on_event)
      : delivery_(delivery), on_event_(std::move(on_event)) {}

  // May be called under any lock above Rank::kLeaf.
  void Report(Event event);
  // Reports `cause`. If the engine was healthy, health() returns `cause` from now on.
  void ReportFailure(Event::Kind kind, std::optional<TopicPartition> partition,
                     const absl::Status& cause);

  // For background work that will be tried again.
  void ReportRetry(const absl::Status& cause);

  // Runs the application's code on this thread. If the code throws, reports that and returns false.
  bool RunCallback(std::string_view what, absl::FunctionRef<void()> callback);

  absl::Status health() const;
  std::vector<Event> recent() const;

 private:
  // Returns false if the event only repeats a recent damage report or background error.
  bool Remember(const Event& event);

  Worker& delivery_;
  const std::function<void(const Event&)> on_event_;

  mutable RankedMutex<Rank::kLeaf> mutex_;
  absl::Status health_ INLOG_GUARDED_BY(mutex_);
  std::deque<Event> recent_ INLOG_GUARDED_BY(mutex_);
};

}  // namespace inlog::internal
