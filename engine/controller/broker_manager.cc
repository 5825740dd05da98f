#include "controller/broker_manager.h"

#include "absl/cleanup/cleanup.h"
#include "base/check.h"
#include "base/formatted.h"
#include "broker/healing.h"
#include "controller/scrubber.h"
#include "env/files.h"
#include "env/watched_disk.h"

namespace inlog::internal {

absl::Status BrokerManager::Open(BrokerId id, bool trust_epochs) {
  BrokerSet& brokers = cluster_.brokers;
  INLOG_RETURN_IF_ERROR(brokers.OpenBroker(id, [this, id](const absl::Status& /*cause*/) {
    states_.worker().Post([this, id] { OnFailure(id); });
  }));
  // Remove first, because a new replica may need the directory of one that is pending deletion.
  const absl::Status removed = cluster_.RemovePendingDeletions();
  const auto is_own = [&](const PendingDeletionRow& row) { return row.broker == id; };
  if (std::any_of(cluster_.pending_deletions.begin(), cluster_.pending_deletions.end(), is_own))
    return removed;

  Broker& broker = *brokers.Find(id);
  INLOG_RETURN_IF_ERROR(broker.Recover(cluster_.AllPartitions(id), trust_epochs));
  INLOG_ASSIGN_OR_RETURN(const std::set<std::string> unknown, broker.UnknownDirectories());
  for (const std::string& name : unknown) {
    if (name == kImportDirectoryName) {
      INLOG_RETURN_IF_ERROR(RemoveTree(*cluster_.env.disk, JoinPath(broker.directory(), name)));
      continue;
    }
    cluster_.reporter.Report(
        {.kind = Event::Kind::kUnknownDirectory,
         .message = Formatted("%s in %s belongs to no topic, and was left alone", Quoted(name),
                              broker.directory())});
  }
  return absl::OkStatus();
}

// Call this only after the broker's partitions have been reconciled. A broker that has started can
// stop cleanly, and the election that its earlier unclean stop required would then never be held.
absl::Status BrokerManager::Launch(BrokerId id) {
  Broker& broker = *cluster_.brokers.Find(id);
  INLOG_RETURN_IF_ERROR(cluster_.brokers.StartBroker(id));
  if (cluster_.brokers.count() > 1)
    INLOG_RETURN_IF_ERROR(broker.services().EnsureReplicationThreads());
  for (const std::shared_ptr<Partition>& partition : cluster_.AllPartitions(id)) {
    const std::shared_ptr<Replica> replica = partition->ReplicaOn(id);
    if (replica != nullptr && !replica->damage_at_open().ok())
      RequestHealing(*partition, replica, replica->damage_at_open());
  }
  cluster_.MeasureOverhead();
  const auto has_work = [](const std::shared_ptr<Partition>& partition) {
    return partition->start_offset() > 0 || partition->config().NeedsCleaning();
  };
  const Partitions partitions = cluster_.AllPartitions(id);
  if (cluster_.env.disk->budget != nullptr ||
      std::any_of(partitions.begin(), partitions.end(), has_work))
    states_.RequestCleaning();
  if (cluster_.brokers.count() > 1) StartScrubbing(cluster_, id);
  return absl::OkStatus();
}

absl::Status BrokerManager::StartAll() {
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, cluster_.Lock());
  BrokerSet& brokers = cluster_.brokers;
  absl::Status first_failure;
  const auto leave_out = [&](BrokerId id, const absl::Status& why) {
    first_failure.Update(why);
    if (brokers.count() > 1) ReportOffline(id, why);
    for (const std::shared_ptr<Partition>& partition : cluster_.AllPartitions(id))
      partition->Detach(id, why);
    brokers.CloseBroker(id, why).IgnoreError();
  };
  for (BrokerId id = 1; id <= brokers.count(); ++id) {
    absl::Status opened = brokers.forced() ? brokers.CheckClaimed(id) : brokers.Reclaim(id);
    if (opened.ok()) opened = Open(id, /*trust_epochs=*/!brokers.forced());
    if (!opened.ok()) leave_out(id, opened);
    if (ReasonOf(opened) == Reason::kKilled) return opened;
  }
  if (brokers.Running().empty()) return first_failure;
  INLOG_RETURN_IF_ERROR(states_.Reconcile(cluster_.AllPartitions(),
                                          {.opening = true, .metadata_stale = brokers.forced()}));
  INLOG_RETURN_IF_ERROR(brokers.FinishOpening());
  for (const BrokerId id : brokers.Running()) {
    const absl::Status launched = Launch(id);
    if (launched.ok()) continue;
    leave_out(id, launched);
    INLOG_RETURN_IF_ERROR(
        brokers.Running().empty() ? launched : states_.Reconcile(cluster_.AllPartitions(id)));
  }
  for (BrokerId id = 1; id <= brokers.count(); ++id) {
    Show(id, brokers.OfflineReasonOf(id));
    WatchDisk(id);
  }
  states_.worker().StartOnDemand("inlog-control");
  return cluster_.env.EnsureThread(states_.worker());
}

