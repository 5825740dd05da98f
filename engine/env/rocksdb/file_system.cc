#include "env/rocksdb/file_system.h"

#include <rocksdb/file_system.h>

#include <algorithm>
#include <mutex>

#include "base/errors.h"
#include "base/lock.h"
#include "base/process.h"
#include "env/files.h"
#include "env/rocksdb/process_state.h"

namespace inlog::internal {
namespace {

using rocksdb::FileOptions;
using rocksdb::IODebugContext;
using rocksdb::IOOptions;
using rocksdb::IOStatus;

// RocksDB keeps only the text of an error, and sometimes wraps it in another kind of error. So the
// reason is put into the text.
std::string TagOf(Reason reason) { return Formatted("(%s)", ReasonName(reason)); }

IOStatus ToRocksDb(const absl::Status& status) {
  if (status.ok()) return IOStatus::OK();
  const Reason reason = ReasonOf(status);
  const std::string message = Formatted("%s %s", status.message(), TagOf(reason));
  if (reason == Reason::kNotFound) return IOStatus::PathNotFound(message);
  return reason == Reason::kDiskFull ? IOStatus::NoSpace(message) : IOStatus::IOError(message);
}

std::string NameOf(const std::string& path) { return path.substr(path.rfind('/') + 1); }

IOStatus ReadInto(File& file, uint64_t position, std::span<char> into, rocksdb::Slice* result) {
  const absl::StatusOr<size_t> read = file.Read(position, into);
  *result = {into.data(), read.value_or(0)};
  return ToRocksDb(read.status());
}

// Tells SyncedLengths of each log's syncs, once the log's entry in the directory is synced too.
// Safe to call from any thread.
class SyncTracker {
 public:
  SyncTracker(std::optional<SyncedLengths> lengths, AbandonedFlag abandoned)
      : abandoned_(std::move(abandoned)), lengths_(std::move(lengths)) {}

  // Call this before changing any file. After a database was abandoned, another may have its files.
  absl::Status CheckMayWrite() const { return *abandoned_ ? OutOfMemory() : absl::OkStatus(); }

  void OnCreated(const std::string& name) {
    const ScopedLock lock(mutex_);
    if (Tracks(name)) new_files_[name] = 0;
  }

  absl::Status OnSynced(const std::string& name, uint64_t bytes) {
    INLOG_RETURN_IF_ERROR(CheckMayWrite());
    const ScopedLock lock(mutex_);
    if (!Tracks(name)) return absl::OkStatus();
    const auto is_new = new_files_.find(name);
    if (is_new == new_files_.end()) return lengths_->Note(name, bytes);
    is_new->second = bytes;
    return absl::OkStatus();
  }

  absl::Status SyncDirectory(Disk& disk, const std::string& path) {
    INLOG_RETURN_IF_ERROR(CheckMayWrite());
    ScopedLock lock(mutex_);
    const std::map<std::string, uint64_t> covered = new_files_;
    lock.unlock();
    INLOG_RETURN_IF_ERROR(disk.SyncDirectory(path));
    lock.lock();
    for (const auto& [name, earlier_bytes] : covered) {
      if (const auto file = new_files_.extract(name))
        INLOG_RETURN_IF_ERROR(lengths_->Note(name, file.mapped()));
    }
    return absl::OkStatus();
  }

  absl::Status BeforeRemoving(const std::string& name) {
    INLOG_RETURN_IF_ERROR(CheckMayWrite());
    const ScopedLock lock(mutex_);
    if (!Tracks(name)) return absl::OkStatus();
    new_files_.erase(name);
    return lengths_->Forget(name);
  }

 private:
  bool Tracks(const std::string& name) const INLOG_REQUIRES(mutex_) {
    return lengths_ && IsRocksDbLog(name);
  }

  const AbandonedFlag abandoned_;
  std::mutex mutex_;
  std::optional<SyncedLengths> lengths_ INLOG_GUARDED_BY(mutex_);
  // The logs that a power cut could still take out of the directory, and their synced bytes.
  std::map<std::string, uint64_t> new_files_ INLOG_GUARDED_BY(mutex_);
};

class SequentialFile final : public rocksdb::FSSequentialFile {
 public:
  // It appears to end at `end`.
  SequentialFile(std::unique_ptr<File> file, uint64_t end) : file_(std::move(file)), end_(end) {}

