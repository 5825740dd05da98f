#pragma once

#include <vector>

#include "core/engine_context.h"

namespace inlog::internal {

// Collects the figures that Engine::Metrics returns, for a live or a read-only engine.
EngineMetrics Measure(EngineContext& context, const std::vector<BrokerDescription>& brokers,
                      bool healthy);

}  // namespace inlog::internal
