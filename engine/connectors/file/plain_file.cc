#include "connectors/file/plain_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "format/crc32c.h"
#include "inlog/status.h"
#include "text/errors.h"

namespace inlog::connect {
namespace {

std::optional<FileInfo> Statx(int directory, const char* path, int flags) {
  struct statx found = {};
  if (statx(directory, path, flags, STATX_BASIC_STATS | STATX_BTIME, &found) != 0)
    return std::nullopt;
  const auto nanos = [](const statx_timestamp& time) {
    return static_cast<int64_t>((static_cast<uint64_t>(time.tv_sec) * 1'000'000'000) +
                                time.tv_nsec);
  };
  return FileInfo{
      .id = {found.stx_ino, (found.stx_mask & STATX_BTIME) != 0 ? nanos(found.stx_btime) : 0},
      .size = found.stx_size,
      .modified_ns = nanos(found.stx_mtime),
      .regular = S_ISREG(found.stx_mode),
      .deleted = found.stx_nlink == 0};
}

}  // namespace

Fingerprint Fingerprint::Of(std::string_view head, std::string_view tail) {
  return {internal::ExtendCrc32c(0, head), internal::ExtendCrc32c(0, tail)};
}

absl::Status FileError(const char* action, const std::string& path) {
  const int error = errno;
  Reason reason = Reason::kIoError;
  if (error == ENOENT || error == ENOTDIR) reason = Reason::kNotFound;
  if (error == ENOSPC || error == EDQUOT) reason = Reason::kDiskFull;
  return MakeError(reason, internal::Formatted("cannot %s %s: %s", action, path,
                                               std::generic_category().message(error)));
}

absl::StatusOr<std::optional<FileInfo>> InfoOf(const std::string& path) {
  const std::optional<FileInfo> info = Statx(AT_FDCWD, path.c_str(), 0);
  if (info || errno == ENOENT || errno == ENOTDIR || errno == ENAMETOOLONG) return info;
  return FileError("look at", path);
}

std::string DirectoryPrefix(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

absl::Status SyncDirectoryOf(const std::string& path) {
  const std::string directory = DirectoryPrefix(path) + ".";
  const int descriptor = open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return FileError("open", directory);
  absl::Status synced = fsync(descriptor) == 0 ? absl::OkStatus() : FileError("sync", directory);
  close(descriptor);
  return synced;
}

absl::StatusOr<PlainFile> PlainFile::Open(const std::string& path, Mode mode) {
  int flags = mode == Mode::kRead ? O_RDONLY : O_RDWR | O_APPEND | O_CREAT;
  if (mode == Mode::kOverwrite) flags |= O_TRUNC | O_NOFOLLOW;
  PlainFile file;
  file.path_ = path;
  // Opening a named pipe would wait for its other end.
  file.descriptor_ = open(path.c_str(), flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0666);
  if (!file.is_open()) return FileError("open", path);
  INLOG_ASSIGN_OR_RETURN(const FileInfo info, file.Info());
  if (!info.regular) return text::Invalid("%s is not a regular file", path);
  return file;
}

PlainFile& PlainFile::operator=(PlainFile&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  path_.swap(other.path_);
  return *this;
}

PlainFile::~PlainFile() {
  if (is_open()) close(descriptor_);
}

absl::StatusOr<FileInfo> PlainFile::Info() const {
  if (const std::optional<FileInfo> info = Statx(descriptor_, "", AT_EMPTY_PATH)) return *info;
  return FileError("look at", path_);
}

absl::StatusOr<size_t> PlainFile::Read(uint64_t offset, std::span<char> buffer) const {
  size_t filled = 0;
  while (filled < buffer.size()) {
    const ssize_t count = pread(descriptor_, buffer.data() + filled, buffer.size() - filled,
                                static_cast<off_t>(offset + filled));
    if (count == 0) break;
    if (count < 0 && errno != EINTR) return FileError("read", path_);
    if (count > 0) filled += static_cast<size_t>(count);
  }
  return filled;
}

absl::StatusOr<std::string> PlainFile::Read(uint64_t offset, size_t count) const {
  std::string bytes(count, '\0');
  INLOG_ASSIGN_OR_RETURN(const size_t filled, Read(offset, std::span<char>(bytes)));
  bytes.resize(filled);
  return bytes;
}

absl::StatusOr<std::optional<Fingerprint>> PlainFile::FingerprintAt(uint64_t offset) const {
  const size_t tail_bytes = std::min<uint64_t>(offset, Fingerprint::kTailBytes);
  INLOG_ASSIGN_OR_RETURN(const std::string head,
                         Read(0, std::min<uint64_t>(offset, Fingerprint::kHeadBytes)));
  INLOG_ASSIGN_OR_RETURN(const std::string tail, Read(offset - tail_bytes, tail_bytes));
  if (tail.size() < tail_bytes) return std::nullopt;
  return Fingerprint::Of(head, tail);
}

absl::Status PlainFile::Append(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return FileError("write", path_);
    if (count > 0) bytes.remove_prefix(static_cast<size_t>(count));
  }
  return absl::OkStatus();
}

void PlainFile::StartWriteback() const {
  sync_file_range(descriptor_, 0, 0, SYNC_FILE_RANGE_WRITE);
}

absl::Status PlainFile::Sync() const {
  return fdatasync(descriptor_) == 0 ? absl::OkStatus() : FileError("sync", path_);
}

absl::Status PlainFile::Truncate(uint64_t size) const {
  return ftruncate(descriptor_, static_cast<off_t>(size)) == 0 ? absl::OkStatus()
                                                               : FileError("truncate", path_);
}

absl::StatusOr<bool> PlainFile::TryLock() const {
  if (flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return true;
  if (errno == EWOULDBLOCK) return false;
  return FileError("lock", path_);
}

}  // namespace inlog::connect
