// The client properties that Kafka's perf tools take, as in --producer-props acks=1 linger.ms=5.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "bench/workload_flags.h"

namespace inlog::load {

inline constexpr char kPropertiesFlag[] = "--command-property,--producer-props";

// Kafka's tools take several properties after one flag, and the parser takes one. This repeats the
// flag before each further property.
std::vector<std::string> RepeatPropertiesFlag(const std::vector<std::string>& arguments);

// Removes bootstrap.servers from the properties, and returns its value.
std::optional<std::string> TakeBootstrapServers(WorkloadFlags& flags);

// Replaces each property with the flag that has its meaning.
absl::Status TurnPropertiesIntoFlags(WorkloadFlags& flags);

}  // namespace inlog::load
