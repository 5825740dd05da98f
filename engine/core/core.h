// The running parts of one engine. Handles share it, so it outlives the engine, closed.
#pragma once

#include <atomic>
#include <memory>

#include "cleaner/cleaner.h"
#include "controller/controller.h"
#include "coordinator/transaction_coordinator.h"
#include "env/scoped_runtime.h"
#include "inlog/engine.h"

namespace inlog::internal {

class RecordAccumulator;

// Later members use earlier ones.
struct Core {
  Core(EngineOptions engine_options, Env world)
      : options(std::move(engine_options)),
        env(std::move(world)),
        delivery(env.scheduler),
        sender(env.scheduler),
        reporter(delivery, options.on_event) {
    controller.states.on_open_transactions = [this](const std::shared_ptr<Partition>& partition) {
      transactions.WriteMissingMarkers(partition);
    };
  }

  const EngineOptions options;
  const Env env;
  // Runs the application's callbacks.
  Worker delivery;
  // Writes what Send has gathered.
  Worker sender;
  Reporter reporter;
  Controller controller{env, reporter, options};
  Cleaner cleaner{controller.cluster, controller.states};
  GroupCoordinator coordinator{env, reporter, controller.cluster.brokers.store(),
                               controller.cluster.catalog};
  TransactionCoordinator transactions{env, reporter, controller.cluster.brokers.store(),
                                      controller.cluster.catalog, coordinator};
  std::shared_ptr<ScopedRuntime> runtime;
  // What the partitions of a read-only engine call on.
  std::shared_ptr<PartitionController> applier;

  std::atomic<bool> closing{false};
  // Kept here so that closing can drain them, and one can finish after its producer is gone.
  std::mutex accumulators_mutex;
  std::vector<std::shared_ptr<RecordAccumulator>> accumulators;
};

absl::Status EngineClosed();

// Yields at a step after which something is stored, so that the testing kit can lose the answer.
inline absl::Status Acknowledge(Scheduler& client, std::string_view step) {
  absl::Status lost = client.Yield(step);
  if (lost.ok() || ReasonOf(lost) == Reason::kClosed) [[likely]]
    return absl::OkStatus();
  return WithMayBeWritten(std::move(lost));
}

// What each handle holds: the engine, and the runtime through which it waits.
class Client {
 public:
  Client(std::shared_ptr<Core> core, std::shared_ptr<Runtime> runtime)
      : core_(std::move(core)), runtime_(std::move(runtime)) {}

  Core& core() const { return *core_; }
  Runtime& runtime() const { return *runtime_; }
  const std::shared_ptr<Runtime>& shared_runtime() const { return runtime_; }
  const Catalog& catalog() const { return core_->controller.cluster.catalog; }
  GroupCoordinator& coordinator() const { return core_->coordinator; }
  bool killed() const { return ReasonOf(runtime_->status()) == Reason::kKilled; }

  // Every call starts here. `step` is as for Scheduler::Yield.
  absl::Status Enter(std::string_view step) const {
    if (yields_) INLOG_RETURN_IF_ERROR(runtime_->Yield(step));
    return core_->closing.load(std::memory_order_acquire) ? EngineClosed() : absl::OkStatus();
  }

  absl::Status Acknowledge(std::string_view step) const {
    return yields_ ? internal::Acknowledge(*runtime_, step) : absl::OkStatus();
  }

  absl::Status CreateTopic(const TopicSpec& spec, bool if_absent) const;
  // Creates the topic if it is unknown and the engine is set to. May wait.
  absl::StatusOr<std::shared_ptr<const Topic>> FindOrCreateTopic(std::string_view name) const;

  // Calls `start` with a function to be called once, from any thread, with the outcome of a change
  // to the offsets; and waits for that.
  absl::Status AwaitStored(absl::FunctionRef<absl::Status(CommitDone)> start) const;

 private:
  std::shared_ptr<Core> core_;
  std::shared_ptr<Runtime> runtime_;
  bool yields_ = core_->env.yields;
};

// Runs the application's code now, unless its client has been killed. For the delivery thread.
void RunCallback(Core& core, Scheduler& client, std::string_view what,
                 absl::FunctionRef<void()> callback);

}  // namespace inlog::internal
