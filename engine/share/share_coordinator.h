// The share groups of an engine.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "share/transaction_accepts.h"

namespace inlog::internal {

// Creates, finds and deletes the groups. It relies on the GroupCoordinator to store rows and to run
// timers, and on a call of FollowTopic after each change to a topic. Safe to call from any thread.
class ShareCoordinator {
 public:
  ShareCoordinator(ShareServices services, Store& store);

  // The GroupCoordinator must have started. `on_dead_letters` is as in ShareServices.
  absl::Status Start(std::function<void()> on_dead_letters);
  // Call it just before GroupCoordinator::Close, which stores the last changes.
  void Close();

  // Calls `change` with the group of this name, which need not exist yet. Then waits until the
  // group is stored.
  absl::Status Change(const std::string& name, Scheduler& caller,
                      absl::FunctionRef<absl::Status(const std::shared_ptr<ShareGroup>&)> change);
  absl::StatusOr<std::shared_ptr<TransactionAccepts>> NewAccepts(AcceptedRecords accepted);
  void FollowTopic(const std::string& topic);

  // Null if there is none.
  std::shared_ptr<ShareGroup> Find(std::string_view name) const;
  // By name. Some of them may no longer exist.
  std::map<std::string, std::shared_ptr<ShareGroup>, std::less<>> All() const;

 private:
  // Forgets the group if it does not exist, and frees its name.
  void ForgetIfDeleted(const std::string& name, const std::shared_ptr<ShareGroup>& group);

  ShareServices services_;
  Store& store_;
  // Held while a group is created or deleted.
  Mutex changing_;
  std::atomic<uint64_t> accepts_made_{0};

  mutable RankedMutex<Rank::kLeaf> mutex_;
  std::map<std::string, std::shared_ptr<ShareGroup>, std::less<>> groups_ INLOG_GUARDED_BY(mutex_);
  bool closed_ INLOG_GUARDED_BY(mutex_) = false;
};

}  // namespace inlog::internal
