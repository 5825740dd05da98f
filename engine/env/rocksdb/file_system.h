// Runs RocksDB on a Disk. Its files then get the same permissions and errors as all other files,
// and tests can run the real store on a simulated disk that loses power.
#pragma once

#include <rocksdb/env.h>

#include <memory>
#include <optional>
#include <string>

#include "env/disk.h"
#include "env/rocksdb/background_env.h"
#include "env/rocksdb/logs.h"
#include "env/synced_lengths.h"
#include "inlog/status.h"

namespace inlog::internal {

// An Env for the one store in which `logs` were found. It hides the bytes after their sound
// records. If `lengths` is given, it records there how far the store's logs are synced.
std::unique_ptr<rocksdb::Env> NewRocksDbEnv(std::shared_ptr<Disk> disk, const RocksDbLogs& logs,
                                            std::optional<SyncedLengths> lengths,
                                            AbandonedFlag abandoned);

// The reason that the Disk gave, if `status` comes from one. Any other failure means that the
// store's files are not what RocksDB wrote, which is kCorruption.
Reason ReasonOfRocksDb(const rocksdb::Status& status);

}  // namespace inlog::internal
