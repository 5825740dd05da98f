#include "testing/memory_sockets.h"

#include <deque>

#include "base/errors.h"

namespace inlog::internal {

// The connections that a listener has not accepted yet.
struct MemorySockets::Backlog {
  explicit Backlog(std::shared_ptr<MemorySockets> process) : owner(std::move(process)) {}

  const std::shared_ptr<MemorySockets> owner;
  Signal changed{"a connection"};
  std::mutex mutex;
  std::deque<std::shared_ptr<Channel>> waiting INLOG_GUARDED_BY(mutex);
  bool closed INLOG_GUARDED_BY(mutex) = false;
};

namespace {

class MemoryListener final : public ChannelListener {
 public:
  MemoryListener(std::shared_ptr<MemorySockets::Backlog> backlog, Scheduler& scheduler)
      : backlog_(std::move(backlog)), scheduler_(scheduler) {}

  absl::StatusOr<AcceptedChannel> Accept() override {
    MemorySockets::Backlog& backlog = *backlog_;
    AcceptedChannel accepted;
    const auto take = [&] {
      const ScopedLock lock(backlog.mutex);
      if (backlog.closed || backlog.waiting.empty()) return backlog.closed;
      accepted.channel = std::move(backlog.waiting.front());
      backlog.waiting.pop_front();
      return true;
    };
    scheduler_.Await(backlog.changed, Instant::Never(), take).IgnoreError();
    if (accepted.channel == nullptr) return ChannelEnded();
    return accepted;
  }

  void Shutdown() override {
    const ScopedLock lock(backlog_->mutex);
    backlog_->closed = true;
    backlog_->changed.Notify();
  }

  size_t channels_max() const override { return 1024; }

 private:
  const std::shared_ptr<MemorySockets::Backlog> backlog_;
  Scheduler& scheduler_;
};

}  // namespace

void MemorySockets::CloseAll() {
  const ScopedLock lock(mutex_);
  dead_ = true;
  for (const std::weak_ptr<Channel>& known : std::exchange(channels_, {})) {
    if (const std::shared_ptr<Channel> channel = known.lock()) channel->Shutdown();
  }
}

bool MemorySockets::Own(const std::shared_ptr<Channel>& channel) {
  const ScopedLock lock(mutex_);
  if (dead_) channel->Shutdown();
  std::erase_if(channels_, [](const auto& known) { return known.expired(); });
  channels_.push_back(channel);
  return !dead_;
}

absl::StatusOr<std::unique_ptr<ChannelListener>> MemorySockets::Listen(
    const std::string& directory) {
  INLOG_RETURN_IF_ERROR(scheduler_->status());
  const auto backlog = std::make_shared<Backlog>(shared_from_this());
  const ScopedLock lock(listeners_->mutex);
  listeners_->backlogs[directory] = backlog;
  return std::make_unique<MemoryListener>(backlog, *scheduler_);
}

absl::StatusOr<std::shared_ptr<Channel>> MemorySockets::Connect(const std::string& directory) {
  // About what Linux buffers for a Unix socket.
  constexpr size_t kBufferBytes = size_t{200} << 10;
  ScopedLock lock(listeners_->mutex);
  const std::shared_ptr<Backlog> backlog = listeners_->backlogs[directory].lock();
  lock.unlock();
  if (backlog == nullptr) return ChannelEnded();
  const auto [own, other] = NewMemoryChannels(scheduler_, backlog->owner->scheduler_, kBufferBytes);
  const ScopedLock queueing(backlog->mutex);
  if (backlog->closed || !Own(own) || !backlog->owner->Own(other)) return ChannelEnded();
  backlog->waiting.push_back(other);
  backlog->changed.Notify();
  return own;
}

}  // namespace inlog::internal