  IOStatus Read(size_t size, const IOOptions& /*options*/, rocksdb::Slice* result, char* scratch,
                IODebugContext* /*debug*/) override {
    const uint64_t left = end_ - std::min(end_, position_);
    IOStatus read = ReadInto(*file_, position_, {scratch, std::min<uint64_t>(size, left)}, result);
    position_ += result->size();
    return read;
  }
  IOStatus Skip(uint64_t size) override {
    position_ += size;
    return IOStatus::OK();
  }

 private:
  const std::unique_ptr<File> file_;
  const uint64_t end_;
  uint64_t position_ = 0;
};

class RandomAccessFile final : public rocksdb::FSRandomAccessFile {
 public:
  explicit RandomAccessFile(std::unique_ptr<File> file) : file_(std::move(file)) {}

  IOStatus Read(uint64_t position, size_t size, const IOOptions& /*options*/,
                rocksdb::Slice* result, char* scratch, IODebugContext* /*debug*/) const override {
    return ReadInto(*file_, position, {scratch, size}, result);
  }

 private:
  const std::unique_ptr<File> file_;
};

class WritableFile final : public rocksdb::FSWritableFile {
 public:
  WritableFile(std::unique_ptr<File> file, std::string name, SyncTracker& tracker)
      : file_(std::move(file)), name_(std::move(name)), tracker_(tracker) {}

  using FSWritableFile::Append;
  IOStatus Append(const rocksdb::Slice& bytes, const IOOptions& /*options*/,
                  IODebugContext* /*debug*/) override {
    UsingRocksDb::SleepIfExiting();
    absl::Status written = tracker_.CheckMayWrite();
    if (written.ok()) written = file_->Write(size_, bytes.ToStringView());
    if (written.ok()) size_ += bytes.size();
    return ToRocksDb(written);
  }
  IOStatus Flush(const IOOptions& /*options*/, IODebugContext* /*debug*/) override {
    return IOStatus::OK();
  }
  IOStatus Sync(const IOOptions& /*options*/, IODebugContext* /*debug*/) override {
    const uint64_t covered = size_;
    const absl::Status synced = file_->Sync();
    return ToRocksDb(synced.ok() ? tracker_.OnSynced(name_, covered) : synced);
  }
  IOStatus Close(const IOOptions& /*options*/, IODebugContext* /*debug*/) override {
    file_->Close();
    return IOStatus::OK();
  }
  uint64_t GetFileSize(const IOOptions& /*options*/, IODebugContext* /*debug*/) override {
    return size_;
  }

 private:
  const std::unique_ptr<File> file_;
  const std::string name_;
  SyncTracker& tracker_;
  std::atomic<uint64_t> size_{0};
};

class StoreDirectory final : public rocksdb::FSDirectory {
 public:
  StoreDirectory(Disk& disk, std::string path, SyncTracker& tracker)
      : disk_(disk), path_(std::move(path)), tracker_(tracker) {}

  IOStatus Fsync(const IOOptions& /*options*/, IODebugContext* /*debug*/) override {
    return ToRocksDb(tracker_.SyncDirectory(disk_, path_));
  }
  IOStatus Close(const IOOptions& /*options*/, IODebugContext* /*debug*/) override {
    return IOStatus::OK();
  }

 private:
  Disk& disk_;
  const std::string path_;
  SyncTracker& tracker_;
};

class DiskFileSystem final : public rocksdb::FileSystem {
 public:
  DiskFileSystem(std::shared_ptr<Disk> disk, const RocksDbLogs& logs,
                 std::optional<SyncedLengths> lengths, AbandonedFlag abandoned)
      : disk_(std::move(disk)),
        sound_bytes_(logs.sound_bytes),
        tracker_(std::move(lengths), std::move(abandoned)) {}

  const char* Name() const override { return "inlog"; }

