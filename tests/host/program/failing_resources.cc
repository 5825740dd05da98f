#include "host/program/failing_resources.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <pthread.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <new>

namespace inlog::test {
namespace {

// NOLINTBEGIN(*-avoid-non-const-global-variables)
constinit std::atomic<Resource> planned{Resource::kMemory};
constinit std::atomic<int64_t> first_failing{INT64_MAX};
constinit std::atomic<int64_t> last_failing{0};
constinit std::atomic<int64_t> requests{0};
constinit thread_local bool exempt = false;
// Where this thread's last request failed.
constinit thread_local std::array<void*, 48> failed_stack{};
constinit thread_local int failed_depth = 0;
// NOLINTEND(*-avoid-non-const-global-variables)

[[maybe_unused]] bool Fails(Resource resource) {
  if (exempt || resource != planned) return false;
  const int64_t number = ++requests;
  if (number < first_failing || number > last_failing) return false;
  failed_depth = backtrace(failed_stack.data(), failed_stack.size());
  return true;
}

// After an abort, the stack of the failed request is the one that explains it.
void PrintStackAndExit(int signal) {
  if (failed_depth == 0 || signal != SIGABRT)
    failed_depth = backtrace(failed_stack.data(), failed_stack.size());
  backtrace_symbols_fd(failed_stack.data(), failed_depth, STDERR_FILENO);
  _exit(128 + signal);
}

}  // namespace

void PlanShortage(Resource resource, int64_t first_failure, bool lasting) {
  for (const int signal : {SIGABRT, SIGSEGV}) std::signal(signal, PrintStackAndExit);
  exempt = true;
  planned = resource;
  requests = 0;
  first_failing = first_failure;
  last_failing = lasting ? INT64_MAX : first_failure;
}

void EndShortage() {
  if (requests >= first_failing) last_failing = 0;
}

int64_t RequestsMade() { return requests; }

InsideInlog::InsideInlog() { exempt = false; }
InsideInlog::~InsideInlog() { exempt = true; }

}  // namespace inlog::test

// A sanitizer needs its own versions of these.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)

// NOLINTBEGIN(*-no-malloc,*-inconsistent-declaration-parameter-name)
void* operator new(size_t size) {
  void* const memory =
      inlog::test::Fails(inlog::test::Resource::kMemory) ? nullptr : std::malloc(size);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }

extern "C" int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                              void* (*body)(void*), void* argument) noexcept {
  if (inlog::test::Fails(inlog::test::Resource::kThread)) return EAGAIN;
  const auto real = reinterpret_cast<decltype(&pthread_create)>(dlsym(RTLD_NEXT, "pthread_create"));
  return real(thread, attributes, body, argument);
}
// NOLINTEND(*-no-malloc,*-inconsistent-declaration-parameter-name)

#endif
