// Records all that happens in a run, as a hash and, if there is a sink, as lines of text.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "base/lock.h"
#include "inlog/runtime.h"

namespace inlog::internal {

// Safe to call from any thread. It calls nothing but the sink, so any lock may be held.
class Trace {
 public:
  using Sink = std::function<void(std::string_view line)>;

  explicit Trace(Sink sink = nullptr) : sink_(std::move(sink)) {}

  // Sets the time and the task that the following lines show.
  void SetRunning(Instant now, uint64_t task_id, std::string_view task_name);
  // The line reads "<what> <subject> <numbers>". `bytes` are only hashed.
  void Add(std::string_view what, std::string_view subject = {},
           std::initializer_list<uint64_t> numbers = {}, std::string_view bytes = {});
  void AddRarePath(std::string_view name);
  // Stops calling the sink, which may end with the harness while handles that trace live on.
  void DropSink();

  // A task started or ended, or the disk was changed.
  void NoteChange() { changes_.fetch_add(1, std::memory_order_relaxed); }
  uint64_t changes() const { return changes_.load(std::memory_order_relaxed); }

  uint64_t hash() const;
  std::map<std::string, int64_t> rare_paths() const;

 private:
  void Hash(uint64_t number) INLOG_REQUIRES(mutex_);
  void Hash(std::string_view bytes) INLOG_REQUIRES(mutex_);

  mutable std::mutex mutex_;
  Sink sink_ INLOG_GUARDED_BY(mutex_);
  std::string stamp_ INLOG_GUARDED_BY(mutex_);
  uint64_t hash_ INLOG_GUARDED_BY(mutex_) = 0;
  std::map<std::string, int64_t> rare_paths_ INLOG_GUARDED_BY(mutex_);
  std::atomic<uint64_t> changes_{0};
};

}  // namespace inlog::internal
