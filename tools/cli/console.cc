#include "cli/console.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <clocale>
#include <csignal>

#include "absl/strings/str_format.h"
#include "cli/interrupt.h"
#include "cli/text.h"
#include "inlog/status.h"

namespace inlog::cli {
namespace {

sighandler_t inherited_sigpipe = nullptr;
sighandler_t inherited_sigxfsz = nullptr;

constexpr int kForever = -1;
constexpr std::string_view kEraseLine = "\r\x1b[K";

std::atomic<bool> status_line_shown = false;

// The events that happened, errors included.
int Await(int descriptor, short events, int timeout_ms) {
  pollfd request = {.fd = descriptor, .events = events, .revents = 0};
  poll(&request, 1, timeout_ms);
  return request.revents;
}

absl::Status BrokenPipe() { return MakeError(Reason::kClosed, "the output's reader has left"); }

absl::Status OutputError(int descriptor, int error) {
  if (error != EPIPE || descriptor != STDOUT_FILENO)
    return absl::ErrnoToStatus(error, "cannot write to standard output");
  NoteBrokenPipe();
  return BrokenPipe();
}

Written Write(int descriptor, std::string_view bytes) {
  size_t done = 0;
  while (done < bytes.size()) {
    const ssize_t count = write(descriptor, bytes.data() + done, bytes.size() - done);
    if (count >= 0) {
      done += static_cast<size_t>(count);
    } else if (errno == EAGAIN) {
      Await(descriptor, POLLOUT, kForever);
    } else if (errno != EINTR) {
      return {done, OutputError(descriptor, errno)};
    }
    if (Interrupted()) break;
  }
  return {done};
}

}  // namespace

void SetUpConsole() {
  // If a standard stream is closed, one of the engine's files would get its descriptor, and our
  // output would go into that file. So open /dev/null in its place, in the wrong direction, so that
  // using the stream still fails.
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(descriptor, F_GETFD) < 0) {
      open("/dev/null", descriptor == STDIN_FILENO ? O_WRONLY : O_RDONLY);
    }
  }
  // Ignored, each signal becomes an error from the write that would have raised it.
  inherited_sigpipe = std::signal(SIGPIPE, SIG_IGN);
  inherited_sigxfsz = std::signal(SIGXFSZ, SIG_IGN);
  std::setlocale(LC_CTYPE, "C.UTF-8");
}

void RestoreWriteSignals() {
  std::signal(SIGPIPE, inherited_sigpipe);
  std::signal(SIGXFSZ, inherited_sigxfsz);
}

absl::StatusOr<size_t> ReadInput(std::span<char> buffer) {
  while (!Interrupted()) {
    const ssize_t count = read(STDIN_FILENO, buffer.data(), buffer.size());
    if (count >= 0) return static_cast<size_t>(count);
    if (errno == EAGAIN) {
      Await(STDIN_FILENO, POLLIN, kForever);
    } else if (errno != EINTR) {
      return absl::ErrnoToStatus(errno, "cannot read standard input");
    }
  }
  return absl::CancelledError("interrupted");
}

bool InputIsReady(absl::Duration patience) {
  return Await(STDIN_FILENO, POLLIN, static_cast<int>(absl::ToInt64Milliseconds(patience))) != 0;
}

bool InputIsTerminal() { return isatty(STDIN_FILENO) == 1; }

uint64_t InputFileBytes() {
  struct stat status = {};
  if (fstat(STDIN_FILENO, &status) != 0 || !S_ISREG(status.st_mode)) return 0;
  return static_cast<uint64_t>(status.st_size);
}

Written WriteOutput(std::string_view bytes) {
  if (status_line_shown && OutputIsTerminal()) EraseStatusLine();
  return Write(STDOUT_FILENO, bytes);
}

absl::Status Print(std::string_view text) { return WriteOutput(text).status; }

absl::Status CheckOutput() {
  return (Await(STDOUT_FILENO, 0, 0) & POLLERR) != 0 ? OutputError(STDOUT_FILENO, EPIPE)
                                                     : absl::OkStatus();
}

bool IsBrokenPipe(const absl::Status& status) { return status == BrokenPipe(); }

bool OutputIsTerminal() { return isatty(STDOUT_FILENO) == 1; }

void PrintNote(std::string_view line) {
  EraseStatusLine();
  Write(STDERR_FILENO, Printable(line) + "\n");
}

void PrintError(const absl::Status& status) {
  if (IsBrokenPipe(status)) return;
  PrintNote(absl::StrFormat("%s: %s", program_invocation_short_name, status.message()));
}

bool NotesGoToTerminal() { return isatty(STDERR_FILENO) == 1; }

void ShowPrompt(std::string_view text) { Write(STDERR_FILENO, text); }

void ShowStatusLine(std::string_view line) {
  status_line_shown = true;
  Write(STDERR_FILENO, std::string(kEraseLine) + Printable(line));
}

void EraseStatusLine() {
  if (status_line_shown.exchange(false)) Write(STDERR_FILENO, kEraseLine);
}

}  // namespace inlog::cli
