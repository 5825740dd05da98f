#include "env/rocksdb/salvage.h"

#include "base/errors.h"
#include "env/files.h"
#include "env/overlay_disk.h"
#include "env/rocksdb/database.h"
#include "env/store_rows.h"

namespace inlog::internal {
namespace {

// The store as it would be if the damaged tables of `database` had been lost whole.
absl::StatusOr<std::unique_ptr<RocksDbDatabase>> WithoutDamagedTables(RocksDbDatabase& database,
                                                                      RocksDbStoreOptions options,
                                                                      const RocksDbLogs& logs) {
  const auto read_on = [](std::string_view /*key*/, std::string_view /*value*/) { return true; };
  INLOG_ASSIGN_OR_RETURN(const std::vector<std::string> damaged, database.ScanEachTable(read_on));
  options.disk = NewOverlayDisk(options.disk);
  for (const std::string& path : damaged) INLOG_RETURN_IF_ERROR(options.disk->Remove(path));
  INLOG_RETURN_IF_ERROR(RocksDbDatabase::Rebuild(options, logs));
  return RocksDbDatabase::OpenToRead(options, {});
}

// Returns whether all rows could be read. `database` was opened with `options` and `logs`.
absl::StatusOr<bool> CopyReadableRows(RocksDbDatabase& database, const RocksDbStoreOptions& options,
                                      const RocksDbLogs& logs, Store& into) {
  const absl::Status forwards =
      CopyRows([&](const Store::Visitor& visit) { return database.ScanRange({}, visit); }, into);
  if (ReasonOf(forwards) != Reason::kCorruption) {
    INLOG_RETURN_IF_ERROR(forwards);
    return true;
  }
  INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<RocksDbDatabase> sound,
                         WithoutDamagedTables(database, options, logs));
  const auto scan_tables = [&](const Store::Visitor& visit) {
    // Only a lookup shows whether a row was later changed or deleted.
    const auto visit_latest = [&](std::string_view key, std::string_view value) {
      absl::StatusOr<std::optional<std::string>> latest = database.Get(key);
      if (!latest.ok()) latest = sound->Get(key);
      return latest.ok() ? !latest->has_value() || visit(key, **latest) : visit(key, value);
    };
    return database.ScanEachTable(visit_latest).status();
  };
  INLOG_RETURN_IF_ERROR(CopyRows(scan_tables, into));
  INLOG_RETURN_IF_ERROR(
      CopyRows([&](const Store::Visitor& visit) { return database.ScanRecent(visit); }, into));
  return false;
}

}  // namespace

absl::StatusOr<SalvageLoss> SalvageRocksDbStore(const std::shared_ptr<Disk>& disk,
                                                const std::string& directory, Store& into) {
  const RocksDbStoreOptions options{.disk = NewOverlayDisk(disk), .directory = directory};
  INLOG_ASSIGN_OR_RETURN(RocksDbLogs logs, CheckRocksDbLogs(*disk, directory));
  if (!logs.exists) return Error(Reason::kNotFound, "there is no store in %s", directory);
  SalvageLoss loss = logs.log_damage.ok() ? SalvageLoss::kNothing : SalvageLoss::kLastWrites;

  absl::StatusOr<std::unique_ptr<RocksDbDatabase>> database =
      logs.manifest_damage.ok() ? RocksDbDatabase::OpenToRead(options, logs) : logs.manifest_damage;
  if (ReasonOf(database.status()) == Reason::kCorruption) {
    INLOG_RETURN_IF_ERROR(RocksDbDatabase::Rebuild(options, logs));
    // Rebuilding moves the tables that it cannot read into this directory. If the MANIFEST was
    // sound and the store still did not open, a table is damaged or missing in any case.
    const std::vector<DirectoryEntry> dropped =
        options.disk->List(JoinPath(directory, "lost")).value_or(std::vector<DirectoryEntry>());
    const auto is_table = [](const DirectoryEntry& entry) { return entry.name.ends_with(".sst"); };
    if (logs.manifest_damage.ok() || std::ranges::any_of(dropped, is_table))
      loss = SalvageLoss::kSomeRows;
    logs = {};
    database = RocksDbDatabase::OpenToRead(options, logs);
  }
  INLOG_RETURN_IF_ERROR(database.status());
  INLOG_ASSIGN_OR_RETURN(const bool whole, CopyReadableRows(**database, options, logs, into));
  return whole ? loss : SalvageLoss::kSomeRows;
}

}  // namespace inlog::internal
