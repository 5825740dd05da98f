#include "env/posix/file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "absl/cleanup/cleanup.h"
#include "base/errors.h"
#include "env/page_check.h"
#include "env/posix/unsynced_writes.h"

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

uint64_t FileSizeLimit() {
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  return limit.rlim_cur;
}

// All zeros if the call fails.
struct statfs FilesystemOf(int descriptor) {
  struct statfs disk{};
  if (fstatfs(descriptor, &disk) != 0) disk = {};
  return disk;
}

bool KeepsReservedBlocks(const struct statfs& disk) {
  return disk.f_type == EXT4_SUPER_MAGIC || disk.f_type == TMPFS_MAGIC;
}

// Records may not use the last free space of a disk. It is kept for the metadata, so that
// committing and deleting still work.
bool EatsIntoHeadroom(const struct statfs& disk, uint64_t size) {
  if (disk.f_blocks == 0) return false;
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
  absl::Cleanup if_out_of_memory = [&] { close(number); };
  auto descriptor = std::make_shared<Descriptor>(number);
  std::move(if_out_of_memory).Cancel();
  return descriptor;
}

Descriptor::~Descriptor() { close(number_); }

Mapping::~Mapping() { munmap(data_, size_); }

FilePools::FilePools()
    : descriptors(DescriptorsMax(), UINT64_MAX),
      mappings(kReadMappingsMax, kReadMappedBytesMax),
      mapped_writers(kMappedWritersMax) {}

PosixResources::PosixResources(std::shared_ptr<Scheduler> scheduler, int access,
                               std::shared_ptr<FilePools> pools)
    : scheduler_(std::move(scheduler)),
      access_(access),
      pools_(std::move(pools)),
      pager_(scheduler_) {
  pager_.StartOnDemand("inlog-pager");
}

void PosixResources::InBackground(Worker::Job job) { pager_.Post(std::move(job)); }

void PosixResources::StopPager() { pager_.Stop(); }

PosixFile::PosixFile(std::shared_ptr<PosixResources> resources, std::string path,
                     std::shared_ptr<Descriptor> descriptor)
    : resources_(std::move(resources)),
      path_(std::move(path)),
      unsynced_writes_(std::make_shared<UnsyncedWrites>()),
      size_limit_(FileSizeLimit()) {
  resources_->descriptors().Put(descriptor_, unsynced_writes_->Track(std::move(descriptor)));
}

absl::StatusOr<std::shared_ptr<Descriptor>> PosixFile::Borrow() {
  INLOG_RETURN_IF_ERROR(resources_->scheduler().status());
  if (std::shared_ptr<Descriptor> pooled = resources_->descriptors().Get(descriptor_))
    return pooled;
  const ScopedLock lock(mutex_);
  if (closed_) return Error(Reason::kClosed, "%s is closed", path_);
  if (kept_open_ != nullptr) return kept_open_;
  INLOG_ASSIGN_OR_RETURN(std::shared_ptr<Descriptor> opened,
                         Descriptor::Open(path_, resources_->access()));
  opened = unsynced_writes_->Track(std::move(opened));
  resources_->descriptors().Put(descriptor_, opened);
  return opened;
}

