// testing::Client: a Scope of its own inside the engine's runtime.
#pragma once

#include <memory>
#include <string>

#include "inlog/engine.h"
#include "inlog/testing/client.h"
#include "testing/scope.h"
#include "testing/trace.h"

namespace inlog::internal {

// `engine` was made by OpenEngine, and outlives the client.
std::unique_ptr<testing::Client> NewKillableClient(std::string name, Engine& engine,
                                                   std::shared_ptr<SharedState> shared,
                                                   std::shared_ptr<Trace> trace);

}  // namespace inlog::internal
