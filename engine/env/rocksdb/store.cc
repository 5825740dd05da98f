#include "env/rocksdb/store.h"

#include <algorithm>
#include <mutex>
#include <shared_mutex>

#include "base/check.h"
#include "base/errors.h"
#include "base/handle.h"
#include "base/ranked_mutex.h"
#include "env/files.h"
#include "env/rocksdb/database.h"

namespace inlog::internal {
namespace {

// While this file exists, the store is being emptied and its other files must be ignored.
constexpr std::string_view kDiscardedFileName = "DISCARDED";

bool IsBeingDiscarded(Disk& disk, const std::string& directory) {
  return disk.Open(JoinPath(directory, kDiscardedFileName), OpenMode::kExisting).ok();
}

absl::Status Discard(Disk& disk, const std::string& directory) {
  INLOG_ASSIGN_OR_RETURN(const std::vector<DirectoryEntry> entries, disk.List(directory));
  if (entries.empty()) return absl::OkStatus();
  const std::string marker = JoinPath(directory, kDiscardedFileName);
  INLOG_RETURN_IF_ERROR(disk.Open(marker, OpenMode::kCreateIfMissing).status());
  INLOG_RETURN_IF_ERROR(disk.SyncDirectory(directory));
  for (const DirectoryEntry& entry : entries) {
    if (!entry.is_directory && entry.name != kDiscardedFileName)
      INLOG_RETURN_IF_ERROR(disk.Remove(JoinPath(directory, entry.name)));
  }
  INLOG_RETURN_IF_ERROR(disk.SyncDirectory(directory));
  INLOG_RETURN_IF_ERROR(disk.Remove(marker));
  return disk.SyncDirectory(directory);
}

absl::Status NoStore(const std::string& directory) {
  return Error(Reason::kNotFound, "there is no store in %s", directory);
}

// A file that holds some space, to be given up when others have filled the disk.
class Ballast {
 public:
  explicit Ballast(const RocksDbStoreOptions& store)
      : disk_(*store.disk),
        path_(JoinPath(store.directory, "BALLAST")),
        bytes_(store.ballast_bytes) {}

  // Reserve always leaves some of the disk free, so this does not take back the space that the
  // store has just been given.
  void Restore() {
    if (held_ || bytes_ == 0) return;
    const absl::StatusOr<std::unique_ptr<File>> file =
        disk_.Open(path_, OpenMode::kCreateIfMissing);
    if (!file.ok()) return;
    held_ = (*file)->Size().value_or(0) >= bytes_ || (*file)->Reserve(0, bytes_).ok();
    (held_ ? (*file)->Truncate(bytes_) : disk_.Remove(path_)).IgnoreError();
  }

  // False if there was none.
  bool Release() {
    held_ = false;
    return disk_.Open(path_, OpenMode::kExisting).ok() && disk_.Remove(path_).ok();
  }

 private:
  Disk& disk_;
  const std::string path_;
  const uint64_t bytes_;
  bool held_ = false;
};

class RocksDbStore : public Store {
 public:
  static constexpr const char* kDestroyedInUse = "a store was destroyed by its own visitor";

  RocksDbStore(RocksDbStoreOptions options, std::unique_ptr<DirectoryLock> lock)
      : options_(std::move(options)), lock_(std::move(lock)) {}

  absl::Status Open(bool may_create) {
    absl::Status opened = OpenOnce(may_create);
    if (ReasonOf(opened) == Reason::kDiskFull && ballast_.Release()) opened = OpenOnce(may_create);
    if (opened.ok()) ballast_.Restore();
    return opened;
  }

  absl::Status OpenToRead() {
    if (IsBeingDiscarded(*options_.disk, options_.directory)) return NoStore(options_.directory);
    INLOG_ASSIGN_OR_RETURN(const RocksDbLogs logs, CheckLogs(/*may_create=*/false));
    INLOG_ASSIGN_OR_RETURN(database_, RocksDbDatabase::OpenToRead(options_, logs));
    failure_ = Error(Reason::kReadOnly, "the store %s was opened to be read", options_.directory);
    return absl::OkStatus();
  }

