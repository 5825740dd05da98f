// Opens an engine's parts, and closes them once. Every kind of Engine derives from this.
#pragma once

#include <atomic>
#include <memory>

#include "client/guards/call_guard.h"
#include "core/engine_context.h"
#include "inlog/engine.h"

namespace inlog::internal {

// Create the subclass with MakeHandle, which closes it.
class EngineLifeCycle : public Engine {
 public:
  static constexpr const char* kDestroyedInUse =
      "an engine was destroyed by one of its own callbacks, handlers or tasks, which it would have "
      "to wait for";

  explicit EngineLifeCycle(std::shared_ptr<ClientContext> context);

  // Starts the engine. After a failure it can only be destroyed.
  absl::Status Open();
  absl::Status Close() final;
  // These two are for Handle.
  bool IsInUse() const;
  bool TryClose();

 protected:
  virtual absl::Status StartParts() = 0;
  // Runs just before the engine begins to refuse calls.
  virtual void PrepareToClose() {}
  // If memory runs out in this, it is called again.
  virtual absl::Status CloseParts() = 0;

  const CallGuard& guard() const { return guard_; }
  // Runs the remaining callbacks, and joins their threads.
  void StopCallbacks();
  // For a public call. If memory ran out on any thread meanwhile, the result cannot be trusted.
  template <typename Call>
  std::invoke_result_t<const Call&> Guarded(const Call& call) {
    auto result = guard_.Run(this, call);
    if (guard_.stop().happened()) return guard_.status();
    return result;
  }

 private:
  const std::shared_ptr<ClientContext> context_;
  const CallGuard guard_{context_->env.out_of_memory};
  // False if Open was refused, as it is in an assignor. Closing then has nothing to wait for.
  bool began_opening_ = false;
  Mutex closing_;
  // False again if there was not enough memory to close the parts.
  std::atomic<bool> close_began_{false};
  absl::Status closed_;
};

}  // namespace inlog::internal
