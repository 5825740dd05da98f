// The lock is an flock, which cannot be tested without taking it. So the holder also takes a read
// lock on a byte range of the directory. That lock excludes nobody, and anybody can query it. The
// range identifies the holder: its start is a random number and the process id, and its length is
// the pid namespace, plus a bit if the holder allows attaching.
#include "env/posix/lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>

#include "base/errors.h"
#include "env/posix/file.h"
#include "env/posix/process.h"

namespace inlog::internal {
namespace {

constexpr int kPidBits = 22;
constexpr int kRandomBits = 39;
constexpr off_t kAllowsAttachingBit = off_t{1} << 33;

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

// A lock belongs to every process that has a copy of the descriptor. So a child closes its copy, or
// it would keep the directory locked after its parent had died.
class PosixLock final : public DirectoryLock {
 public:
  // Unlock explicitly. After a plain close, a child of vfork that has not yet run exec would still
  // hold the lock.
  ~PosixLock() override {
    if (creator_.is_parent() || directory_ == nullptr) return;
    struct flock all = Range(F_UNLCK, 0, 0);
    fcntl(directory_->number(), F_OFD_SETLK, &all);
    flock(directory_->number(), LOCK_UN);
  }

  absl::Status Open(const std::string& path) {
    const ScopedLock lock(ForkMutex());
    // Opening can hang, and forks must not wait for that. So open again if a child may have a copy.
    for (std::optional<uint64_t> forks; std::exchange(forks, ForksMade()) != ForksMade();) {
      INLOG_ASSIGN_OR_RETURN(directory_, WithoutLock(ForkMutex(), [&] {
                               directory_.reset();
                               return Descriptor::Open(path, O_RDONLY | O_DIRECTORY);
                             }));
    }
    closed_in_children_.emplace(directory_->number());
    return absl::OkStatus();
  }

  // Sets errno if it fails.
  bool TryLock(uint64_t random, bool allows_attaching) {
    if (flock(directory_->number(), LOCK_EX | LOCK_NB) != 0) return false;
    const auto salt = static_cast<off_t>(random >> (64 - kRandomBits));
    struct flock badge = Range(F_RDLCK, (salt << kPidBits) | getpid(),
                               PidNamespace() | (allows_attaching ? kAllowsAttachingBit : 0));
    fcntl(directory_->number(), F_OFD_SETLK, &badge);
    return true;
  }

 private:
  const CreatingProcess creator_;
  std::shared_ptr<Descriptor> directory_;
  std::optional<ClosedInChildren> closed_in_children_;
};

std::string NameOfProcess(pid_t pid, bool is_visible) {
  if (!is_visible) return Formatted("process %d of another container", pid);
  if (pid == getpid()) return Formatted("this process (%d)", pid);
  std::string program;
  std::getline(std::ifstream(Formatted("/proc/%d/comm", pid)), program);
  return Formatted("process %d (%s)", pid, program.empty() ? "unknown" : program);
}

}  // namespace

absl::StatusOr<std::unique_ptr<DirectoryLock>> LockDirectory(const std::string& directory,
                                                             uint64_t random,
                                                             bool allows_attaching) {
  auto lock = std::make_unique<PosixLock>();
  INLOG_RETURN_IF_ERROR(lock->Open(directory));
  if (lock->TryLock(random, allows_attaching)) return lock;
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
  const bool is_visible = (badge.l_len & ~kAllowsAttachingBit) == PidNamespace();
  return DirectoryHolder{NameOfProcess(pid, is_visible), badge.l_start,
                         (badge.l_len & kAllowsAttachingBit) != 0};
}

}  // namespace inlog::internal
