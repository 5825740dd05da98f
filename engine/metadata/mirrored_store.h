// The metadata: in memory, and in a store in every broker's directory.
//
// A change counts once a majority of the voting copies has synced it. There is one writer, so there
// is no consensus to reach: a copy holds the state as of its version, and versions are ordered by
// (lineage, generation, sequence). Each open takes the latest of a majority, and writes a new
// generation to a majority before it does anything else.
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

// Safe to call from any thread. A write that fails is undone by the next that succeeds; if the
// process dies first, one that is MayBeWritten() can turn out to have been stored.
class MirroredStore final : public Store {
 public:
  struct Member {
    BrokerId broker = 0;
    bool voter = true;
    // Or why it could not be opened.
    absl::StatusOr<std::unique_ptr<Store>> store;
    // A version that its broker knows to have counted.
    VersionRow seen{};
  };

  MirroredStore(const Env& env, Reporter& reporter)
      : env_(env), reporter_(reporter), writing_(*env.scheduler, "another write to the metadata") {}

  // Makes `store` a copy of a new cluster's empty metadata.
  static absl::Status Initialize(Store& store);

  // Copies of a lineage before `lineage` are out of date and have no vote. Without a majority, or
  // if the latest is older than one that a member has seen, this fails, unless `force` is set: then
  // those at hand are the voters of a new lineage. Returns whether it came to that.
  absl::StatusOr<bool> Open(std::vector<Member> members, int64_t lineage, bool force);
  void Close();
  // Says that one copy has `damage`, and that the other copies make up for it.
  void ReportRebuilt(const absl::Status& damage);

  int64_t lineage() const { return version_.lineage; }
  // Of the last write that counted.
  VersionRow StoredVersion();
  bool IsVoter(BrokerId broker);
  // Whether the broker's copy has failed, or was never opened.
  bool NeedsCopy(BrokerId broker);
  // Closes the broker's copy. It keeps its vote, which counts against every write.
  void Detach(BrokerId broker);
  // Brings the broker's copy up to date, after giving it `store` if that is not null. Then calls
  // `before_vote`, while nothing else is being written, and makes it a voter if that succeeds.
  absl::Status Attach(BrokerId broker, std::unique_ptr<Store> store,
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
  absl::Status NoMajority(size_t at_hand, const absl::Status& cause) const;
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
