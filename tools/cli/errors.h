// Making errors and passing them up.
#pragma once

#include "text/errors.h"  // IWYU pragma: export

namespace inlog::cli {

using text::Invalid;

}  // namespace inlog::cli