absl::Status BrokerManager::CloseAll(const absl::Status& why) {
  absl::StatusOr<Mutex::Guard> guard = cluster_.LockForClosing(why);
  // In a killed engine each wait fails at once, but lets other threads run. The thread that holds
  // the cluster's lock is on its way out too, so this loop ends.
  while (!guard.ok()) guard = cluster_.LockForClosing(why);
  registry_.Clear();
  const Partitions partitions = cluster_.AllPartitions();
  for (const std::shared_ptr<Partition>& partition : partitions) partition->StopWriting(why);
  DrainLeaders(*cluster_.env.scheduler, partitions);
  absl::Status closed;
  for (const std::shared_ptr<Partition>& partition : partitions)
    closed.Update(CheckSynced(*partition));
  for (const BrokerId id : cluster_.brokers.Running())
    closed.Update(cluster_.brokers.CloseBroker(id, why));
  for (const std::shared_ptr<Partition>& partition : partitions) partition->Close(why);
  guard->reset();
  states_.worker().Stop();
  // The directories must stay locked while a call to a hung disk can still change them.
  if (cluster_.env.watched_disk != nullptr) cluster_.env.watched_disk->StopWatches();
  return closed;
}

absl::Status BrokerManager::CheckSynced(const Partition& partition) const {
  if (unsynced_.empty() || partition.leader().ok()) return absl::OkStatus();
  const PartitionRow state = partition.state();
  for (const auto& [id, why] : unsynced_) {
    if (Contains(state.in_sync, id) || Contains(state.eligible, id)) {
      return WithContext(
          why, Formatted("broker %d stopped without syncing %s", id, partition.name().ToString()));
    }
  }
  return absl::OkStatus();
}

void BrokerManager::Show(BrokerId id, const absl::Status& offline_reason) {
  INLOG_CHECK(!offline_reason.ok() || cluster_.brokers.Find(id) != nullptr);
  registry_.Put({id, cluster_.brokers.DirectoryOf(id), offline_reason},
                offline_reason.ok() ? cluster_.brokers.Find(id)->shared_health() : nullptr);
  cluster_.env.NoteChange(Changes::kAll);
}

void BrokerManager::ReportOffline(BrokerId id, const absl::Status& why) {
  cluster_.env.RarePath("broker offline");
  cluster_.reporter.ReportFailure(Event::Kind::kBrokerOffline, {},
                                  WithContext(why, Formatted("broker %d is offline", id)));
}

void BrokerManager::WatchDisk(BrokerId id) {
  if (cluster_.brokers.count() < 2 || cluster_.env.watched_disk == nullptr) return;
  // A healthy disk that is busy can take most of a second to sync.
  const absl::Duration limit = std::max(cluster_.options.replica_lag_max, absl::Seconds(1));
  cluster_.env.watched_disk->EnableWatch(cluster_.brokers.DirectoryOf(id), limit, [this] {
    states_.worker().Post([this] { CheckDisks(); });
  });
}

absl::Status BrokerManager::HangOf(BrokerId id) const {
  if (cluster_.env.watched_disk == nullptr) return absl::OkStatus();
  return cluster_.env.watched_disk->WatchOf(cluster_.brokers.DirectoryOf(id))->hang();
}

