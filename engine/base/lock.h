// Holding a mutex, and the annotations with which the linter checks that the right mutex is held.
// The check is Clang's thread-safety analysis. It looks at one function at a time, and it treats a
// lambda as a function of its own.
#pragma once

#include <memory>

#include "base/check.h"

// clang-tidy defines this macro, and compilers do not. So only the linter runs the analysis.
#ifdef __clang_analyzer__
#define INLOG_LOCK_ATTRIBUTE(attribute) __attribute__((attribute))
#else
#define INLOG_LOCK_ATTRIBUTE(attribute)
#endif

// On a member: it may be used only while `mutex` is held.
#define INLOG_GUARDED_BY(mutex) INLOG_LOCK_ATTRIBUTE(guarded_by(mutex))
// On a function: `mutex` is held at the call and on return.
#define INLOG_REQUIRES(mutex) INLOG_LOCK_ATTRIBUTE(requires_capability(mutex))
// On a function that returns a reference to `mutex`.
#define INLOG_RETURNS(mutex) INLOG_LOCK_ATTRIBUTE(lock_returned(mutex))
// On a function that the analysis cannot follow. A comment must say why the function is safe.
#define INLOG_NO_LOCK_ANALYSIS INLOG_LOCK_ATTRIBUTE(no_thread_safety_analysis)

namespace inlog::internal {

// Like std::unique_lock, which the analysis does not understand.
template <typename MutexType>
class INLOG_LOCK_ATTRIBUTE(scoped_lockable) ScopedLock {
 public:
  explicit ScopedLock(MutexType& mutex) INLOG_LOCK_ATTRIBUTE(acquire_capability(mutex))
      : mutex_(mutex) {
    mutex_.lock();
  }
  ScopedLock(const ScopedLock&) = delete;
  ScopedLock& operator=(const ScopedLock&) = delete;
  ~ScopedLock() INLOG_LOCK_ATTRIBUTE(release_capability()) {
    if (held_) mutex_.unlock();
  }

  void lock() INLOG_LOCK_ATTRIBUTE(acquire_capability()) {
    INLOG_DCHECK(!held_);
    mutex_.lock();
    held_ = true;
  }
  void unlock() INLOG_LOCK_ATTRIBUTE(release_capability()) {
    INLOG_DCHECK(held_);
    held_ = false;
    mutex_.unlock();
  }

 private:
  MutexType& mutex_;
  bool held_ = true;
};

// Returns `function()`, which runs while the caller's hold on `mutex` is released. Anything that
// the mutex guards may have changed afterwards.
template <typename MutexType, typename Function>
auto WithoutLock(MutexType& mutex, Function function) INLOG_REQUIRES(mutex) {
  const auto relock = [](MutexType* released) { released->lock(); };
  mutex.unlock();
  const std::unique_ptr<MutexType, decltype(relock)> on_return(&mutex);
  return function();
}

// Tells the analysis that `mutex` is held. For a lambda that its callee runs under the lock, or for
// a mutex that two objects share.
template <typename MutexType>
void AssumeHeld(const MutexType& mutex) INLOG_LOCK_ATTRIBUTE(assert_capability(mutex)) {
  if constexpr (requires { mutex.CheckHeld(); }) mutex.CheckHeld();
}

}  // namespace inlog::internal
