// Keeps an attached engine linked to the holder of its directory, and makes this process the holder
// when there is none.
#pragma once

#include <memory>

#include "attach/guest/attachment.h"

namespace inlog::internal {

// A process that holds the directory still makes its calls through a link, to an engine of its own.
// So its producers and consumers move to another holder in the same way as those of any guest.
//
// Its thread reads the holder's notices, and looks for the next holder when they end. Only one
// thread may call Start and Stop. `attachment` must outlive it.
class HolderFollower {
 public:
  HolderFollower(Attachment& attachment, const AttachOptions& options, EnvFactory make_env);

  // Without a `session`, reaches the directory first.
  absl::Status Start(std::optional<GreetedSession> session);
  // Leaves the holder. Returns the first failure in closing an engine of this process.
  absl::Status Stop();

 private:
  // Returns a link to another process, or to a new engine of this process.
  absl::StatusOr<std::shared_ptr<HolderLink>> Reach(const DirectoryRequest& request,
                                                    const EngineOptions& options);
  std::shared_ptr<HolderLink> LinkToOther(GreetedSession session);
  absl::StatusOr<std::shared_ptr<HolderLink>> LinkToOwn();
  void Adopt(const std::shared_ptr<HolderLink>& link);
  void Follow(std::shared_ptr<HolderLink> link);
  // Returns null once the follower is stopped.
  std::shared_ptr<HolderLink> ReachNext();
  void OnNotice(const std::shared_ptr<HolderLink>& link, Frame frame, WireReader& fields);
  void RunAssignor(const std::shared_ptr<HolderLink>& link, int64_t request, int64_t consumer,
                   AssignorInput input);
  void CloseOwn();

  Attachment& attachment_;
  const AttachOptions options_;
  const EnvFactory make_env_;
  // Stop cancels it.
  ScopedRuntime searching_;
  const std::shared_ptr<CallbackQueue> queue_;
  std::shared_ptr<Task> thread_;

  // Only the follower's thread uses these while it runs.
  std::shared_ptr<Engine> own_;
  absl::Status closed_;
  bool another_asked_ = false;
};

// What OpenOrAttach asks of ReachDirectory at first.
DirectoryRequest RequestToAttach(const EngineOptions& options, const AttachOptions& attach);

}  // namespace inlog::internal
