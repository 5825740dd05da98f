#pragma once

#include <vector>

#include "core/core.h"

namespace inlog::internal {

EngineMetrics Measure(Core& core, const std::vector<BrokerDescription>& brokers, bool healthy);

}  // namespace inlog::internal
