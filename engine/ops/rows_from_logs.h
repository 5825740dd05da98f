// Rebuilds the metadata rows of topics and partitions from their logs.
#pragma once

#include <string>
#include <vector>

#include "env/env.h"
#include "ops/unknown_logs.h"

namespace inlog::internal {

// Both add a sentence to `actions` for each thing that they do.
//
// Moves `name`, if it exists, from a broker's directory into its lost+found, durably.
absl::Status SetAside(const Env& env, const std::string& broker_directory, std::string_view name,
                      std::vector<std::string>& actions);

// Makes `rows`, which may be out of date, agree with the logs in `homes`. Ignores a log that looks
// like a copy of another log under a different name or number. If several topics have the same
// name, keeps the latest and sets aside the logs of the others.
absl::Status AddLogsToRows(const Env& env, const Homes& homes, StoreRows& rows,
                           std::vector<std::string>& actions);

}  // namespace inlog::internal
