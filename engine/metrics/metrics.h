#pragma once

#include <vector>

#include "core/engine_context.h"

namespace inlog::internal {

EngineMetrics Measure(const EngineContext& context, const std::vector<BrokerDescription>& brokers,
                      bool healthy);

}  // namespace inlog::internal
