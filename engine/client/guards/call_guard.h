// What every public call of a cluster does first and last. The guards in this folder wrap the
// engine's producers, consumers and Admin, and those of the Kafka connector.
#pragma once

#include <memory>
#include <new>
#include <type_traits>

#include "base/call_frame.h"
#include "base/process.h"
#include "common/out_of_memory_stop.h"

namespace inlog::internal {

// Refuses a call in a child process, and after memory has run out. Turns std::bad_alloc into a stop
// of the cluster and a status. Safe to call from any thread.
class CallGuard {
 public:
  explicit CallGuard(std::shared_ptr<OutOfMemoryStop> stop) : stop_(std::move(stop)) {}

  // Returns `call()`, which is a Status or a StatusOr. It runs under a CallFrame for `handle`.
  template <typename Call>
  [[gnu::always_inline]] std::invoke_result_t<const Call&> Run(const void* handle,
                                                               const Call& call) const {
    return RunWithoutFrame([&] {
      const CallFrame frame(handle);
      return call();
    });
  }
  template <typename Call>
  [[gnu::always_inline]] std::invoke_result_t<const Call&> RunWithoutFrame(const Call& call) const {
    if (InAssignor()) [[unlikely]]
      return CalledByAssignor();
    return Protect(call);
  }

  // Like Run, for a call that only looks something up, which an assignor may do too.
  template <typename Call>
  [[gnu::always_inline]] std::invoke_result_t<const Call&> Read(const void* handle,
                                                                const Call& call) const {
    const CallFrame frame(handle);
    return Protect(call);
  }

  // OK, or the error with which calls are refused.
  [[gnu::cold]] absl::Status status() const;
  bool in_child_process() const { return creator_.is_parent(); }
  OutOfMemoryStop& stop() const { return *stop_; }

 private:
  template <typename Call>
  [[gnu::always_inline]] std::invoke_result_t<const Call&> Protect(const Call& call) const {
    if (creator_.is_parent() || stop_->happened()) [[unlikely]]
      return status();
    try {
      return call();
    } catch (const std::bad_alloc&) {
      return stop_->Trigger();
    }
  }

  [[gnu::cold]] static absl::Status CalledByAssignor();

  const CreatingProcess creator_;
  const std::shared_ptr<OutOfMemoryStop> stop_;
};

}  // namespace inlog::internal
