// Working memory that each thread keeps from one call to the next.
#pragma once

#include <utility>

namespace inlog::internal {

// The calling thread's own T, which is made at its first use and freed when the thread ends. Unlike
// a plain thread_local, it still works in a destructor that runs later, as those of globals do.
template <typename T>
T& PerThread() {
  constinit thread_local T* object = nullptr;
  struct Remover {
    ~Remover() { delete std::exchange(object, nullptr); }
  };
  if (object == nullptr) [[unlikely]] {
    thread_local const Remover remover;
    object = new T;
  }
  return *object;
}

}  // namespace inlog::internal