absl::Status PosixFile::CheckSizeLimit(uint64_t size) const {
  if (size <= size_limit_.load(std::memory_order_relaxed)) return absl::OkStatus();
  return ErrnoError(EFBIG, "extend", path_);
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

void PosixFile::SetModifiedMs(int64_t time_ms) {
  const std::array<timespec, 2> times{timespec{.tv_sec = 0, .tv_nsec = UTIME_OMIT},
                                      absl::ToTimespec(absl::FromUnixMillis(time_ms))};
  Call("set the time of", [&](int fd) { return futimens(fd, times.data()); }).IgnoreError();
}

absl::StatusOr<size_t> PosixFile::ReadNow(uint64_t position, std::span<char> into) {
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

bool PosixFile::ReadCachedNow(uint64_t position, std::span<char> into) {
  // Opening the file again could wait for the disk.
  const std::shared_ptr<Descriptor> descriptor = resources_->descriptors().Get(descriptor_);
  if (descriptor == nullptr) return false;
  const int fd = descriptor->number();
  const iovec buffer{into.data(), into.size()};
  ssize_t count = preadv2(fd, &buffer, 1, static_cast<off_t>(position), RWF_NOWAIT);
  // tmpfs refuses the flag, but it has no disk to wait for.
  if (count < 0 && errno == EOPNOTSUPP && FilesystemOf(fd).f_type == TMPFS_MAGIC)
    count = preadv(fd, &buffer, 1, static_cast<off_t>(position));
  return count == std::ssize(into);
}

absl::Status PosixFile::WriteNow(uint64_t position, std::string_view bytes) {
  if (bytes.empty()) return absl::OkStatus();
  INLOG_RETURN_IF_ERROR(CheckSizeLimit(position + bytes.size()));
  INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<Descriptor> descriptor, Borrow());
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(
        pwrite(descriptor->number(), bytes.data(), bytes.size(), static_cast<off_t>(position)));
    if (count < 0) return ErrnoError(errno, "write", path_);
    unsynced_writes_->NoteWrite(*descriptor);
    bytes.remove_prefix(static_cast<size_t>(count));
    position += static_cast<uint64_t>(count);
  }
  return absl::OkStatus();
}

absl::Status PosixFile::Reserve(uint64_t position, uint64_t size) {
  size_limit_ = FileSizeLimit();
  INLOG_RETURN_IF_ERROR(CheckSizeLimit(position + size));
  const auto allocate = [&](int fd) {
    const struct statfs disk = FilesystemOf(fd);
    keeps_reservations_ = KeepsReservedBlocks(disk);
    errno = EatsIntoHeadroom(disk, size)
                ? ENOSPC
                : posix_fallocate(fd, static_cast<off_t>(position), static_cast<off_t>(size));
    return errno == 0 ? 0 : -1;
  };
  return Call("reserve space in", allocate).status();
}

absl::Status PosixFile::TruncateNow(uint64_t size) {
  // Shortening a file is always allowed.
  if (!CheckSizeLimit(size).ok() && Size().value_or(0) < size) return CheckSizeLimit(size);
  return Call("truncate", [&](int fd) { return ftruncate(fd, static_cast<off_t>(size)); }).status();
}

void PosixFile::StartSyncNow() {
  Call("sync", [](int fd) {
    return sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
  }).IgnoreError();
}

absl::Status PosixFile::SyncNow() {
  INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<Descriptor> descriptor, Borrow());
  return unsynced_writes_->Sync(*descriptor, path_);
}

void PosixFile::CloseNow() {
  unsynced_writes_->Forget();
  const ScopedLock lock(mutex_);
  closed_ = true;
  kept_open_ = nullptr;
  resources_->descriptors().Drop(descriptor_);
  resources_->mappings().Drop(mapping_);
}

absl::Status PosixFile::KeepOpen() {
  INLOG_ASSIGN_OR_RETURN(std::shared_ptr<Descriptor> descriptor, Borrow());
  const ScopedLock lock(mutex_);
  if (!closed_) kept_open_ = std::move(descriptor);
  return absl::OkStatus();
}

absl::Status PosixFile::CheckNotDeleted() {
  struct stat named{};
  if (stat(path_.c_str(), &named) != 0) {
    if (errno != ENOENT) return ErrnoError(errno, "stat", path_);
    return Error(Reason::kIoError, "%s was deleted while it was in use", path_);
  }
  struct stat own{};
  INLOG_RETURN_IF_ERROR(Call("stat", [&](int fd) { return fstat(fd, &own); }).status());
  if (own.st_ino == named.st_ino && own.st_dev == named.st_dev) return absl::OkStatus();
  return Error(Reason::kIoError, "%s was replaced while it was in use", path_);
}

