#include "env/rocksdb_store.h"

#include <fcntl.h>
#include <rocksdb/cache.h>
#include <rocksdb/db.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/table.h>
#include <rocksdb/version.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <mutex>
#include <shared_mutex>
#include <system_error>

#include "base/errors.h"
#include "base/ranked_mutex.h"
#include "env/posix_file.h"

namespace inlog::internal {
namespace {

class SilentLogger final : public rocksdb::Logger {
 public:
  using rocksdb::Logger::Logv;
  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
};

void TuneForManyKeys(rocksdb::Options& options, rocksdb::BlockBasedTableOptions& table) {
  options.write_buffer_size = size_t{8} << 20;
  options.allow_fallocate = false;  // Or an empty store would reserve as much on the disk.
  options.memtable_whole_key_filtering = true;
  options.memtable_prefix_bloom_size_ratio = 0.02;
  options.compression = rocksdb::kLZ4Compression;
  table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
  // Filters and indexes go through the cache in pieces, so that memory does not grow with the keys.
  table.block_cache = rocksdb::NewLRUCache(size_t{8} << 20, /*num_shard_bits=*/1);
  table.cache_index_and_filter_blocks = true;
  table.index_type = rocksdb::BlockBasedTableOptions::kTwoLevelIndexSearch;
  table.partition_filters = true;
}

rocksdb::Options StoreOptions(bool create, StoreSize size) {
  rocksdb::Options options;
  options.create_if_missing = create;
  // The default drops, without a word, everything after damage in the middle of the journal.
  options.wal_recovery_mode = rocksdb::WALRecoveryMode::kTolerateCorruptedTailRecords;
  options.info_log = std::make_shared<SilentLogger>();
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  options.max_file_opening_threads = 1;
  options.max_open_files = 64;
  // These two also set how much disk is reserved.
  options.write_buffer_size = size_t{1} << 20;
  options.manifest_preallocation_size = size_t{64} << 10;
  options.max_manifest_file_size = size_t{1} << 20;
  rocksdb::BlockBasedTableOptions table;
  table.format_version = 5;  // So that builds on old and new RocksDB read each other's files.
  if (size == StoreSize::kLarge) TuneForManyKeys(options, table);
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  return options;
}

// A file that holds some space, to be given up when others have filled the disk.
class Ballast {
 public:
  explicit Ballast(const std::string& directory)
      : directory_(directory), path_(directory + "/BALLAST") {}

  // Only once there is plenty, so that it is not taken back from the store that it was given to.
  void Restore() {
    struct statvfs disk{};
    if (held_ || statvfs(directory_.c_str(), &disk) != 0) return;
    const uint64_t bytes = std::min<uint64_t>(2 << 20, disk.f_blocks * disk.f_frsize / 16);
    if (disk.f_bavail * disk.f_frsize < 4 * bytes) return;
    const auto file = Descriptor::Open(path_, O_RDWR | O_CREAT);
    held_ = file.ok() && posix_fallocate((*file)->number(), 0, static_cast<off_t>(bytes)) == 0;
  }
  // False if there was none.
  bool Release() {
    held_ = false;
    return unlink(path_.c_str()) == 0;
  }

 private:
  const std::string directory_;
  const std::string path_;
  bool held_ = false;
};

class RocksDbStore final : public Store {
 public:
  RocksDbStore(std::string directory, StoreSize size, std::unique_ptr<DirectoryLock> lock)
      : directory_(std::move(directory)), size_(size), lock_(std::move(lock)) {}

  absl::Status Open(bool create) {
    absl::Status opened = OpenOnce(create);
    if (ReasonOf(opened) == Reason::kDiskFull && ballast_.Release()) opened = OpenOnce(create);
    if (opened.ok()) ballast_.Restore();
    return opened;
  }

  absl::Status OpenOnce(bool create) {
    db_.reset();
#if ROCKSDB_MAJOR >= 10
    const rocksdb::Status opened = rocksdb::DB::Open(StoreOptions(create, size_), directory_, &db_);
#else
    rocksdb::DB* db = nullptr;
    const rocksdb::Status opened = rocksdb::DB::Open(StoreOptions(create, size_), directory_, &db);
    db_.reset(db);
#endif
    return Convert("open", opened);
  }

  absl::Status OpenToRead() {
    rocksdb::Options options = StoreOptions(/*create=*/false, size_);
    options.max_open_files = -1;
#if ROCKSDB_MAJOR >= 10
    const rocksdb::Status opened = rocksdb::DB::OpenForReadOnly(options, directory_, &db_);
#else
    rocksdb::DB* db = nullptr;
    const rocksdb::Status opened = rocksdb::DB::OpenForReadOnly(options, directory_, &db);
    db_.reset(db);
#endif
    failure_ = Error(Reason::kReadOnly, "the store %s was opened to be read", directory_);
    return Convert("open", opened);
  }

  absl::StatusOr<std::optional<std::string>> Get(std::string_view key) override {
    const std::shared_lock lock(db_mutex_);
    return GetLocked(key);
  }

