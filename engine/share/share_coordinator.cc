#include "share/share_coordinator.h"

#include "coordinator/store_answer.h"

namespace inlog::internal {

ShareCoordinator::ShareCoordinator(ShareServices services, Store& store)
    : services_(std::move(services)),
      store_(store),
      changing_(*services_.env.scheduler, "another change to a share group") {}

absl::Status ShareCoordinator::Start(std::function<void()> on_dead_letters) {
  services_.on_dead_letters = std::move(on_dead_letters);
  INLOG_ASSIGN_OR_RETURN(auto groups, LoadRows<ShareGroupRow>(store_));
  INLOG_ASSIGN_OR_RETURN(auto members, LoadRows<ShareMemberRow>(store_));
  INLOG_ASSIGN_OR_RETURN(auto partitions, LoadRows<SharePartitionRow>(store_));
  INLOG_ASSIGN_OR_RETURN(auto records, LoadRows<ShareRecordsRow>(store_));
  for (auto& [name, state] : AssembleShareGroups(std::move(groups), std::move(members),
                                                 std::move(partitions), std::move(records))) {
    // A consumer group can have taken the name after a deletion that was never stored.
    services_.groups.ReserveForShareGroup(name).IgnoreError();
    const auto group = std::make_shared<ShareGroup>(services_, name);
    {
      const ScopedLock lock(mutex_);
      groups_[name] = group;
    }
    group->Load(std::move(state));
    // So that a snapshot shows the group as recovered. After a failure, the group tries again.
    group->Store(nullptr).IgnoreError();
  }
  return absl::OkStatus();
}

void ShareCoordinator::Close() {
  {
    const ScopedLock lock(mutex_);
    closed_ = true;
  }
  for (const auto& [name, group] : All()) group->Close();
}

absl::Status ShareCoordinator::Change(
    const std::string& name, Scheduler& caller,
    absl::FunctionRef<absl::Status(const std::shared_ptr<ShareGroup>&)> change) {
  INLOG_ASSIGN_OR_RETURN(Mutex::Guard guard, changing_.Lock());
  std::shared_ptr<ShareGroup> group = Find(name);
  const bool is_new = group == nullptr;
  if (is_new) {
    INLOG_RETURN_IF_ERROR(services_.groups.ReserveForShareGroup(name));
    group = std::make_shared<ShareGroup>(services_, name);
    const ScopedLock lock(mutex_);
    if (closed_) return Error(Reason::kClosed, "the engine is closed");
    groups_[name] = group;
  }
  if (absl::Status changed = change(group); !changed.ok()) {
    if (is_new) ForgetIfDeleted(name, group);
    return changed;
  }
  // Members that join at the same time can share a sync.
  if (group->exists()) guard.reset();
  const auto answer = std::make_shared<StoreAnswer>();
  INLOG_RETURN_IF_ERROR(group->Store(StoreAnswer::Setter(answer)));
  // A group whose deletion is not stored stays, and tries again.
  INLOG_RETURN_IF_ERROR(WithMayBeWritten(answer->Await(caller)));
  if (guard != nullptr) ForgetIfDeleted(name, group);
  return absl::OkStatus();
}

void ShareCoordinator::ForgetIfDeleted(const std::string& name,
                                       const std::shared_ptr<ShareGroup>& group) {
  if (group->exists()) return;
  services_.groups.ReleaseFromShareGroup(name);
  const ScopedLock lock(mutex_);
  groups_.erase(name);
}

absl::StatusOr<std::shared_ptr<TransactionAccepts>> ShareCoordinator::NewAccepts(
    AcceptedRecords accepted) {
  std::shared_ptr<ShareGroup> group = Find(accepted.group);
  if (group == nullptr) return UnknownShareGroup(accepted.group);
  return std::make_shared<TransactionAccepts>(std::move(group), std::move(accepted),
                                              ++accepts_made_);
}

void ShareCoordinator::FollowTopic(const std::string& topic) {
  for (const auto& [name, group] : All()) group->FollowTopic(topic);
}

std::shared_ptr<ShareGroup> ShareCoordinator::Find(std::string_view name) const {
  const ScopedLock lock(mutex_);
  const auto found = groups_.find(name);
  return found == groups_.end() ? nullptr : found->second;
}

std::map<std::string, std::shared_ptr<ShareGroup>, std::less<>> ShareCoordinator::All() const {
  const ScopedLock lock(mutex_);
  return groups_;
}

}  // namespace inlog::internal
