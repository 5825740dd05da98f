#include "listener/commit_timer.h"

#include <utility>

#include "inlog/status.h"

namespace inlog::internal {

bool IsTooLate(const absl::Status& outcome) {
  const Reason reason = ReasonOf(outcome);
  return absl::IsCancelled(outcome) || reason == Reason::kNotAssigned ||
         reason == Reason::kUnknownTopic;
}

void CommitTimer::NoteCommit(int32_t member, const absl::Status& outcome) {
  if (!IsTooLate(outcome)) {
    const ScopedLock lock(mutex_);
    if (commit_errors_.empty()) commit_news_.Update(outcome);
    commit_errors_.erase(member);
    if (!outcome.ok()) commit_errors_.emplace(member, outcome);
  }
  if (outcome.ok()) return;
  ++failed_commits_;
  NoteWork();
}

void CommitTimer::NoteLostWork(const absl::Status& error) {
  NoteWork();
  const ScopedLock lock(mutex_);
  commit_news_.Update(error);
}

void CommitTimer::Stop(const absl::Status& cause) {
  const ScopedLock lock(mutex_);
  stop_cause_.Update(cause);
  stopping_.store(true);
  signal_.Notify();
}

bool CommitTimer::AwaitTick(Scheduler& scheduler, absl::Duration interval) {
  absl::Status waited =
      scheduler.Await(signal_, Instant::Never(), [&] { return work_.load() || stopping(); });
  if (waited.ok()) {
    waited = scheduler.Await(signal_, scheduler.Now() + interval, [&] { return stopping(); });
  }
  if (absl::IsCancelled(waited)) Stop(waited);
  work_.store(false);
  return !stopping();
}

absl::Status CommitTimer::stop_cause() const {
  const ScopedLock lock(mutex_);
  return stop_cause_;
}

absl::Status CommitTimer::commit_status() const {
  const ScopedLock lock(mutex_);
  return commit_errors_.empty() ? absl::OkStatus() : commit_errors_.begin()->second;
}

absl::Status CommitTimer::TakeCommitNews() {
  const ScopedLock lock(mutex_);
  return std::exchange(commit_news_, absl::OkStatus());
}

}  // namespace inlog::internal
