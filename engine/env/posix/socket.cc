// Channels over a Unix stream socket. Each message follows its size, which has four bytes.
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <vector>

#include "base/errors.h"
#include "env/channel.h"
#include "env/files.h"
#include "env/posix/file.h"
#include "env/posix/lock.h"
#include "env/posix/process.h"
#include "format/wire.h"

namespace inlog::internal {
namespace {

constexpr int kSocketFlags = SOCK_CLOEXEC | SOCK_NONBLOCK;

// A child process closes its copy. Otherwise the peer would not notice the death of the parent.
class Socket {
 public:
  // `make` returns a descriptor, or sets errno. It must not wait.
  template <typename Make>
  absl::Status Open(const Make& make, std::string_view path) {
    const ScopedLock lock(ForkMutex());
    const int number = make();
    if (number < 0) return ErrnoError(errno, "open the socket", path);
    descriptor_.emplace(number);
    closed_in_children_.emplace(number);
    return absl::OkStatus();
  }
  absl::Status Open(std::string_view path) {
    return Open([] { return socket(AF_UNIX, SOCK_STREAM | kSocketFlags, 0); }, path);
  }

  int number() const { return descriptor_->number(); }

  // A signal, or the end of the connection, also ends the wait with OK.
  absl::Status Await(short event, Scheduler& clock, Instant deadline) const {
    pollfd entry{.fd = number(), .events = event, .revents = 0};
    timespec limit{};
    const bool limited = deadline != Instant::Never();
    if (limited) limit = absl::ToTimespec(std::max(deadline - clock.Now(), absl::ZeroDuration()));
    if (ppoll(&entry, 1, limited ? &limit : nullptr, nullptr) != 0) return absl::OkStatus();
    return absl::DeadlineExceededError("");
  }

