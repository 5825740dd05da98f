// Wraps a scheduler so that all waits through it can be ended at once. This is how an engine is
// closed, and how a simulated process or client is killed.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "base/call_frame.h"
#include "base/futex_mutex.h"
#include "base/lock.h"
#include "base/process.h"
#include "common/cancellable_waits.h"
#include "env/disk.h"
#include "inlog/runtime.h"

namespace inlog::internal {

class ScopedRuntime final : public Runtime {
 public:
  // OpenStore keeps its stores in `stores_directory`, which it creates. `on_loss`, if not null,
  // gets each Store::LossAtOpen() that is not OK.
  ScopedRuntime(std::shared_ptr<Scheduler> parent, std::shared_ptr<Disk> disk,
                std::string stores_directory,
                std::function<void(const absl::Status&)> on_loss = nullptr);

  // Every present and future Wait, Yield, Spawn and OpenStore fails with `why`. Only the first call
  // has an effect. It never waits, and may be called under any lock.
  void Cancel(absl::Status why);
  // Whether the calling thread is a task of this scope.
  bool IsCurrentTask() const { return CallFrame::Includes(this); }
  // Joins every task that was spawned through this scope.
  void JoinTasks();

  int64_t WallTimeMs() override { return parent_->WallTimeMs(); }
  Instant Now() override { return parent_->Now(); }
  bool HasReached(Instant deadline) override { return parent_->HasReached(deadline); }
  uint64_t Random() override { return parent_->Random(); }
  absl::StatusOr<std::shared_ptr<Task>> Spawn(std::string name,
                                              std::function<void()> body) override;
  absl::Status Wait(Signal& signal, Signal::Ticket ticket, Instant deadline) override;
  absl::Status Yield(std::string_view step) override;
  absl::Status status() override;
  absl::StatusOr<std::unique_ptr<Store>> OpenStore(std::string_view name) override {
    return OpenStore(name, OpenMode::kCreateIfMissing);
  }
  absl::StatusOr<std::unique_ptr<Store>> OpenEmptyStore(std::string_view name) override {
    return OpenStore(name, OpenMode::kReplace);
  }

 private:
  struct Running;

  absl::StatusOr<std::unique_ptr<Store>> OpenStore(std::string_view name, OpenMode mode);

  const std::shared_ptr<Scheduler> parent_;
  const std::shared_ptr<Disk> disk_;
  const std::string stores_directory_;
  const std::function<void(const absl::Status&)> on_loss_;

  const CreatingProcess creator_;
  CancellableWaits waits_;

  FutexMutex mutex_;
  std::vector<std::shared_ptr<Running>> tasks_ INLOG_GUARDED_BY(mutex_);
};

}  // namespace inlog::internal
