// Making errors and passing them up. The engine's own macros are not part of its API.
#pragma once

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"

namespace inlog::cli {

template <typename... Arguments>
absl::Status Invalid(const absl::FormatSpec<Arguments...>& format, const Arguments&... arguments) {
  return absl::InvalidArgumentError(absl::StrFormat(format, arguments...));
}

}  // namespace inlog::cli

#define CLI_RETURN_IF_ERROR(expression)                                              \
  do {                                                                               \
    if (absl::Status cli_status = (expression); !cli_status.ok()) return cli_status; \
  } while (false)

// CLI_ASSIGN_OR_RETURN(Engine* engine, session.Open(directory));
#define CLI_ASSIGN_OR_RETURN(target, ...) \
  CLI_ASSIGN_THROUGH(CLI_JOIN(cli_result_, __LINE__), target, __VA_ARGS__)

#define CLI_ASSIGN_THROUGH(result, target, ...) \
  auto result = (__VA_ARGS__);                  \
  if (!result.ok()) return result.status();     \
  target = *std::move(result)
#define CLI_JOIN(a, b) CLI_JOIN_EXPANDED(a, b)
#define CLI_JOIN_EXPANDED(a, b) a##b
