// The replicas of one partition, and the progress of each.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "broker/replica.h"
#include "metadata/tables.h"
#include "metadata/topic_config.h"

namespace inlog::internal {

class ReplicaFetcher;

// The state of a partition at one moment. The controller plans from this alone.
struct PartitionView {
  struct Candidate {
    BrokerId broker = kNoBroker;
    // May have lost its tail since it was last known to be in sync.
    bool suspect = false;
    // Not in the in-sync set, but has caught up and may join it.
    bool caught_up = false;
    bool lagging = false;
    LeaderEpoch last_epoch = kNoEpoch;
    Offset end = 0;
  };

  PartitionRow state{};
  TopicConfig config{};
  // The replicas that are running, in the order of state.All().
  std::vector<Candidate> running{};
  // The leader of the present epoch is still running and has lost no records, so it may keep the
  // epoch.
  bool leader_holds = false;
  // The partition has had no leader since the engine opened, so its high watermark is not known.
  bool first_election = false;
};

// A follower whose log differs from its leader's from `divergence_offset` on.
struct Divergence {
  std::shared_ptr<Replica> replica;
  Offset divergence_offset = 0;
  // Consumers may have been given records past `divergence_offset`.
  bool was_visible = false;
};

// Computes how far the high watermark may rise, and which followers should join or leave the
// in-sync set. It relies on Partition to pass it each new state, and is guarded by the partition's
// lock.
class ReplicaSet {
 public:
  struct Member {
    BrokerId broker = kNoBroker;
    // Null while its broker is not running, and then `offline_reason` says why.
    std::shared_ptr<Replica> replica{};
    absl::Status offline_reason{};
    // Where its log ended when it was last open. Unset if that was before the engine opened.
    std::optional<Offset> last_end{};
    bool suspect = false;
    bool in_sync = false;
    // Nearly in sync. The high watermark also waits for this follower, which otherwise might never
    // reach it.
    bool joining = false;
    // Set once its log is known to agree with the leader's.
    std::shared_ptr<ReplicaFetcher> fetcher{};
    // The follower has been trying to reach `lag_goal` since `behind_since`.
    Offset lag_goal = 0;
    Instant behind_since = Instant::Never();
  };

  // In a dry run of recovery no follower holds back SafeEnd, because each would catch up later.
  explicit ReplicaSet(PartitionRow state, bool dry_run = false) : dry_run_(dry_run) {
    SetMembers(std::move(state));
  }

  const PartitionRow& state() const { return state_; }
  const std::vector<Member>& members() const { return members_; }
  std::vector<Member>& members() { return members_; }
  const Member* Find(BrokerId broker) const;
  // Null until a state with a leader has been applied, and again once the leader's broker stops.
  const std::shared_ptr<Replica>& leader() const { return leader_; }
  bool has_followers() const { return members_.size() > 1; }
  // The in-sync set is large enough for the high watermark to move.
  bool HasQuorum(const TopicConfig& config) const {
    return state_.in_sync.size() >= config.MinInSync(state_.replicas.size()) &&
           state_.eligible.empty();
  }

  void Attach(const std::shared_ptr<Replica>& replica, bool suspect);
  void Detach(BrokerId broker, const absl::Status& why);
  // Whether `next` keeps the present leader and its epoch.
  bool KeepsLeader(const PartitionRow& next) const {
    return leader_ != nullptr && next.leader == state_.leader &&
           next.leader_epoch == state_.leader_epoch;
  }
  // Returns whether a running leader starts to lead, which includes the same broker in a new epoch.
  bool Apply(PartitionRow state);
  // How far a running member's log is the same as the leader's.
  Offset DivergenceOffset(const Member& member) const;

  // Records below this offset are as safe as `durability` requires on every replica that is in sync
  // or joining. There must be a leader.
  Offset SafeEnd(Durability durability) const {
    return has_followers() ? SafeEndOfAll(durability) : leader_->SafeEnd(durability);
  }
  // Updates each follower's lag. Returns when the controller should next reconcile the partition.
  // There must be a leader.
  Instant Track(Durability durability, Offset high_watermark, Instant now, absl::Duration lag_max);
  // Leaves `config` and `first_election` for the caller to fill in.
  PartitionView View(Durability durability, Offset high_watermark, Instant now,
                     absl::Duration lag_max);

 private:
  void SetMembers(PartitionRow state);
  // Lets each log fill the gaps in its epoch table from the other logs. Logs are compared by their
  // epochs, so a log that has lost some epochs would make a sound log truncate.
  void PoolEpochs();
  Offset SafeEndOfAll(Durability durability) const;
  bool MayJoin(const Member& member, Durability durability, Offset high_watermark) const;

  bool dry_run_;
  PartitionRow state_;
  std::vector<Member> members_;
  std::shared_ptr<Replica> leader_;
  // Where the leader's log ended when it was elected.
  Offset epoch_start_ = 0;
  // The stored leader may continue in its epoch, because it has not stopped since the engine
  // opened.
  bool may_resume_ = true;
};

}  // namespace inlog::internal
