#pragma once

#include <atomic>

#include "rdkafka/client.h"

namespace inlog::internal::rdkafka {

// A task of a client that starts when it is first needed. Start is safe to call from any thread.
class LazyTask {
 public:
  template <typename Body>
  void Start(Client& client, const char* name, Body body) {
    if (!started_.load(std::memory_order_relaxed) && !started_.exchange(true))
      task_ = client.Spawn(name, std::move(body));
  }
  bool is_started() const { return started_; }
  // The body must have been told to return. The task never starts after this.
  void Join() {
    started_ = true;
    task_.reset();
  }

 private:
  std::atomic<bool> started_{false};
  std::shared_ptr<Task> task_;
};

}  // namespace inlog::internal::rdkafka