  IOStatus NewSequentialFile(const std::string& path, const FileOptions& /*options*/,
                             std::unique_ptr<rocksdb::FSSequentialFile>* result,
                             IODebugContext* /*debug*/) override {
    absl::StatusOr<std::unique_ptr<File>> file = disk_->Open(path, OpenMode::kExisting);
    if (!file.ok()) return ToRocksDb(file.status());
    *result = std::make_unique<SequentialFile>(*std::move(file), EndOf(path));
    return IOStatus::OK();
  }

  IOStatus NewRandomAccessFile(const std::string& path, const FileOptions& /*options*/,
                               std::unique_ptr<rocksdb::FSRandomAccessFile>* result,
                               IODebugContext* /*debug*/) override {
    absl::StatusOr<std::unique_ptr<File>> file = disk_->Open(path, OpenMode::kExisting);
    if (!file.ok()) return ToRocksDb(file.status());
    *result = std::make_unique<RandomAccessFile>(*std::move(file));
    return IOStatus::OK();
  }

  IOStatus NewWritableFile(const std::string& path, const FileOptions& /*options*/,
                           std::unique_ptr<rocksdb::FSWritableFile>* result,
                           IODebugContext* /*debug*/) override {
    if (const absl::Status allowed = tracker_.CheckMayWrite(); !allowed.ok())
      return ToRocksDb(allowed);
    // After a crash RocksDB can use a name again, and the old file's length must not outlive it.
    const std::string name = NameOf(path);
    if (IsRocksDbLog(name) && disk_->Open(path, OpenMode::kExisting).ok()) {
      if (const absl::Status forgotten = tracker_.BeforeRemoving(name); !forgotten.ok())
        return ToRocksDb(forgotten);
    }
    absl::StatusOr<std::unique_ptr<File>> file = disk_->Open(path, OpenMode::kReplace);
    if (!file.ok()) return ToRocksDb(file.status());
    tracker_.OnCreated(name);
    const ScopedLock lock(mutex_);
    sound_bytes_.erase(name);
    *result = std::make_unique<WritableFile>(*std::move(file), name, tracker_);
    return IOStatus::OK();
  }

  IOStatus NewDirectory(const std::string& path, const IOOptions& /*options*/,
                        std::unique_ptr<rocksdb::FSDirectory>* result,
                        IODebugContext* /*debug*/) override {
    *result = std::make_unique<StoreDirectory>(*disk_, path, tracker_);
    return IOStatus::OK();
  }

  IOStatus FileExists(const std::string& path, const IOOptions& /*options*/,
                      IODebugContext* /*debug*/) override {
    const absl::Status opened = disk_->Open(path, OpenMode::kExisting).status();
    if (ReasonOf(opened) == Reason::kNotFound) return IOStatus::NotFound();
    return opened.ok() || disk_->List(path).ok() ? IOStatus::OK() : ToRocksDb(opened);
  }

  IOStatus GetChildren(const std::string& path, const IOOptions& /*options*/,
                       std::vector<std::string>* result, IODebugContext* /*debug*/) override {
    result->clear();
    const absl::StatusOr<std::vector<DirectoryEntry>> entries = disk_->List(path);
    if (ReasonOf(entries.status()) == Reason::kNotFound) return IOStatus::NotFound();
    if (!entries.ok()) return ToRocksDb(entries.status());
    for (const DirectoryEntry& entry : *entries) result->push_back(entry.name);
    return IOStatus::OK();
  }

  IOStatus GetFileSize(const std::string& path, const IOOptions& /*options*/, uint64_t* size,
                       IODebugContext* /*debug*/) override {
    const absl::StatusOr<std::unique_ptr<File>> file = disk_->Open(path, OpenMode::kExisting);
    const absl::StatusOr<uint64_t> found = file.ok() ? (*file)->Size() : file.status();
    *size = found.value_or(0);
    return ToRocksDb(found.status());
  }

  IOStatus GetFileModificationTime(const std::string& path, const IOOptions& /*options*/,
                                   uint64_t* seconds, IODebugContext* /*debug*/) override {
    const absl::StatusOr<std::unique_ptr<File>> file = disk_->Open(path, OpenMode::kExisting);
    if (file.ok()) *seconds = static_cast<uint64_t>((*file)->ModifiedMs().value_or(0) / 1000);
    return ToRocksDb(file.status());
  }

