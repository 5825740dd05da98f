#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "base/lock.h"
#include "base/process.h"
#include "streams/global_tables.h"
#include "streams/progress.h"

namespace inlog::streams::internal {

using inlog::internal::ScopedLock;

// What a task shows of one input. It updates them after each round.
struct InputGauges {
  std::atomic<int64_t> watermark_ms{0};
  std::atomic<int64_t> seen_ms{-1};
  std::atomic<uint64_t> waiting_records{0};
};

// The state through which an application and its threads communicate. The threads publish their
// tasks, stores and failures, and read requests to stop or to settle. Safe to call from any thread.
class ApplicationState {
 public:
  struct ThreadStatus {
    // The inputs of the tasks that have started, and their stores by name and partition.
    std::map<TopicPartition, std::shared_ptr<const InputGauges>> inputs{};
    std::map<std::pair<std::string, int32_t>, std::shared_ptr<Store>> stores{};
    // Why one of the tasks has stopped.
    absl::Status stopped{};
  };

  explicit ApplicationState(size_t threads) : threads_(threads) {}

  // ---- For the threads.

  // Each request wakes `consumer`, until another consumer or null is attached.
  void Attach(size_t thread, Consumer* consumer);
  void Publish(size_t thread, ThreadStatus status);
  // Returns the number of the thread's failures since its last commit.
  int NoteFailure(size_t thread, const absl::Status& error);
  void NoteHealthy(size_t thread, bool committed);
  void NoteLoss(const absl::Status& error);
  // For a late record that no topic has kept.
  void NoteLate(const absl::Status& error, Instant now);
  // These make a thread begin another round.
  void Wake(size_t thread);
  void WakeAll();
  // Since `request`, the thread has polled, started its tasks, run their overdue timers and
  // committed.
  void NoteSettled(size_t thread, uint64_t request);
  // Call this with no remaining offsets once the restoring has ended, in any way.
  void NoteRestoring(const ApplicationMetrics::Restoring& store);
  void NoteEnded(size_t thread, const absl::Status& outcome);

  bool stopping() const { return stopping_.load(std::memory_order_relaxed); }
  uint64_t last_request() const { return requests_.load(); }
  // Whether a caller is waiting for commits. If so, threads should not delay them.
  bool has_waiters() const { return waiters.load() > 0; }

  // ---- For all other callers.

  void RequestStop();
  uint64_t RequestSettling();
  bool Settled(uint64_t request) const;
  // Unset while a thread runs.
  std::optional<absl::Status> outcome() const;
  absl::Status Health(Instant now) const;
  // OK, or the reason why waiting for progress is useless.
  absl::Status Obstacle() const;
  // Leaves out the id and the health.
  ApplicationMetrics Metrics() const;
  bool Runs(const TopicPartition& input) const;
  // Null unless one of the threads has the store.
  std::shared_ptr<Store> FindStore(const std::string& name, int32_t partition) const;

  // Notified whenever a thread reports a change, and so by every commit.
  Signal changed{"a streams application"};
  Signal stop_requested{"a streams thread's pause to end"};
  std::atomic<int> waiters{0};
  // As in ApplicationMetrics.
  std::atomic<uint64_t> records_in{0};
  std::atomic<uint64_t> records_out{0};
  std::atomic<uint64_t> late_records{0};
  std::atomic<uint64_t> dead_letters{0};
  std::atomic<uint64_t> commits{0};
  std::atomic<uint64_t> restored_records{0};

 private:
  struct Thread {
    Consumer* consumer = nullptr;
    ThreadStatus status{};
    absl::Status error{};
    int failures = 0;
    uint64_t settled = 0;
    std::optional<absl::Status> outcome{};
  };

  template <typename Change>
  void Update(size_t thread, const Change& change);
  absl::Status Trouble(int failures_tolerated) const;

  std::atomic<bool> stopping_{false};
  std::atomic<uint64_t> requests_{0};
  mutable std::mutex mutex_;
  std::vector<Thread> threads_ INLOG_GUARDED_BY(mutex_);
  absl::Status loss_ INLOG_GUARDED_BY(mutex_);
  std::map<std::pair<std::string, int32_t>, int64_t> restoring_ INLOG_GUARDED_BY(mutex_);
  absl::Status late_ INLOG_GUARDED_BY(mutex_);
  Instant late_until_ INLOG_GUARDED_BY(mutex_);
};

// What the parts of one application share.
struct ApplicationContext {
  ApplicationContext(Cluster& its_cluster, Plan its_plan);

  // Calls on_failure, and returns the failure as a status.
  absl::Status Report(const Failure& failure) const;

  // May be used only while the runtime's status is OK.
  Cluster& cluster;
  const std::shared_ptr<Runtime> runtime;
  const Plan plan;
  // The prefix of the client ids and transactional ids of this instance's threads.
  const std::string client_prefix;
  ApplicationState state;
  std::atomic<bool> owes_commit_note{plan.owes_commit_note};
  ProgressBoard board{plan, state};
  GlobalTables global_tables{*this};
  const inlog::internal::CreatingProcess creator;
};

// The next wait of a thread that gets no notice of what it waits for.
inline absl::Duration Longer(absl::Duration wait) {
  return std::clamp(2 * wait, absl::Milliseconds(1), absl::Milliseconds(100));
}

// These implement Application::WaitUntilCaughtUp and WaitUntilRestored.
absl::Status AwaitCaughtUp(ApplicationContext& shared, absl::Duration timeout);
absl::Status AwaitRestored(ApplicationContext& shared, absl::Duration timeout);
absl::StatusOr<std::shared_ptr<const Query>> MakeQuery(
    std::shared_ptr<const ApplicationContext> shared, const Application::Wanted& wanted);

}  // namespace inlog::streams::internal
