// How processes on one machine reach the holder of a directory: a Unix socket, real or simulated.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "env/disk.h"
#include "inlog/runtime.h"

namespace inlog::internal {

inline constexpr std::string_view kSocketFileName = "inlog.sock";

// One end of a connection that carries whole messages, in order. One thread at a time may send, and
// one may receive. Any thread may call the other methods. A call whose deadline passes fails with
// DeadlineExceeded, and a connection that has ended gives kDisconnected.
class Channel {
 public:
  virtual ~Channel() = default;

  // After any error the peer never gets the message, and nothing more may be sent.
  virtual absl::Status Send(std::string_view message, Instant deadline) = 0;
  // Fails with kRecordTooLarge for a message of more than `bytes_max`. It can be called again after
  // its deadline has passed. The messages that the peer sent before it ended can still be received.
  virtual absl::StatusOr<std::string> Receive(size_t bytes_max, Instant deadline) = 0;
  // The peer's further messages are refused. Those that it has sent already can still be received.
  virtual void StopReceiving() = 0;
  // Ends the connection in both directions, and so ends the waits of both ends.
  virtual void Shutdown() = 0;
};

struct AcceptedChannel {
  std::shared_ptr<Channel> channel;
  // kNotAuthorized unless the peer may write to the directory.
  absl::Status permission{};
  // The peer can do whatever this process's user can.
  bool has_own_rights = true;
};

// Removes its socket when it is destroyed, which must happen while the directory is still locked.
class ChannelListener {
 public:
  virtual ~ChannelListener() = default;

  // Fails with kDisconnected after Shutdown, which any thread may call.
  virtual absl::StatusOr<AcceptedChannel> Accept() = 0;
  virtual void Shutdown() = 0;
  // How many channels may be open at once, so that the engine keeps enough descriptors.
  virtual size_t channels_max() const = 0;
};

// Safe to call from any thread.
class Sockets {
 public:
  virtual ~Sockets() = default;

  // The caller must hold the directory's lock.
  virtual absl::StatusOr<std::unique_ptr<ChannelListener>> Listen(const std::string& directory) = 0;
  // Never waits. Fails with kDisconnected if no process accepts a connection there now.
  virtual absl::StatusOr<std::shared_ptr<Channel>> Connect(const std::string& directory) = 0;
  // As Disk::HolderOf. It opens no socket.
  virtual std::optional<DirectoryHolder> HolderOf(const std::string& directory) = 0;
};

std::shared_ptr<Sockets> NewPosixSockets(std::shared_ptr<Scheduler> scheduler);

// What an end of a connection in memory waits for, in the simulator's reports.
inline constexpr const char* kChannelSignalName = "another process";

// The two ends of a connection within this process. Each end waits through its own scheduler. A
// sender waits while more than `buffer_bytes` are on their way.
std::pair<std::shared_ptr<Channel>, std::shared_ptr<Channel>> NewMemoryChannels(
    std::shared_ptr<Scheduler> first, std::shared_ptr<Scheduler> second, size_t buffer_bytes);

absl::Status ChannelEnded();
absl::Status MessageTooLarge(size_t bytes, size_t bytes_max);

}  // namespace inlog::internal
