// Making errors and passing them up.
#pragma once

#include "absl/status/status.h"
#include "base/formatted.h"
#include "inlog/status_macros.h"  // IWYU pragma: export

namespace inlog::text {

template <typename... Arguments>
absl::Status Invalid(const absl::FormatSpec<Arguments...>& format, const Arguments&... arguments) {
  return absl::InvalidArgumentError(internal::Formatted<Arguments...>(format, arguments...));
}

}  // namespace inlog::text
