// Keeps a disk that hangs from stopping the threads that serve the other brokers.
//
// A thread that waits in the kernel for a disk cannot be interrupted. So a call to a watched disk
// is made in one of two ways:
//
// - A thread of the disk's own broker calls directly, inside a DirectDiskCalls. It waits for as
//   long as the disk takes.
// - Any other thread gives the call to a helper thread. It stops waiting once the disk has hung.
//
// The disk has hung once a call has been unanswered for the time limit. From then on every call
// fails with kIoError, as on a dead disk. The old calls may still take effect, so the directory is
// used again only after all of them have returned.
#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/errors.h"
#include "base/lock.h"
#include "common/worker.h"

namespace inlog::internal {

// How long a thread waits for one broker's disk when it has other brokers or partitions to serve.
inline constexpr absl::Duration kBriefDiskWait = absl::Milliseconds(50);

// One for each broker's directory. Safe to call from any thread. Calls that may reach the disk must
// be made with no ranked lock held.
class DiskWatch : public std::enable_shared_from_this<DiskWatch> {
 public:
  explicit DiskWatch(std::shared_ptr<Scheduler> scheduler);

  // Before Enable, calls are made on the caller's thread and are not timed. `on_change` runs when
  // the disk has hung, and when a hung disk has answered every call. `on_change` must not wait.
  void Enable(absl::Duration limit, std::shared_ptr<Worker> timers,
              std::function<void()> on_change);
  bool enabled() const { return enabled_.load(std::memory_order_acquire); }
  // OK, unless the disk has hung.
  absl::Status hang() const;
  // Accepts calls again. Returns hang() instead if a call has yet to return.
  absl::Status Resume();
  // Waits for every call on a helper thread to return. Later calls are made on the caller's thread.
  void Stop();

  // Whether this thread calls the disk directly. Only then may a call refer to the caller's memory.
  bool IsDirect() const;

  // Returns what `call` returns, which is a Status or a StatusOr. Unless IsDirect(), `call` can
  // outlive this function, so it must own all that it uses. `action` is a string literal.
  template <typename Function>
  auto Call(std::string_view action, const std::string& path, Function call) -> decltype(call()) {
    using Result = std::optional<decltype(call())>;
    if (IsDirect()) {
      Result result;
      INLOG_RETURN_IF_ERROR(RunHere(action, path, [&] { result = call(); }));
      return *std::move(result);
    }
    INLOG_RETURN_IF_ERROR(CheckAllowed());
    const auto result = std::make_shared<Result>();
    INLOG_RETURN_IF_ERROR(
        RunOnHelper(action, path, [result, owned = std::move(call)] { *result = owned(); }));
    return *std::move(*result);
  }
  // For closing things: `run` is called even if the disk has hung, and makes its calls directly.
  // Waits until it has run, or returns hang().
  absl::Status RunToEnd(Worker::Job run);

  // Like caller.Wait, for an event that a direct call to the disk can delay. Unless IsDirect(), the
  // wait also ends when the disk has hung.
  absl::Status Wait(Scheduler& caller, Signal& signal, Signal::Ticket ticket, Instant deadline);
  // A scheduler that uses the Wait above, for a Mutex that is held across direct calls.
  Scheduler& scheduler() { return *releasing_scheduler_; }

 private:
  struct RunningCall {
    Instant start;
    std::string_view action;
    std::string_view path;
  };
  struct HelperJob;

  absl::Status CheckAllowed() const;
  absl::Status RunHere(std::string_view action, std::string_view path,
                       absl::FunctionRef<void()> call);
  absl::Status RunOnHelper(std::string_view action, const std::string& path,
                           std::function<void()> call);
  void Post(const std::shared_ptr<HelperJob>& job);
  // Does nothing if another thread has started the job.
  void RunOnce(HelperJob& job);
  absl::Status Await(HelperJob& job, Instant deadline);
  // Releases the lock while it reports that a hung disk has answered.
  void NoteReturnedLocked() INLOG_REQUIRES(mutex_);
  void SetTimerLocked() INLOG_REQUIRES(mutex_);
  void OnTimer();

  const std::shared_ptr<Scheduler> scheduler_;
  const std::unique_ptr<Scheduler> releasing_scheduler_;
  // These three are constant once enabled_ is set.
  absl::Duration limit_;
  std::shared_ptr<Worker> timers_;
  std::function<void()> on_change_;
  std::atomic<bool> enabled_{false};
  std::atomic<bool> hung_{false};
  std::atomic<bool> stopped_{false};

  mutable std::mutex mutex_;
  absl::Status hang_ INLOG_GUARDED_BY(mutex_);
  // Oldest first.
  std::list<RunningCall> running_ INLOG_GUARDED_BY(mutex_);
  bool timer_set_ INLOG_GUARDED_BY(mutex_) = false;
  size_t unfinished_jobs_ INLOG_GUARDED_BY(mutex_) = 0;
  // Reads that timed out under kBriefReads and are still running.
  size_t late_reads_ INLOG_GUARDED_BY(mutex_) = 0;
  std::vector<Signal*> awaited_ INLOG_GUARDED_BY(mutex_);
  std::vector<Worker*> idle_helpers_ INLOG_GUARDED_BY(mutex_);
  // Last, so that their threads end before the rest is destroyed.
  std::list<Worker> helpers_;
  Worker closer_;
};

// While this object lives, the current thread calls the disk of `watch` directly.
class DirectDiskCalls {
 public:
  explicit DirectDiskCalls(const DiskWatch& watch);
  DirectDiskCalls(const DirectDiskCalls&) = delete;
  DirectDiskCalls& operator=(const DirectDiskCalls&) = delete;
  ~DirectDiskCalls();

 private:
  const DiskWatch* const outer_;
};

// While this object lives, it limits the calls that the current thread would give to a helper.
class DiskCallLimit {
 public:
  enum Kind : uint8_t {
    kNoLimit,
    // A read fails with kTimedOut after kBriefDiskWait, or at once if such a late read is still
    // running.
    kBriefReads,
    // Every call fails at once and has no effect. This thread may then hold ranked locks.
    kNoCalls,
  };

  explicit DiskCallLimit(Kind kind) : outer_(std::exchange(current_, kind)) {}
  DiskCallLimit(const DiskCallLimit&) = delete;
  DiskCallLimit& operator=(const DiskCallLimit&) = delete;
  ~DiskCallLimit() { current_ = outer_; }

  static Kind current() { return current_; }
  // The error of kNoCalls. Its reason is kOutOfResources, which tells callers that nothing was
  // done.
  static const absl::Status& Refusal();
  static bool IsRefusal(const absl::Status& status) { return status == Refusal(); }

 private:
  static inline constinit thread_local Kind current_ = kNoLimit;
  const Kind outer_;
};

// The action that DiskCallLimit::kBriefReads applies to.
inline constexpr std::string_view kReadAction = "read";

}  // namespace inlog::internal
