// Opens an engine on an Env that the caller chooses. The testing kit uses this to simulate one.
#pragma once

#include <memory>

#include "env/env.h"
#include "inlog/engine.h"

namespace inlog::internal {

struct Core;
class GuestServer;
class OperationContext;

absl::Status CheckEngineOptions(const EngineOptions& options);
// Tries once, whatever the lock_timeout. `hands_over` is as for GuestServer.
absl::StatusOr<std::unique_ptr<Engine>> OpenEngine(EngineOptions options, Env env,
                                                   bool hands_over = false);
// `engine` must have been opened with allow_attaching.
std::shared_ptr<GuestServer> GuestServerOf(Engine& engine);

// These two are for the tools that open an engine in order to work on its directory.
Core& CoreOf(Engine& engine);
std::unique_ptr<OperationContext> NewOperationContext(Engine& engine);

// A client of `engine` that can be killed on its own. `engine` must come from OpenEngine. The
// client's handles wait and yield through `runtime`, which must end its waits whenever
// engine.runtime() does. Once runtime->status() is kKilled, the handles have no more effect: Sends
// that are not yet written are dropped, no callback starts, and a group member stays until its
// session times out.
std::unique_ptr<Cluster> NewClient(Engine& engine, std::shared_ptr<Runtime> runtime);

// Takes a broker out with no handover, and releases its directory and its copy of the metadata. The
// caller must make the broker's disk fail first, so that nothing is saved while it closes.
absl::Status CrashBroker(Engine& engine, BrokerId id, const absl::Status& why);

}  // namespace inlog::internal
