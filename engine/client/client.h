// The link from a producer, a consumer or an Admin to its engine.
#pragma once

#include <memory>

#include "client/guards/call_guard.h"
#include "core/core.h"

namespace inlog::internal {

// Yields after a step that stored something, so that the testing kit can simulate a lost
// acknowledgement. Any error that this returns has MayBeWritten() set.
inline absl::Status Acknowledge(Scheduler& client, std::string_view step) {
  absl::Status lost = client.Yield(step);
  if (lost.ok() || ReasonOf(lost) == Reason::kClosed) [[likely]]
    return absl::OkStatus();
  return WithMayBeWritten(std::move(lost));
}

// The state that every Producer, Consumer and Admin holds: the engine's context, and the runtime
// through which that handle waits. A Client keeps both alive, and can be copied.
class Client {
 public:
  Client(std::shared_ptr<EngineContext> context, std::shared_ptr<Runtime> runtime)
      : context_(std::move(context)), runtime_(std::move(runtime)) {}

  EngineContext& context() const { return *context_; }
  const std::shared_ptr<EngineContext>& shared_context() const { return context_; }
  const ClusterReader& reader() const { return context_->reader(); }
  Runtime& runtime() const { return *runtime_; }
  const std::shared_ptr<Runtime>& shared_runtime() const { return runtime_; }
  bool killed() const { return ReasonOf(runtime_->status()) == Reason::kKilled; }

  CallGuard NewGuard() const { return CallGuard(context_->env.out_of_memory); }
  std::shared_ptr<CallbackQueue> NewCallbackQueue() const {
    return context_->NewCallbackQueue(runtime_);
  }

  // Starts a public call, and fails if the engine is closing. `step` is as for Scheduler::Yield.
  absl::Status Enter(std::string_view step) const {
    if (yields_) INLOG_RETURN_IF_ERROR(runtime_->Yield(step));
    return context_->closing.load(std::memory_order_acquire) ? EngineClosed() : absl::OkStatus();
  }

  absl::Status Acknowledge(std::string_view step) const {
    return yields_ ? internal::Acknowledge(*runtime_, step) : absl::OkStatus();
  }

  bool can_write() const { return core_ != nullptr; }
  // Fails in a read-only engine. core(), and the methods that use it, may be called only after this
  // has returned OK.
  absl::Status CheckWritable() const { return context_->CheckWritable(); }
  Core& core() const {
    INLOG_CHECK(core_ != nullptr);
    return *core_;
  }
  const Catalog& catalog() const { return core().controller.cluster.catalog; }
  GroupCoordinator& coordinator() const { return core().coordinator; }
  // Creates an unknown topic if the engine has auto_create_topics set. May wait.
  absl::StatusOr<std::shared_ptr<const Topic>> FindOrCreateTopic(std::string_view name) const;

  // Implements Cluster::ReadKey.
  absl::StatusOr<Records> ReadKey(const KeyQuery& query) const;

  // Starts a change to the committed offsets, and waits for its outcome. `start` receives a
  // function. If `start` returns OK, that function must be called once with the outcome, from any
  // thread.
  absl::Status AwaitStored(absl::FunctionRef<absl::Status(CommitDone)> start) const;

 private:
  std::shared_ptr<EngineContext> context_;
  Core* core_ = dynamic_cast<Core*>(context_.get());
  std::shared_ptr<Runtime> runtime_;
  bool yields_ = context_->env.yields;
};

}  // namespace inlog::internal
