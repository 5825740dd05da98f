// Records for which objects a thread is working, so that a call can find out that it would wait for
// its own caller.
#pragma once

#include <atomic>
#include <utility>

#include "inlog/runtime.h"

namespace inlog::internal {

class CallFrame;
[[gnu::visibility("hidden")]] extern constinit thread_local const CallFrame* innermost_frame;

// While a frame lives, its thread is inside a call of `owner`, or is a thread that `owner` waits
// for when it stops. Frames nest.
class CallFrame {
 public:
  explicit CallFrame(const void* owner) : owner_(owner), outer_(innermost_frame) {
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wdangling-pointer"  // The destructor takes the pointer back.
#endif
    innermost_frame = this;
#pragma GCC diagnostic pop
  }
  CallFrame(const CallFrame&) = delete;
  CallFrame& operator=(const CallFrame&) = delete;
  ~CallFrame() { innermost_frame = outer_; }

  // Asks about the calling thread.
  static bool Includes(const void* owner) {
    const CallFrame* frame = innermost_frame;
    while (frame != nullptr && frame->owner_ != owner) frame = frame->outer_;
    return frame != nullptr;
  }

 private:
  const void* const owner_;
  const CallFrame* const outer_;
};

// The owner of the frame in which the application's assignor runs.
[[gnu::visibility("hidden")]] extern const char kAssignorFrame;
// The cluster waits for an assignor, so an assignor must not wait for anything that uses the
// cluster.
inline bool InAssignor() { return CallFrame::Includes(&kAssignorFrame); }

// Breaks this cycle: a callback waits for a listener to stop, while the listener's handler waits in
// Flush for that callback. There is one for each queue of callbacks.
struct CallbackProgress {
  // Whether the running callback waits for the calling thread.
  bool WaitsForCaller() const {
    const void* const owner = awaited_owner.load();
    return owner != nullptr && CallFrame::Includes(owner);
  }

  // Notified when `awaited_owner` is set, and when the queue becomes idle. The queue's owner may
  // notify it for other reasons.
  Signal signal{"Sends to be acknowledged"};
  std::atomic<const void*> awaited_owner{nullptr};
};
// Null unless the calling thread is running a callback.
[[gnu::visibility("hidden")]] extern constinit thread_local CallbackProgress* running_callback;

// Create one while waiting for the threads whose frames have `owner`.
class WaitingForThreadsOf {
 public:
  // If these nest, the outermost counts.
  explicit WaitingForThreadsOf(const void* owner)
      : outermost_(running_callback != nullptr && running_callback->awaited_owner == nullptr) {
    if (!outermost_) return;
    running_callback->awaited_owner = owner;
    running_callback->signal.Notify();
  }
  WaitingForThreadsOf(const WaitingForThreadsOf&) = delete;
  WaitingForThreadsOf& operator=(const WaitingForThreadsOf&) = delete;
  ~WaitingForThreadsOf() {
    if (outermost_) running_callback->awaited_owner = nullptr;
  }

 private:
  const bool outermost_;
};

}  // namespace inlog::internal
