// A guest's session with one holder of the directory.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "attach/reach_directory.h"
#include "base/lock.h"
#include "common/worker.h"

namespace inlog::internal {

// The consumer for which a call is made.
class CallObserver {
 public:
  virtual void Apply(ConsumerProgress progress) = 0;
  // `which` is an index into kRebalanceCallbacks. Returns false if the callback threw.
  virtual bool CallBack(size_t which, const std::vector<TopicPartition>& partitions) = 0;

 protected:
  ~CallObserver() = default;
};

struct CallTarget {
  int64_t handle = 0;
  CallObserver* observer = nullptr;
  // A call that has no reply by then fails with kTimedOut.
  Instant deadline = Instant::Never();
};

// Safe to call from any thread. `scheduler` and `worker` must outlive every call.
//
// A call fails with kDisconnected if the holder is closing or the session has ended. The status has
// MayBeWritten() set if the holder may have carried the call out.
class HolderLink : public std::enable_shared_from_this<HolderLink> {
 public:
  using Connect = std::function<absl::StatusOr<std::shared_ptr<Channel>>()>;
  // Gets the notices that are for the guest's consumers or for its engine, after their Frame.
  using OnNotice = absl::FunctionRef<void(Frame frame, WireReader& fields)>;

  // `silence_max` is AttachOptions::timeout. It is infinite if this process is the holder.
  HolderLink(Scheduler& scheduler, Worker& worker, GreetedSession session, Connect connect,
             std::string directory, absl::Duration silence_max);

  const std::string& holder() const { return session_.holder; }
  bool ended() const { return ended_; }
  // Whether the calling thread is inside a rebalance callback of this session.
  bool InCallback() const;

  template <auto kMethod, typename... Arguments>
  ResultOf<kMethod> Call(const CallTarget& target, const Arguments&... arguments) {
    const std::string request = EncodeCall<kMethod>(target.handle, arguments...);
    if (request.size() > kCallBytesMax<kMethod>)
      return MessageTooLarge(request.size(), kCallBytesMax<kMethod>);
    std::string reply;
    INLOG_ASSIGN_OR_RETURN(WireReader in, Exchange(request, target, reply));
    ResultOf<kMethod> result;
    if (Decode(in, result)) return result;
    return BreakForGarbage();
  }
  // Never waits.
  void Notify(std::string notice);
  // From now on the holder ends the session if this process shows no sign of life for `timeout`.
  void PromiseHeartbeats(absl::Duration timeout);

  // Calls `start` with the number of a request. If that returns OK, `complete` gets the outcome of
  // the holder's notice kCommitted, or an error if the session ends first.
  absl::Status StartCommit(DoneCallback complete,
                           absl::FunctionRef<absl::Status(int64_t request)> start);
  void AwaitCommits();

  // Returns when the session has ended.
  void ReadNotices(OnNotice on_notice);
  // Ends the session, and with it every call. Only the first cause is kept.
  void Break(const absl::Status& cause);
  // OK if the holder said goodbye.
  absl::Status cause();
  bool holder_was_silent() const { return holder_was_silent_; }

 private:
  struct Commit {
    DoneCallback complete{};
    std::optional<absl::Status> outcome{};
  };

  // Stores the holder's reply in `reply`, and returns a reader of its result.
  absl::StatusOr<WireReader> Exchange(std::string_view request, const CallTarget& target,
                                      std::string& reply);
  absl::StatusOr<WireReader> ExchangeOn(Channel& channel, std::string_view request,
                                        const CallTarget& target, std::string& reply);
  absl::StatusOr<std::string> AwaitMessage(Channel& channel, Instant deadline);
  absl::StatusOr<std::shared_ptr<Channel>> TakeChannel();
  void ReturnChannel(std::shared_ptr<Channel> channel);

  // For a channel that has failed: waits until the session has ended, and says why it has.
  absl::Status Disconnection();
  absl::Status BreakForSilence();
  absl::Status BreakForGarbage();
  void SendHeartbeat();
  void BeatAgain(absl::Duration promised);
  // Sets the parts of `commit` that are set, and completes the commit once it has both.
  void UpdateCommit(int64_t request, Commit commit);

  Scheduler& scheduler_;
  Worker& worker_;
  const GreetedSession session_;
  const Connect connect_;
  const std::string directory_;
  const absl::Duration silence_max_;
  std::atomic<bool> ended_{false};
  std::atomic<bool> holder_was_silent_{false};
  std::atomic<uint64_t> notices_read_{0};
  Signal changed_{"the holder of the directory"};

  std::mutex mutex_;
  absl::Status cause_ INLOG_GUARDED_BY(mutex_);
  std::vector<std::shared_ptr<Channel>> idle_ INLOG_GUARDED_BY(mutex_);
  std::vector<std::weak_ptr<Channel>> channels_ INLOG_GUARDED_BY(mutex_);
  std::map<int64_t, Commit> commits_ INLOG_GUARDED_BY(mutex_);
  int64_t commits_made_ INLOG_GUARDED_BY(mutex_) = 0;
  absl::Duration promised_ INLOG_GUARDED_BY(mutex_) = absl::InfiniteDuration();
};

}  // namespace inlog::internal
