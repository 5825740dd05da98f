// Checks a RocksDB store's write-ahead logs and its MANIFEST before RocksDB reads them.
//
// RocksDB cannot tell a torn write from damage. In one mode it refuses a last record that a power
// cut has torn, and in the others it drops acknowledged writes in silence. So we judge the files,
// and let RocksDB read only their sound records.
//
//   What is found                                  What it means  What is done
//   ---------------------------------------------  -------------  ------------------------------
//   Bad bytes past the file's synced length        a torn write   hidden from RocksDB
//   Only the last acknowledged write is bad        damage         hidden, and reported as lost
//   Any other synced byte is bad or missing        damage         the store does not open
//   A sound record after a bad one, in a log       damage         the store does not open
//   Tables or logs, but no CURRENT                 damage         the store does not open
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "env/disk.h"
#include "env/synced_lengths.h"

namespace inlog::internal {

// Whether a file of this name is a write-ahead log or a MANIFEST.
bool IsRocksDbLog(std::string_view name);

// `file` is in RocksDB's log format.
RecordScan ScanRocksDbLog(std::string_view file);

struct RocksDbLogs {
  // False if the directory has no store, or only the start of one that was being created.
  bool exists = false;
  std::optional<SyncedLengths::Files> synced{};
  // How much of each file RocksDB may read, by name. After a damaged log, later logs have 0.
  std::map<std::string, uint64_t, std::less<>> sound_bytes{};
  // Each is OK, or kCorruption with the file named.
  absl::Status manifest_damage{};
  absl::Status log_damage{};
  // The log's damage is in its last acknowledged write and nowhere else.
  bool lacks_only_last_write = false;
};

// Changes nothing. An error means that the files could not be read.
absl::StatusOr<RocksDbLogs> CheckRocksDbLogs(Disk& disk, const std::string& directory);

}  // namespace inlog::internal
