#pragma once

#include <memory>
#include <string>

#include "inlog/cluster.h"

namespace inlog::internal::rdkafka {

// The process's one engine for `directory`, which it holds or attaches to. The engine closes with
// its last reference. `brokers` is as in EngineOptions. Safe to call from any thread.
absl::StatusOr<std::shared_ptr<Cluster>> ShareEngine(const std::string& directory, int32_t brokers);

}  // namespace inlog::internal::rdkafka
