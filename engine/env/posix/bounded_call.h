// A time limit for a call into another library that has none.
#pragma once

#include "absl/time/time.h"

namespace inlog::internal {

// Calls `function(argument)` on a new thread, and waits for it. Returns false if the call has not
// returned within `timeout`; its thread then goes on alone, so the call must own all that it uses.
// If no thread can be started, the calling thread makes the call, with no time limit.
bool CallOrAbandon(void* (*function)(void*), void* argument, absl::Duration timeout);

}  // namespace inlog::internal
