// Checks that throw, for helpers and for code that runs without GoogleTest.
#pragma once

#include <stdexcept>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"

namespace inlog::test {

// The value, or an exception that fails the test.
template <typename T>
T Must(absl::StatusOr<T> result) {
  if (!result.ok()) throw std::runtime_error(result.status().ToString());
  return *std::move(result);
}
inline void Must(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

template <typename... Args>
void Require(bool holds, const absl::FormatSpec<Args...>& otherwise, const Args&... args) {
  if (!holds) throw std::runtime_error(absl::StrFormat(otherwise, args...));
}

}  // namespace inlog::test