absl::StatusOr<std::shared_ptr<const Mapping>> PosixFile::Map(uint64_t position, size_t size,
                                                              bool writable) {
  INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<Descriptor> descriptor, Borrow());
  const int protection = writable ? PROT_READ | PROT_WRITE : PROT_READ;
  void* const data = mmap(nullptr, size, protection, MAP_SHARED, descriptor->number(),
                          static_cast<off_t>(position));
  if (data == MAP_FAILED) return ErrnoError(errno, "map", path_);
  if (writable) unsynced_writes_->NoteWrite(*descriptor);
  return std::make_shared<const Mapping>(static_cast<char*>(data), position, size, charge_.lock());
}

absl::StatusOr<std::shared_ptr<const Mapping>> PosixFile::BorrowMapping(uint64_t end) {
  std::shared_ptr<const Mapping> mapping = resources_->mappings().Get(mapping_);
  if (mapping != nullptr && mapping->size() >= end) [[likely]]
    return mapping;
  INLOG_ASSIGN_OR_RETURN(mapping, Map(0, ReadMappingSize(end), /*writable=*/false));
  const ScopedLock lock(mutex_);
  if (!closed_) resources_->mappings().Put(mapping_, mapping, mapping->size());
  return mapping;
}

absl::StatusOr<Bytes> PosixFile::ViewPiece(uint64_t position, size_t size, uint64_t data_end) {
  if (!resources_->may_map()) return File::ViewPiece(position, size, data_end);
  INLOG_RETURN_IF_ERROR(WriteHeldBefore(position + size));
  INLOG_ASSIGN_OR_RETURN(std::shared_ptr<const Mapping> mapping, BorrowMapping(data_end));
  if (!mapping->checked_pages().Check(position, position + size, data_end)) [[unlikely]]
    return File::ViewPiece(position, size, data_end);
  const std::string_view piece(mapping->data() + position, size);
  return Bytes{piece, std::move(mapping)};
}

absl::StatusOr<Bytes> PosixFile::View(uint64_t position, size_t size_min, size_t size_max,
                                      ViewCache& cache) {
  if (!resources_->may_map()) return File::View(position, size_min, size_max, cache);
  INLOG_RETURN_IF_ERROR(WriteHeld());
  const uint64_t end = position + size_max;
  std::shared_ptr<const void> owner = end <= cache.data.size() ? cache.owner.lock() : nullptr;
  if (owner == nullptr) {
    INLOG_ASSIGN_OR_RETURN(std::shared_ptr<const Mapping> mapping, BorrowMapping(end));
    cache = {{mapping->data(), mapping->size()}, mapping};
    owner = std::move(mapping);
  }
  // A system call gives the exact error, or the bytes that come before the bad page.
  if (!CheckPages(cache, position, position + size_min, end)) [[unlikely]]
    return File::View(position, size_min, size_min, cache);
  return Bytes{cache.data.substr(position, std::min(end, cache.checked_end) - position),
               std::move(owner)};
}

bool PosixFile::RecheckView(ViewCache& cache, bool holds_view) {
  return RecheckPages(cache, holds_view);
}

std::unique_ptr<Appender> PosixFile::NewAppender(const AppenderOptions& options) {
  const auto keeps_blocks = [](int fd) { return KeepsReservedBlocks(FilesystemOf(fd)) ? 1 : 0; };
  // On other filesystems, a store into a mapping raises SIGBUS if the disk is full.
  const bool mappable = options.durability == Durability::kProcessCrash && resources_->may_map() &&
                        Call("stat", keeps_blocks).value_or(0) == 1;
  if (!mappable || !resources_->mapped_writers().try_acquire()) return File::NewAppender(options);
  return NewMappedAppender(*this, options);
}

}  // namespace inlog::internal