 private:
  std::optional<Descriptor> descriptor_;
  std::optional<ClosedInChildren> closed_in_children_;
};

// Returns `call(address, size)` for the directory's socket, or -1, and leaves errno set. An address
// has room for only 107 bytes, so a longer path is reached through a descriptor of the directory.
template <typename Call>
int WithAddress(const std::string& directory, const Call& call) {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  std::string path = JoinPath(directory, kSocketFileName);
  std::optional<Descriptor> opened;
  if (path.size() >= sizeof address.sun_path) {
    const int number = open(directory.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (number < 0) return -1;
    path = Formatted("/proc/self/fd/%d/%s", opened.emplace(number).number(), kSocketFileName);
  }
  path.copy(address.sun_path, path.size());
  const int result = call(reinterpret_cast<const sockaddr*>(&address), socklen_t{sizeof address});
  const int error = errno;
  opened.reset();
  errno = error;
  return result;
}

class SocketChannel final : public Channel {
 public:
  explicit SocketChannel(std::shared_ptr<Scheduler> clock) : clock_(std::move(clock)) {}

  Socket& socket() { return socket_; }

  absl::Status Send(std::string_view message, Instant deadline) override {
    if (message.size() > UINT32_MAX) return MessageTooLarge(message.size(), UINT32_MAX);
    std::array<char, sizeof(uint32_t)> size{};
    Put<uint32_t>(size.data(), static_cast<uint32_t>(message.size()));
    for (std::string_view head(size.data(), size.size()); !head.empty() || !message.empty();) {
      std::array<iovec, 2> parts{{{const_cast<char*>(head.data()), head.size()},
                                  {const_cast<char*>(message.data()), message.size()}}};
      msghdr header{};
      header.msg_iov = parts.data();
      header.msg_iovlen = parts.size();
      const ssize_t sent = sendmsg(socket_.number(), &header, MSG_NOSIGNAL);
      if (sent < 0 && errno != EAGAIN && errno != EINTR) return ChannelEnded();
      const auto count = static_cast<size_t>(std::max<ssize_t>(sent, 0));
      const size_t of_head = std::min(count, head.size());
      head.remove_prefix(of_head);
      message.remove_prefix(count - of_head);
      if (sent < 0) INLOG_RETURN_IF_ERROR(socket_.Await(POLLOUT, *clock_, deadline));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> Receive(size_t bytes_max, Instant deadline) override {
    // Memory is taken as the bytes arrive, so that a false size costs little.
    constexpr size_t kFirstStepBytes = size_t{4} << 20;
    // Usually the next message has not been sent yet, so waiting first saves a system call.
    if (size_received_ == 0 && !SpinForMessage(deadline))
      INLOG_RETURN_IF_ERROR(socket_.Await(POLLIN, *clock_, deadline));
    INLOG_RETURN_IF_ERROR(Fill(size_, size_received_, deadline));
    const size_t size = Load<uint32_t>(size_.data());
    if (size > bytes_max) return MessageTooLarge(size, bytes_max);
    while (received_ < size) {
      if (received_ == message_.size())
        message_.resize(std::min(size, std::max(kFirstStepBytes, 2 * received_)));
      INLOG_RETURN_IF_ERROR(Fill(message_, received_, deadline));
    }
    size_received_ = received_ = 0;
    return std::exchange(message_, {});
  }

  void StopReceiving() override { shutdown(socket_.number(), SHUT_RD); }
  void Shutdown() override { shutdown(socket_.number(), SHUT_RDWR); }

 private:
  // Waking a thread takes longer than most calls do, so a busy connection waits without sleeping.
  // After each spin that finds nothing, more waits go without one.
  bool SpinForMessage(Instant deadline) {
    constexpr absl::Duration kSpinMax = absl::Microseconds(100);
    constexpr int kBackoffMax = 64;
    if (waits_before_spin_ > 0) {
      --waits_before_spin_;
      return false;
    }
    for (const Instant end = std::min(deadline, clock_->Now() + kSpinMax); clock_->Now() < end;) {
      if (socket_.Await(POLLIN, *clock_, Instant{}).ok()) {
        spin_backoff_ = 0;
        return true;
      }
      sched_yield();
    }
    waits_before_spin_ = spin_backoff_ = std::min((2 * spin_backoff_) + 1, kBackoffMax);
    return false;
  }

  absl::Status Fill(std::span<char> buffer, size_t& filled, Instant deadline) {
    while (filled < buffer.size()) {
      const ssize_t count = recv(socket_.number(), &buffer[filled], buffer.size() - filled, 0);
      if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR)) return ChannelEnded();
      if (count > 0) filled += static_cast<size_t>(count);
      if (count < 0) INLOG_RETURN_IF_ERROR(socket_.Await(POLLIN, *clock_, deadline));
    }
    return absl::OkStatus();
  }

  const std::shared_ptr<Scheduler> clock_;
  Socket socket_;
  // The message that is being received.
  std::array<char, sizeof(uint32_t)> size_{};
  size_t size_received_ = 0;
  std::string message_;
  size_t received_ = 0;
  int spin_backoff_ = 0;
  int waits_before_spin_ = 0;
};

bool PeerIsInGroup(int connection, const ucred& peer, gid_t group) {
  socklen_t bytes = 0;
  getsockopt(connection, SOL_SOCKET, SO_PEERGROUPS, nullptr, &bytes);  // Sets only the size.
  std::vector<gid_t> groups(bytes / sizeof(gid_t));
  if (getsockopt(connection, SOL_SOCKET, SO_PEERGROUPS, groups.data(), &bytes) != 0) groups.clear();
  return peer.gid == group || std::ranges::count(groups, group) > 0;
}

class SocketListener final : public ChannelListener {
 public:
  SocketListener(std::shared_ptr<Scheduler> clock, std::string directory)
      : clock_(std::move(clock)), directory_(std::move(directory)) {}
  ~SocketListener() override { unlink(path_.c_str()); }

  absl::Status Open() {
    struct stat place{};
    INLOG_RETURN_IF_ERROR(socket_.Open(path_));
    const auto bind_to = [&](const sockaddr* address, socklen_t size) {
      return bind(socket_.number(), address, size);
    };
    if (stat(directory_.c_str(), &place) != 0 || WithAddress(directory_, bind_to) != 0)
      return ErrnoError(errno, "create the socket", path_);
    // Whoever may write to the directory may connect. Only root can set the user, and only a member
    // the group. Accept checks each peer, whatever these calls achieve.
    std::ignore = lchown(path_.c_str(), geteuid() == 0 ? place.st_uid : geteuid(), place.st_gid);
    const mode_t others = place.st_mode & (S_IWGRP | S_IWOTH);
    fchmodat(AT_FDCWD, path_.c_str(), S_IRUSR | S_IWUSR | others, AT_SYMLINK_NOFOLLOW);
    if (listen(socket_.number(), SOMAXCONN) != 0) return ErrnoError(errno, "listen on", path_);
    return absl::OkStatus();
  }

  absl::StatusOr<AcceptedChannel> Accept() override {
    auto channel = std::make_shared<SocketChannel>(clock_);
    const auto take = [&] { return accept4(socket_.number(), nullptr, nullptr, kSocketFlags); };
    while (true) {
      INLOG_RETURN_IF_ERROR(socket_.Await(POLLIN, *clock_, Instant::Never()));
      if (shut_down_) return ChannelEnded();
      const absl::Status opened = channel->socket().Open(take, path_);
      if (opened.ok()) return CheckPeer(channel);
      if (ErrnoOf(opened) != EAGAIN) return opened;
    }
  }

  void Shutdown() override {
    shut_down_ = true;
    shutdown(socket_.number(), SHUT_RDWR);
  }

  size_t channels_max() const override {
    rlimit descriptors{};
    getrlimit(RLIMIT_NOFILE, &descriptors);
    return std::min<rlim_t>(descriptors.rlim_cur / 4, 1024);
  }

 private:
  AcceptedChannel CheckPeer(const std::shared_ptr<SocketChannel>& channel) const {
    const int connection = channel->socket().number();
    ucred peer{};
    socklen_t size = sizeof peer;
    struct stat place{};
    if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 ||
        stat(directory_.c_str(), &place) != 0) {
      return {channel, ErrnoError(errno, "check who connected to", path_), false};
    }
    if (peer.uid == 0 || peer.uid == geteuid()) return {channel};
    mode_t needed = PeerIsInGroup(connection, peer, place.st_gid) ? S_IWGRP : S_IWOTH;
    if (peer.uid == place.st_uid) needed = S_IWUSR;
    if ((place.st_mode & needed) != 0) return {channel, absl::OkStatus(), false};
    return {channel,
            Error(Reason::kNotAuthorized, "user %d may not write to %s, and so may not attach",
                  peer.uid, directory_),
            false};
  }

  const std::shared_ptr<Scheduler> clock_;
  const std::string directory_;
  const std::string path_ = JoinPath(directory_, kSocketFileName);
  Socket socket_;
  std::atomic<bool> shut_down_{false};
};

class PosixSockets final : public Sockets {
 public:
  explicit PosixSockets(std::shared_ptr<Scheduler> clock) : clock_(std::move(clock)) {}

