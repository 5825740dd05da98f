#pragma once

#include "rdkafka/client.h"

namespace inlog::internal::rdkafka {

// Reports statistics every statistics.interval.ms, if the application takes them.
void StartStatistics(Client& client);

}  // namespace inlog::internal::rdkafka
