// Waits for callbacks, in the simulator and on real threads alike.
#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "inlog/runtime.h"
#include "support/must.h"

namespace inlog::test {

// Opens once. Copies share their state, so a callback that holds a copy may outlive the test.
class Latch {
 public:
  void Open() const {
    const std::shared_ptr<State> state = state_;
    state->open = true;
    state->signal.Notify();
  }
  bool is_open() const { return state_->open; }
  // Throws if the latch stays closed for a minute.
  void Await(Scheduler& scheduler) const {
    Must(scheduler.Await(state_->signal, scheduler.Now() + absl::Minutes(1),
                         [this] { return is_open(); }));
  }

 private:
  struct State {
    std::atomic<bool> open{false};
    Signal signal{"a latch"};
  };

  std::shared_ptr<State> state_ = std::make_shared<State>();
};

// A callback that keeps its argument. It must be called only once.
template <typename Value = absl::Status>
class Reply {
 public:
  void operator()(const Value& value) const {
    Require(!arrived(), "a callback ran twice");
    *value_ = value;
    latch_.Open();
  }
  bool arrived() const { return latch_.is_open(); }
  Value Await(Scheduler& scheduler) const {
    latch_.Await(scheduler);
    return **value_;
  }

 private:
  Latch latch_;
  std::shared_ptr<std::optional<Value>> value_ = std::make_shared<std::optional<Value>>();
};

}  // namespace inlog::test
