// Real directories.
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "base/errors.h"
#include "env/env.h"
#include "env/files.h"
#include "env/posix_file.h"
#include "env/rocksdb_store.h"

namespace inlog::internal {
namespace {

class PosixLock final : public DirectoryLock {
 public:
  explicit PosixLock(std::shared_ptr<Descriptor> directory) : directory_(std::move(directory)) {}
  // Closing alone would leave it held by a child that has forked and not yet run exec.
  ~PosixLock() override {
    if (getpid() == holder_) flock(directory_->number(), LOCK_UN);
  }

 private:
  const std::shared_ptr<Descriptor> directory_;
  const pid_t holder_ = getpid();
};

class PosixDisk final : public Disk {
 public:
  explicit PosixDisk(std::shared_ptr<Scheduler> scheduler)
      : resources_(std::make_shared<PosixResources>(std::move(scheduler))) {}

  void AvoidMappings() override { resources_->AvoidMappings(); }

  absl::StatusOr<std::string> Absolute(const std::string& path) override {
    std::error_code error;
    std::filesystem::path absolute = std::filesystem::absolute(path, error);
    if (!error) absolute = std::filesystem::weakly_canonical(absolute, error);
    if (error) return ErrnoError(error.value(), "resolve", path);
    return (absolute.has_filename() ? absolute : absolute.parent_path()).string();
  }

  absl::StatusOr<std::unique_ptr<File>> Open(const std::string& path, OpenMode mode) override {
    const int flags = O_RDWR | (mode == OpenMode::kExisting ? 0 : O_CREAT) |
                      (mode == OpenMode::kReplace ? O_TRUNC : 0);
    INLOG_ASSIGN_OR_RETURN(std::shared_ptr<Descriptor> descriptor, Descriptor::Open(path, flags));
    return std::make_unique<PosixFile>(resources_, path, std::move(descriptor));
  }

  absl::StatusOr<std::vector<DirectoryEntry>> List(const std::string& directory) override {
    std::vector<DirectoryEntry> entries;
    std::error_code error;
    for (std::filesystem::directory_iterator at(directory, error), end; !error && at != end;
         at.increment(error)) {
      // A link is not followed, so that removing a tree stays within it.
      std::error_code vanished;
      entries.push_back({at->path().filename().string(),
                         !at->is_symlink(vanished) && at->is_directory(vanished)});
    }
    if (error) return ErrnoError(error.value(), "list", directory);
    std::sort(entries.begin(), entries.end(),
              [](const DirectoryEntry& a, const DirectoryEntry& b) { return a.name < b.name; });
    return entries;
  }

  absl::Status CreateDirectory(const std::string& path) override {
    if (mkdir(path.c_str(), 0777) == 0 || errno == EEXIST) return absl::OkStatus();
    return ErrnoError(errno, "create the directory", path);
  }

  absl::Status Remove(const std::string& path) override {
    if (std::remove(path.c_str()) == 0 || errno == ENOENT) return absl::OkStatus();
    return ErrnoError(errno, "remove", path);
  }

  absl::Status Rename(const std::string& from, const std::string& to) override {
    if (std::rename(from.c_str(), to.c_str()) == 0) return absl::OkStatus();
    return ErrnoError(errno, "rename", from);
  }

  absl::Status SyncDirectory(const std::string& path) override {
    CheckNoLockHeld();
    INLOG_ASSIGN_OR_RETURN(const auto directory, Descriptor::Open(path, O_RDONLY | O_DIRECTORY));
    if (fsync(directory->number()) == 0) return absl::OkStatus();
    return ErrnoError(errno, "sync", path);
  }

  absl::StatusOr<std::unique_ptr<DirectoryLock>> Lock(const std::string& directory) override {
    INLOG_ASSIGN_OR_RETURN(auto descriptor, Descriptor::Open(directory, O_RDONLY | O_DIRECTORY));
    if (flock(descriptor->number(), LOCK_EX | LOCK_NB) == 0) {
      return std::make_unique<PosixLock>(std::move(descriptor));
    }
    if (errno != EWOULDBLOCK) return ErrnoError(errno, "lock", directory);
    return Error(Reason::kDirectoryLocked,
                 "%s is locked: another process, or another engine in this one, has it open",
                 directory);
  }

  absl::StatusOr<std::unique_ptr<Store>> OpenStore(const std::string& directory,
                                                   OpenMode mode) override {
    if (mode == OpenMode::kReplace) INLOG_RETURN_IF_ERROR(RemoveTree(*this, directory));
    const bool create = mode != OpenMode::kExisting;
    if (create) {
      INLOG_RETURN_IF_ERROR(CreateDirectoriesDurably(*this, directory));
    } else {
      // RocksDB would report a missing or read-only store only in words, and leave files behind.
      INLOG_RETURN_IF_ERROR(Descriptor::Open(JoinPath(directory, "CURRENT"), O_RDWR).status());
    }
    // RocksDB's own lock gives no reason that code can test, and lapses while it reopens.
    INLOG_ASSIGN_OR_RETURN(std::unique_ptr<DirectoryLock> lock, Lock(directory));
    return OpenRocksDbStore(directory, create, std::move(lock));
  }

  void StopThreads() override { resources_->StopPager(); }

 private:
  const std::shared_ptr<PosixResources> resources_;
};

}  // namespace

std::shared_ptr<Disk> NewPosixDisk(std::shared_ptr<Scheduler> scheduler) {
  return std::make_shared<PosixDisk>(std::move(scheduler));
}

}  // namespace inlog::internal
