// Lets other processes use an engine that owns its directory.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>

#include "attach/holder/holder.h"
#include "base/lock.h"
#include "env/channel.h"

namespace inlog::internal {

class GuestSession;
struct Hello;

// Serves each channel on a thread of its own, so a slow guest holds up only itself. The engine
// calls Listen, Admit, Drain and Finish in this order, and may skip Admit. Any thread may call
// ConnectLocally, even after the engine is gone.
class GuestServer {
 public:
  // With `hands_over`, a request for the directory is passed to the session of ConnectLocally.
  GuestServer(Engine& engine, std::shared_ptr<Core> core, bool hands_over);

  // Call it as soon as the directory is locked. Until Admit, guests are told to wait. A socket that
  // cannot be made is only reported, because the engine itself must open even on a full disk.
  absl::Status Listen();
  void Admit();
  // Gives the guests a moment to end their transactions and calls, and refuses further calls.
  void Drain();
  // Tells the guests that the holder has closed, and ends their sessions. The engine's callbacks
  // must have run by then, and the directory must still be locked.
  void Finish();

  // A channel for the process that holds the directory.
  absl::StatusOr<std::shared_ptr<Channel>> ConnectLocally();

 private:
  enum class Stage : uint8_t { kOpening, kServing, kDraining, kFinishing };
  struct Connection {
    std::weak_ptr<Channel> channel;
    std::shared_ptr<Task> task{};
    std::atomic<bool> ended{false};
  };

  void AcceptAll();
  absl::Status Add(const AcceptedChannel& accepted, bool is_local);
  void Serve(const AcceptedChannel& accepted, bool is_local);
  void ServeSession(const AcceptedChannel& accepted, bool is_local, const Hello& hello);
  // OK if the holder is serving, and will keep the directory although `hello` may ask for it.
  absl::Status ConsiderLocked(const Hello& hello) INLOG_REQUIRES(mutex_);
  std::vector<std::shared_ptr<GuestSession>> sessions();

  Holder holder_;
  Scheduler& scheduler_;
  const bool hands_over_;
  std::unique_ptr<ChannelListener> listener_;
  std::shared_ptr<Task> acceptor_;
  Gate threads_;

  std::mutex mutex_;
  Stage stage_ INLOG_GUARDED_BY(mutex_) = Stage::kOpening;
  bool asked_ INLOG_GUARDED_BY(mutex_) = false;
  std::list<Connection> connections_ INLOG_GUARDED_BY(mutex_);
  std::map<int64_t, std::shared_ptr<GuestSession>> sessions_ INLOG_GUARDED_BY(mutex_);
  std::weak_ptr<GuestSession> local_session_ INLOG_GUARDED_BY(mutex_);
};

}  // namespace inlog::internal