  absl::Status CheckTables() { return database_->CheckTables(); }

  absl::Status LossAtOpen() const override {
    INLOG_RETURN_IF_ERROR(CheckCaller());
    const std::shared_lock lock(database_mutex_);
    return loss_;
  }

  absl::StatusOr<std::optional<std::string>> Get(std::string_view key) override {
    INLOG_RETURN_IF_ERROR(creator_.Check());
    // A visitor's thread holds the lock already.
    if (CallFrame::Includes(this)) return database_->Get(key);
    const std::shared_lock lock(database_mutex_);
    return database_ == nullptr ? failure_ : database_->Get(key);
  }

  absl::Status ScanRange(const KeyRange& range, const Visitor& visit) override {
    INLOG_RETURN_IF_ERROR(creator_.Check());
    if (CallFrame::Includes(this)) return database_->ScanRange(range, visit);
    const std::shared_lock lock(database_mutex_);
    const CallFrame frame(this);
    return database_ == nullptr ? failure_ : database_->ScanRange(range, visit);
  }

  absl::Status Write(std::span<const StoreWrite> writes) override {
    CheckNoLockHeld();
    INLOG_RETURN_IF_ERROR(CheckCaller());
    const ScopedLock writing(write_mutex_);
    try {
      absl::Status written = WriteOnce(writes);
      if (ReasonOf(written) == Reason::kDiskFull && ballast_.Release()) written = WriteOnce(writes);
      if (written.ok()) ballast_.Restore();
      return written;
    } catch (const std::bad_alloc&) {
      const ScopedLock lock(database_mutex_);
      return failure_ = interrupted_;
    }
  }

 private:
  absl::Status CheckCaller() const {
    if (!CallFrame::Includes(this)) return creator_.Check();
    return Error(Reason::kMisuse, "a visitor cannot write to the store that it visits");
  }

  absl::StatusOr<RocksDbLogs> CheckLogs(bool may_create) {
    INLOG_ASSIGN_OR_RETURN(RocksDbLogs logs, CheckRocksDbLogs(*options_.disk, options_.directory));
    if (!logs.exists && !may_create) return NoStore(options_.directory);
    INLOG_RETURN_IF_ERROR(logs.manifest_damage);
    if (!logs.lacks_only_last_write) INLOG_RETURN_IF_ERROR(logs.log_damage);
    loss_.Update(logs.log_damage);
    return logs;
  }

  absl::Status OpenOnce(bool may_create) {
    database_.reset();
    INLOG_ASSIGN_OR_RETURN(const RocksDbLogs logs, CheckLogs(may_create));
    INLOG_ASSIGN_OR_RETURN(database_, RocksDbDatabase::Open(options_, logs));
    return absl::OkStatus();
  }

  absl::Status WriteOnce(std::span<const StoreWrite> writes) INLOG_REQUIRES(write_mutex_) {
    if (IsShortage(failure_)) Resume();
    INLOG_RETURN_IF_ERROR(failure_);
    INLOG_CHECK(database_ != nullptr && undo_.empty());
    absl::Status written = database_->Write(writes);
    if (written.ok()) return written;
    const ScopedLock lock(database_mutex_);
    failure_ = written;
    if (IsShortage(written) && PlanUndo(writes).ok()) return written;
    failure_ = MakeError(Reason::kIoError, MessageOf(written));
    return WithMayBeWritten(failure_);
  }

  // The refused write may be complete in RocksDB's log, and reopening would apply it. So prepare
  // writes that undo it.
  absl::Status PlanUndo(std::span<const StoreWrite> writes) INLOG_REQUIRES(write_mutex_) {
    for (const StoreWrite& write : writes) {
      INLOG_ASSIGN_OR_RETURN(std::optional<std::string> before, database_->Get(write.key));
      undo_.push_back({write.key, std::move(before)});
    }
    return absl::OkStatus();
  }

