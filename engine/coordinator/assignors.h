#pragma once

#include <optional>
#include <string>

#include "inlog/assignor.h"

namespace inlog::internal {

// What an assignor did wrong, as the rest of a sentence.
std::optional<std::string> AssignmentProblem(const AssignorInput& input,
                                             const Assignment& assignment);

}  // namespace inlog::internal
