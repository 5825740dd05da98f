#include "ops/store_repair.h"

#include <algorithm>

#include "base/formatted.h"
#include "broker/broker.h"
#include "controller/cluster_state.h"
#include "env/files.h"
#include "ops/rows_from_logs.h"
#include "ops/store_check.h"

namespace inlog::internal {
namespace {

constexpr std::string_view kSalvagingSuffix = "+salvaging";
constexpr std::string_view kSalvagedSuffix = "+salvaged";

std::string LastNameIn(const std::string& path) { return path.substr(path.rfind('/') + 1); }

absl::Status InstallSalvaged(const Env& env, const std::string& directory,
                             std::vector<std::string>& actions) {
  INLOG_RETURN_IF_ERROR(SetAside(env, ParentOf(directory), LastNameIn(directory), actions));
  INLOG_RETURN_IF_ERROR(env.disk->Rename(directory + std::string(kSalvagedSuffix), directory));
  return env.disk->SyncDirectory(ParentOf(directory));
}

std::string_view Describe(SalvageLoss loss) {
  switch (loss) {
    case SalvageLoss::kNothing:
      return "every row was saved";
    case SalvageLoss::kLastWrites:
      return "the writes before the damage were saved, and any later ones are lost";
    case SalvageLoss::kSomeRows:
      break;
  }
  return "the rows that could be read were saved, and others are lost or have earlier values";
}

// A topology names a store "<application>-<store>-<partition>".
bool HasChangelog(const std::string& name, const std::vector<std::string>& topics) {
  const size_t dash = name.find_last_not_of("0123456789");
  return dash != std::string::npos && dash + 1 < name.size() && name[dash] == '-' &&
         std::ranges::count(topics, name.substr(0, dash) + "-changelog") > 0;
}

}  // namespace

absl::Status ResumeSalvages(const Env& env, const std::string& parent,
                            std::vector<std::string>& actions) {
  const absl::StatusOr<std::vector<DirectoryEntry>> entries = env.disk->List(parent);
  if (ReasonOf(entries.status()) == Reason::kNotFound) return absl::OkStatus();
  INLOG_RETURN_IF_ERROR(entries.status());
  for (const DirectoryEntry& entry : *entries) {
    const std::string path = JoinPath(parent, entry.name);
    if (path.ends_with(kSalvagingSuffix)) INLOG_RETURN_IF_ERROR(RemoveTree(*env.disk, path));
    if (!path.ends_with(kSalvagedSuffix)) continue;
    const std::string store = path.substr(0, path.size() - kSalvagedSuffix.size());
    actions.push_back(Formatted("replaced %s with what an earlier repair saved of it", store));
    INLOG_RETURN_IF_ERROR(InstallSalvaged(env, store, actions));
  }
  return absl::OkStatus();
}

absl::Status SalvageStore(const Env& env, const std::string& directory, const absl::Status& damage,
                          absl::FunctionRef<absl::Status(Store&, SalvageLoss)> amend,
                          std::vector<std::string>& actions) {
  Disk& disk = *env.disk;
  const std::string staged = directory + std::string(kSalvagingSuffix);
  // Take the lock, because an application may keep its store open after its engine has closed.
  INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<DirectoryLock> lock, disk.Lock(directory));
  INLOG_ASSIGN_OR_RETURN(std::unique_ptr<Store> store,
                         LastNameIn(directory) == kMetadataDirectoryName
                             ? disk.OpenStore(staged, OpenMode::kReplace)
                             : disk.OpenLargeStore(staged, OpenMode::kReplace));
  INLOG_ASSIGN_OR_RETURN(const SalvageLoss loss, SalvageRocksDbStore(env.disk, directory, *store));
  INLOG_RETURN_IF_ERROR(amend(*store, loss));
  store.reset();
  INLOG_RETURN_IF_ERROR(disk.Rename(staged, directory + std::string(kSalvagedSuffix)));
  INLOG_RETURN_IF_ERROR(disk.SyncDirectory(ParentOf(directory)));
  actions.push_back(Formatted("%s; %s", damage.message(), Describe(loss)));
  return InstallSalvaged(env, directory, actions);
}

absl::Status RepairStores(const Env& env, const std::string& directory,
                          const std::vector<std::string>& topics,
                          std::vector<std::string>& actions) {
  INLOG_RETURN_IF_ERROR(ResumeSalvages(env, JoinPath(directory, kStoresDirectoryName), actions));
  INLOG_ASSIGN_OR_RETURN(const std::vector<std::string> stores, ListStores(*env.disk, directory));
  for (const std::string& store : stores) {
    const absl::Status damage = CheckStore(*env.disk, store);
    if (ReasonOf(damage) != Reason::kCorruption) continue;
    if (HasChangelog(LastNameIn(store), topics)) {
      actions.push_back(
          Formatted("%s; its topology will make it again from its changelog", damage.message()));
      INLOG_RETURN_IF_ERROR(SetAside(env, ParentOf(store), LastNameIn(store), actions));
      continue;
    }
    const auto as_it_is = [](Store& /*saved*/, SalvageLoss /*loss*/) { return absl::OkStatus(); };
    INLOG_RETURN_IF_ERROR(SalvageStore(env, store, damage, as_it_is, actions));
  }
  return absl::OkStatus();
}

}  // namespace inlog::internal
