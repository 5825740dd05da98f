// Small appends that wait in memory while their file is being synced. None of them can be
// acknowledged before the next sync. So one write can store them all, and their writers do not
// queue for one system call each.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "base/futex_mutex.h"
#include "base/lock.h"
#include "env/disk.h"

namespace inlog::internal {

// Safe to call from any thread.
class HeldWrites {
 public:
  using Write = absl::FunctionRef<absl::Status(uint64_t position, std::string_view bytes)>;

  // Returns false if `bytes` is large, if too much is held, or if `bytes` does not directly follow
  // the held bytes.
  bool Hold(uint64_t position, std::string_view bytes);
  bool any() const { return any_.load(std::memory_order_acquire); }
  // Whether any byte before the file position `end` may be held.
  bool AnyBefore(uint64_t end) const { return any() && start_.load() < end; }
  // Returns once all held bytes are written. After an error they are still held.
  absl::Status Release(Write write) { return any() ? WriteAll(write) : absl::OkStatus(); }

 private:
  absl::Status WriteAll(Write write);

  std::atomic<bool> any_{false};
  // While any bytes are held, none lies before this position.
  std::atomic<uint64_t> start_{0};
  // Held across a write. It is separate from mutex_, so that a write does not block the appenders.
  std::mutex write_mutex_;

  FutexMutex mutex_;
  // The held bytes, which end at the file position `end_`.
  std::string bytes_ INLOG_GUARDED_BY(mutex_);
  uint64_t end_ INLOG_GUARDED_BY(mutex_) = 0;
};

// Decides when a file holds writes and when it writes them. The real file and the simulated file
// both derive from it, and supply only the calls that reach their disk.
class HoldingFile : public File {
 public:
  absl::StatusOr<size_t> Read(uint64_t position, std::span<char> into) final;
  bool ReadCached(uint64_t position, std::span<char> into) final;
  absl::Status Write(uint64_t position, std::string_view bytes) final;
  bool Hold(uint64_t position, std::string_view bytes) final;
  bool HasHeldWrites() final { return held_.any(); }
  absl::Status WriteHeld() override;
  absl::Status Truncate(uint64_t size) final;
  void StartSync() final;
  absl::Status Sync() final;
  void Close() final;

 protected:
  // WriteHeld, for a reader of the bytes before `end`.
  absl::Status WriteHeldBefore(uint64_t end) {
    return held_.AnyBefore(end) ? WriteHeld() : absl::OkStatus();
  }

  // Whether a reserved block stays reserved, so that a write into it cannot find the disk full.
  virtual bool KeepsReservations() const = 0;
  // As in File, but these know nothing of the held writes.
  virtual absl::StatusOr<size_t> ReadNow(uint64_t position, std::span<char> into) = 0;
  virtual bool ReadCachedNow(uint64_t position, std::span<char> into) = 0;
  virtual absl::Status WriteNow(uint64_t position, std::string_view bytes) = 0;
  virtual absl::Status TruncateNow(uint64_t size) = 0;
  virtual void StartSyncNow() {}
  virtual absl::Status SyncNow() = 0;
  virtual void CloseNow() = 0;

 private:
  std::atomic<int> syncs_under_way_{0};
  HeldWrites held_;
};

}  // namespace inlog::internal
