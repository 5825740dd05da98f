// The holder's end of a session's channel for notices.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>

#include "attach/protocol.h"
#include "base/lock.h"
#include "common/worker.h"
#include "env/channel.h"

namespace inlog::internal {

// Writes on a thread of its own, so a guest that does not read holds up no thread of the engine.
// Safe to call from any thread.
class GuestNotices {
 public:
  GuestNotices(const std::shared_ptr<Scheduler>& scheduler, std::shared_ptr<Channel> channel);

  Channel& channel() const { return *channel_; }

  // Never waits. Ends the session if the guest leaves too many notices unread.
  void Post(std::string notice);
  // Posts a last notice, after which the session ends.
  void PostLast(std::string notice);
  // Drops the notices that are not written yet, and ends the waits of Assign.
  void Stop();

  // Runs the assignor of the guest's `consumer` in the guest. Throws if the assignor does. If the
  // guest does not answer within `timeout`, this also ends the session.
  Assignment Assign(int64_t consumer, const AssignorInput& input, absl::Duration timeout);
  void NoteAssignment(int64_t request, std::optional<Assignment> assignment);

 private:
  struct Answer {
    bool arrived = false;
    std::optional<Assignment> assignment{};
  };

  const std::shared_ptr<Scheduler> scheduler_;
  const std::shared_ptr<Channel> channel_;
  std::atomic<size_t> waiting_bytes_{0};
  std::atomic<bool> stopped_{false};
  Signal answered_{"an attached process to run its assignor"};

  std::mutex mutex_;
  std::map<int64_t, Answer> answers_ INLOG_GUARDED_BY(mutex_);
  int64_t requests_made_ INLOG_GUARDED_BY(mutex_) = 0;
  Worker writer_;
};

}  // namespace inlog::internal
