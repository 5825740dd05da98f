#include "env/posix_file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "absl/cleanup/cleanup.h"
#include "base/errors.h"

namespace inlog::internal {
namespace {

// Together far below the default vm.max_map_count of 65,530.
constexpr size_t kReadMappingsMax = 4096;
constexpr long kMappedWritersMax = 4096;
// Bounds the page tables that reading a long log leaves behind.
constexpr uint64_t kReadMappedBytesMax = uint64_t{64} << 30;

// Most of the process's descriptors are the application's.
size_t DescriptorsMax() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return std::clamp<size_t>(limit.rlim_cur / 4, 8, 4096);
}

// Records leave the last of a disk to the metadata, so that committing and deleting go on.
bool EatsIntoHeadroom(int descriptor, uint64_t size) {
  struct statfs disk{};
  if (fstatfs(descriptor, &disk) != 0 || disk.f_blocks == 0) return false;
  const auto block_bytes = static_cast<uint64_t>(disk.f_bsize);
  return disk.f_bavail * block_bytes <
         size + std::min(uint64_t{4} << 20, disk.f_blocks * block_bytes / 16);
}

// Mapped past the end, so that a growing file is mapped again only a few times.
size_t ReadMappingSize(uint64_t needed) {
  size_t size = size_t{1} << 20;
  while (size < needed) size *= 4;
  return size;
}

}  // namespace

absl::StatusOr<std::shared_ptr<Descriptor>> Descriptor::Open(const std::string& path, int flags) {
  const auto number =
      static_cast<int>(TEMP_FAILURE_RETRY(open(path.c_str(), flags | O_CLOEXEC, 0666)));
  if (number < 0) return ErrnoError(errno, (flags & O_CREAT) != 0 ? "create" : "open", path);
  return std::make_shared<Descriptor>(number);
}

Descriptor::~Descriptor() { close(number_); }

Mapping::~Mapping() { munmap(data_, size_); }

PosixResources::PosixResources(std::shared_ptr<Scheduler> scheduler, int access)
    : scheduler_(std::move(scheduler)),
      access_(access),
      descriptors_(DescriptorsMax(), UINT64_MAX),
      mappings_(kReadMappingsMax, kReadMappedBytesMax),
      pager_(scheduler_) {
  pager_.StartOnDemand("inlog-pager");
}

std::shared_ptr<const void> PosixResources::NewMappedWriterPermit() {
  return permit_.use_count() <= kMappedWritersMax ? permit_ : nullptr;
}

void PosixResources::InBackground(Worker::Job job) { pager_.Post(std::move(job)); }

void PosixResources::StopPager() { pager_.Stop(); }

PosixFile::PosixFile(std::shared_ptr<PosixResources> resources, std::string path,
                     std::shared_ptr<Descriptor> descriptor)
    : resources_(std::move(resources)), path_(std::move(path)) {
  resources_->descriptors().Put(descriptor_, std::move(descriptor));
}

absl::StatusOr<std::shared_ptr<Descriptor>> PosixFile::Borrow() {
  if (std::shared_ptr<Descriptor> pooled = resources_->descriptors().Get(descriptor_))
    return pooled;
  const std::lock_guard lock(mutex_);
  if (closed_) return Error(Reason::kClosed, "%s is closed", path_);
  INLOG_ASSIGN_OR_RETURN(std::shared_ptr<Descriptor> opened,
                         Descriptor::Open(path_, resources_->access()));
  resources_->descriptors().Put(descriptor_, opened);
  return opened;
}

absl::StatusOr<int64_t> PosixFile::Call(std::string_view action,
                                        absl::FunctionRef<int64_t(int)> call) {
  INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<Descriptor> descriptor, Borrow());
  const int64_t result = TEMP_FAILURE_RETRY(call(descriptor->number()));
  if (result < 0) return ErrnoError(errno, action, path_);
  return result;
}

absl::StatusOr<uint64_t> PosixFile::Size() {
  struct stat info{};
  INLOG_RETURN_IF_ERROR(Call("stat", [&](int fd) { return fstat(fd, &info); }).status());
  return static_cast<uint64_t>(info.st_size);
}

std::optional<int64_t> PosixFile::ModifiedMs() {
  struct stat info{};
  if (!Call("stat", [&](int fd) { return fstat(fd, &info); }).ok()) return std::nullopt;
  return absl::ToUnixMillis(absl::TimeFromTimespec(info.st_mtim));
}

absl::StatusOr<size_t> PosixFile::Read(uint64_t position, std::span<char> into) {
  INLOG_RETURN_IF_ERROR(WriteHeld());
  size_t done = 0;
  while (done < into.size()) {
    const auto read = [&](int fd) {
      return pread(fd, into.data() + done, into.size() - done, static_cast<off_t>(position + done));
    };
    INLOG_ASSIGN_OR_RETURN(const int64_t count, Call("read", read));
    if (count == 0) break;
    done += static_cast<size_t>(count);
  }
  return done;
}

absl::Status PosixFile::Write(uint64_t position, std::string_view bytes) {
  INLOG_RETURN_IF_ERROR(WriteHeld());
  return WriteNow(position, bytes);
}

