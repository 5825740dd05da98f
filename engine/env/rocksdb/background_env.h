// Runs RocksDB's flushes and compactions on inlog's threads. RocksDB's own threads would take the
// application's signals, outlive the engine, and hang a child process at exit().
#pragma once

#include <rocksdb/env.h>

#include <atomic>
#include <memory>

#include "absl/status/statusor.h"

namespace inlog::internal {

// Set once an exception has passed through a database. RocksDB is not written for exceptions, so
// that database may hold its own locks for ever. It is never called or destroyed again, and it
// changes no more files.
using AbandonedFlag = std::shared_ptr<std::atomic<bool>>;

// An Env for one database, with the files of `files`. All databases of the process share two
// threads.
absl::StatusOr<std::unique_ptr<rocksdb::Env>> WithBackgroundThreads(
    std::unique_ptr<rocksdb::Env> files, AbandonedFlag abandoned);

}  // namespace inlog::internal
