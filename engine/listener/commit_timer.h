// Decides when a listener commits, and records whether the listener is stopping. A tick, at which
// the members commit, comes one interval after the first work since the previous tick. An idle
// listener therefore has no ticks.
#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "base/lock.h"
#include "inlog/runtime.h"

namespace inlog::internal {

// Safe to call from any thread. Commit callbacks share ownership of the timer, so it can outlive
// the listener.
class CommitTimer {
 public:
  // Asks for a tick.
  void NoteWork() {
    if (!work_.load() && !work_.exchange(true)) signal_.Notify();
  }
  // Records the outcome of a member's commit. A failure asks for a tick, to try again.
  void NoteCommit(int32_t member, const absl::Status& outcome);
  // Records that acknowledgements were refused. That is reported, and there is nothing to try
  // again.
  void NoteLostWork(const absl::Status& error);
  // `cause` is OK if the application asked for the stop. The first error is kept.
  void Stop(const absl::Status& cause);

  // Returns true when a tick is due, and false once the listener is stopping.
  bool AwaitTick(Scheduler& scheduler, absl::Duration interval);

  bool stopping() const { return stopping_.load(); }
  absl::Status stop_cause() const;
  int64_t failed_commits() const { return failed_commits_.load(); }
  // OK, or the error of a member whose last commit failed.
  absl::Status commit_status() const;
  // The error with which commits began to fail, if that happened since the last call. Otherwise OK.
  absl::Status TakeCommitNews();

 private:
  Signal signal_{"a listener's work to commit"};
  std::atomic<bool> work_{false};
  std::atomic<bool> stopping_{false};
  std::atomic<int64_t> failed_commits_{0};

  mutable std::mutex mutex_;
  absl::Status stop_cause_ INLOG_GUARDED_BY(mutex_);
  std::map<int32_t, absl::Status> commit_errors_ INLOG_GUARDED_BY(mutex_);  // By member.
  absl::Status commit_news_ INLOG_GUARDED_BY(mutex_);
};

// Whether a commit failed only because the partition or the cluster is gone.
bool IsTooLate(const absl::Status& outcome);

}  // namespace inlog::internal
