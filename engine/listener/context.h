#pragma once

#include <atomic>
#include <memory>
#include <set>

#include "base/call_frame.h"
#include "inlog/listener.h"
#include "listener/commit_note.h"
#include "listener/commit_timer.h"
#include "listener/dead_letters.h"
#include "listener/listener_state.h"

namespace inlog::internal {

// What ListenerMetrics reports.
struct ListenerCounters {
  std::atomic<uint64_t> records_handled{0};
  std::atomic<uint64_t> handler_failures{0};
  std::atomic<uint64_t> dead_letters{0};
  std::atomic<uint64_t> paused_or_parked{0};
  std::atomic<int32_t> busy_members{0};
  std::atomic<int64_t> handler_nanos{0};
};

// What the threads of one listener share.
struct ListenerContext {
  const ListenerOptions options;
  const std::shared_ptr<Runtime> runtime;
  const DeadLetters dead_letters;
  const CommitNote commit_note{};
  const std::shared_ptr<CommitTimer> commit_timer = std::make_shared<CommitTimer>();
  ListenerState state{};
  ListenerCounters counters{};
  // The topics in which the group had commits when a listener with StartFrom::kLatest started.
  std::set<std::string> resumed_topics{};
  // Held during a call that may be blamed for a crash. See crash_recovery.h.
  Mutex suspect_turn{*runtime, "another record that may have killed the process"};

  std::string CommitMetadata(std::string mark, const TopicPartition& name, Offset offset) const {
    return WithNote(std::move(mark), commit_note ? commit_note(name, offset) : "");
  }

  // The thread gets a CallFrame for this context.
  absl::StatusOr<std::shared_ptr<Task>> Spawn(std::string name, std::function<void()> body) const {
    return runtime->Spawn(std::move(name), [this, body = std::move(body)] {
      const CallFrame frame(this);
      body();
    });
  }

  void Report(const ListenerFailure& failure) {
    using enum ListenerFailure::Outcome;
    if (failure.step == ListenerFailure::Step::kHandle) {
      counters.dead_letters += failure.outcome == kDeadLettered ? 1 : 0;
      counters.paused_or_parked += failure.outcome == kPaused || failure.outcome == kParked ? 1 : 0;
    }
    try {
      if (options.on_failure) options.on_failure(failure);
    } catch (...) {  // NOLINT(bugprone-empty-catch): there is nobody left to tell.
    }
  }
};

// One of a listener's threads, with its consumer.
class GroupMember {
 public:
  virtual ~GroupMember() = default;

  // Call these in this order, from one thread at a time. Tick may be called any number of times.
  // Finish waits for the member's thread, so the CommitTimer must be stopping by then.
  virtual absl::Status Subscribe(Cluster& cluster) = 0;
  virtual absl::Status Spawn() = 0;
  virtual void Tick() = 0;
  // For a listener that is stopping. Returns true once the member needs no more ticks.
  virtual bool AwaitLastTick(Instant /*deadline*/) { return true; }
  virtual void Finish() = 0;

  // Makes the thread check the ListenerState and the CommitTimer. Safe to call from any thread, at
  // any time.
  virtual void Interrupt() = 0;
};

}  // namespace inlog::internal
