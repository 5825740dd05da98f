// When a listener commits: one interval after the first work since the last time, so never while it
// is idle. And when it stops.
#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "inlog/runtime.h"

namespace inlog::internal {

// Safe to call from any thread. Commit callbacks share it, so it can outlive the listener.
class CommitTimer {
 public:
  // Asks for a tick.
  void NoteWork() {
    if (!work_.load() && !work_.exchange(true)) signal_.Notify();
  }
  // A failure asks for a tick too.
  void NoteCommit(int32_t member, const absl::Status& outcome);
  // `cause` is OK if the application asked for it. The first error is kept.
  void Stop(const absl::Status& cause);

  // Returns true when a tick is due, and false once the listener is stopping.
  bool AwaitTick(Scheduler& scheduler, absl::Duration interval);

  bool stopping() const { return stopping_.load(); }
  absl::Status stop_cause() const;
  int64_t failed_commits() const { return failed_commits_.load(); }
  // OK, or the error of a member whose last commit failed.
  absl::Status commit_status() const;
  // OK, or the error with which commits have begun to fail since the last call.
  absl::Status TakeCommitNews();

 private:
  Signal signal_{"a listener's work to commit"};
  std::atomic<bool> work_{false};
  std::atomic<bool> stopping_{false};
  std::atomic<int64_t> failed_commits_{0};

  mutable std::mutex mutex_;
  absl::Status stop_cause_;
  std::map<int32_t, absl::Status> commit_errors_;  // By member.
  absl::Status commit_news_;
};

// Whether a commit failed only because the partition or the cluster is gone.
bool IsTooLate(const absl::Status& outcome);

}  // namespace inlog::internal
