#pragma once

#include <memory>
#include <optional>

#include "streams/task_manager.h"

namespace inlog::streams::internal {

// One thread's membership of the group, until the application stops or anything fails. There is no
// other way to recover than a new session, which starts from what the logs say.
class StreamThread {
 public:
  // A careful one begins with a commit after each step, so that it gets past a record for which no
  // open transaction could wait.
  static absl::StatusOr<std::unique_ptr<StreamThread>> Open(ApplicationContext& shared,
                                                            size_t thread, bool careful);

  StreamThread(ApplicationContext& shared, size_t thread) : shared_(shared), thread_(thread) {}
  ~StreamThread() { shared_.state.Attach(thread_, nullptr); }

  // OK once the application has stopped, and all is committed.
  absl::Status Run();

 private:
  absl::Status Join(bool careful);
  absl::Status Poll(absl::Duration timeout);
  absl::Status Close();

  ApplicationContext& shared_;
  const size_t thread_;
  std::unique_ptr<Consumer> consumer_;
  std::unique_ptr<Writer> writer_;
  std::optional<TaskManager> tasks_;
  // Of a rebalance callback.
  absl::Status failure_;
};

}  // namespace inlog::streams::internal
