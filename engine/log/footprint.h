#pragma once

#include <cstdint>

#include "log/log_contents.h"

namespace inlog::internal {

// Estimates what the disk budget would be charged for a copy of `log` from `offset` on. It reads no
// file.
int64_t FootprintFrom(const LogContents& log, Offset offset);

}  // namespace inlog::internal
