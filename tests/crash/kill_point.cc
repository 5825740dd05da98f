// The program's own definitions of these functions come before the C library's.
#include "crash/kill_point.h"

#include <dlfcn.h>

#include <atomic>
#include <csignal>

namespace inlog::test {
namespace {

std::atomic<int64_t> steps_left{INT64_MAX};

template <typename... Arguments>
int Step(const char* name, Arguments... arguments) {
  // Relaxed, or it would order threads and hide their races.
  if (steps_left.fetch_sub(1, std::memory_order_relaxed) <= 0) std::raise(SIGKILL);
  return reinterpret_cast<int (*)(Arguments...)>(dlsym(RTLD_NEXT, name))(arguments...);
}

}  // namespace

void KillAfterSteps(int64_t steps) { steps_left = steps; }

}  // namespace inlog::test

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" {
int fsync(int file) { return inlog::test::Step("fsync", file); }
int fdatasync(int file) { return inlog::test::Step("fdatasync", file); }
int rename(const char* from, const char* to) noexcept {
  return inlog::test::Step("rename", from, to);
}
int remove(const char* path) noexcept { return inlog::test::Step("remove", path); }
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
