#pragma once

#include <functional>
#include <optional>
#include <string>

#include "absl/strings/str_format.h"

namespace inlog::scenario {

// The first broken promise of a run. The run goes on to its next check, so that tasks can unwind.
class Verdict {
 public:
  // Returns `holds`.
  template <typename... Args>
  bool Require(bool holds, const absl::FormatSpec<Args...>& format, const Args&... args) {
    if (!holds && !failure_) {
      failure_ = absl::StrFormat(format, args...);
      if (on_failure_) on_failure_(*failure_);
    }
    return holds;
  }

  const std::optional<std::string>& failure() const { return failure_; }
  void OnFailure(std::function<void(const std::string&)> call) { on_failure_ = std::move(call); }

 private:
  std::optional<std::string> failure_;
  std::function<void(const std::string&)> on_failure_;
};

}  // namespace inlog::scenario
