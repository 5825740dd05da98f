// The parts that every engine has, whether it owns its directory or only reads it.
#pragma once

#include <atomic>
#include <memory>

#include "common/worker.h"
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
  // Runs the application's callbacks.
  Worker delivery{env.scheduler};
  Reporter reporter{delivery, options.on_event};
  std::shared_ptr<ScopedRuntime> runtime;
  std::atomic<bool> closing{false};
};

inline absl::Status EngineClosed() { return Error(Reason::kClosed, "the engine is closed"); }

}  // namespace inlog::internal
