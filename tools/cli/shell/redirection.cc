#include "cli/shell/redirection.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>

#include "cli/errors.h"

namespace inlog::cli {

Redirection::~Redirection() {
  for (const auto& [stream, copy] : saved_) {
    dup2(copy, stream);
    close(copy);
  }
}

absl::Status Redirection::ReadFile(const std::string& path) {
  const std::string failure = "cannot read " + path;
  return Replace(STDIN_FILENO, open(path.c_str(), O_RDONLY), failure);
}

absl::Status Redirection::ReadText(std::string_view text) {
  const std::string failure = "cannot hold the input in memory";
  INLOG_RETURN_IF_ERROR(Replace(STDIN_FILENO, memfd_create("input", 0), failure));
  if (pwrite(STDIN_FILENO, text.data(), text.size(), 0) == std::ssize(text)) {
    return absl::OkStatus();
  }
  return absl::ResourceExhaustedError(failure);
}

absl::Status Redirection::WriteFile(const std::string& path) {
  const std::string failure = "cannot write " + path;
  return Replace(STDOUT_FILENO, open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0666), failure);
}

absl::Status Redirection::Replace(int stream, int source, const std::string& failure) {
  if (source < 0) return absl::ErrnoToStatus(errno, failure);
  const int copy = dup(stream);
  if (copy >= 0) saved_.emplace_back(stream, copy);
  const bool replaced = copy >= 0 && dup2(source, stream) >= 0;
  const int error = errno;
  close(source);
  return replaced ? absl::OkStatus() : absl::ErrnoToStatus(error, failure);
}

}  // namespace inlog::cli
