#pragma once

#include <memory>

#include "base/call_frame.h"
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

  // The thread gets a CallFrame for this context.
  absl::StatusOr<std::shared_ptr<Task>> Spawn(std::string name, std::function<void()> body) const {
    return runtime->Spawn(std::move(name), [this, body = std::move(body)] {
      const CallFrame frame(this);
      body();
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
