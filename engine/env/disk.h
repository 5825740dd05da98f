// Files, directories and key-value stores, as the rest of the library sees them.
//
// Nothing survives a power cut until it is synced: a file's bytes and size by File::Sync, a
// directory's entries by Disk::SyncDirectory. Until then each 512-byte sector is old or new.
// Errors have the reasons kNotFound, kDiskFull, kReadOnly or kIoError, and name the path.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/check.h"
#include "common/disk_budget.h"
#include "inlog/store.h"
#include "inlog/types.h"

namespace inlog::internal {

// Bytes that stay valid for as long as `owner` lives.
struct Bytes {
  std::string_view data;
  std::shared_ptr<const void> owner;
};

// Lets one reader find a file's mapping again without a lock. It does not keep the mapping alive.
struct ViewCache {
  std::string_view data;
  std::weak_ptr<const void> owner;
  // The pages between these positions are known to be readable.
  uint64_t checked_start = 0;
  uint64_t checked_end = 0;
  // When the reader last resumed, in the file's own unit of time.
  uint64_t resumed_at = 0;
};

// Adds bytes to the end of a file's data. It reserves blocks in advance, so the file is longer than
// its data until the file is truncated. One thread at a time.
//
// After an error that is not MayBeWritten(), the file's data is unchanged.
class Appender {
 public:
  virtual ~Appender() = default;

  // Memory in which to build the next `size` bytes. Commit must follow.
  absl::StatusOr<char*> Claim(size_t size) {
    if (size > window_.size()) [[unlikely]]
      return ClaimPastWindow(size);
    return window_.data();
  }
  absl::Status Commit(size_t size) {
    if (window_.empty()) [[unlikely]]
      return WriteClaimed(size);
    INLOG_DCHECK(size <= window_.size());
    window_ = window_.subspan(size);
    // Releasing a lock waits for all earlier stores. Prefetch, so that the next appends do not miss
    // the cache.
    if (window_.size() >= 2 * kPrefetchBytes) {
      for (size_t i = 0; i < std::min(size, kPrefetchBytes); i += 64)
        __builtin_prefetch(window_.data() + kPrefetchBytes + i, 1);
    }
    return absl::OkStatus();
  }
  // For bytes that are already built.
  virtual absl::Status Append(std::string_view bytes) = 0;

 protected:
  virtual absl::StatusOr<char*> ClaimPastWindow(size_t size) = 0;
  // Commit calls this when there is no window, to write the claimed bytes.
  virtual absl::Status WriteClaimed(size_t size) = 0;

  // The file's own memory from the end of its data on, if it is mapped.
  std::span<char> window_;

 private:
  static constexpr size_t kPrefetchBytes = 2048;
};

struct AppenderOptions {
  // Where the file's data ends.
  uint64_t position = 0;
  // Reserving stops here, unless a single write goes further.
  uint64_t size_max = 0;
  Durability durability = Durability::kPowerLoss;
  // If not null, the reserved blocks are charged to it.
  std::shared_ptr<BudgetCharge> charge{};
};

// An open file on a Disk. Safe to call from any thread.
class File {
 public:
  virtual ~File() = default;

  virtual absl::StatusOr<uint64_t> Size() = 0;
  // When it was last written, by the wall clock, if that is known.
  virtual std::optional<int64_t> ModifiedMs() { return std::nullopt; }
  // Sets that time, if the filesystem allows it. A power cut may undo this.
  virtual void SetModifiedMs(int64_t /*time_ms*/) {}
  // Returns how much was read, which is less than asked only at the end of the file.
  virtual absl::StatusOr<size_t> Read(uint64_t position, std::span<char> into) = 0;
  // After an error, any part of `bytes` may have been written.
  virtual absl::Status Write(uint64_t position, std::string_view bytes) = 0;
  // An alternative to Write, for bytes that are acknowledged only after a sync. Keeps `bytes` in
  // memory, or returns false. Later calls on this object see the bytes. Until WriteHeld or Sync,
  // other File objects may not see them, and they are lost if the process dies.
  virtual bool Hold(uint64_t /*position*/, std::string_view /*bytes*/) { return false; }
  virtual bool HasHeldWrites() { return false; }
  virtual absl::Status WriteHeld() { return absl::OkStatus(); }
  // Fills `into` if that is possible without waiting for the disk. Otherwise returns false.
  virtual bool ReadCached(uint64_t /*position*/, std::span<char> /*into*/) { return false; }
  // Allocates the blocks of this range, growing the file with zeros if it is shorter.
  virtual absl::Status Reserve(uint64_t position, uint64_t size) = 0;
  virtual absl::Status Truncate(uint64_t size) = 0;
  // A hint that Sync will follow, so that several files can be written out at once.
  virtual void StartSync() {}
  // The only method of File that may wait. After an error, the unsynced bytes may be lost although
  // they can still be read, and a second Sync may succeed without storing them.
  virtual absl::Status Sync() = 0;
  // Later calls fail with kClosed, so the path is free to name another file. Views stay valid.
  virtual void Close() = 0;
  // Until Close, this object reaches the same file even if its path is given to another file.
  virtual absl::Status KeepOpen() { return absl::OkStatus(); }
  // Fails with kIoError if the file's path no longer names it. Writes and syncs of a deleted file
  // succeed, so they do not show that.
  virtual absl::Status CheckNotDeleted() { return absl::OkStatus(); }

