#include "cli/repeatable_input.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "cli/console.h"
#include "inlog/status_macros.h"

namespace inlog::cli {

RepeatableInput::RepeatableInput(const std::string& directory)
    : file_start_(InputFileBytes() > 0 ? lseek(STDIN_FILENO, 0, SEEK_CUR) : -1) {
  if (file_start_ < 0) copy_ = open(directory.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
}

absl::StatusOr<size_t> RepeatableInput::Read(std::span<char> buffer) {
  constexpr off_t kCopyBytesMax = off_t{1} << 30;
  if (position_ < copied_bytes_) {
    const ssize_t count = pread(copy_, buffer.data(), buffer.size(), position_);
    if (count <= 0) return absl::ErrnoToStatus(count < 0 ? errno : EIO, "cannot reread the input");
    position_ += count;
    return static_cast<size_t>(count);
  }
  INLOG_ASSIGN_OR_RETURN(const size_t count, ReadInput(buffer));
  if (copy_ < 0) return count;
  // Without the copy, the command works as well unless the holder changes. So this is no error.
  if (copied_bytes_ >= kCopyBytesMax ||
      std::cmp_not_equal(write(copy_, buffer.data(), count), count)) {
    DropCopy();
  } else {
    position_ = copied_bytes_ += static_cast<off_t>(count);
  }
  return count;
}

bool RepeatableInput::Rewind() {
  if (file_start_ >= 0) return lseek(STDIN_FILENO, file_start_, SEEK_SET) == file_start_;
  if (copy_ >= 0) position_ = 0;
  return copy_ >= 0;
}

void RepeatableInput::DropCopy() {
  if (copy_ >= 0) close(std::exchange(copy_, -1));
}

}  // namespace inlog::cli