absl::Status PosixFile::WriteOrHold(uint64_t position, std::string_view bytes,
                                    uint64_t reserved_end) {
  const bool held =
      syncs_under_way_ > 0 && keeps_reservations_ && held_.Hold(position, bytes, reserved_end);
  return held ? absl::OkStatus() : Write(position, bytes);
}

absl::Status PosixFile::WriteHeld() {
  return held_.Release(
      [&](uint64_t position, std::string_view bytes) { return WriteNow(position, bytes); });
}

absl::Status PosixFile::WriteNow(uint64_t position, std::string_view bytes) {
  while (!bytes.empty()) {
    const auto write = [&](int fd) {
      return pwrite(fd, bytes.data(), bytes.size(), static_cast<off_t>(position));
    };
    INLOG_ASSIGN_OR_RETURN(const int64_t count, Call("write", write));
    bytes.remove_prefix(static_cast<size_t>(count));
    position += static_cast<uint64_t>(count);
  }
  return absl::OkStatus();
}

absl::Status PosixFile::Reserve(uint64_t position, uint64_t size) {
  const auto allocate = [&](int fd) {
    errno = EatsIntoHeadroom(fd, size)
                ? ENOSPC
                : posix_fallocate(fd, static_cast<off_t>(position), static_cast<off_t>(size));
    return errno == 0 ? 0 : -1;
  };
  return Call("reserve space in", allocate).status();
}

absl::Status PosixFile::Truncate(uint64_t size) {
  INLOG_RETURN_IF_ERROR(WriteHeld());
  return Call("truncate", [&](int fd) { return ftruncate(fd, static_cast<off_t>(size)); }).status();
}

void PosixFile::StartSync() {
  // Only starts the writing, so any error is left for Sync to find.
  WriteHeld().IgnoreError();
  Call("sync", [](int fd) {
    return sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
  }).IgnoreError();
}

absl::Status PosixFile::Sync() {
  CheckNoLockHeld();
  ++syncs_under_way_;
  const absl::Cleanup ended = [this] { --syncs_under_way_; };
  INLOG_RETURN_IF_ERROR(WriteHeld());
  return Call("sync", [](int fd) { return fdatasync(fd); }).status();
}

void PosixFile::Close() {
  WriteHeld().IgnoreError();
  const std::lock_guard lock(mutex_);
  closed_ = true;
  resources_->descriptors().Drop(descriptor_);
  resources_->mappings().Drop(mapping_);
}

absl::StatusOr<std::shared_ptr<const Mapping>> PosixFile::Map(uint64_t position, size_t size,
                                                              bool writable) {
  void* data = nullptr;
  const auto map = [&](int fd) {
    const int protection = writable ? PROT_READ | PROT_WRITE : PROT_READ;
    data = mmap(nullptr, size, protection, MAP_SHARED, fd, static_cast<off_t>(position));
    return data == MAP_FAILED ? -1 : 0;
  };
  INLOG_RETURN_IF_ERROR(Call("map", map).status());
  return std::make_shared<const Mapping>(static_cast<char*>(data), position, size, charge_.lock());
}

absl::StatusOr<Bytes> PosixFile::View(uint64_t position, size_t size_min, size_t size_max,
                                      ViewCache& cache) {
  if (!resources_->may_map()) return File::View(position, size_min, size_max, cache);
  INLOG_RETURN_IF_ERROR(WriteHeld());
  const uint64_t end = position + size_max;
  std::shared_ptr<const void> owner = end <= cache.data.size() ? cache.owner.lock() : nullptr;
  if (owner == nullptr) {
    std::shared_ptr<const Mapping> mapping = resources_->mappings().Get(mapping_);
    if (mapping == nullptr || mapping->size() < end) {
      INLOG_ASSIGN_OR_RETURN(mapping, Map(0, ReadMappingSize(end), /*writable=*/false));
      const std::lock_guard lock(mutex_);
      if (!closed_) resources_->mappings().Put(mapping_, mapping, mapping->size());
    }
    cache = {{mapping->data(), mapping->size()}, mapping};
    owner = std::move(mapping);
  }
  return Bytes{cache.data.substr(position, size_max), std::move(owner)};
}

std::unique_ptr<Appender> PosixFile::NewAppender(const AppenderOptions& options) {
  struct statfs filesystem{};
  keeps_reservations_ = Call("stat", [&](int fd) { return fstatfs(fd, &filesystem); }).ok() &&
                        (filesystem.f_type == EXT4_SUPER_MAGIC || filesystem.f_type == TMPFS_MAGIC);
  // Elsewhere a store into a full disk is SIGBUS.
  const bool mappable = options.durability == Durability::kProcessCrash && resources_->may_map() &&
                        keeps_reservations_;
  std::shared_ptr<const void> permit = mappable ? resources_->NewMappedWriterPermit() : nullptr;
  if (permit == nullptr) return File::NewAppender(options);
  return NewMappedAppender(*this, options, std::move(permit));
}

}  // namespace inlog::internal
