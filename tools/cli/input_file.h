// The small files that flags name: plans, lists of offsets.
#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace inlog::cli {

// The whole text, without a byte-order mark, and with LF in place of CRLF and CR. Refuses UTF-16,
// and more than 64 MiB.
absl::StatusOr<std::string> ReadInputFile(const std::string& path);

}  // namespace inlog::cli
