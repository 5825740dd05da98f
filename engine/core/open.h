// Opening an engine in a world of the caller's choosing, which is how the testing kit runs it.
#pragma once

#include <memory>

#include "env/env.h"
#include "inlog/engine.h"

namespace inlog::internal {

struct Core;
class OperationContext;

absl::StatusOr<std::unique_ptr<Engine>> OpenEngine(EngineOptions options, Env env);

// These two are for the tools that open an engine in order to work on its directory.
Core& CoreOf(Engine& engine);
std::unique_ptr<OperationContext> NewOperationContext(Engine& engine);

// Another door to `engine`, which OpenEngine made, for a client that can be killed on its own. Its
// handles wait and yield through `runtime`, which must end its waits whenever engine.runtime()
// does. Once runtime->status() is kKilled they reach nothing: Sends that are not yet written are
// dropped, no callback starts, and a member is left for its session to time out.
std::unique_ptr<Cluster> NewClient(Engine& engine, std::shared_ptr<Runtime> runtime);

// Takes a broker out with no handover, and lets go of its directory and its copy of the metadata.
// The caller has made its disk fail first, so that nothing is saved on the way.
absl::Status CrashBroker(Engine& engine, BrokerId id, const absl::Status& why);

}  // namespace inlog::internal
