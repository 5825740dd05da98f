// Real directories.
#include <fcntl.h>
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
#include "env/posix_lock.h"
#include "env/rocksdb_store.h"

namespace inlog::internal {
namespace {

class PosixDisk final : public Disk {
 public:
  PosixDisk(std::shared_ptr<Scheduler> scheduler, int access)
      : resources_(std::make_shared<PosixResources>(std::move(scheduler), access)) {}

  void AvoidMappings() override { resources_->AvoidMappings(); }

  absl::StatusOr<std::string> Absolute(const std::string& path) override {
    std::error_code error;
    std::filesystem::path absolute = std::filesystem::absolute(path, error);
    if (!error) absolute = std::filesystem::weakly_canonical(absolute, error);
    if (error) return ErrnoError(error.value(), "resolve", path);
    return (absolute.has_filename() ? absolute : absolute.parent_path()).string();
  }

  absl::StatusOr<std::unique_ptr<File>> Open(const std::string& path, OpenMode mode) override {
    if (mode != OpenMode::kExisting) INLOG_RETURN_IF_ERROR(CheckWritable(path));
    const int flags = resources_->access() | (mode == OpenMode::kExisting ? 0 : O_CREAT) |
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
    INLOG_RETURN_IF_ERROR(CheckWritable(path));
    if (mkdir(path.c_str(), 0777) == 0 || errno == EEXIST) return absl::OkStatus();
    return ErrnoError(errno, "create the directory", path);
  }

  absl::Status Remove(const std::string& path) override {
    INLOG_RETURN_IF_ERROR(CheckWritable(path));
    if (std::remove(path.c_str()) == 0 || errno == ENOENT) return absl::OkStatus();
    return ErrnoError(errno, "remove", path);
  }

  absl::Status Rename(const std::string& from, const std::string& to) override {
    INLOG_RETURN_IF_ERROR(CheckWritable(from));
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
    INLOG_RETURN_IF_ERROR(CheckWritable(directory));
    return LockDirectory(directory, resources_->scheduler().Random());
  }

  std::optional<DirectoryHolder> HolderOf(const std::string& directory) override {
    return FindHolder(directory);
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
    return OpenRocksDbStore(directory, create, StoreSize::kSmall, std::move(lock));
  }

  absl::StatusOr<std::unique_ptr<Store>> OpenLargeStore(const std::string& directory,
                                                        OpenMode mode) override {
    INLOG_RETURN_IF_ERROR(CreateDirectoriesDurably(*this, directory));
    INLOG_ASSIGN_OR_RETURN(std::unique_ptr<DirectoryLock> lock, Lock(directory));
    if (mode == OpenMode::kReplace) {
      // First, so that what a crash leaves of the rest is never taken for a whole store.
      INLOG_RETURN_IF_ERROR(Remove(JoinPath(directory, "CURRENT")));
      INLOG_RETURN_IF_ERROR(SyncDirectory(directory));
      INLOG_ASSIGN_OR_RETURN(const std::vector<DirectoryEntry> entries, List(directory));
      for (const DirectoryEntry& entry : entries) {
        if (!entry.is_directory) INLOG_RETURN_IF_ERROR(Remove(JoinPath(directory, entry.name)));
      }
    }
    return OpenRocksDbStore(directory, mode != OpenMode::kExisting, StoreSize::kLarge,
                            std::move(lock));
  }

  absl::StatusOr<std::unique_ptr<Store>> OpenStoreToRead(const std::string& directory) override {
    const auto names = [&] {
      std::vector<std::string> all;
      for (DirectoryEntry& entry : List(directory).value_or(std::vector<DirectoryEntry>()))
        all.push_back(std::move(entry.name));
      return all;
    };
    // A writer that moves on to new files meanwhile can make it miss some without an error.
    for (int tries = 0; tries < 100; ++tries) {
      const std::vector<std::string> before = names();
      INLOG_RETURN_IF_ERROR(Descriptor::Open(JoinPath(directory, "CURRENT"), O_RDONLY).status());
      absl::StatusOr<std::unique_ptr<Store>> store = OpenRocksDbStoreToRead(directory);
      if (names() == before) return store;
    }
    return Error(Reason::kTimedOut, "the store %s changes too fast to be read", directory);
  }

  void StopThreads() override { resources_->StopPager(); }

 private:
  absl::Status CheckWritable(const std::string& path) const {
    if (resources_->access() != O_RDONLY) return absl::OkStatus();
    return Error(Reason::kReadOnly, "cannot change %s: the engine was opened read-only", path);
  }

  const std::shared_ptr<PosixResources> resources_;
};

}  // namespace

std::shared_ptr<Disk> NewPosixDisk(std::shared_ptr<Scheduler> scheduler) {
  return std::make_shared<PosixDisk>(std::move(scheduler), O_RDWR);
}

std::shared_ptr<Disk> NewReadOnlyPosixDisk(std::shared_ptr<Scheduler> scheduler) {
  auto disk = std::make_shared<PosixDisk>(std::move(scheduler), O_RDONLY);
  // Their owner may shorten them.
  disk->AvoidMappings();
  return disk;
}

}  // namespace inlog::internal
