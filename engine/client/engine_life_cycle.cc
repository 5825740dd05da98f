#include "client/engine_life_cycle.h"

#include "client/contract.h"

namespace inlog::internal {

EngineLifeCycle::EngineLifeCycle(std::shared_ptr<ClientContext> context)
    : context_(std::move(context)),
      closing_(context_->callbacks.scheduler(), "the engine to close") {}

absl::Status EngineLifeCycle::Open() {
  return Guarded([this] {
    began_opening_ = true;
    INLOG_RETURN_IF_ERROR(context_->callbacks.Start());
    return StartParts();
  });
}

bool EngineLifeCycle::IsInUse() const {
  return context_->callbacks.IsCurrentThread() || context_->runtime->IsCurrentTask() ||
         (began_opening_ && InAssignor());
}

absl::Status EngineLifeCycle::Close() {
  if (guard_.in_child_process()) return guard_.status();
  if (IsInUse()) {
    return Misuse(
        "a callback, handler or task cannot close its engine, because closing waits for it; let "
        "another thread close the engine");
  }
  const absl::StatusOr<Mutex::Guard> closing = closing_.Lock();
  if (close_began_.exchange(true)) return closed_;
  const CallFrame frame(this);
  OutOfMemoryStop& stop = guard_.stop();
  stop.Survive([this] { PrepareToClose(); });
  context_->closing = true;

  const auto close = [&] { closed_ = CloseParts(); };
  // After a stop, closing does much less, and the stop has freed some memory for it.
  if (!stop.Survive(close) && !stop.Survive(close)) {
    // The parts stay until Close is called again, but the application's code must not run any more.
    context_->runtime->JoinTasks();
    StopCallbacks();
    close_began_ = false;
    return stop.status();
  }
  if (stop.happened()) closed_ = stop.status();
  return closed_;
}

bool EngineLifeCycle::TryClose() {
  Close().IgnoreError();
  return close_began_;
}

void EngineLifeCycle::StopCallbacks() {
  OutOfMemoryStop& stop = guard_.stop();
  if (stop.happened()) stop.Survive([&] { context_->callbacks.FailAll(stop.status()); });
  context_->callbacks.Stop();
}

}  // namespace inlog::internal
