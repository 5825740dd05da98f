#pragma once

#include <optional>
#include <string>

#include "inlog/assignor.h"

namespace inlog::internal {

// Returns nothing if no built-in assignor has this name.
std::optional<Assignor> BuiltInAssignor(const std::string& name);

// Returns nothing if `assignment` is valid. Otherwise says what the assignor did wrong, as the rest
// of a sentence that starts with the assignor's name.
std::optional<std::string> AssignmentProblem(const AssignorInput& input,
                                             const Assignment& assignment);

}  // namespace inlog::internal
