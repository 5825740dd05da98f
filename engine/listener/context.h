#pragma once

#include <memory>

#include "inlog/listener.h"
#include "listener/commit_timer.h"
#include "listener/dead_letters.h"
#include "listener/listener_state.h"

namespace inlog::internal {

// What the threads of one listener share.
struct ListenerContext {
  const ListenerOptions options;
  const std::shared_ptr<Runtime> runtime;
  const DeadLetters dead_letters;
  const std::shared_ptr<CommitTimer> commit_timer = std::make_shared<CommitTimer>();
  ListenerState state{};

  // The context of the listener that owns the calling thread, or null.
  static inline thread_local const ListenerContext* of_this_thread = nullptr;

  absl::StatusOr<std::shared_ptr<Task>> Spawn(std::string name, std::function<void()> body) const {
    return runtime->Spawn(std::move(name), [this, body = std::move(body)] {
      of_this_thread = this;
      body();
      of_this_thread = nullptr;
    });
  }

  void Report(const ListenerFailure& failure) const {
    try {
      if (options.on_failure) options.on_failure(failure);
    } catch (...) {  // NOLINT(bugprone-empty-catch): there is nobody left to tell.
    }
  }
};

}  // namespace inlog::internal
