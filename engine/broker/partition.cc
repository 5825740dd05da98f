// A partition's leadership and replicas. Writing is in partition_writes.cc.
#include "broker/partition.h"

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "broker/replica_fetcher.h"
#include "log/footprint.h"

namespace inlog::internal {

Partition::Partition(const PartitionContext& context, std::string topic, PartitionRow state,
                     const TopicConfig& config)
    : ReadablePartition(context.env, context.reporter, std::move(topic), state),
      context_(context),
      budget_(context.env.disk->budget.get()),
      replicas_(std::move(state), context.env.dry_run) {
  ConfigureLocked(config);
}

void Partition::ConfigureLocked(const TopicConfig& config) {
  config_ = config;
  compression_ = config.compression;
  waits_for_sync_ = config.log.durability == Durability::kPowerLoss;
  bytes_until_cleaning_ = config.NeedsCleaning() || config.drops_oldest
                              ? SegmentBytesMax(config.log, *env_.disk)
                              : INT64_MAX;
}

absl::Status Partition::DamageLocked() const {
  for (const ReplicaSet::Member& member : replicas_.members()) {
    if (member.replica == nullptr && ReasonOf(member.offline_reason) == Reason::kCorruption)
      return member.offline_reason;
  }
  return absl::OkStatus();
}

absl::StatusOr<Partition::Source> Partition::leader() const {
  const Lock lock(mutex_);
  if (replicas_.leader() == nullptr) return OfflineLocked();
  INLOG_DCHECK(contents_ != nullptr);
  return Source{replicas_.leader(), contents_};
}

std::vector<Partition::Source> Partition::Sources() const {
  const Lock lock(mutex_);
  if (replicas_.leader() == nullptr) return {};
  std::vector<Source> sources{{replicas_.leader(), contents_}};
  for (const ReplicaSet::Member& member : replicas_.members()) {
    if (member.fetcher != nullptr)
      sources.push_back({member.replica, member.replica->ContentsLocked()});
  }
  return sources;
}

std::vector<TransactionSpan> Partition::OpenTransactions() const {
  const Lock lock(mutex_);
  return contents_ == nullptr ? std::vector<TransactionSpan>() : contents_->transactions().Open();
}

void Partition::NoteProgress() {
  const Lock lock(mutex_);
  const bool leads = replicas_.leader() != nullptr;
  if (leads) AdvanceLocked();
  if (leads && sync_goal_ > 0) RequestSyncsLocked();
  if (leads && replicas_.has_followers()) FollowUpLocked();
  TellWatchers(/*all=*/handing_over_ || !leads || !replicas_.leader()->health().failure().ok());
}

bool Partition::HasOneReplica() const {
  const Lock lock(mutex_);
  return !replicas_.has_followers();
}

void Partition::WakeWriters() {
  const Lock lock(mutex_);
  TellWatchers(/*all=*/true);
}

Offset Partition::CompactedEnd() const {
  const Lock lock(mutex_);
  Offset end = std::numeric_limits<Offset>::max();
  for (const ReplicaSet::Member& member : replicas_.members()) {
    const bool known = member.replica != nullptr &&
                       (member.replica == replicas_.leader() || member.fetcher != nullptr);
    end = std::min(end, known ? member.replica->ContentsLocked()->compaction().end : 0);
  }
  return end;
}

int64_t Partition::Footprint() const {
  const Lock lock(mutex_);
  return contents_ == nullptr ? 0 : FootprintFrom(*contents_, 0);
}

int64_t Partition::Backlog(BrokerId broker) const {
  const Lock lock(mutex_);
  const ReplicaSet::Member* member = replicas_.Find(broker);
  return member == nullptr ? 0 : BacklogLocked(*member);
}

Offset Partition::LeaderEndLocked() const {
  return replicas_.leader() != nullptr ? replicas_.leader()->end() : last_leader_end_;
}

int64_t Partition::BacklogLocked(const ReplicaSet::Member& member) const {
  const Offset goal = LeaderEndLocked();
  const Offset end =
      member.replica != nullptr ? member.replica->end() : member.last_end.value_or(goal);
  return contents_ == nullptr || end >= goal ? 0 : FootprintFrom(*contents_, end);
}

void Partition::ReserveBacklogLocked() {
  if (budget_ == nullptr) return;
  int64_t bytes = 0;
  for (const ReplicaSet::Member& member : replicas_.members()) bytes += BacklogLocked(member);
  backlog_.Resize(bytes);
}

void Partition::WakeFollowersLocked() {
  const Offset end = replicas_.leader()->end();
  for (const ReplicaSet::Member& member : replicas_.members()) {
    if (member.fetcher != nullptr && member.replica->end() < end) member.fetcher->RequestCopy();
  }
  FollowUpLocked();
}

void Partition::FollowUpLocked() {
  ReserveBacklogLocked();
  const Instant due = replicas_.Track(config_.log.durability, high_watermark(), scheduler_.Now(),
                                      context_.replica_lag_max);
  // While the partition is stalled, the controller decides when to try again.
  if (due >= reconcile_due_ || !stall_.ok()) return;
  reconcile_due_ = due;
  context_.controller.RequestReconcile(shared_from_this(), due);
}

PartitionRow Partition::state() const {
  const Lock lock(mutex_);
  return replicas_.state();
}

TopicConfig Partition::config() const {
  const Lock lock(mutex_);
  return config_;
}

PartitionView Partition::View() {
  const Lock lock(mutex_);
  const Instant now = scheduler_.Now();
  if (reconcile_due_ <= now) reconcile_due_ = Instant::Never();
  PartitionView view =
      replicas_.View(config_.log.durability, high_watermark(), now, context_.replica_lag_max);
  view.leader_holds &= !needs_new_epoch_;
  view.config = config_;
  view.first_election = contents_ == nullptr;
  return view;
}

std::shared_ptr<Replica> Partition::ReplicaOn(BrokerId broker) const {
  const Lock lock(mutex_);
  const ReplicaSet::Member* member = replicas_.Find(broker);
  return member == nullptr ? nullptr : member->replica;
}

void Partition::Attach(const std::shared_ptr<Replica>& replica, bool suspect) {
  INLOG_CHECK(replica->context().id() == PartitionId(topic_id_, name_.partition));
  const Lock lock(mutex_);
  has_peers_ |= replica->health().has_peers();
  replicas_.Attach(replica, suspect);
}

void Partition::Detach(BrokerId broker, const absl::Status& why) {
  INLOG_CHECK(!why.ok());
  const Lock lock(mutex_);
  last_leader_end_ = LeaderEndLocked();
  replicas_.Detach(broker, why);
  NewGeneration();
}

void Partition::QuiesceReplicas(const PartitionRow& next) {
  Replicas replicas;
  {
    const Lock lock(mutex_);
    if (!has_peers_ || replicas_.KeepsLeader(next)) return;
    handing_over_ = true;
    for (const ReplicaSet::Member& member : replicas_.members()) {
      if (member.replica != nullptr) replicas.emplace_back(member.replica)->FenceLocked(kNoEpoch);
    }
  }
  for (const std::shared_ptr<Replica>& replica : replicas) replica->AwaitAppend();
}

std::vector<Divergence> Partition::Apply(const PartitionRow& state) {
  INLOG_CHECK(state.topic_id == topic_id_ && state.partition == name_.partition);
  INLOG_CHECK(state.leader == kNoBroker || Contains(state.in_sync, state.leader));
  QuiesceReplicas(state);
  const Lock lock(mutex_);
  last_leader_end_ = LeaderEndLocked();
  // The first election can take its epoch from damaged logs, so it is not checked.
  INLOG_CHECK(contents_ == nullptr || state.leader_epoch >= replicas_.state().leader_epoch);
  const bool had_leader = replicas_.leader() != nullptr;
  const bool elected = replicas_.Apply(state);
  const std::shared_ptr<Replica>& leader = replicas_.leader();
  handing_over_ = !write_refusal_.ok();
  stall_ = absl::OkStatus();
  if (elected) AdoptLeaderLocked();

  std::vector<Divergence> divergences;
  for (ReplicaSet::Member& member : replicas_.members()) {
    if (leader == nullptr || member.replica == nullptr || member.replica == leader ||
        member.fetcher != nullptr)
      continue;
    member.replica->FenceLocked(state.leader_epoch);
    const Offset divergence_offset = replicas_.DivergenceOffset(member);
    if (divergence_offset < member.replica->end()) {
      divergences.push_back({member.replica, divergence_offset,
                             divergence_offset < std::max(peak_watermark_, high_watermark())});
      continue;
    }
    member.behind_since = Instant::Never();
    member.fetcher = std::make_shared<ReplicaFetcher>(shared_from_this(), Source{leader, contents_},
                                                      member.replica, state.leader_epoch);
  }
  if (leader != nullptr) {
    if (config_.log.durability == Durability::kPowerLoss)
      sync_goal_ = std::max(sync_goal_, leader->end());
    RequestSyncsLocked();
    AdvanceLocked();
    if (replicas_.has_followers()) WakeFollowersLocked();
  }
  ReserveBacklogLocked();
  const bool start_moved = start_offset_.exchange(state.start_offset) != state.start_offset;
  if (start_moved || (had_leader && leader == nullptr)) generation_.fetch_add(1);
  TellWatchers(/*all=*/true);
  return divergences;
}

void Partition::AdoptLeaderLocked() {
  const Replica& leader = *replicas_.leader();
  needs_new_epoch_ = false;
  recent_keys_.reset();
  Offset watermark = high_watermark();
  if (contents_ == nullptr) {
    // What was visible before the engine opened is on every replica that may lead.
    watermark = leader.SafeEnd(config_.log.durability);
    for (const ReplicaSet::Member& member : replicas_.members()) {
      if (member.replica != nullptr &&
          (member.in_sync || Contains(replicas_.state().eligible, member.broker))) {
        watermark = std::min(watermark, replicas_.DivergenceOffset(member));
      }
    }
  } else {
    peak_watermark_ = std::max(peak_watermark_, watermark);
    watermark = contents_->Epochs().DivergenceOffset(watermark, leader.ContentsLocked()->Epochs(),
                                                     leader.end());
  }
  // Readers must see the new generation before they can see the new leader's high watermark.
  generation_.fetch_add(1);
  contents_ = leader.ContentsLocked();
  first_open_ = contents_->transactions().FirstOpen();
  earlier_stable_offset_ =
      std::min(watermark, std::max(earlier_stable_offset_.load(), stable_offset()));
  high_watermark_.store(watermark);
  stable_offset_.store(std::min(watermark, first_open_));
  sync_goal_ = std::min(sync_goal_, leader.end());
  if (first_open_ != kNoMarker) context_.controller.RequestMissingMarkers(shared_from_this());
}

void Partition::RequestSyncsLocked(const Replica* but) {
  bool reached = replicas_.leader() != nullptr;
  for (const ReplicaSet::Member& member : replicas_.members()) {
    if (member.replica == nullptr || member.replica->synced_end() >= sync_goal_) continue;
    reached = false;
    if (member.replica.get() != but) member.replica->RequestSyncLocked();
  }
  if (reached) sync_goal_ = 0;
}

Partition::Traffic Partition::written() const {
  const Lock lock(mutex_);
  return written_;
}

void Partition::Stall(const absl::Status& why) {
  INLOG_CHECK(!why.ok());
  const Lock lock(mutex_);
  stall_ = WithMayBeWritten(why, false);
  handing_over_ = !write_refusal_.ok();
  TellWatchers(/*all=*/true);
}

void Partition::Configure(const TopicConfig& config) {
  Lock lock(mutex_);
  Replicas replicas;
  for (const ReplicaSet::Member& member : replicas_.members()) {
    if (member.replica != nullptr)
      has_peers_ |= replicas.emplace_back(member.replica)->health().has_peers();
  }
  // A power-loss log may hold writes in memory. So the partition must require syncs for as long as
  // any of its logs is configured for power loss.
  const bool logs_first = config.log.durability == Durability::kProcessCrash;
  if (!logs_first) ConfigureLocked(config);
  lock.unlock();
  for (const std::shared_ptr<Replica>& replica : replicas) replica->Configure(config.log);
  lock.lock();
  if (logs_first) ConfigureLocked(config);
  lock.unlock();
  NoteProgress();
}

void Partition::BeginHandover() {
  const Lock lock(mutex_);
  handing_over_ = true;
}

bool Partition::IsDrained(const std::shared_ptr<Watcher>& watcher) {
  const Lock lock(mutex_);
  const std::shared_ptr<Replica>& leader = replicas_.leader();
  if (leader == nullptr || !leader->StatusLocked().ok()) return true;
  for (const ReplicaSet::Member& member : replicas_.members()) {
    if (member.in_sync && member.fetcher != nullptr && member.replica->StatusLocked().ok() &&
        member.replica->SafeEnd(config_.log.durability) < leader->end()) {
      WatchLocked(leader->end(), AckLevel::kAll, watcher);
      return false;
    }
  }
  return true;
}

void Partition::StopWriting(const absl::Status& why) {
  INLOG_CHECK(!why.ok());
  const Lock lock(mutex_);
  write_refusal_.Update(why);
  handing_over_ = true;
}

void Partition::Close(const absl::Status& why) {
  INLOG_CHECK(!why.ok());
  const Lock lock(mutex_);
  write_refusal_.Update(why);
  closed_.Update(why);
  for (const BrokerId broker : replicas_.state().All()) replicas_.Detach(broker, why);
  backlog_.Resize(0);
  NewGeneration();
}

}  // namespace inlog::internal
