// The lock is an flock, which cannot be tested without taking it. So the holder also takes a read
// lock on a byte range of the directory. That lock excludes nobody, and anybody can query it. The
// range identifies the holder: its start is a random number and the process id, and its length is
// the pid namespace.
#include "env/posix/lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>

#include "base/errors.h"
#include "env/posix/file.h"

namespace inlog::internal {
namespace {

constexpr int kPidBits = 22;
constexpr int kRandomBits = 39;

off_t PidNamespace() {
  struct stat info{};
  return 1 +
         (stat("/proc/self/ns/pid", &info) == 0 ? static_cast<uint32_t>(info.st_ino) : off_t{0});
}

struct flock Range(short type, off_t start, off_t length) {
  struct flock range{};
  range.l_type = type;
  range.l_whence = SEEK_SET;
  range.l_start = start;
  range.l_len = length;
  return range;
}

class PosixLock final : public DirectoryLock {
 public:
  PosixLock(std::shared_ptr<Descriptor> directory, uint64_t random)
      : directory_(std::move(directory)) {
    const auto salt = static_cast<off_t>(random >> (64 - kRandomBits));
    struct flock badge = Range(F_RDLCK, (salt << kPidBits) | holder_, PidNamespace());
    fcntl(directory_->number(), F_OFD_SETLK, &badge);
  }
  // Unlock explicitly. After a plain close, a child that has forked but not yet run exec would
  // still hold the lock.
  ~PosixLock() override {
    if (getpid() != holder_) return;
    struct flock all = Range(F_UNLCK, 0, 0);
    fcntl(directory_->number(), F_OFD_SETLK, &all);
    flock(directory_->number(), LOCK_UN);
  }

 private:
  const std::shared_ptr<Descriptor> directory_;
  const pid_t holder_ = getpid();
};

std::string NameOfProcess(pid_t pid, bool is_visible) {
  if (!is_visible) return absl::StrFormat("process %d of another container", pid);
  if (pid == getpid()) return absl::StrFormat("this process (%d)", pid);
  std::string program;
  std::getline(std::ifstream(absl::StrFormat("/proc/%d/comm", pid)), program);
  return absl::StrFormat("process %d (%s)", pid, program.empty() ? "unknown" : program);
}

}  // namespace

absl::StatusOr<std::unique_ptr<DirectoryLock>> LockDirectory(const std::string& directory,
                                                             uint64_t random) {
  INLOG_ASSIGN_OR_RETURN(auto descriptor, Descriptor::Open(directory, O_RDONLY | O_DIRECTORY));
  if (flock(descriptor->number(), LOCK_EX | LOCK_NB) == 0)
    return std::make_unique<PosixLock>(std::move(descriptor), random);
  if (errno != EWOULDBLOCK) return ErrnoError(errno, "lock", directory);
  const std::optional<DirectoryHolder> holder = FindHolder(directory);
  return Error(Reason::kDirectoryLocked, "%s is locked: %s has it open", directory,
               holder ? holder->name : "another process");
}

std::optional<DirectoryHolder> FindHolder(const std::string& directory) {
  const auto descriptor = Descriptor::Open(directory, O_RDONLY | O_DIRECTORY);
  struct flock badge = Range(F_WRLCK, 0, 0);
  if (!descriptor.ok() || fcntl((*descriptor)->number(), F_OFD_GETLK, &badge) != 0 ||
      badge.l_type == F_UNLCK || badge.l_start == 0) {
    return std::nullopt;
  }
  const auto pid = static_cast<pid_t>(badge.l_start % (off_t{1} << kPidBits));
  return DirectoryHolder{NameOfProcess(pid, badge.l_len == PidNamespace()), badge.l_start};
}

}  // namespace inlog::internal
