#include "env/channel.h"

#include <deque>
#include <mutex>

#include "base/errors.h"
#include "base/lock.h"

namespace inlog::internal {
namespace {

// The messages that travel in one direction.
struct Pipe {
  void Close() {
    const ScopedLock lock(mutex);
    closed = true;
    changed.Notify();
  }

  Signal changed{kChannelSignalName};
  std::mutex mutex;
  std::deque<std::string> messages INLOG_GUARDED_BY(mutex);
  size_t bytes INLOG_GUARDED_BY(mutex) = 0;
  bool closed INLOG_GUARDED_BY(mutex) = false;
};

class MemoryChannel final : public Channel {
 public:
  MemoryChannel(std::shared_ptr<Scheduler> scheduler, std::shared_ptr<Pipe> in,
                std::shared_ptr<Pipe> out, size_t buffer_bytes)
      : scheduler_(std::move(scheduler)),
        in_(std::move(in)),
        out_(std::move(out)),
        buffer_bytes_(buffer_bytes) {}
  ~MemoryChannel() override { Shutdown(); }

  absl::Status Send(std::string_view message, Instant deadline) override {
    Pipe& pipe = *out_;
    std::string copy(message);
    bool sent = false;
    INLOG_RETURN_IF_ERROR(scheduler_->Await(pipe.changed, deadline, [&] {
      const ScopedLock lock(pipe.mutex);
      if (pipe.closed || pipe.bytes > buffer_bytes_) return pipe.closed;
      pipe.messages.push_back(std::move(copy));
      pipe.bytes += message.size();
      return sent = true;
    }));
    pipe.changed.Notify();
    return sent ? absl::OkStatus() : ChannelEnded();
  }

  absl::StatusOr<std::string> Receive(size_t bytes_max, Instant deadline) override {
    Pipe& pipe = *in_;
    std::optional<std::string> message;
    INLOG_RETURN_IF_ERROR(scheduler_->Await(pipe.changed, deadline, [&] {
      const ScopedLock lock(pipe.mutex);
      if (pipe.messages.empty()) return pipe.closed;
      message = std::move(pipe.messages.front());
      pipe.messages.pop_front();
      pipe.bytes -= message->size();
      return true;
    }));
    if (!message) return ChannelEnded();
    pipe.changed.Notify();
    if (message->size() > bytes_max) return MessageTooLarge(message->size(), bytes_max);
    return *std::move(message);
  }

  void StopReceiving() override { in_->Close(); }
  void Shutdown() override {
    in_->Close();
    out_->Close();
  }

 private:
  const std::shared_ptr<Scheduler> scheduler_;
  const std::shared_ptr<Pipe> in_;
  const std::shared_ptr<Pipe> out_;
  const size_t buffer_bytes_;
};

}  // namespace

std::pair<std::shared_ptr<Channel>, std::shared_ptr<Channel>> NewMemoryChannels(
    std::shared_ptr<Scheduler> first, std::shared_ptr<Scheduler> second, size_t buffer_bytes) {
  const auto there = std::make_shared<Pipe>();
  const auto back = std::make_shared<Pipe>();
  return {std::make_shared<MemoryChannel>(std::move(first), back, there, buffer_bytes),
          std::make_shared<MemoryChannel>(std::move(second), there, back, buffer_bytes)};
}

absl::Status ChannelEnded() { return Error(Reason::kDisconnected, "the connection has ended"); }

absl::Status MessageTooLarge(size_t bytes, size_t bytes_max) {
  return Error(Reason::kRecordTooLarge,
               "a call of %d bytes is too large for an attached process; the limit is %d", bytes,
               bytes_max);
}

}  // namespace inlog::internal
