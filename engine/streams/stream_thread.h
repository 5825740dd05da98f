#pragma once

#include <memory>
#include <optional>

#include "streams/task_manager.h"

namespace inlog::streams::internal {

// One thread's membership of the group: a consumer, a Writer and a TaskManager. It lasts until the
// application stops or anything fails. The only way to recover from a failure is to open a new
// StreamThread, which starts from what the logs contain.
class StreamThread {
 public:
  // With `careful`, the thread begins by committing after each step. That gets it past a record
  // that is so slow that an open transaction would time out.
  static absl::StatusOr<std::unique_ptr<StreamThread>> Open(ApplicationContext& shared,
                                                            size_t thread, bool careful);

  // If the instance had more threads before its restart, their static members still hold tasks.
  // This frees those tasks. An error costs only time, since the members' sessions end anyway.
  static absl::Status DismissEarlierThreads(ApplicationContext& shared);

  StreamThread(ApplicationContext& shared, size_t thread) : shared_(shared), thread_(thread) {}
  ~StreamThread() { shared_.state.Attach(thread_, nullptr); }

  // Returns OK once the application has stopped and all work is committed.
  absl::Status Run();

 private:
  absl::Status Join(bool careful);
  // Subscribes again if the topics that match a pattern have changed.
  absl::Status Subscribe();
  // Returns whether there were any records.
  absl::StatusOr<bool> Poll(absl::Duration timeout);
  absl::Status Close();

  ApplicationContext& shared_;
  const size_t thread_;
  std::unique_ptr<Consumer> consumer_;
  std::unique_ptr<Writer> writer_;
  InputTopics topics_{shared_};
  std::optional<TaskManager> tasks_;
  // An error from a rebalance callback.
  absl::Status failure_;
};

}  // namespace inlog::streams::internal
