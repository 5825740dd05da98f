// Small appends that wait in memory while their file is being synced. None can be acknowledged
// before the next sync, so one write then serves them all, and their writers do not queue for a
// system call each.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "base/futex_mutex.h"

namespace inlog::internal {

// Safe to call from any thread.
class HeldWrites {
 public:
  using Write = absl::FunctionRef<absl::Status(uint64_t position, std::string_view bytes)>;

  // False if they are many, or do not follow those that it holds. What lies between them and
  // `reserved_end` is zeros.
  bool Hold(uint64_t position, std::string_view bytes, uint64_t reserved_end);
  // Returns once all that was held is written. After an error it is still held.
  absl::Status Release(Write write) {
    return any_.load(std::memory_order_acquire) ? WriteAll(write) : absl::OkStatus();
  }

 private:
  absl::Status WriteAll(Write write);

  std::atomic<bool> any_{false};
  // Held across a write, which must not hold up the appenders.
  std::mutex write_mutex_;
  uint64_t padded_end_ = 0;

  FutexMutex mutex_;
  // They end at `end_`.
  std::string bytes_;
  uint64_t end_ = 0;
  uint64_t reserved_end_ = 0;
};

}  // namespace inlog::internal
