#include "env/posix/bounded_call.h"

#include <pthread.h>

#include "absl/time/clock.h"
#include "env/posix/process.h"

namespace inlog::internal {

bool CallOrAbandon(void* (*function)(void*), void* argument, absl::Duration timeout) {
  pthread_t thread{};
  const auto start = [&] {
    const SignalsBlocked blocked;
    return pthread_create(&thread, nullptr, function, argument) == 0;
  };
  if (!start()) {
    function(argument);
    return true;
  }
  const timespec deadline = absl::ToTimespec(absl::Now() + timeout);
  if (pthread_timedjoin_np(thread, nullptr, &deadline) == 0) return true;
  pthread_detach(thread);
  return false;
}

}  // namespace inlog::internal