void BrokerManager::TakeOutIfFailed(BrokerId id) {
  Broker* const broker = cluster_.brokers.Find(id);
  if (broker == nullptr) return;
  broker->health().NoteError(HangOf(id));
  const absl::Status failure = broker->health().failure();
  if (failure.ok()) return;
  if (cluster_.brokers.count() > 1) ReportOffline(id, failure);
  TakeOut(id, failure).IgnoreError();
}

absl::Status BrokerManager::ResumeDisk(BrokerId id) {
  if (HangOf(id).ok()) return absl::OkStatus();
  TakeOutIfFailed(id);
  return cluster_.env.watched_disk->WatchOf(cluster_.brokers.DirectoryOf(id))->Resume();
}

void BrokerManager::CheckDisks() {
  const absl::StatusOr<Mutex::Guard> guard = cluster_.Lock();
  if (!guard.ok()) return;
  // Reattach the copies of the metadata first, because starting a broker needs a majority of them.
  for (BrokerId id = 1; id <= cluster_.brokers.count(); ++id) {
    if (!HangOf(id).ok() && ResumeDisk(id).ok()) cluster_.brokers.Reclaim(id).IgnoreError();
  }
  for (const BrokerId id : std::set(hung_)) {
    if (!HangOf(id).ok()) continue;
    absl::Status started = cluster_.brokers.Reclaim(id);
    if (started.ok()) started = Start(id);
    if (started.ok()) cluster_.env.RarePath("hung broker started again");
    // Without a majority, or after another hang, the next try comes when a hung disk answers.
    if (started.ok() || ReasonOf(started) == Reason::kNoMajority || !HangOf(id).ok()) continue;
    if (IsShortage(started)) {
      states_.worker().PostAt(cluster_.env.scheduler->Now() + absl::Seconds(1),
                              [this] { CheckDisks(); });
    } else {
      hung_.erase(id);
      ReportOffline(id, started);
    }
  }
}

void BrokerManager::OnFailure(BrokerId id) {
  const absl::StatusOr<Mutex::Guard> guard = cluster_.Lock();
  Broker* broker = guard.ok() ? cluster_.brokers.Find(id) : nullptr;
  if (broker == nullptr || broker->health().failure().ok()) return;
  if (cluster_.brokers.count() > 1) return TakeOutIfFailed(id);
  // The only broker stays, so that what it has can still be read.
  for (const std::shared_ptr<Partition>& partition : cluster_.AllPartitions())
    partition->NoteProgress();
}

absl::Status BrokerManager::TakeOut(BrokerId id, const absl::Status& why) {
  if (!HangOf(id).ok()) hung_.insert(id);
  const Partitions partitions = cluster_.AllPartitions(id);
  for (const std::shared_ptr<Partition>& partition : partitions) partition->Detach(id, why);
  absl::Status result = states_.Reconcile(partitions);
  Show(id, why);
  cluster_.MeasureOverhead(id);
  const absl::Status closed = cluster_.brokers.CloseBroker(id, why);
  if (!closed.ok()) unsynced_[id] = closed;
  result.Update(closed);
  cluster_.MeasureOverhead();
  return result;
}

absl::Status BrokerManager::StopBroker(BrokerId id) {
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, cluster_.Lock());
  INLOG_RETURN_IF_ERROR(cluster_.brokers.CheckId(id));
  const absl::Cleanup stays_stopped = [&] { hung_.erase(id); };
  if (cluster_.brokers.Find(id) == nullptr) return absl::OkStatus();
  absl::Status result = states_.Reconcile(cluster_.AllPartitions(id), {.leaving = id});
  result.Update(TakeOut(id, Error(Reason::kClosed, "broker %d was stopped", id)));
  return result;
}

absl::Status BrokerManager::CrashBroker(BrokerId id, const absl::Status& why) {
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, cluster_.Lock());
  INLOG_RETURN_IF_ERROR(cluster_.brokers.CheckId(id));
  if (cluster_.brokers.Find(id) != nullptr) TakeOut(id, why).IgnoreError();
  hung_.erase(id);
  cluster_.brokers.Release(id);
  return absl::OkStatus();
}

