#include "ops/store_check.h"

#include "broker/broker.h"
#include "env/files.h"
#include "metadata/backup_files.h"
#include "metadata/layout.h"

namespace inlog::internal {

absl::StatusOr<std::vector<std::string>> ListStores(Disk& disk, const std::string& directory) {
  INLOG_ASSIGN_OR_RETURN(const std::string name,
                         CurrentName(disk, directory, kStoresDirectoryName));
  const std::string parent = JoinPath(directory, name);
  const absl::StatusOr<std::vector<DirectoryEntry>> entries = disk.List(parent);
  std::vector<std::string> stores;
  if (ReasonOf(entries.status()) == Reason::kNotFound) return stores;
  INLOG_RETURN_IF_ERROR(entries.status());
  for (const DirectoryEntry& entry : *entries) {
    if (entry.is_directory && entry.name != "lost+found")
      stores.push_back(JoinPath(parent, entry.name));
  }
  return stores;
}

absl::Status CheckStore(Disk& disk, const std::string& directory) {
  const absl::StatusOr<std::unique_ptr<Store>> store = disk.OpenStoreToRead(directory);
  if (ReasonOf(store.status()) == Reason::kNotFound) return absl::OkStatus();
  INLOG_RETURN_IF_ERROR(store.status());
  INLOG_RETURN_IF_ERROR((*store)->LossAtOpen());
  INLOG_RETURN_IF_ERROR(disk.CheckStoreFiles(directory));
  return (*store)->Scan("",
                        [](std::string_view /*key*/, std::string_view /*value*/) { return true; });
}

absl::Status CheckStores(OperationContext& operation, const ClusterSnapshot& snapshot,
                         VerifyReport& report) {
  const auto check = [&](const std::string& directory, BrokerId broker) -> absl::Status {
    const absl::Status checked = CheckStore(*operation.source, directory);
    if (IsShortage(checked) || absl::IsCancelled(checked)) return checked;
    if (ReasonOf(checked) == Reason::kTimedOut) {
      report.notes.emplace_back(MessageOf(checked));
    } else if (!checked.ok()) {
      const bool damaged = ReasonOf(checked) == Reason::kCorruption;
      report.findings.push_back(
          {.kind = damaged ? Finding::Kind::kStore : Finding::Kind::kUnavailable,
           .broker = broker,
           .message = std::string(MessageOf(checked))});
    }
    return operation.env.scheduler->status();
  };
  INLOG_ASSIGN_OR_RETURN(const std::vector<std::string> stores,
                         ListStores(*operation.source, snapshot.directory));
  for (const std::string& store : stores) INLOG_RETURN_IF_ERROR(check(store, kNoBroker));
  for (const BrokerDescription& broker : snapshot.Brokers()) {
    if (snapshot.live && broker.status.ok())
      INLOG_RETURN_IF_ERROR(check(JoinPath(broker.directory, kMetadataDirectoryName), broker.id));
  }
  return absl::OkStatus();
}

}  // namespace inlog::internal
