// Rules for the names that become parts of paths.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace inlog::internal {

// Why `name` breaks Kafka's rules for topic names, as the rest of a sentence: "is empty".
std::optional<std::string> FileNameProblem(std::string_view name);

}  // namespace inlog::internal
