#pragma once

#include <atomic>
#include <chrono>
#include <future>
#include <utility>
#include <vector>

#include "absl/status/status.h"

namespace inlog::load {

// Threads that are told to stop together: by their owner, or by the first of them that fails.
class ThreadGroup {
 public:
  ~ThreadGroup() { Join().IgnoreError(); }

  // `work` takes the flag that tells it to stop, and returns a status.
  template <typename Work>
  void Start(Work work) {
    threads_.push_back(std::async(std::launch::async, [this, work] {
      absl::Status status = work(std::as_const(stop_));
      if (!status.ok()) stop_ = failed_ = true;
      return status;
    }));
  }

  bool failed() const { return failed_; }
  void Stop() { stop_ = true; }

  // Whether all have ended within `patience`.
  bool Await(std::chrono::nanoseconds patience) {
    const auto deadline = std::chrono::steady_clock::now() + patience;
    for (const std::future<absl::Status>& thread : threads_) {
      if (thread.wait_until(deadline) != std::future_status::ready) return false;
    }
    return true;
  }

  // Stops the threads, and returns the first failure. The group can then be used again.
  absl::Status Join() {
    Stop();
    absl::Status status;
    for (auto& thread : std::exchange(threads_, {})) status.Update(thread.get());
    stop_ = failed_ = false;
    return status;
  }

 private:
  std::atomic<bool> stop_ = false;
  std::atomic<bool> failed_ = false;
  std::vector<std::future<absl::Status>> threads_;
};

}  // namespace inlog::load
