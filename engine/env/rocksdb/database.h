// One open RocksDB database on a Disk, with inlog's options.
#pragma once

#include <rocksdb/db.h>

#include <memory>
#include <optional>
#include <string>

#include "env/rocksdb/logs.h"
#include "env/rocksdb/store.h"

namespace inlog::internal {

// Safe to call from any thread.
class RocksDbDatabase {
 public:
  // Open, OpenToRead and Rebuild take `logs` from CheckRocksDbLogs, and read only their sound
  // records.
  //
  // Creates the database if there is none.
  static absl::StatusOr<std::unique_ptr<RocksDbDatabase>> Open(const RocksDbStoreOptions& store,
                                                               const RocksDbLogs& logs);
  // Changes no file, and keeps all of them open.
  static absl::StatusOr<std::unique_ptr<RocksDbDatabase>> OpenToRead(
      const RocksDbStoreOptions& store, const RocksDbLogs& logs);
  // Makes the MANIFEST again from the tables and logs that can be read, and drops the others.
  static absl::Status Rebuild(const RocksDbStoreOptions& store, const RocksDbLogs& logs);

  absl::StatusOr<std::optional<std::string>> Get(std::string_view key);
  absl::Status ScanRange(const KeyRange& range, const Store::Visitor& visit);
  // Reads every byte of every table.
  absl::Status CheckTables();
  // Synced on return.
  absl::Status Write(std::span<const StoreWrite> writes);

  // These two reach rows that damage hides from ScanRange.
  //
  // Visits what can be read of each table. So a key can come several times, and its row may have
  // been changed or deleted since. Returns the paths of the tables that are damaged.
  absl::StatusOr<std::vector<std::string>> ScanEachTable(const Store::Visitor& visit);
  // Visits the rows that are not yet in a table.
  absl::Status ScanRecent(const Store::Visitor& visit);

 private:
  RocksDbDatabase(std::string directory, std::unique_ptr<rocksdb::Env> env)
      : directory_(std::move(directory)), env_(std::move(env)) {}

  absl::Status Scan(const rocksdb::ReadOptions& options, const rocksdb::Slice& first,
                    const Store::Visitor& visit);
  absl::Status Convert(std::string_view action, const rocksdb::Status& status) const;

  const std::string directory_;
  const std::unique_ptr<rocksdb::Env> env_;
  std::unique_ptr<rocksdb::DB> db_;
};

}  // namespace inlog::internal
