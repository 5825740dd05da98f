// RocksDB and SQLite, each in a directory of its own. Errors throw.
#pragma once

#include <rocksdb/db.h>
#include <rocksdb/version.h>
#include <sqlite3.h>

#include <memory>
#include <stdexcept>

#include "fixtures.h"

namespace inlog::bench {

inline void Check(const rocksdb::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

class RocksDb {
 public:
  explicit RocksDb(rocksdb::Options options = {}) {
    options.create_if_missing = true;
    options.compression = rocksdb::kNoCompression;
    options.avoid_flush_during_shutdown = true;
#if ROCKSDB_MAJOR >= 10
    Check(rocksdb::DB::Open(options, scratch_.path(), &db_));
#else
    rocksdb::DB* db = nullptr;
    Check(rocksdb::DB::Open(options, scratch_.path(), &db));
    db_.reset(db);
#endif
  }

  rocksdb::DB* operator->() const { return db_.get(); }

 private:
  Scratch scratch_;
  std::unique_ptr<rocksdb::DB> db_;
};

class Sqlite {
  struct Closer {
    void operator()(sqlite3* db) const { sqlite3_close(db); }
    void operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }
  };

 public:
  using Statement = std::unique_ptr<sqlite3_stmt, Closer>;

  explicit Sqlite(Durability durability) {
    sqlite3* db = nullptr;
    const int opened = sqlite3_open((scratch_.path() + "/log.db").c_str(), &db);
    db_.reset(db);
    Check(opened, SQLITE_OK);
    Execute("PRAGMA locking_mode=EXCLUSIVE; PRAGMA journal_mode=WAL; PRAGMA mmap_size=2000000000");
    SetDurability(durability);
  }

  void SetDurability(Durability durability) {
    Execute(durability == Durability::kPowerLoss ? "PRAGMA synchronous=FULL"
                                                 : "PRAGMA synchronous=OFF");
  }

  void Check(int code, int expected) {
    if (code != expected) throw std::runtime_error(sqlite3_errmsg(db_.get()));
  }

  void Execute(const char* sql) {
    Check(sqlite3_exec(db_.get(), sql, nullptr, nullptr, nullptr), SQLITE_OK);
  }

  Statement Prepare(const char* sql) {
    sqlite3_stmt* statement = nullptr;
    Check(sqlite3_prepare_v2(db_.get(), sql, -1, &statement, nullptr), SQLITE_OK);
    return Statement(statement);
  }

 private:
  Scratch scratch_;
  std::unique_ptr<sqlite3, Closer> db_;
};

}  // namespace inlog::bench
