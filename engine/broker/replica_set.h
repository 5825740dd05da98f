// The replicas of one partition, how far each has come, and what follows from that.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "broker/replica.h"
#include "metadata/tables.h"
#include "metadata/topic_config.h"

namespace inlog::internal {

class ReplicaFetcher;

// What the controller decides on.
struct PartitionView {
  struct Candidate {
    BrokerId broker = kNoBroker;
    // May have lost its tail since it was last known to be in sync.
    bool suspect = false;
    // Out of sync, and now has all that a member of the in-sync set must.
    bool caught_up = false;
    bool lagging = false;
    LeaderEpoch last_epoch = kNoEpoch;
    Offset end = 0;
  };

  PartitionRow state{};
  TopicConfig config{};
  // The replicas that are running, in the order of state.All().
  std::vector<Candidate> running{};
  // The replica that leads in the present epoch is still at it, and has lost nothing.
  bool leader_holds = false;
  // It has had no leader since the engine opened, so its high watermark is not known.
  bool first_election = false;
};

// A follower whose log differs from its leader's from `divergence_offset` on.
struct Divergence {
  std::shared_ptr<Replica> replica;
  Offset divergence_offset = 0;
  // Consumers may have been given records past that.
  bool was_visible = false;
};

// Guarded by the partition's lock.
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
    // Nearly in sync. The high watermark waits for it too, or it might never get there.
    bool joining = false;
    // Set once its log is known to agree with the leader's.
    std::shared_ptr<ReplicaFetcher> fetcher{};
    // It has been trying to reach `lag_goal` since `behind_since`.
    Offset lag_goal = 0;
    Instant behind_since = Instant::Never();
  };

  // In a `dry_run` of recovery no follower holds back SafeEnd, since each would catch up later.
  explicit ReplicaSet(PartitionRow state, bool dry_run = false) : dry_run_(dry_run) {
    SetMembers(std::move(state));
  }

  const PartitionRow& state() const { return state_; }
  const std::vector<Member>& members() const { return members_; }
  std::vector<Member>& members() { return members_; }
  const Member* Find(BrokerId broker) const;
  // Null until one has been applied, and again once its broker stops.
  const std::shared_ptr<Replica>& leader() const { return leader_; }
  bool has_followers() const { return members_.size() > 1; }
  // The in-sync set is large enough for the high watermark to move.
  bool HasQuorum(const TopicConfig& config) const {
    return state_.in_sync.size() >= config.MinInSync(state_.replicas.size()) &&
           state_.eligible.empty();
  }

  void Attach(const std::shared_ptr<Replica>& replica, bool suspect);
  void Detach(BrokerId broker, const absl::Status& why);
  // Whether the present leader would go on in its epoch.
  bool KeepsLeader(const PartitionRow& next) const {
    return leader_ != nullptr && next.leader == state_.leader &&
           next.leader_epoch == state_.leader_epoch;
  }
  // Returns whether the leader is a new one.
  bool Apply(PartitionRow state);
  // How far a running member's log is the same as the leader's.
  Offset DivergenceOffset(const Member& member) const;

  // How far every replica that counts is as safe as `durability` asks. Needs a leader.
  Offset SafeEnd(Durability durability) const {
    return has_followers() ? SafeEndOfAll(durability) : leader_->SafeEnd(durability);
  }
  // Takes note of how the followers are doing. Returns when the controller should next take a look.
  Instant Track(Durability durability, Offset high_watermark, Instant now, absl::Duration lag_max);
  // Without the config and first_election.
  PartitionView View(Durability durability, Offset high_watermark, Instant now,
                     absl::Duration lag_max);

 private:
  void SetMembers(PartitionRow state);
  // Logs are compared by their epochs, so one that has lost some would make a sound one truncate.
  void PoolEpochs();
  Offset SafeEndOfAll(Durability durability) const;
  bool MayJoin(const Member& member, Durability durability, Offset high_watermark) const;

  bool dry_run_;
  PartitionRow state_;
  std::vector<Member> members_;
  std::shared_ptr<Replica> leader_;
  // Where the leader's log ended when it was elected.
  Offset epoch_start_ = 0;
  // The stored leader may go on in its epoch: it has not been stopped since the engine opened.
  bool may_resume_ = true;
};

}  // namespace inlog::internal
