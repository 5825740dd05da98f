#include "ops/store_backup.h"

#include "env/files.h"
#include "log/torn_tail.h"
#include "ops/store_check.h"

namespace inlog::internal {
namespace {

// Makes `to` a store with the same rows as the closed store in `from`.
absl::Status CloneStoreFiles(Disk& disk, const std::string& from, const std::string& to) {
  INLOG_ASSIGN_OR_RETURN(const std::vector<DirectoryEntry> entries, disk.List(from));
  INLOG_RETURN_IF_ERROR(CreateDirectoriesDurably(disk, to));
  for (const DirectoryEntry& entry : entries) {
    const std::string original = JoinPath(from, entry.name);
    const std::string clone = JoinPath(to, entry.name);
    // RocksDB never changes a table, and the ballast only reserves space.
    if (entry.name.ends_with(".sst")) {
      INLOG_RETURN_IF_ERROR(disk.Link(original, clone));
    } else if (entry.name != "BALLAST") {
      INLOG_ASSIGN_OR_RETURN(const auto source, disk.Open(original, OpenMode::kExisting));
      INLOG_ASSIGN_OR_RETURN(const auto target, disk.Open(clone, OpenMode::kReplace));
      INLOG_ASSIGN_OR_RETURN(const uint64_t size, source->Size());
      INLOG_RETURN_IF_ERROR(CopyOut(*source, 0, size, *target));
      INLOG_RETURN_IF_ERROR(target->Sync());
    }
  }
  return disk.SyncDirectory(to);
}

// Reads the first megabytes of `range`, and shortens `range` to what was read.
absl::StatusOr<StoreRows> ReadSomeRows(Store& store, KeyRange& range) {
  constexpr size_t kBytesMax = size_t{4} << 20;
  StoreRows rows;
  size_t bytes = 0;
  std::optional<std::string> unread;
  INLOG_RETURN_IF_ERROR(store.ScanRange(range, [&](std::string_view key, std::string_view value) {
    if (bytes >= kBytesMax) {
      unread = key;
      return false;
    }
    rows.emplace_hint(rows.end(), key, value);
    bytes += sizeof(StoreWrite) + key.size() + value.size();
    return true;
  }));
  if (unread) range.limit = std::move(unread);
  return rows;
}

absl::Status WriteChangedRows(Store& from, Store& to) {
  for (KeyRange range;; range = {*range.limit}) {
    INLOG_ASSIGN_OR_RETURN(StoreRows wanted, ReadSomeRows(from, range));
    INLOG_ASSIGN_OR_RETURN(const StoreRows found, ReadSomeRows(to, range));
    if (range.limit) wanted.erase(wanted.lower_bound(*range.limit), wanted.end());
    const std::vector<StoreWrite> writes = Difference(found, wanted);
    if (!writes.empty()) INLOG_RETURN_IF_ERROR(to.Write(writes));
    if (!range.limit) return absl::OkStatus();
  }
}

absl::Status UpdateClone(Disk& disk, Store& original, const std::string& earlier,
                         const std::string& to) {
  INLOG_RETURN_IF_ERROR(CheckStore(disk, earlier));
  INLOG_RETURN_IF_ERROR(CloneStoreFiles(disk, earlier, to));
  INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<Store> clone,
                         disk.OpenLargeStore(to, OpenMode::kExisting));
  return WriteChangedRows(original, *clone);
}

}  // namespace

absl::Status BackUpStores(OperationContext& operation, const std::string& source,
                          const BackupDestination& destination) {
  Disk& disk = *operation.env.disk;
  INLOG_ASSIGN_OR_RETURN(const std::vector<std::string> stores,
                         ListStores(*operation.source, source));
  for (const std::string& store : stores) {
    const auto original = operation.source->OpenStoreToRead(store);
    if (ReasonOf(original.status()) == Reason::kNotFound) continue;  // It is being created.
    INLOG_RETURN_IF_ERROR(original.ok() ? (*original)->LossAtOpen() : original.status());
    const std::string name = store.substr(store.rfind('/') + 1);
    const std::string to = JoinPath(destination.PathOfNew(kStoresDirectoryName), name);
    if (destination.has_earlier()) {
      const std::string earlier = JoinPath(destination.path(), kStoresDirectoryName);
      if (UpdateClone(disk, **original, JoinPath(earlier, name), to).ok()) continue;
      // Start again without the earlier copy. If that was not the cause, the error comes again.
      INLOG_RETURN_IF_ERROR(RemoveTree(disk, to));
    }
    INLOG_RETURN_IF_ERROR(CreateDirectoriesDurably(disk, ParentOf(to)));
    INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<Store> copy,
                           disk.OpenLargeStore(to, OpenMode::kReplace));
    INLOG_RETURN_IF_ERROR(CopyStore(**original, *copy));
  }
  return absl::OkStatus();
}

}  // namespace inlog::internal
