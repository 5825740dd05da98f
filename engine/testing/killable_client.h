// Implements testing::Client, as a separate Scope inside the engine's runtime.
#pragma once

#include <memory>
#include <string>

#include "inlog/engine.h"
#include "inlog/testing/client.h"
#include "testing/scope.h"
#include "testing/trace.h"

namespace inlog::internal {

// `engine` must have been made by OpenEngine, and must outlive the client.
std::unique_ptr<testing::Client> NewKillableClient(std::string name, Engine& engine,
                                                   std::shared_ptr<SharedState> shared,
                                                   std::shared_ptr<Trace> trace);

}  // namespace inlog::internal