  // At least `size_min` bytes from `position`, and up to `size_max` if that is cheap. The caller
  // knows that the `size_max` bytes exist and will never change. By default they are copied.
  virtual absl::StatusOr<Bytes> View(uint64_t position, size_t size_min, size_t size_max,
                                     ViewCache& cache);
  // Exactly `size` bytes, for a reader of small pieces from all over the file. The caller knows
  // that the bytes before `data_end` exist and will never change. By default the piece is copied.
  virtual absl::StatusOr<Bytes> ViewPiece(uint64_t position, size_t size, uint64_t data_end);
  // For a reader that resumes. False if another program may have shortened the file under the last
  // view: the reader must then drop that view, because touching it could raise SIGBUS.
  virtual bool RecheckView(ViewCache& /*cache*/, bool /*holds_view*/) { return true; }
  // Keeps `charge` alive as long as a view keeps the file's blocks allocated. Call it before any
  // View.
  virtual void HoldWithViews(const std::weak_ptr<BudgetCharge>& /*charge*/) {}
  // The file must outlive the appender. The default appender calls Reserve and Write.
  virtual std::unique_ptr<Appender> NewAppender(const AppenderOptions& options);
};

enum class OpenMode : uint8_t {
  kExisting,
  kCreateIfMissing,
  kReplace,  // Created, or emptied.
};

struct DirectoryEntry {
  std::string name;
  bool is_directory = false;
};

// Releases a directory when it is destroyed.
class DirectoryLock {
 public:
  virtual ~DirectoryLock() = default;
};

// Who has a directory locked.
struct DirectoryHolder {
  // Such as "process 4242 (orders)".
  std::string name;
  // Different each time that the directory is locked, and never 0.
  int64_t token = 0;
  // Its engine listens for other processes, or will as soon as it can.
  bool allows_attaching = false;
};

// The filesystem, real or simulated. Safe to call from any thread. Files, locks and stores may
// outlive their Disk.
class Disk {
 public:
  virtual ~Disk() = default;

  // Null if there is no budget. Set it before anything is opened.
  std::shared_ptr<DiskBudget> budget;
  // What this disk's locks tell others, as DirectoryHolder::allows_attaching. Set it before Lock.
  bool allows_attaching = false;

  // From now on, files are read and appended to by system calls. On a dead disk, any access to a
  // mapping raises SIGBUS, so an engine that must outlive a disk cannot use mappings.
  virtual void AvoidMappings() {}

  // A form of `path` that stays valid if the working directory changes.
  virtual absl::StatusOr<std::string> Absolute(const std::string& path) = 0;
  virtual absl::StatusOr<std::unique_ptr<File>> Open(const std::string& path, OpenMode mode) = 0;
  // Sorted by name.
  virtual absl::StatusOr<std::vector<DirectoryEntry>> List(const std::string& directory) = 0;
  // OK if the directory already exists. Its parent must exist.
  virtual absl::Status CreateDirectory(const std::string& path) = 0;
  // A file or an empty directory. OK if it does not exist.
  virtual absl::Status Remove(const std::string& path) = 0;
  // Atomic, within one directory. Replaces `to`.
  virtual absl::Status Rename(const std::string& from, const std::string& to) = 0;
  // Gives the file `from` the second name `to`, which must not exist. Not every filesystem can.
  virtual absl::Status Link(const std::string& /*from*/, const std::string& /*to*/) {
    return absl::UnimplementedError("this disk has no hard links");
  }
  // Whether two absolute paths lead to one directory, as they can through a link or a bind mount.
  virtual bool IsSameDirectory(const std::string& a, const std::string& b) { return a == b; }
  // May wait.
  virtual absl::Status SyncDirectory(const std::string& path) = 0;
  // Fails with kDirectoryLocked if the directory is already locked. The death of a process releases
  // its locks.
  virtual absl::StatusOr<std::unique_ptr<DirectoryLock>> Lock(const std::string& directory) = 0;
  // The store that occupies `directory`, whose parent exists. A store that this creates is durable
  // on return. With kExisting, a missing one is kNotFound. May wait.
  virtual absl::StatusOr<std::unique_ptr<Store>> OpenStore(const std::string& directory,
                                                           OpenMode mode) = 0;
  // Like OpenStore, for an application's store, which may grow far larger than memory. The store is
  // locked before kReplace empties it.
  virtual absl::StatusOr<std::unique_ptr<Store>> OpenLargeStore(const std::string& directory,
                                                                OpenMode mode) {
    return OpenStore(directory, mode);
  }
  // HolderOf and OpenStoreToRead take no lock, and do not disturb a process that owns the
  // directory.
  virtual std::optional<DirectoryHolder> HolderOf(const std::string& /*directory*/) { return {}; }
  // The store as it was at one moment, whether or not it is open. It must not be written to.
  virtual absl::StatusOr<std::unique_ptr<Store>> OpenStoreToRead(const std::string& directory) {
    return OpenStore(directory, OpenMode::kExisting);
  }
  // Checks the parts of a store's files that a scan of all rows does not read, such as filters.
  virtual absl::Status CheckStoreFiles(const std::string& /*directory*/) {
    return absl::OkStatus();
  }
  // Joins the threads that the disk started to speed up its files. The files still work afterwards.
  virtual void StopThreads() {}
};

}  // namespace inlog::internal
