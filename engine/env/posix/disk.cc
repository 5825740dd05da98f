// Real directories.
#include "env/posix/disk.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "base/errors.h"
#include "env/channel.h"
#include "env/env.h"
#include "env/files.h"
#include "env/posix/file.h"
#include "env/posix/lock.h"
#include "env/posix/permissions.h"
#include "env/posix/process.h"
#include "env/rocksdb/store.h"

namespace inlog::internal {
namespace {

// The name of the network filesystem that holds `directory`, or null for any other filesystem.
const char* NetworkFilesystemAt(const std::string& directory) {
  struct statfs filesystem{};
  if (statfs(directory.c_str(), &filesystem) != 0) return nullptr;
  switch (static_cast<uint32_t>(filesystem.f_type)) {
    case NFS_SUPER_MAGIC:
      return "NFS";
    case SMB_SUPER_MAGIC:
    case SMB2_SUPER_MAGIC:
    case CIFS_SUPER_MAGIC:
      return "SMB";
    case CEPH_SUPER_MAGIC:
      return "CephFS";
    case AFS_SUPER_MAGIC:
    case AFS_FS_MAGIC:
      return "AFS";
    default:
      return nullptr;
  }
}

// A link is not followed, so that removing a tree stays within it.
bool IsDirectory(DIR* stream, const dirent& entry) {
  if (entry.d_type != DT_UNKNOWN) return entry.d_type == DT_DIR;
  struct stat status{};
  return fstatat(dirfd(stream), entry.d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
         S_ISDIR(status.st_mode);
}

class PosixDisk final : public Disk {
 public:
  struct Options {
    std::shared_ptr<Scheduler> scheduler;
    // O_RDWR or O_RDONLY.
    int access = O_RDWR;
    Permissions permissions{};
    bool allow_network_filesystem = true;
    // A disk for a store or for one operation opens few files. It has pools of its own, so that
    // other work cannot make it reopen a file that may have been replaced.
    bool is_for_engine = false;
  };

  explicit PosixDisk(Options options)
      : options_(std::move(options)),
        resources_(std::make_shared<PosixResources>(options_.scheduler, options_.access,
                                                    PoolsFor(options_))) {}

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
    const int flags = options_.access | (mode == OpenMode::kReplace ? O_TRUNC : 0);
    INLOG_ASSIGN_OR_RETURN(std::shared_ptr<Descriptor> descriptor,
                           mode == OpenMode::kExisting
                               ? Descriptor::Open(path, flags)
                               : options_.permissions.OpenOrCreate(path, flags));
    return std::make_unique<PosixFile>(resources_, path, std::move(descriptor));
  }

  absl::StatusOr<std::vector<DirectoryEntry>> List(const std::string& directory) override {
    // std::filesystem's iterator is not used, because it ends the process if an allocation fails.
    DIR* const stream = opendir(directory.c_str());
    if (stream == nullptr) return ErrnoError(errno, "list", directory);
    const absl::Cleanup close_stream = [stream] { closedir(stream); };
    std::vector<DirectoryEntry> entries;
    while (true) {
      errno = 0;
      const dirent* const entry = readdir(stream);  // NOLINT(concurrency-mt-unsafe): own stream.
      if (entry == nullptr) break;
      const std::string_view name = entry->d_name;
      if (name != "." && name != "..")
        entries.push_back({std::string(name), IsDirectory(stream, *entry)});
    }
    if (errno != 0) return ErrnoError(errno, "list", directory);
    std::sort(entries.begin(), entries.end(),
              [](const DirectoryEntry& a, const DirectoryEntry& b) { return a.name < b.name; });
    return entries;
  }

  absl::Status CreateDirectory(const std::string& path) override {
    INLOG_RETURN_IF_ERROR(CheckWritable(path));
    return options_.permissions.CreateDirectory(path);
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

  absl::Status Link(const std::string& from, const std::string& to) override {
    INLOG_RETURN_IF_ERROR(CheckWritable(to));
    return link(from.c_str(), to.c_str()) == 0 ? absl::OkStatus() : ErrnoError(errno, "link", from);
  }

  bool IsSameDirectory(const std::string& a, const std::string& b) override {
    std::error_code unknown;
    return a == b || std::filesystem::equivalent(a, b, unknown);
  }

  absl::Status SyncDirectory(const std::string& path) override {
    CheckNoLockHeld();
    INLOG_ASSIGN_OR_RETURN(const auto directory, Descriptor::Open(path, O_RDONLY | O_DIRECTORY));
    if (fsync(directory->number()) == 0) return absl::OkStatus();
    return ErrnoError(errno, "sync", path);
  }

  absl::StatusOr<std::unique_ptr<DirectoryLock>> Lock(const std::string& directory) override {
    INLOG_RETURN_IF_ERROR(CheckWritable(directory));
    if (const char* name = NetworkFilesystemAt(directory);
        name != nullptr && !options_.allow_network_filesystem) {
      return Error(Reason::kUnsupported,
                   "%s is on %s, where another machine could write to it too; use a local disk, "
                   "or, if no other machine will ever open it, set allow_network_filesystem "
                   "(for a command, INLOG_ALLOW_NETWORK_FILESYSTEM=1)",
                   directory, name);
    }
    absl::StatusOr<std::unique_ptr<DirectoryLock>> lock =
        LockDirectory(directory, resources_->scheduler().Random(), allows_attaching);
    // Only a holder listens, so a socket that is here now was left by one that died.
    if (lock.ok()) unlink(JoinPath(directory, kSocketFileName).c_str());
    return lock;
  }

  std::optional<DirectoryHolder> HolderOf(const std::string& directory) override {
    return FindHolder(directory);
  }

  absl::StatusOr<std::unique_ptr<Store>> OpenStore(const std::string& directory,
                                                   OpenMode mode) override {
    return OpenRocksDbStore(StoreOptionsFor(directory, StoreSize::kSmall), mode);
  }

  absl::StatusOr<std::unique_ptr<Store>> OpenLargeStore(const std::string& directory,
                                                        OpenMode mode) override {
    return OpenRocksDbStore(StoreOptionsFor(directory, StoreSize::kLarge), mode);
  }

  absl::StatusOr<std::unique_ptr<Store>> OpenStoreToRead(const std::string& directory) override {
    return OpenRocksDbStoreToRead(
        {.disk = NewReadOnlyPosixDisk(options_.scheduler), .directory = directory});
  }

  absl::Status CheckStoreFiles(const std::string& directory) override {
    return CheckRocksDbStoreFiles(
        {.disk = NewReadOnlyPosixDisk(options_.scheduler), .directory = directory});
  }

  void StopThreads() override { resources_->StopPager(); }

 private:
  static std::shared_ptr<FilePools> PoolsFor(const Options& options) {
    const auto make = [] { return std::make_shared<FilePools>(); };
    return options.is_for_engine ? *SharedInProcess<FilePools>(make) : make();
  }

  absl::Status CheckWritable(const std::string& path) const {
    if (options_.access != O_RDONLY) return options_.scheduler->status();
    return Error(Reason::kReadOnly, "cannot change %s: the engine was opened read-only", path);
  }

  RocksDbStoreOptions StoreOptionsFor(const std::string& directory, StoreSize size) const {
    // A disk of its own, since the store may outlive this one and limits its descriptors itself.
    Options own = options_;
    own.is_for_engine = false;
    RocksDbStoreOptions store{std::make_shared<PosixDisk>(std::move(own)), directory, size};
    if (budget != nullptr) store.buffer_bytes = budget->store_buffer_bytes();
    std::error_code unknown;
    const uintmax_t capacity =
        std::filesystem::space(std::filesystem::path(directory).parent_path(), unknown).capacity;
    store.ballast_bytes = std::min<uint64_t>(2 * store.buffer_bytes, capacity / 16);
    return store;
  }

  const Options options_;
  const std::shared_ptr<PosixResources> resources_;
};

}  // namespace

std::shared_ptr<Disk> NewPosixDisk(std::shared_ptr<Scheduler> scheduler) {
  return std::make_shared<PosixDisk>(PosixDisk::Options{std::move(scheduler)});
}

std::shared_ptr<Disk> NewDataDirectoryDisk(std::shared_ptr<Scheduler> scheduler,
                                           const std::string& directory,
                                           const std::vector<std::string>& broker_directories,
                                           bool allow_network_filesystem) {
  return std::make_shared<PosixDisk>(PosixDisk::Options{
      std::move(scheduler), O_RDWR, Permissions::Like(directory, broker_directories),
      allow_network_filesystem, /*is_for_engine=*/true});
}

std::shared_ptr<Disk> NewReadOnlyPosixDisk(std::shared_ptr<Scheduler> scheduler,
                                           bool is_for_engine) {
  auto disk = std::make_shared<PosixDisk>(PosixDisk::Options{
      .scheduler = std::move(scheduler), .access = O_RDONLY, .is_for_engine = is_for_engine});
  // The process that owns the files may shorten them, which would make a mapping raise SIGBUS.
  disk->AvoidMappings();
  return disk;
}

}  // namespace inlog::internal