  absl::StatusOr<std::unique_ptr<ChannelListener>> Listen(const std::string& directory) override {
    auto listener = std::make_unique<SocketListener>(clock_, directory);
    INLOG_RETURN_IF_ERROR(listener->Open());
    return listener;
  }

  absl::StatusOr<std::shared_ptr<Channel>> Connect(const std::string& directory) override {
    auto channel = std::make_shared<SocketChannel>(clock_);
    INLOG_RETURN_IF_ERROR(channel->socket().Open(JoinPath(directory, kSocketFileName)));
    const auto connect_to = [&](const sockaddr* address, socklen_t size) {
      return connect(channel->socket().number(), address, size);
    };
    if (WithAddress(directory, connect_to) == 0) return channel;
    const int error = errno;
    if (error == EACCES) {
      return Error(Reason::kNotAuthorized, "this user may not write to %s, and so may not attach",
                   directory);
    }
    const absl::Status failure =
        ErrnoError(error, "connect to", JoinPath(directory, kSocketFileName));
    return IsShortage(failure) ? failure : MakeError(Reason::kDisconnected, MessageOf(failure));
  }

  std::optional<DirectoryHolder> HolderOf(const std::string& directory) override {
    return FindHolder(directory);
  }

 private:
  const std::shared_ptr<Scheduler> clock_;
};

}  // namespace

std::shared_ptr<Sockets> NewPosixSockets(std::shared_ptr<Scheduler> scheduler) {
  return std::make_shared<PosixSockets>(std::move(scheduler));
}

}  // namespace inlog::internal
