// Counts the work of one kind that guests have in progress, so that a closing holder can refuse
// more of it and wait for the rest.
#pragma once

#include <atomic>
#include <memory>

#include "inlog/runtime.h"

namespace inlog::internal {

// Safe to call from any thread. It must outlive its passes.
class Gate {
  struct Leave {
    void operator()(Gate* gate) const {
      if (--gate->inside_ == 0 && gate->shut_) gate->emptied_.Notify();
    }
  };

 public:
  // The work counts for as long as its pass lives.
  using Pass = std::unique_ptr<Gate, Leave>;

  // Null once the gate is shut.
  Pass Enter() {
    Pass pass = Force();
    if (shut_) pass.reset();
    return pass;
  }
  // For work that cannot be refused.
  Pass Force() {
    ++inside_;
    return Pass(this);
  }

  void Shut() { shut_ = true; }
  // Call Shut first. Returns whether all work ended before the deadline.
  bool AwaitEmpty(Scheduler& scheduler, Instant deadline) {
    return scheduler.Await(emptied_, deadline, [this] { return inside_ == 0; }).ok();
  }

 private:
  std::atomic<int> inside_{0};
  std::atomic<bool> shut_{false};
  Signal emptied_{"attached processes to finish"};
};

}  // namespace inlog::internal
