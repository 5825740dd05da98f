#include "peers.h"

#include <endian.h>

#include <array>
#include <atomic>
#include <mutex>

#include "databases.h"
#include "keyed.h"
#include "row.h"

namespace inlog::bench {
namespace {

class RocksDbLog {
 public:
  explicit RocksDbLog(Durability durability) {
    write_options_.sync = durability == Durability::kPowerLoss;
    write_options_.memtable_insert_hint_per_batch = true;
  }

  void Append(std::span<const Record> records) {
    thread_local rocksdb::WriteBatch batch;
    batch.Clear();
    uint64_t offset = end_.fetch_add(records.size());
    for (const Record& record : records) {
      const uint64_t prefix = htobe64(offset++);
      const std::array<rocksdb::Slice, 2> key = {
          rocksdb::Slice(reinterpret_cast<const char*>(&prefix), sizeof prefix),
          record.key.value_or("")};
      const rocksdb::Slice value = *record.value;
      Check(batch.Put(rocksdb::SliceParts(key.data(), 2), rocksdb::SliceParts(&value, 1)));
    }
    Check(db_->Write(write_options_, &batch));
  }

  void Rewind() {
    scan_.reset(db_->NewIterator({}));
    scan_->SeekToFirst();
  }

  size_t ReadNext() {
    Require(scan_->Valid(), "another record in RocksDB");
    const size_t size = scan_->value().size();
    scan_->Next();
    return size;
  }

 private:
  RocksDb db_;
  std::unique_ptr<rocksdb::Iterator> scan_;
  rocksdb::WriteOptions write_options_;
  std::atomic<uint64_t> end_ = 0;
};

class SqliteLog {
 public:
  explicit SqliteLog(Durability durability) : db_(durability) {
    db_.Execute("CREATE TABLE log(id INTEGER PRIMARY KEY, value BLOB, key BLOB)");
    insert_ = db_.Prepare("INSERT INTO log(value, key) VALUES(?, ?)");
    scan_ = db_.Prepare("SELECT value FROM log ORDER BY id");
  }

  void Append(std::span<const Record> records) {
    // SQLite has one writer at a time, and a mutex is the fastest way to take turns.
    const std::lock_guard lock(mutex_);
    if (records.size() > 1) db_.Execute("BEGIN");
    for (const Record& record : records) {
      sqlite3_bind_blob64(insert_.get(), 1, record.value->data(), record.value->size(), nullptr);
      if (record.key) {
        sqlite3_bind_blob64(insert_.get(), 2, record.key->data(), record.key->size(), nullptr);
      }
      db_.Check(sqlite3_step(insert_.get()), SQLITE_DONE);
      sqlite3_reset(insert_.get());
    }
    if (records.size() > 1) db_.Execute("COMMIT");
  }

  void Rewind() { sqlite3_reset(scan_.get()); }

  size_t ReadNext() {
    db_.Check(sqlite3_step(scan_.get()), SQLITE_ROW);
    benchmark::DoNotOptimize(sqlite3_column_blob(scan_.get(), 0));
    return static_cast<size_t>(sqlite3_column_bytes(scan_.get(), 0));
  }

 private:
  Sqlite db_;
  Sqlite::Statement insert_;
  Sqlite::Statement scan_;
  std::mutex mutex_;
};

// SQLite's WAL grows until its first checkpoint, at 1,000 pages. After that SQLite overwrites the
// file, which makes a sync much cheaper.
template <typename Log>
void WarmUp(Log& log, const Workload& workload, int64_t calls) {
  if (workload.durability == Durability::kPowerLoss) {
    RecordSource source({.value_bytes = 4096, .records = 100});
    for (int i = 0; i < 12; ++i) log.Append(source.Next());
  }
  WarmMemory(2 * workload.StoredBytes() * static_cast<size_t>(calls));
}

template <typename Log>
void Append(benchmark::State& state, const Workload& workload) {
  Log log(workload.durability);
  RecordSource source(workload);
  WarmUp(log, workload, state.max_iterations);
  for (auto _ : state) log.Append(source.Next());
  SetRate(state, workload.records);
}

template <typename Log>
void AppendKeyed(benchmark::State& state, const Workload& workload, size_t threads) {
  Log log(workload.durability);
  WarmUp(log, workload, state.max_iterations);
  TimeKeyedCalls(state, workload, threads,
                 [&](std::span<const Record> records) { log.Append(records); });
}

template <typename Log>
void Scan(benchmark::State& state) {
  constexpr int64_t kRecordsPerWrite = 1000;
  Log log(Durability::kProcessCrash);
  RecordSource source({.records = kRecordsPerWrite});
  for (int64_t i = 0; i < state.max_iterations; i += kRecordsPerWrite) log.Append(source.Next());
  log.Rewind();
  size_t bytes = 0;
  for (auto _ : state) bytes += log.ReadNext();
  Require(bytes == 100 * static_cast<size_t>(state.iterations()), "every value to be read");
  SetRate(state, 1);
}

}  // namespace

void AppendToRocksDb(benchmark::State& state, const Workload& workload) {
  Append<RocksDbLog>(state, workload);
}

void AppendToSqlite(benchmark::State& state, const Workload& workload) {
  Append<SqliteLog>(state, workload);
}

void AppendKeyedToRocksDb(benchmark::State& state, const Workload& workload, size_t threads) {
  AppendKeyed<RocksDbLog>(state, workload, threads);
}

void AppendKeyedToSqlite(benchmark::State& state, const Workload& workload, size_t threads) {
  AppendKeyed<SqliteLog>(state, workload, threads);
}

void ScanRocksDb(benchmark::State& state) { Scan<RocksDbLog>(state); }

void ScanSqlite(benchmark::State& state) { Scan<SqliteLog>(state); }

}  // namespace inlog::bench
