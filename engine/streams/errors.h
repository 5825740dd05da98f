#pragma once

#include <string>
#include <string_view>

#include "base/formatted.h"
#include "inlog/status.h"
#include "inlog/status_macros.h"
#include "inlog/streams/internal/erased.h"

namespace inlog::streams::internal {

using inlog::internal::Formatted;
using inlog::internal::Reworded;

template <typename... Args>
absl::Status Error(Reason reason, const absl::FormatSpec<Args...>& format, const Args&... args) {
  return MakeError(reason, Formatted(format, args...));
}

template <typename... Args>
absl::Status Invalid(const absl::FormatSpec<Args...>& format, const Args&... args) {
  return Error(Reason::kInvalidArgument, format, args...);
}

// Make any bytes safe to print on one line of a terminal.
std::string Escaped(std::string_view text);
std::string Quote(std::string_view text);

// The exception that is being handled, as a status.
absl::Status CurrentError();

// Runs code that fails by throwing.
template <typename Body>
absl::Status Catch(const Body& body) {
  try {
    body();
    return absl::OkStatus();
  } catch (...) {
    return CurrentError();
  }
}

// Serializes a key or value that is not null. Throws if that fails or the result is null.
std::string BytesOf(const Codec& codec, const void* erased);
// The same without a copy. The bytes are in the object itself, or in `buffer`.
std::string_view BytesOf(const Codec& codec, const void* erased, std::string& buffer);

}  // namespace inlog::streams::internal
