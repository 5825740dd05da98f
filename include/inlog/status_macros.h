// Macros that return an error to the caller. <inlog/inlog.h> does not include this header.
#pragma once

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

#define INLOG_RETURN_IF_ERROR(...) \
  INLOG_RETURN_IF_ERROR_AS(INLOG_JOIN(inlog_status_, __COUNTER__), (__VA_ARGS__))
#define INLOG_RETURN_IF_ERROR_AS(status, expression)                   \
  do {                                                                 \
    if (absl::Status status = expression; !status.ok()) [[unlikely]] { \
      return status;                                                   \
    }                                                                  \
  } while (false)

// INLOG_ASSIGN_OR_RETURN(const uint64_t size, file.Size());
#define INLOG_ASSIGN_OR_RETURN(target, ...) \
  INLOG_ASSIGN_OR_RETURN_AS(INLOG_JOIN(inlog_result_, __COUNTER__), target, (__VA_ARGS__))
#define INLOG_ASSIGN_OR_RETURN_AS(result, target, expression) \
  auto result = (expression);                                 \
  if (!result.ok()) [[unlikely]]                              \
    return std::move(result).status();                        \
  target = *std::move(result)
#define INLOG_JOIN(a, b) INLOG_JOIN_EXPANDED(a, b)
#define INLOG_JOIN_EXPANDED(a, b) a##b