  // RocksDB refuses writes after a full disk, until it is opened again.
  void Resume() INLOG_REQUIRES(write_mutex_) {
    const ScopedLock lock(database_mutex_);
    failure_ = Open(/*may_create=*/false);
    if (failure_.ok()) failure_ = database_->Write(undo_);
    if (failure_.ok()) undo_.clear();
  }

  const CreatingProcess creator_;
  // Made in advance. It is not kOutOfResources, which would promise that nothing was applied.
  const absl::Status interrupted_ = WithMayBeWritten(
      Error(Reason::kIoError, "memory ran out during a write to a store; open the store again"));
  const RocksDbStoreOptions options_;
  const std::unique_ptr<DirectoryLock> lock_;
  Ballast ballast_{options_};

  std::mutex write_mutex_;
  std::vector<StoreWrite> undo_ INLOG_GUARDED_BY(write_mutex_);

  // Changing these takes both mutexes, and reading them takes either. The analysis of locks
  // cannot express that.
  mutable std::shared_mutex database_mutex_;
  std::unique_ptr<RocksDbDatabase> database_;
  absl::Status failure_;
  absl::Status loss_;
};

std::vector<std::string> FileNames(Disk& disk, const std::string& directory) {
  std::vector<std::string> names;
  for (DirectoryEntry& entry : disk.List(directory).value_or(std::vector<DirectoryEntry>()))
    names.push_back(std::move(entry.name));
  return names;
}

absl::Status ChangesTooFast(const RocksDbStoreOptions& options) {
  return Error(Reason::kTimedOut, "the store %s changes too fast to be read", options.directory);
}

absl::StatusOr<std::unique_ptr<RocksDbStore>> OpenToRead(const RocksDbStoreOptions& options) {
  // If a writer switches to new files meanwhile, the reader can miss some of them, and must try
  // again.
  for (int tries = 0; tries < 100; ++tries) {
    const std::vector<std::string> before = FileNames(*options.disk, options.directory);
    auto store = std::make_unique<RocksDbStore>(options, nullptr);
    const absl::Status opened = store->OpenToRead();
    if (FileNames(*options.disk, options.directory) != before) continue;
    INLOG_RETURN_IF_ERROR(opened);
    return store;
  }
  return ChangesTooFast(options);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Store>> OpenRocksDbStore(RocksDbStoreOptions options,
                                                        OpenMode mode) {
  Disk& disk = *options.disk;
  const bool may_create = mode != OpenMode::kExisting;
  if (may_create) INLOG_RETURN_IF_ERROR(CreateDirectoriesDurably(disk, options.directory));
  INLOG_ASSIGN_OR_RETURN(std::unique_ptr<DirectoryLock> lock, disk.Lock(options.directory));
  if (mode == OpenMode::kReplace || IsBeingDiscarded(disk, options.directory))
    INLOG_RETURN_IF_ERROR(Discard(disk, options.directory));
  auto store = MakeHandle<RocksDbStore>(std::move(options), std::move(lock));
  INLOG_RETURN_IF_ERROR(store->Open(may_create));
  return store;
}

absl::StatusOr<std::unique_ptr<Store>> OpenRocksDbStoreToRead(const RocksDbStoreOptions& options) {
  return OpenToRead(options);
}

absl::Status CheckRocksDbStoreFiles(const RocksDbStoreOptions& options) {
  const std::vector<std::string> before = FileNames(*options.disk, options.directory);
  INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<RocksDbStore> store, OpenToRead(options));
  const absl::Status checked = store->CheckTables();
  // The check opens each table again, and a writer may have replaced the table since.
  const bool changed = FileNames(*options.disk, options.directory) != before;
  return !checked.ok() && changed ? ChangesTooFast(options) : checked;
}

}  // namespace inlog::internal
