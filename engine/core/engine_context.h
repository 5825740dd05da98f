// The parts that every engine has, whether it owns its directory or only reads it.
#pragma once

#include <atomic>
#include <memory>

#include "common/callback_threads.h"
#include "core/cluster_reader.h"
#include "env/scoped_runtime.h"
#include "inlog/engine.h"

namespace inlog::internal {

// Producers and consumers share ownership of this with the Engine, so it can outlive the Engine. In
// that case it has been closed.
struct EngineContext {
  EngineContext(EngineOptions engine_options, Env engine_env)
      : options(std::move(engine_options)), env(std::move(engine_env)) {}
  virtual ~EngineContext() = default;

  virtual const ClusterReader& reader() const = 0;
  // OK only for a Core. Otherwise kReadOnly.
  virtual absl::Status CheckWritable() const = 0;

  const EngineOptions options;
  const Env env;
  CallbackThreads callbacks{
      env.callback_scheduler != nullptr ? env.callback_scheduler : env.scheduler,
      env.out_of_memory};
  Reporter reporter{*env.scheduler, callbacks, options.on_event, env.changes};
  std::shared_ptr<ScopedRuntime> runtime;
  std::atomic<bool> closing{false};
};

inline absl::Status EngineClosed() { return Error(Reason::kClosed, "the engine is closed"); }

}  // namespace inlog::internal
