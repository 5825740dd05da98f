#include "snapshot/poller.h"

#include "snapshot/publisher.h"

namespace inlog::internal {

SnapshotPoller::SnapshotPoller(ReadOnlyCore& core, DryRun dry_run)
    : core_(core),
      looking_(*core.env.scheduler, "another look at the directory"),
      loader_(std::in_place, core.env.disk, core.options.directory, std::move(dry_run)) {}

absl::Status SnapshotPoller::Start() {
  INLOG_RETURN_IF_ERROR(CatchUp(2 * kPublishInterval));
  INLOG_ASSIGN_OR_RETURN(task_, core_.runtime->Spawn("inlog-snapshot", [this] { Run(); }));
  return absl::OkStatus();
}

void SnapshotPoller::Close(const absl::Status& why) {
  const absl::StatusOr<Mutex::Guard> guard = looking_.Lock();
  core_.cluster.Close(why);
  loader_.reset();
}

absl::StatusOr<bool> SnapshotPoller::Look(bool& changed) {
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, looking_.Lock());
  if (!loader_) return EngineClosed();
  INLOG_ASSIGN_OR_RETURN(const SnapshotLoader::Update update, loader_->Look());
  if (!update.current) return false;
  const ClusterSnapshot& snapshot = loader_->snapshot();
  INLOG_RETURN_IF_ERROR(core_.cluster.Apply(snapshot, update.changed));
  changed = !update.changed.empty();
  if (std::ranges::count(update.changed, std::string{HealthRow::kTag}) > 0) {
    const ScopedLock lock(mutex_);
    brokers_ = snapshot.Brokers();
    health_ = FindRow(snapshot.rows, HealthRow()).value_or(HealthRow()).health.status();
  }
  return true;
}

absl::Status SnapshotPoller::CatchUp(absl::Duration lag) {
  constexpr absl::Duration kPatience = absl::Seconds(30);
  Runtime& runtime = *core_.runtime;
  const std::string& directory = core_.options.directory;
  const Instant deadline = runtime.Now() + kPatience;
  if (core_.env.disk->HolderOf(directory)) INLOG_RETURN_IF_ERROR(runtime.Sleep(lag));
  for (bool changed = false; runtime.Now() < deadline;) {
    INLOG_ASSIGN_OR_RETURN(const bool current, Look(changed));
    if (current) return absl::OkStatus();
    INLOG_RETURN_IF_ERROR(runtime.Sleep(kPublishInterval / 4));
  }
  const std::optional<DirectoryHolder> holder = core_.env.disk->HolderOf(directory);
  return Error(Reason::kTimedOut,
               "%s has had %s open for %s without writing %s: it is still recovering, or the disk "
               "is full",
               holder ? holder->name : "one process after another", directory,
               absl::FormatDuration(kPatience), kLiveFileName);
}

void SnapshotPoller::Run() {
  Runtime& runtime = *core_.runtime;
  Instant busy_until;
  for (absl::Duration pause = kPublishInterval; runtime.Sleep(pause).ok();) {
    bool changed = false;
    const absl::Status looked = Look(changed).status();
    if (absl::IsCancelled(looked)) return;
    if (changed) busy_until = runtime.Now() + absl::Seconds(2);
    pause = runtime.Now() < busy_until ? kPublishInterval / 2 : 2 * kPublishInterval;
    if (!looked.ok()) {
      core_.reporter.ReportRetry(looked);
      pause = absl::Seconds(1);
    }
    const ScopedLock lock(mutex_);
    poll_failure_ = looked;
  }
}

absl::StatusOr<ClusterSnapshot> SnapshotPoller::TakeSnapshot() {
  INLOG_RETURN_IF_ERROR(CatchUp(5 * kPublishInterval));
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, looking_.Lock());
  if (!loader_) return EngineClosed();
  return loader_->snapshot();
}

std::vector<BrokerDescription> SnapshotPoller::Brokers() const {
  const ScopedLock lock(mutex_);
  return brokers_;
}

absl::Status SnapshotPoller::Health() const {
  const ScopedLock lock(mutex_);
  absl::Status health = poll_failure_;
  health.Update(health_);
  health.Update(core_.reporter.health());
  return health;
}

}  // namespace inlog::internal
