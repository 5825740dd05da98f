#include "env/rocksdb/database.h"

#include <rocksdb/cache.h>
#include <rocksdb/file_checksum.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/slice_transform.h>
#include <rocksdb/sst_file_reader.h>
#include <rocksdb/table.h>
#include <rocksdb/version.h>

#include <exception>
#include <system_error>

#include "absl/strings/str_replace.h"
#include "base/errors.h"
#include "env/posix/process.h"
#include "env/rocksdb/file_system.h"
#include "env/rocksdb/process_state.h"

namespace inlog::internal {
namespace {

class SilentLogger final : public rocksdb::Logger {
 public:
  using rocksdb::Logger::Logv;
  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
};

void TuneForManyKeys(rocksdb::Options& options, rocksdb::BlockBasedTableOptions& table) {
  // A large write then finds an empty buffer, where sorted rows need no search.
  options.write_buffer_size *= 2;
  options.memtable_whole_key_filtering = true;
  options.memtable_prefix_bloom_size_ratio = 0.02;
  // Each search for a key's place then begins at the last one, which suits sorted writes.
  options.memtable_insert_with_hint_prefix_extractor.reset(rocksdb::NewCappedPrefixTransform(0));
  // With scattered keys, levels would rewrite all rows for every few write buffers.
  options.compaction_style = rocksdb::kCompactionStyleUniversal;
  options.level0_file_num_compaction_trigger = 10;
  options.compression = rocksdb::kLZ4Compression;
  table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
  // Filters and indexes go through the cache in pieces, so that memory does not grow with the keys.
  table.block_cache = rocksdb::NewLRUCache(size_t{8} << 20, /*num_shard_bits=*/1);
  table.cache_index_and_filter_blocks = true;
  table.index_type = rocksdb::BlockBasedTableOptions::kTwoLevelIndexSearch;
  table.partition_filters = true;
}

rocksdb::Options OptionsFor(const RocksDbStoreOptions& store, rocksdb::Env& env) {
  rocksdb::Options options;
  options.env = &env;
  // RocksDB sees only records that are sound, so any other that it meets is an error.
  options.wal_recovery_mode = rocksdb::WALRecoveryMode::kTolerateCorruptedTailRecords;
  options.info_log = std::make_shared<SilentLogger>();
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  options.max_file_opening_threads = 1;
  options.max_open_files = 64;
  // In the default of 64 shards each would hold one table, and tables would be opened over and
  // over.
  options.table_cache_numshardbits = 0;
  options.file_checksum_gen_factory = rocksdb::GetFileChecksumGenCrc32cFactory();
  options.write_buffer_size = store.buffer_bytes;
  options.max_manifest_file_size = store.buffer_bytes / 2;
  rocksdb::BlockBasedTableOptions table;
  table.format_version = 5;  // So that builds on old and new RocksDB read each other's files.
  if (store.size == StoreSize::kLarge) TuneForManyKeys(options, table);
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  return options;
}

absl::StatusOr<SyncedLengths> OpenSyncedLengths(const RocksDbStoreOptions& store,
                                                const RocksDbLogs& logs) {
  if (!logs.synced || !logs.exists) return SyncedLengths::Create(*store.disk, store.directory, {});
  if (logs.log_damage.ok())
    return SyncedLengths::Resume(*store.disk, store.directory, *logs.synced);
  // RocksDB may keep the damaged log. If the loss were found again, it would hide all later writes.
  SyncedLengths::Files files = *logs.synced;
  for (const auto& [name, sound_bytes] : logs.sound_bytes) {
    if (files.contains(name) && files[name].bytes > sound_bytes)
      files[name] = {sound_bytes, sound_bytes};
  }
  return SyncedLengths::Create(*store.disk, store.directory, std::move(files));
}

// Visits the rows before the first damaged block of a table, and those after the last.
rocksdb::Status ScanAroundDamage(const rocksdb::Options& options, const std::string& path,
                                 const Store::Visitor& visit) {
  rocksdb::SstFileReader table(options);
  if (rocksdb::Status opened = table.Open(path); !opened.ok()) return opened;
  const auto take = [&](const rocksdb::Iterator& at) {
    return at.Valid() && visit(at.key().ToStringView(), at.value().ToStringView());
  };
  std::unique_ptr<rocksdb::Iterator> at(table.NewIterator({}));
  for (at->SeekToFirst(); take(*at);) at->Next();
  if (at->status().ok()) return at->status();
  at.reset(table.NewIterator({}));
  for (at->SeekToLast(); take(*at);) at->Prev();
  return at->status();
}

// `open` takes whichever kind of pointer this version of RocksDB fills in.
template <typename Open>
rocksdb::Status OpenInto(std::unique_ptr<rocksdb::DB>& db, Open open) {
#if ROCKSDB_MAJOR >= 10
  return open(&db);
#else
  rocksdb::DB* opened = nullptr;
  rocksdb::Status status = open(&opened);
  db.reset(opened);
  return status;
#endif
}

// While RocksDB opens or closes a database, it allocates in destructors, where a failure ends the
// process. This throws std::bad_alloc beforehand, unless there is ample memory for that work.
void CheckSpareMemory() { ::operator delete(::operator new(size_t{1} << 20)); }

}  // namespace

absl::StatusOr<std::unique_ptr<RocksDbDatabase>> RocksDbDatabase::Start(
    const RocksDbStoreOptions& store, const RocksDbLogs& logs, std::optional<SyncedLengths> lengths,
    std::string_view action,
    absl::FunctionRef<rocksdb::Status(rocksdb::Options&, std::unique_ptr<rocksdb::DB>&)> open) {
  std::unique_ptr<RocksDbDatabase> database(new RocksDbDatabase(store.directory));
  Instance& instance = *database->instance_;
  const bool writes = lengths.has_value();
  instance.env = NewRocksDbEnv(store.disk, logs, std::move(lengths), database->abandoned_);
  if (writes) {
    INLOG_ASSIGN_OR_RETURN(instance.env,
                           WithBackgroundThreads(std::move(instance.env), database->abandoned_));
  }
  INLOG_RETURN_IF_ERROR(database->Call(action, [&] {
    CheckSpareMemory();
    const OpeningOrClosingRocksDb opening;
    const SignalsBlocked blocked;  // Opening may start RocksDB's timer thread.
    rocksdb::Options options = OptionsFor(store, *instance.env);
    return open(options, instance.db);
  }));
  return database;
}

absl::StatusOr<std::unique_ptr<RocksDbDatabase>> RocksDbDatabase::Open(
    const RocksDbStoreOptions& store, const RocksDbLogs& logs) {
  INLOG_ASSIGN_OR_RETURN(SyncedLengths lengths, OpenSyncedLengths(store, logs));
  return Start(store, logs, std::move(lengths), "open", [&](rocksdb::Options& options, auto& db) {
    options.create_if_missing = !logs.exists;
    return OpenInto(db,
                    [&](auto* into) { return rocksdb::DB::Open(options, store.directory, into); });
  });
}

absl::StatusOr<std::unique_ptr<RocksDbDatabase>> RocksDbDatabase::OpenToRead(
    const RocksDbStoreOptions& store, const RocksDbLogs& logs) {
  return Start(store, logs, std::nullopt, "open", [&](rocksdb::Options& options, auto& db) {
    options.max_open_files = -1;
    return OpenInto(db, [&](auto* into) {
      return rocksdb::DB::OpenForReadOnly(options, store.directory, into);
    });
  });
}

absl::Status RocksDbDatabase::Rebuild(const RocksDbStoreOptions& store, const RocksDbLogs& logs) {
  const auto repair = [&](rocksdb::Options& options, auto& /*db*/) {
    return rocksdb::RepairDB(store.directory, options);
  };
  return Start(store, logs, std::nullopt, "rebuild", repair).status();
}

RocksDbDatabase::~RocksDbDatabase() {
  if (instance_->db != nullptr && !*abandoned_) {
    const UsingRocksDb using_rocksdb;
    const OpeningOrClosingRocksDb closing;
    try {
      CheckSpareMemory();
      // Close does the destructor's work, but an exception from it can be caught.
      instance_->db->Close().PermitUncheckedError();
      instance_->db.reset();
    } catch (const std::bad_alloc&) {
      *abandoned_ = true;
    }
  }
  if (*abandoned_) instance_.release()->Keep();
}

absl::StatusOr<std::optional<std::string>> RocksDbDatabase::Get(std::string_view key) {
  std::optional<std::string> value;
  INLOG_RETURN_IF_ERROR(Call("read", [&] {
    rocksdb::Status found = db().Get({}, key, &value.emplace());
    if (!found.IsNotFound()) return found;
    value.reset();
    return rocksdb::Status::OK();
  }));
  return value;
}

absl::Status RocksDbDatabase::ScanRange(const KeyRange& range, const Store::Visitor& visit) {
  // With an upper bound, RocksDB does not scan the deleted keys beyond the limit.
  const rocksdb::Slice limit = range.limit ? rocksdb::Slice(*range.limit) : rocksdb::Slice();
  rocksdb::ReadOptions options;
  if (range.limit) options.iterate_upper_bound = &limit;
  return Scan(options, range.first, visit);
}

absl::Status RocksDbDatabase::CheckTables() {
  // The first call misses the pieces of a filter. The second skips the tables of format 1, which
  // have no checksum of the whole file.
  INLOG_RETURN_IF_ERROR(Call("read", [&] { return db().VerifyChecksum(); }));
  return Call("read", [&] { return db().VerifyFileChecksums({}); });
}

absl::Status RocksDbDatabase::ScanRecent(const Store::Visitor& visit) {
  rocksdb::ReadOptions options;
  options.read_tier = rocksdb::kMemtableTier;
  return Scan(options, {}, visit);
}

absl::Status RocksDbDatabase::Scan(const rocksdb::ReadOptions& options, const rocksdb::Slice& first,
                                   const Store::Visitor& visit) {
  // An exception from the visitor leaves RocksDB unharmed, so it is passed around Call.
  std::exception_ptr thrown;
  const auto wants_more = [&](const rocksdb::Iterator& at) {
    try {
      return visit(at.key().ToStringView(), at.value().ToStringView());
    } catch (...) {
      thrown = std::current_exception();
      return false;
    }
  };
  const absl::Status scanned = Call("read", [&] {
    const std::unique_ptr<rocksdb::Iterator> at(db().NewIterator(options));
    for (at->Seek(first); at->Valid() && wants_more(*at);) at->Next();
    return at->status();
  });
  if (thrown) std::rethrow_exception(thrown);
  return scanned;
}

absl::StatusOr<std::vector<std::string>> RocksDbDatabase::ScanEachTable(
    const Store::Visitor& visit) {
  std::vector<rocksdb::LiveFileMetaData> tables;
  INLOG_RETURN_IF_ERROR(Call("read", [&] {
    db().GetLiveFilesMetaData(&tables);
    return rocksdb::Status::OK();
  }));
  bool wanted = true;
  const Store::Visitor visit_while_wanted = [&](std::string_view key, std::string_view value) {
    return wanted = wanted && visit(key, value);
  };
  std::vector<std::string> damaged;
  for (const rocksdb::LiveFileMetaData& table : tables) {
    const std::string path = directory_ + table.name;
    const absl::Status read =
        Call("read", [&] { return ScanAroundDamage(db().GetOptions(), path, visit_while_wanted); });
    if (ReasonOf(read) != Reason::kCorruption) INLOG_RETURN_IF_ERROR(read);
    if (!read.ok()) damaged.push_back(path);
  }
  return damaged;
}

absl::Status RocksDbDatabase::Write(std::span<const StoreWrite> writes) {
  return Call("write", [&] {
    // A tag and two lengths. Growing by doubling would take up to three times the memory.
    constexpr size_t kFramingBytesMax = 11;
    size_t bytes = 0;
    for (const StoreWrite& write : writes)
      bytes += kFramingBytesMax + write.key.size() + (write.value ? write.value->size() : 0);
    rocksdb::WriteBatch batch(bytes);
    for (const StoreWrite& write : writes) {
      rocksdb::Status added =
          write.value ? batch.Put(write.key, *write.value) : batch.Delete(write.key);
      if (!added.ok()) return added;
    }
    rocksdb::WriteOptions options;
    options.sync = true;
    return db().Write(options, &batch);
  });
}

absl::Status RocksDbDatabase::Call(std::string_view action,
                                   absl::FunctionRef<rocksdb::Status()> call) {
  if (*abandoned_) return OutOfMemory();
  const UsingRocksDb using_rocksdb;
  rocksdb::Status status;
  try {
    status = call();
  } catch (const std::bad_alloc&) {
    *abandoned_ = true;
    return OutOfMemory();
  } catch (const std::system_error& error) {
    *abandoned_ = true;
    ResetRocksDbTimer();
    return Error(Reason::kOutOfResources,
                 "cannot start RocksDB's timer thread for the store %s: %s", directory_,
                 error.what());
  }
  if (status.ok()) return absl::OkStatus();
  // RocksDB looks for a missing table under LevelDB's suffix too, and reports only that name.
  return Error(ReasonOfRocksDb(status), "cannot %s the store %s: %s", action, directory_,
               absl::StrReplaceAll(status.ToString(), {{".ldb: ", ".sst: "}}));
}

}  // namespace inlog::internal
