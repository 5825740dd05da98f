// Makes a directory fit to be opened again after it has lost its markers, its layout or its
// metadata.
#pragma once

#include <string>
#include <vector>

#include "env/env.h"
#include "inlog/operations.h"

namespace inlog::internal {

// Does nothing to a directory that has them. Deletes nothing: what it replaces goes into the
// broker's lost+found. Adds a sentence to `actions` for each thing done.
absl::Status RecoverMetadata(const Env& env, const RepairOptions& options,
                             std::vector<std::string>& actions);

}  // namespace inlog::internal
