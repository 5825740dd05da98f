// Replaces a damaged store with what can be read of it.
//
// The new store is built as "<name>+salvaging" and renamed to "<name>+salvaged" once it is whole.
// Then the damaged one moves to lost+found, and the new one takes its name. No store can have a
// "+" in its own name.
#pragma once

#include <string>
#include <vector>

#include "env/env.h"
#include "env/rocksdb/salvage.h"

namespace inlog::internal {

// Each adds a sentence to `actions` for each thing that it does.
//
// Completes the replacements in `parent` that a crash has interrupted, or takes them back.
absl::Status ResumeSalvages(const Env& env, const std::string& parent,
                            std::vector<std::string>& actions);

// `damage` is what is wrong with the store. `amend` may change the new one before it is used.
absl::Status SalvageStore(const Env& env, const std::string& directory, const absl::Status& damage,
                          absl::FunctionRef<absl::Status(Store&, SalvageLoss)> amend,
                          std::vector<std::string>& actions);

// Salvages each damaged store of the application's in the engine's `directory`. A store of a
// topology, which has a changelog among `topics`, is moved away, and the topology makes it again.
absl::Status RepairStores(const Env& env, const std::string& directory,
                          const std::vector<std::string>& topics,
                          std::vector<std::string>& actions);

}  // namespace inlog::internal
