// Lets a thread wait for the outcome of an OffsetChange.
#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "base/check.h"
#include "base/errors.h"
#include "inlog/runtime.h"

namespace inlog::internal {

class StoreAnswer {
 public:
  // The function for OffsetChange::done. It must be called at most once, from any thread.
  static std::function<void(const absl::Status&)> Setter(std::shared_ptr<StoreAnswer> answer) {
    return [answer = std::move(answer)](const absl::Status& status) {
      INLOG_CHECK(!answer->known_.load());
      answer->status_ = status;
      answer->known_ = true;
      answer->signal_.Notify();
    };
  }

  // If the wait is cancelled, the error has MayBeWritten() set.
  absl::Status Await(Scheduler& caller) {
    const absl::Status waited =
        caller.Await(signal_, Instant::Never(), [this] { return known_.load(); });
    return known_ ? status_ : WithMayBeWritten(waited);
  }

 private:
  Signal signal_{"offsets to be stored"};
  absl::Status status_;
  std::atomic<bool> known_{false};
};

}  // namespace inlog::internal
