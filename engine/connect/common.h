// What sources and sinks share.
#pragma once

#include <string>

#include "inlog/connect.h"

namespace inlog::connect {

// A sink's group, and a source's transactional id.
inline std::string IdOf(const std::string& name) { return "connect-" + name; }

inline absl::Status CheckName(const std::string& name) {
  constexpr size_t kBytesMax = 200;
  if (!name.empty() && name.size() <= kBytesMax && ValidateTopicSpec({.name = IdOf(name)}).ok())
    return absl::OkStatus();
  return MakeError(
      Reason::kInvalidArgument,
      "a connector's name has 1 to 200 characters of [a-zA-Z0-9._-], unlike '" + name + "'");
}

// Calls the application's code, and returns an exception as an error.
template <typename Call>
auto Catching(const char* who, const Call& call) -> decltype(call()) {
  try {
    return call();
  } catch (...) {
    return internal::CaughtError(who);
  }
}

inline void Report(const std::function<void(const ListenerFailure&)>& on_failure,
                   const ListenerFailure& failure) {
  try {
    if (on_failure) on_failure(failure);
  } catch (...) {  // NOLINT(bugprone-empty-catch): there is nobody left to tell.
  }
}

inline constexpr const char* kConnectorDestroyedInUse =
    "a connector was destroyed by its own source, sink or on_failure, which it would have to wait "
    "for";

inline absl::Status CannotWaitForItself() {
  return MakeError(Reason::kMisuse,
                   "a connector's own source, sink or on_failure cannot wait for it");
}

inline absl::Status NotCaughtUp(const std::string& name) {
  return MakeError(Reason::kTimedOut, "the connector '" + name + "' has not caught up yet");
}

}  // namespace inlog::connect