  IOStatus IsDirectory(const std::string& path, const IOOptions& /*options*/, bool* is_directory,
                       IODebugContext* /*debug*/) override {
    *is_directory = disk_->List(path).ok();
    return IOStatus::OK();
  }

  IOStatus DeleteFile(const std::string& path, const IOOptions& /*options*/,
                      IODebugContext* /*debug*/) override {
    const absl::Status forgotten = tracker_.BeforeRemoving(NameOf(path));
    return ToRocksDb(forgotten.ok() ? disk_->Remove(path) : forgotten);
  }
  IOStatus RenameFile(const std::string& from, const std::string& to, const IOOptions& /*options*/,
                      IODebugContext* /*debug*/) override {
    // RocksDB does not sync the entry of a new MANIFEST first, so a power cut could keep a CURRENT
    // that names a missing file.
    const absl::Status synced = NameOf(to) == "CURRENT"
                                    ? tracker_.SyncDirectory(*disk_, ParentOf(to))
                                    : tracker_.CheckMayWrite();
    return ToRocksDb(synced.ok() ? disk_->Rename(from, to) : synced);
  }
  IOStatus CreateDir(const std::string& path, const IOOptions& /*options*/,
                     IODebugContext* /*debug*/) override {
    return ToRocksDb(disk_->CreateDirectory(path));
  }
  IOStatus CreateDirIfMissing(const std::string& path, const IOOptions& options,
                              IODebugContext* debug) override {
    return CreateDir(path, options, debug);
  }
  IOStatus DeleteDir(const std::string& path, const IOOptions& /*options*/,
                     IODebugContext* /*debug*/) override {
    return ToRocksDb(disk_->Remove(path));
  }
  IOStatus GetAbsolutePath(const std::string& path, const IOOptions& /*options*/,
                           std::string* absolute, IODebugContext* /*debug*/) override {
    const absl::StatusOr<std::string> resolved = disk_->Absolute(path);
    *absolute = resolved.value_or("");
    return ToRocksDb(resolved.status());
  }
  IOStatus GetTestDirectory(const IOOptions& /*options*/, std::string* /*path*/,
                            IODebugContext* /*debug*/) override {
    return IOStatus::NotSupported();
  }

  // The store holds the lock on its whole directory.
  IOStatus LockFile(const std::string& /*path*/, const IOOptions& /*options*/,
                    rocksdb::FileLock** lock, IODebugContext* /*debug*/) override {
    *lock = &no_lock_;
    return IOStatus::OK();
  }
  IOStatus UnlockFile(rocksdb::FileLock* /*lock*/, const IOOptions& /*options*/,
                      IODebugContext* /*debug*/) override {
    return IOStatus::OK();
  }

 private:
  uint64_t EndOf(const std::string& path) {
    const ScopedLock lock(mutex_);
    const auto found = sound_bytes_.find(NameOf(path));
    return found == sound_bytes_.end() ? UINT64_MAX : found->second;
  }

  const std::shared_ptr<Disk> disk_;
  std::mutex mutex_;
  std::map<std::string, uint64_t, std::less<>> sound_bytes_ INLOG_GUARDED_BY(mutex_);
  SyncTracker tracker_;
  rocksdb::FileLock no_lock_;
};

}  // namespace

std::unique_ptr<rocksdb::Env> NewRocksDbEnv(std::shared_ptr<Disk> disk, const RocksDbLogs& logs,
                                            std::optional<SyncedLengths> lengths,
                                            AbandonedFlag abandoned) {
  return rocksdb::NewCompositeEnv(std::make_shared<DiskFileSystem>(
      std::move(disk), logs, std::move(lengths), std::move(abandoned)));
}

Reason ReasonOfRocksDb(const rocksdb::Status& status) {
  using enum Reason;
  const std::string words = status.ToString();
  for (const Reason reason : {kDiskFull, kOutOfResources, kReadOnly, kIoError, kClosed, kKilled}) {
    if (words.find(TagOf(reason)) != std::string::npos) return reason;
  }
  // RocksDB refuses a write in its own words after an earlier one has failed.
  if (status.IsNoSpace()) return kDiskFull;
  return status.IsIOError() && !status.IsPathNotFound() ? kIoError : kCorruption;
}

}  // namespace inlog::internal
