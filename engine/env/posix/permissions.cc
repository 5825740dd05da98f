#include "env/posix/permissions.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "base/errors.h"
#include "env/files.h"

namespace inlog::internal {

Permissions Permissions::Like(const std::string& directory,
                              const std::vector<std::string>& broker_directories) {
  struct stat info{};
  if (stat(directory.c_str(), &info) != 0) return {};
  // A volume often belongs to root, and lets the service write to it. The service then owns the
  // files that inlog has made there. Look at several of them, because some may be missing during a
  // repair.
  std::vector<std::string> made;
  for (const char* name : {"inlog.format", "cluster.layout", "inlog.live", "broker-1"})
    made.push_back(JoinPath(directory, name));
  for (const std::string& broker : broker_directories) made.push_back(JoinPath(broker, "metadata"));
  uid_t owner = info.st_uid;
  for (const std::string& path : made) {
    struct stat found{};
    if (owner == 0 && lstat(path.c_str(), &found) == 0) owner = found.st_uid;
  }

  Permissions permissions;
  permissions.mode_ = S_IRWXU | (info.st_mode & (S_IRWXG | S_IRWXO));
  if (owner != geteuid() && geteuid() == 0) permissions.user_ = owner;
  const bool group_matters = (info.st_mode & S_IRWXG) != 0;
  if (info.st_gid != getegid() && (group_matters || geteuid() == 0))
    permissions.group_ = info.st_gid;
  // A member of the group cannot give a file away, so the owner needs the group's bits to use it.
  permissions.shares_ = (info.st_mode & S_ISGID) != 0 || (owner != geteuid() && geteuid() != 0);
  return permissions;
}

absl::StatusOr<std::shared_ptr<Descriptor>> Permissions::OpenOrCreate(const std::string& path,
                                                                      int flags) const {
  const mode_t mode = mode_ & DEFFILEMODE;
  // Only a file that is certainly new may be given away, and never the target of a link.
  const int creation = adjusts() ? O_CREAT | O_EXCL : O_CREAT;
  const auto number =
      static_cast<int>(TEMP_FAILURE_RETRY(open(path.c_str(), flags | creation | O_CLOEXEC, mode)));
  if (number < 0)
    return errno == EEXIST ? Descriptor::Open(path, flags) : ErrnoError(errno, "create", path);
  auto descriptor = std::make_shared<Descriptor>(number);
  if (adjusts()) INLOG_RETURN_IF_ERROR(Adjust(*descriptor, path, mode));
  return descriptor;
}

absl::Status Permissions::CreateDirectory(const std::string& path) const {
  if (mkdir(path.c_str(), mode_) != 0)
    return errno == EEXIST ? absl::OkStatus() : ErrnoError(errno, "create the directory", path);
  if (!adjusts()) return absl::OkStatus();
  INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<Descriptor> created,
                         Descriptor::Open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
  return Adjust(*created, path, mode_);
}

absl::Status Permissions::Adjust(const Descriptor& created, const std::string& path,
                                 mode_t mode) const {
  const bool changed_hands = fchown(created.number(), user_, group_) == 0;
  struct stat info{};
  if ((changed_hands || user_ == kSameUser) && fstat(created.number(), &info) == 0) {
    const mode_t before = info.st_mode & ALLPERMS;
    mode_t after = shares_ ? before | (mode & S_IRWXG) : before;
    // The process is not in the directory's group. Its own group must not get the bits that were
    // meant for the directory's group.
    if (group_ != kSameGroup && info.st_gid != group_) after &= ~mode_t{S_IRWXG};
    if (after == before || fchmod(created.number(), after) == 0) return absl::OkStatus();
  }
  const int error = errno;
  std::remove(path.c_str());
  return ErrnoError(error, "set the owner and mode of", path);
}

}  // namespace inlog::internal
