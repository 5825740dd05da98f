#include "bench/holder_process.h"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

namespace inlog::load {
namespace {

constexpr std::string_view kHolding = "holding";

std::string ReceiveToEnd(int socket) {
  std::string text;
  while (true) {
    char byte = 0;
    const ssize_t count = recv(socket, &byte, 1, 0);
    if (count == 1) text += byte;
    if (count == 0 || (count < 0 && errno != EINTR)) return text;
  }
}

// It ends with _exit, because the buffers and the objects that it has inherited are the parent's.
[[noreturn]] void Hold(EngineOptions options, int lifeline) noexcept {
  options.allow_attaching = true;
  const absl::StatusOr<std::unique_ptr<Engine>> engine = Engine::Open(std::move(options));
  const std::string answer =
      engine.ok() ? std::string(kHolding) : std::string(engine.status().message());
  send(lifeline, answer.data(), answer.size(), MSG_NOSIGNAL);
  shutdown(lifeline, SHUT_WR);
  ReceiveToEnd(lifeline);
  _exit(engine.ok() && (*engine)->Close().ok() ? 0 : 1);
}

absl::Status CannotStartHolder(const std::string& why) {
  return absl::UnavailableError("cannot start a process to hold the directory: " + why);
}

}  // namespace

absl::StatusOr<std::unique_ptr<HolderProcess>> HolderProcess::Start(EngineOptions options) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return CannotStartHolder(std::strerror(errno));
  const pid_t pid = fork();
  const int error = errno;
  if (pid == 0) {
    close(ends[0]);
    Hold(std::move(options), ends[1]);
  }
  close(ends[1]);
  std::unique_ptr<HolderProcess> holder(new HolderProcess(options.directory, pid, ends[0]));
  if (pid < 0) return CannotStartHolder(std::strerror(error));
  const std::string answer = ReceiveToEnd(ends[0]);
  if (answer != kHolding) return CannotStartHolder(answer.empty() ? "it has died" : answer);
  return holder;
}

HolderProcess::~HolderProcess() {
  // Closing alone would not do if a later child has inherited the descriptor.
  shutdown(lifeline_, SHUT_WR);
  close(lifeline_);
  if (pid_ > 0) std::ignore = TEMP_FAILURE_RETRY(waitpid(pid_, nullptr, 0));
}

absl::StatusOr<std::unique_ptr<Engine>> HolderProcess::Attach() const {
  return Engine::OpenOrAttach({.directory = directory_}, {.may_hold = false});
}

}  // namespace inlog::load
