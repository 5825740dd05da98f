// Works out topics and partitions from their logs.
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

// Makes `rows`, which may be out of date, agree with the logs in `homes`. What looks like a copy of
// a log under another name or number is left out. Of topics with one name the latest is taken, and
// the others' logs are set aside.
absl::Status AddLogsToRows(const Env& env, const Homes& homes, StoreRows& rows,
                           std::vector<std::string>& actions);

}  // namespace inlog::internal
