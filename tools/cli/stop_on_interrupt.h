#pragma once

#include <functional>

#include "absl/status/status.h"
#include "inlog/runtime.h"

namespace inlog::cli {

// Returns `work()`. If a signal comes meanwhile, another thread calls `stop`, which must end the
// work.
absl::Status RunUntilInterrupted(Runtime& runtime, const std::function<absl::Status()>& work,
                                 const std::function<void()>& stop);

}  // namespace inlog::cli
