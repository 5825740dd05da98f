// Making errors and passing them up.
#pragma once

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "inlog/status_macros.h"  // IWYU pragma: export

namespace inlog::cli {

template <typename... Arguments>
absl::Status Invalid(const absl::FormatSpec<Arguments...>& format, const Arguments&... arguments) {
  return absl::InvalidArgumentError(absl::StrFormat(format, arguments...));
}

}  // namespace inlog::cli
