#include "crash/small_disk.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/loop.h>
#include <linux/major.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "absl/strings/str_format.h"
#include "cli/process.h"
#include "support/must.h"

namespace inlog::test {
namespace {

constexpr int kMebibytes = 64;

absl::Status Called(int result, const char* what) {
  return result == 0 ? absl::OkStatus() : absl::ErrnoToStatus(errno, what);
}

// Lets any user mount a tmpfs, as root of a new user namespace.
absl::Status BecomeRootAlone() {
  const std::string user = absl::StrFormat("0 %d 1", geteuid());
  const std::string group = absl::StrFormat("0 %d 1", getegid());
  if (unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0) return Called(-1, "cannot make a namespace");
  const bool mapped = (std::ofstream("/proc/self/setgroups") << "deny" << std::flush) &&
                      (std::ofstream("/proc/self/uid_map") << user << std::flush) &&
                      (std::ofstream("/proc/self/gid_map") << group << std::flush);
  return Called(mapped ? 0 : -1, "cannot map the user");
}

absl::Status MountExt4(const std::string& image, const std::string& path) {
  setenv("IMAGE", image.c_str(), 1);
  setenv("DISK", path.c_str(), 1);
  const std::string command = absl::StrFormat(
      R"(mkfs.ext4 -q -b 4096 -m 0 "$IMAGE" %dM && mount -o loop "$IMAGE" "$DISK")", kMebibytes);
  // NOLINTNEXTLINE(bugprone-command-processor): no input reaches the command's text.
  if (std::system(command.c_str()) == 0) return absl::OkStatus();
  return absl::UnavailableError("cannot mount ext4, which takes root and a loop device");
}

}  // namespace

absl::StatusOr<std::unique_ptr<SmallDisk>> SmallDisk::Mount(Filesystem filesystem,
                                                            const std::string& image) {
  auto disk = std::make_unique<SmallDisk>();
  const std::string& path = disk->path_;
  std::filesystem::create_directory(path);
  absl::Status status = unshare(CLONE_NEWNS) == 0 ? absl::OkStatus() : BecomeRootAlone();
  if (!status.ok()) return status;
  status = Called(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), "cannot hide mounts");
  if (!status.ok()) return status;
  const std::string size = absl::StrFormat("size=%dm", kMebibytes);
  status = filesystem == Filesystem::kExt4
               ? MountExt4(image.empty() ? disk->outside_ / "image" : image, path)
               : Called(mount("tmpfs", path.c_str(), "tmpfs", 0, size.c_str()), "cannot mount");
  if (!status.ok()) return status;
  return disk;
}

SmallDisk::~SmallDisk() { umount2(path_.c_str(), MNT_DETACH); }

void SmallDisk::Fill(uint64_t spare_bytes) {
  const Descriptor ballast(open((*this / "ballast").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  // ext4 frees blocks, and returns those that it held for pending writes, only when it commits.
  Must(Called(syncfs(ballast.number()), "cannot sync"));
  off_t size = lseek(ballast.number(), 0, SEEK_END);
  for (off_t step = off_t{1} << 20; step >= 4096; step /= 2) {
    while (fallocate(ballast.number(), 0, size, step) == 0) size += step;
    Require(errno == ENOSPC, "cannot fill the disk: error %d", errno);
  }
  if (spare_bytes == 0) return;
  Must(
      Called(ftruncate(ballast.number(), size - static_cast<off_t>(spare_bytes)), "cannot shrink"));
  Must(Called(syncfs(ballast.number()), "cannot sync"));
}

void SmallDisk::Free() { std::filesystem::remove(*this / "ballast"); }

void SmallDisk::SetReadOnly(bool read_only) {
  const unsigned long flags = MS_REMOUNT | MS_BIND | (read_only ? MS_RDONLY : 0);
  Must(Called(mount(nullptr, path_.c_str(), nullptr, flags, nullptr), "cannot remount"));
}

int SmallDisk::OpenRoot() const {
  struct stat own = {};
  struct stat parent = {};
  Must(Called(stat(path_.c_str(), &own) | stat((*this / "..").c_str(), &parent), "cannot stat"));
  Require(own.st_dev != parent.st_dev, "%s is not a filesystem of this test's own", path_);
  return open(path_.c_str(), O_RDONLY | O_CLOEXEC);
}

std::shared_ptr<void> SmallDisk::Freeze() {
  const Descriptor root(OpenRoot());
  std::array<int, 2> ends{};
  Must(Called(pipe2(ends.data(), O_CLOEXEC), "cannot make a pipe"));
  // A thread that waits for a frozen filesystem cannot be killed, so this process cannot be relied
  // on to thaw it.
  const pid_t thawer = fork();
  Require(thawer >= 0, "cannot fork");
  if (thawer == 0) {
    setsid();
    // It must not keep the engine's files, and with them its locks.
    for (int number = 3; number < 1024; ++number) {
      if (number != ends[0] && number != root.number()) close(number);
    }
    close(ends[1]);
    pollfd closed{.fd = ends[0], .events = POLLIN, .revents = 0};
    poll(&closed, 1, 120'000);
    _exit(ioctl(root.number(), FITHAW, 0));
  }
  close(ends[0]);
  std::shared_ptr<void> frozen(nullptr, [thawer, end = ends[1]](void* /*nothing*/) {
    close(end);
    waitpid(thawer, nullptr, 0);
  });
  Must(Called(ioctl(root.number(), FIFREEZE, 0), "cannot freeze"));
  return frozen;
}

void SmallDisk::BreakDevice() {
  const Descriptor root(OpenRoot());
  struct stat info = {};
  Must(Called(fstat(root.number(), &info), "cannot stat"));
  Require(major(info.st_dev) == LOOP_MAJOR, "%s is not on a loop device", path_);
  const Descriptor device(
      open(absl::StrFormat("/dev/loop%d", minor(info.st_dev)).c_str(), O_RDONLY | O_CLOEXEC));
  struct stat opened = {};
  Must(Called(fstat(device.number(), &opened), "cannot open the loop device"));
  Require(opened.st_rdev == info.st_dev, "the loop device of %s has another name", path_);
  // The kernel fails every request past the end of a device.
  loop_info64 loop{};
  Must(Called(ioctl(device.number(), LOOP_GET_STATUS64, &loop), "cannot ask the loop device"));
  loop.lo_sizelimit = 4096;
  Must(Called(ioctl(device.number(), LOOP_SET_STATUS64, &loop), "cannot shrink the loop device"));
}

}  // namespace inlog::test
