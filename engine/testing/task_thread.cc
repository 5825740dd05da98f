#include "testing/task_thread.h"

#include <sys/mman.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstddef>
#include <utility>

namespace inlog::internal {
namespace {

// Pages below the stack that cannot be accessed, so that an overflow stops the process.
constexpr size_t kStackGuardBytes = size_t{64} << 10;

// For the whole process. It has no lock, because a forked child could find that lock held.
constinit std::array<std::atomic<void*>, 64> spare_stacks{};

// The same as any other thread gets.
size_t StackBytes() {
  static const size_t kBytes = [] {
    pthread_attr_t defaults;
    pthread_attr_init(&defaults);
    size_t bytes = 0;
    pthread_attr_getstacksize(&defaults, &bytes);
    pthread_attr_destroy(&defaults);
    return bytes;
  }();
  return kBytes;
}

// Returns the start of the guard, or null.
void* TakeStack() {
  for (std::atomic<void*>& spare : spare_stacks) {
    if (spare.load(std::memory_order_relaxed) == nullptr) continue;
    if (void* const stack = spare.exchange(nullptr)) return stack;
  }
  const size_t size = kStackGuardBytes + StackBytes();
  void* const stack =
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (stack == MAP_FAILED) return nullptr;
  if (mprotect(stack, kStackGuardBytes, PROT_NONE) == 0) return stack;
  munmap(stack, size);
  return nullptr;
}

void ReturnStack(void* stack) {
  for (std::atomic<void*>& spare : spare_stacks) {
    void* none = nullptr;
    if (spare.load(std::memory_order_relaxed) == nullptr &&
        spare.compare_exchange_strong(none, stack))
      return;
  }
  munmap(stack, kStackGuardBytes + StackBytes());
}

}  // namespace

int TaskThread::Start(std::function<void()> body) {
  body_ = std::move(body);
  stack_ = TakeStack();
  if (stack_ == nullptr) return ENOMEM;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, static_cast<char*>(stack_) + kStackGuardBytes, StackBytes());
  const auto run = [](void* self) -> void* {
    static_cast<TaskThread*>(self)->body_();
    return nullptr;
  };
  const int error = pthread_create(&id_, &attributes, run, this);
  pthread_attr_destroy(&attributes);
  if (error != 0) ReturnStack(stack_);
  return error;
}

void TaskThread::Join() {
  pthread_join(id_, nullptr);
  ReturnStack(stack_);
  body_ = nullptr;
}

}  // namespace inlog::internal
