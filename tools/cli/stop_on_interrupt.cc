#include "cli/stop_on_interrupt.h"

#include <atomic>

#include "cli/errors.h"
#include "cli/interrupt.h"

namespace inlog::cli {

absl::Status RunUntilInterrupted(Runtime& runtime, const std::function<absl::Status()>& work,
                                 const std::function<void()>& stop) {
  std::atomic<bool> done{false};
  Signal ended("a command's work to end");
  INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<Task> watch, runtime.Spawn("inlog-signals", [&] {
    while (!done && !Interrupted())
      runtime.Await(ended, runtime.Now() + absl::Milliseconds(100), [&] { return done.load(); })
          .IgnoreError();
    if (!done) stop();
  }));
  absl::Status worked = work();
  done = true;
  ended.Notify();
  watch->Join();
  return worked;
}

}  // namespace inlog::cli
