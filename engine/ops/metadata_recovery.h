// Repairs a directory that has lost its identity files, its layout or its metadata, so that it can
// be opened again.
#pragma once

#include <string>
#include <vector>

#include "env/env.h"
#include "inlog/operations.h"

namespace inlog::internal {

// Does nothing to a directory that has lost none of them. Deletes nothing: whatever it replaces
// moves to the broker's lost+found. Adds a sentence to `actions` for each thing that it does.
absl::Status RecoverMetadata(const Env& env, const RepairOptions& options,
                             std::vector<std::string>& actions);

}  // namespace inlog::internal
