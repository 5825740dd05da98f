// One open RocksDB database on a Disk, with inlog's options.
#pragma once

#include <rocksdb/db.h>

#include <memory>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "base/handle.h"
#include "env/rocksdb/background_env.h"
#include "env/rocksdb/logs.h"
#include "env/rocksdb/store.h"

namespace inlog::internal {

// Safe to call from any thread. If memory runs out inside RocksDB, that call and all later calls
// fail with kOutOfResources, and a write that was interrupted may or may not be applied.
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
  ~RocksDbDatabase();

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
  // What an abandoned database leaves behind.
  struct Instance : KeptObject {
    std::unique_ptr<rocksdb::Env> env;
    std::unique_ptr<rocksdb::DB> db;
  };

  explicit RocksDbDatabase(std::string directory) : directory_(std::move(directory)) {}

  // Makes the Env, and passes options with it to `open`. Only a database with `lengths` may write.
  static absl::StatusOr<std::unique_ptr<RocksDbDatabase>> Start(
      const RocksDbStoreOptions& store, const RocksDbLogs& logs,
      std::optional<SyncedLengths> lengths, std::string_view action,
      absl::FunctionRef<rocksdb::Status(rocksdb::Options&, std::unique_ptr<rocksdb::DB>&)> open);
  // Every call into RocksDB goes through this.
  absl::Status Call(std::string_view action, absl::FunctionRef<rocksdb::Status()> call);
  rocksdb::DB& db() const { return *instance_->db; }

  absl::Status Scan(const rocksdb::ReadOptions& options, const rocksdb::Slice& first,
                    const Store::Visitor& visit);

  const std::string directory_;
  const AbandonedFlag abandoned_ = std::make_shared<std::atomic<bool>>(false);
  std::unique_ptr<Instance> instance_ = std::make_unique<Instance>();
};

}  // namespace inlog::internal
