// Replaces a damaged store with the rows that can still be read from it.
//
// The new store is built as "<name>+salvaging", and renamed to "<name>+salvaged" once it is
// complete. Then the damaged store moves to lost+found, and the new store takes its name. These
// names cannot conflict, because a store's own name cannot contain "+".
#pragma once

#include <string>
#include <vector>

#include "env/env.h"
#include "env/rocksdb/salvage.h"

namespace inlog::internal {

// Each function adds a sentence to `actions` for each thing that it does.
//
// Completes or undoes the replacements in `parent` that a crash interrupted.
absl::Status ResumeSalvages(const Env& env, const std::string& parent,
                            std::vector<std::string>& actions);

// `damage` says what is wrong with the store. `amend` may change the new store before it is used.
absl::Status SalvageStore(const Env& env, const std::string& directory, const absl::Status& damage,
                          absl::FunctionRef<absl::Status(Store&, SalvageLoss)> amend,
                          std::vector<std::string>& actions);

// Salvages each damaged application store in the engine's `directory`. A topology's store, which
// has a changelog among `topics`, is moved away instead, and the topology rebuilds it.
absl::Status RepairStores(const Env& env, const std::string& directory,
                          const std::vector<std::string>& topics,
                          std::vector<std::string>& actions);

}  // namespace inlog::internal