  absl::Status ScanRange(const KeyRange& range, const Visitor& visit) override {
    const std::shared_lock lock(db_mutex_);
    if (db_ == nullptr) return failure_;
    // Told the limit, RocksDB does not wade through deleted keys beyond it.
    const rocksdb::Slice limit = range.limit ? rocksdb::Slice(*range.limit) : rocksdb::Slice();
    rocksdb::ReadOptions options;
    if (range.limit) options.iterate_upper_bound = &limit;
    const std::unique_ptr<rocksdb::Iterator> at(db_->NewIterator(options));
    for (at->Seek(range.first); at->Valid(); at->Next()) {
      if (!visit(at->key().ToStringView(), at->value().ToStringView())) break;
    }
    return Convert("read", at->status());
  }

  absl::Status Write(std::span<const StoreWrite> writes) override {
    CheckNoLockHeld();
    const std::lock_guard writing(write_mutex_);
    absl::Status written = WriteOnce(writes);
    if (ReasonOf(written) == Reason::kDiskFull && ballast_.Release()) written = WriteOnce(writes);
    if (written.ok()) ballast_.Restore();
    return written;
  }

 private:
  absl::Status WriteOnce(std::span<const StoreWrite> writes) {
    if (IsShortage(failure_)) Resume();
    INLOG_RETURN_IF_ERROR(failure_);
    absl::Status written = WriteLocked(writes);
    if (written.ok()) return written;

    const std::lock_guard lock(db_mutex_);
    failure_ = written;
    if (IsShortage(written) && PlanUndo(writes).ok()) return written;
    failure_ = MakeError(Reason::kIoError, MessageOf(written));
    return WithMayBeWritten(failure_);
  }

  absl::StatusOr<std::optional<std::string>> GetLocked(std::string_view key) {
    if (db_ == nullptr) return failure_;
    std::string value;
    const rocksdb::Status found = db_->Get({}, key, &value);
    if (found.IsNotFound()) return std::nullopt;
    INLOG_RETURN_IF_ERROR(Convert("read", found));
    return value;
  }

  absl::Status WriteLocked(std::span<const StoreWrite> writes) {
    rocksdb::WriteBatch batch;
    for (const StoreWrite& write : writes) {
      INLOG_RETURN_IF_ERROR(Convert(
          "write", write.value ? batch.Put(write.key, *write.value) : batch.Delete(write.key)));
    }
    rocksdb::WriteOptions options;
    options.sync = true;
    options.memtable_insert_hint_per_batch = true;
    return Convert("write", db_->Write(options, &batch));
  }

  // The refused write may be whole in the journal, where reopening would find it.
  absl::Status PlanUndo(std::span<const StoreWrite> writes) {
    for (const StoreWrite& write : writes) {
      INLOG_ASSIGN_OR_RETURN(std::optional<std::string> before, GetLocked(write.key));
      undo_.push_back({write.key, std::move(before)});
    }
    return absl::OkStatus();
  }

  // RocksDB refuses writes after a full disk, and looks for space again only every few seconds.
  void Resume() {
    const std::lock_guard lock(db_mutex_);
    failure_ = Open(/*create=*/false);
    if (failure_.ok()) failure_ = WriteLocked(undo_);
    if (failure_.ok()) undo_.clear();
  }

  absl::Status Convert(std::string_view action, const rocksdb::Status& status) const {
    if (status.ok()) return absl::OkStatus();
    Reason reason = Reason::kIoError;
    if (status.IsNoSpace()) reason = Reason::kDiskFull;
    // RocksDB keeps only the words of an errno.
    if (status.ToString().ends_with(std::generic_category().message(EMFILE)))
      reason = Reason::kOutOfResources;
    if (status.IsCorruption()) reason = Reason::kCorruption;
    return Error(reason, "cannot %s the store %s: %s", action, directory_, status.ToString());
  }

  const std::string directory_;
  const StoreSize size_;
  const std::unique_ptr<DirectoryLock> lock_;
  Ballast ballast_{directory_};
  std::mutex write_mutex_;
  std::vector<StoreWrite> undo_;
  // Changing these takes both mutexes.
  std::shared_mutex db_mutex_;
  std::unique_ptr<rocksdb::DB> db_;
  absl::Status failure_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Store>> OpenRocksDbStore(const std::string& directory, bool create,
                                                        StoreSize size,
                                                        std::unique_ptr<DirectoryLock> lock) {
  auto store = std::make_unique<RocksDbStore>(directory, size, std::move(lock));
  INLOG_RETURN_IF_ERROR(store->Open(create));
  return store;
}

absl::StatusOr<std::unique_ptr<Store>> OpenRocksDbStoreToRead(const std::string& directory) {
  auto store = std::make_unique<RocksDbStore>(directory, StoreSize::kSmall, nullptr);
  INLOG_RETURN_IF_ERROR(store->OpenToRead());
  return store;
}

}  // namespace inlog::internal
