// The cluster's metadata. It is kept in memory, and mirrored to a store in every broker's
// directory.
//
// A change is committed once a majority of the voting copies has synced it. There is only one
// writer, so no consensus protocol is needed. Each copy holds the state as of its version, and
// versions are ordered by (lineage, generation, sequence). Open takes the latest version among a
// majority, and writes a new generation to a majority before it does anything else.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/reporter.h"
#include "env/env.h"
#include "metadata/store_copy.h"

namespace inlog::internal {

// Safe to call from any thread. The next successful write undoes a failed write. If the process
// dies before then, a write whose error is MayBeWritten() may still have been stored.
class MirroredStore final : public Store {
 public:
  struct Member {
    BrokerId broker = 0;
    bool voter = true;
    // The broker's store, or the reason why it could not be opened.
    absl::StatusOr<std::shared_ptr<Store>> store;
    // A version that the broker knows was committed.
    VersionRow seen{};
  };

  MirroredStore(const Env& env, Reporter& reporter)
      : env_(env), reporter_(reporter), writing_(*env.scheduler, "another write to the metadata") {}

  // Makes `store` a copy of a new cluster's empty metadata.
  static absl::Status Initialize(Store& store);

  // Copies of a lineage before `lineage` are out of date and have no vote. Open fails if there is
  // no majority, or if the latest copy is older than a version that a member has seen. With `force`
  // it goes on instead, and the available copies become the voters of a new lineage. Returns
  // whether that happened.
  absl::StatusOr<bool> Open(std::vector<Member> members, int64_t lineage, bool force);
  void Close();
  // Reports that one copy has `damage`, and is being rebuilt from the other copies.
  void ReportRebuilt(const absl::Status& damage);

  int64_t lineage() const { return version_.lineage; }
  // The version of the last committed write.
  VersionRow StoredVersion();
  bool IsVoter(BrokerId broker);
  // Whether the broker's copy has failed, or was never opened.
  bool NeedsCopy(BrokerId broker);
  // Closes the broker's copy. The broker stays a voter, so it still counts in the size of a
  // majority.
  void Detach(BrokerId broker);
  // Brings the broker's copy up to date, in `store` if that is not null. Then calls `before_vote`
  // while nothing else is being written. If `before_vote` succeeds, the copy becomes a voter.
  absl::Status Attach(BrokerId broker, std::shared_ptr<Store> store,
                      absl::FunctionRef<absl::Status()> before_vote);

  // Calls `look` while nothing is being written.
  absl::Status Hold(absl::FunctionRef<void(const StoreRows& rows)> look);

  absl::StatusOr<std::optional<std::string>> Get(std::string_view key) override;
  absl::Status ScanRange(const KeyRange& range, const Visitor& visit) override;
  absl::Status Write(std::span<const StoreWrite> writes) override;

 private:
  struct CopyState {
    bool voter = false;
    std::unique_ptr<StoreCopy> copy;
    absl::Status offline_reason;  // Why there is no copy.
  };
  struct WriteAcks;

  absl::Status WriteLocked(std::span<const StoreWrite> writes);
  absl::Status NoMajority(size_t available, const absl::Status& cause) const;
  size_t CountVoters() const;

  const Env& env_;
  Reporter& reporter_;

  // Guards all that follows.
  Mutex writing_;
  std::map<BrokerId, CopyState> copies_;
  VersionRow version_;
  VersionRow stored_;
  StoreRows rows_;
};

}  // namespace inlog::internal
