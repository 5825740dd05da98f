// The parts that every engine has.
#pragma once

#include <atomic>
#include <memory>

#include "common/callback_threads.h"
#include "core/cluster_reader.h"
#include "env/scoped_runtime.h"
#include "inlog/engine.h"

namespace inlog::internal {

// Producers and consumers share ownership of this with the Engine, so it can outlive the Engine. In
// that case it has been closed. Create one with MakeContext.
struct ClientContext {
  ClientContext(EngineOptions engine_options, Env engine_env)
      : options(std::move(engine_options)), env(std::move(engine_env)) {}
  virtual ~ClientContext() = default;

  // A queue for one handle's callbacks. They do not run once `client` has been killed, and an
  // exception from one is reported as an event.
  std::shared_ptr<CallbackQueue> NewCallbackQueue(std::shared_ptr<Runtime> client);

  const EngineOptions options;
  const Env env;
  CallbackThreads callbacks{
      env.callback_scheduler != nullptr ? env.callback_scheduler : env.scheduler,
      env.out_of_memory};
  Reporter reporter{*env.scheduler, callbacks, options.on_event, env.changes};
  std::shared_ptr<ScopedRuntime> runtime;
  std::atomic<bool> closing{false};
};

// The context of an engine that reads the directory's files itself, as their owner or read-only.
struct EngineContext : ClientContext {
  using ClientContext::ClientContext;

  virtual const ClusterReader& reader() const = 0;
  // OK only for a Core. Otherwise kReadOnly.
  virtual absl::Status CheckWritable() const = 0;
};

// Gives a new context its runtime, and connects it to the stop when memory runs out.
void CompleteContext(const std::shared_ptr<ClientContext>& context);

template <typename Context, typename... Arguments>
std::shared_ptr<Context> MakeContext(Arguments&&... arguments) {
  auto context = std::make_shared<Context>(std::forward<Arguments>(arguments)...);
  CompleteContext(context);
  return context;
}

inline absl::Status EngineClosed() { return Error(Reason::kClosed, "the engine is closed"); }

}  // namespace inlog::internal