absl::Status BrokerManager::Start(BrokerId id) {
  Show(id, Error(Reason::kClosed, "broker %d is starting", id));
  WatchDisk(id);
  cluster_.MeasureOverhead(id);
  absl::Status started = Open(id, /*trust_epochs=*/true);
  // Reconcile every partition: others may have been waiting for this broker's copy of the metadata.
  if (started.ok()) started = states_.Reconcile(cluster_.AllPartitions());
  if (started.ok()) started = Launch(id);
  if (started.ok()) {
    unsynced_.erase(id);
    hung_.erase(id);
    Show(id, started);
  } else {
    TakeOut(id, started).IgnoreError();
  }
  return started;
}

absl::Status BrokerManager::StartBroker(BrokerId id) {
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, cluster_.Lock());
  INLOG_RETURN_IF_ERROR(cluster_.brokers.CheckId(id));
  if (const absl::Status resumed = ResumeDisk(id); !resumed.ok()) {
    hung_.insert(id);
    return resumed;
  }
  Broker* broker = cluster_.brokers.Find(id);
  if (broker != nullptr && !broker->health().failure().ok()) {
    TakeOut(id, broker->health().failure()).IgnoreError();
    broker = nullptr;
  }
  INLOG_RETURN_IF_ERROR(cluster_.brokers.Reclaim(id));
  return broker == nullptr ? Start(id) : states_.Reconcile(cluster_.AllPartitions());
}

absl::StatusOr<BrokerId> BrokerManager::AddBroker(const std::string& directory) {
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, cluster_.Lock());
  if (Broker* const first = cluster_.brokers.Find(1))
    INLOG_RETURN_IF_ERROR(first->services().EnsureReplicationThreads());
  INLOG_ASSIGN_OR_RETURN(const BrokerId id, cluster_.brokers.Add(directory));
  if (id == 2 && cluster_.brokers.Find(1) != nullptr) {
    // The first broker must stop using mappings, and now has a peer to heal from.
    for (const std::shared_ptr<Partition>& partition : cluster_.AllPartitions())
      partition->Configure(partition->config());
    StartScrubbing(cluster_, 1);
  }
  if (id == 2) WatchDisk(1);
  INLOG_RETURN_IF_ERROR(Start(id));
  return id;
}

absl::Status BrokerManager::Forget(BrokerId id) {
  INLOG_CHECK(cluster_.brokers.Find(id) == nullptr);
  const Partitions partitions = cluster_.AllPartitions(id);
  std::vector<PartitionRow> states;
  for (const std::shared_ptr<Partition>& partition : partitions) {
    PartitionRow& state = states.emplace_back(partition->state());
    std::erase(state.in_sync, id);
    std::erase(state.eligible, id);
    if (state.leader == id) state.leader = kNoBroker;
    // The target of a move is not a second replica until it is in sync or eligible.
    if (state.replicas != BrokerIds{id} || !state.in_sync.empty() || !state.eligible.empty())
      continue;
    state.eligible = {id};
    cluster_.reporter.ReportFailure(
        Event::Kind::kDamage, partition->name(),
        Error(Reason::kCorruption, "%s had its only replica on broker %d, and starts again empty",
              partition->name().ToString(), id));
  }
  return states_.Change(partitions, states);
}

absl::Status BrokerManager::RebuildBroker(BrokerId id, const std::string& directory) {
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, cluster_.Lock());
  INLOG_RETURN_IF_ERROR(cluster_.brokers.CheckId(id));
  if (cluster_.brokers.Find(id) != nullptr)
    return Error(Reason::kMisuse, "broker %d is running; stop it first", id);
  INLOG_RETURN_IF_ERROR(cluster_.brokers.Replace(id, directory, [&] { return Forget(id); }));
  cluster_.env.RarePath("broker rebuilt");
  return Start(id);
}

absl::Status BrokerManager::Scrub() {
  absl::Status unhealed;
  for (const std::shared_ptr<Partition>& partition : cluster_.AllPartitions()) {
    for (const Partition::Source& source : partition->Sources()) {
      absl::StatusOr<size_t> read = 1;
      for (Offset offset = 0; read.value_or(0) > 0;) {
        read = ScrubSome(*partition, source.replica, offset, size_t{16} << 20, unhealed);
      }
      // A replica that has closed meanwhile needs no checking.
      if (ReasonOf(read.status()) != Reason::kClosed) unhealed.Update(read.status());
    }
  }
  return unhealed;
}

}  // namespace inlog::internal
