#pragma once

#include <cstddef>
#include <string>

#include "absl/status/statusor.h"
#include "cli/holder.h"
#include "inlog/engine.h"

namespace inlog::cli {

// All that the page shows, as the JSON that page.js reads. It is ASCII and holds no '<', so it can
// stand inside a script element.
absl::StatusOr<std::string> TakeSnapshot(Engine& engine, const Holder& holder,
                                         const std::string& directory, size_t records_per_topic);

}  // namespace inlog::cli
