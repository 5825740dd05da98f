// Opens the directory, which rebuilds most derived files. Then verifies it, and acts on each
// finding.
#include "attach/open.h"
#include "base/formatted.h"
#include "broker/healing.h"
#include "core/core.h"
#include "core/open.h"
#include "env/channel.h"
#include "env/files.h"
#include "env/posix/disk.h"
#include "log/file_names.h"
#include "log/lookup.h"
#include "log/torn_tail.h"
#include "ops/metadata_recovery.h"
#include "ops/operation_context.h"
#include "ops/salvage.h"
#include "ops/store_repair.h"

namespace inlog {
namespace internal {
namespace {

absl::Status KeepDamagedBytes(const LogContents& log, OffsetRange lost) {
  INLOG_ASSIGN_OR_RETURN(const DamagedBytes damaged_bytes, FindDamagedBytes(log, lost));
  if (damaged_bytes.to == damaged_bytes.from) return absl::OkStatus();
  const LogContext& context = log.context();
  INLOG_ASSIGN_OR_RETURN(
      const auto file,
      context.env.disk->Open(SegmentPath(context.directory, lost.start, ".damaged"),
                             OpenMode::kReplace));
  INLOG_RETURN_IF_ERROR(
      CopyOut(damaged_bytes.segment->file(), damaged_bytes.from, damaged_bytes.to, *file));
  INLOG_RETURN_IF_ERROR(file->Sync());
  return context.env.disk->SyncDirectory(context.directory);
}

class Repairer {
 public:
  Repairer(Engine& engine, const RepairOptions& options, RepairReport& report)
      : engine_(engine),
        operation_(NewOperationContext(engine)),
        options_(options),
        report_(report) {
    operation_->alone = true;
  }

  absl::Status Run() {
    INLOG_RETURN_IF_ERROR(Check());
    // Save the damaged bytes first, because rewriting a segment drops them.
    for (const Finding& finding : report_.remaining) {
      if (finding.kind != Finding::Kind::kRecords || finding.repairable) continue;
      INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<Partition> partition,
                             catalog_.Find(*finding.partition));
      if (const std::shared_ptr<Replica> replica = partition->ReplicaOn(finding.broker))
        INLOG_RETURN_IF_ERROR(KeepDamagedBytes(*replica->contents(), *finding.offsets));
    }
    INLOG_RETURN_IF_ERROR(ActOnAll(/*give_up=*/false));
    // What one replica has salvaged can now heal the others.
    if (AnyRepairable()) INLOG_RETURN_IF_ERROR(ActOnAll(/*give_up=*/false));
    return options_.give_up ? ActOnAll(/*give_up=*/true) : absl::OkStatus();
  }

 private:
  bool AnyRepairable() const {
    return std::ranges::any_of(report_.remaining, &Finding::repairable);
  }

  absl::Status ActOnAll(bool give_up) {
    if (report_.remaining.empty()) return absl::OkStatus();
    for (const Finding& finding : report_.remaining) INLOG_RETURN_IF_ERROR(ActOn(finding, give_up));
    return Check();
  }

  absl::Status Check() {
    // Wait for the followers for as long as they make progress.
    for (uint64_t before = UINT64_MAX; !engine_.AwaitInSync(absl::Seconds(1)).ok();) {
      const uint64_t bytes = engine_.Metrics().disk_bytes;
      if (std::exchange(before, bytes) == bytes) break;
    }
    INLOG_ASSIGN_OR_RETURN(
        VerifyReport found,
        Verify(*operation_,
               {.topic = options_.topic, .decode = true, .on_progress = options_.on_progress}));
    report_.remaining = std::move(found.findings);
    return absl::OkStatus();
  }

  absl::Status ActOn(const Finding& finding, bool give_up) {
    if (!finding.offsets || finding.kind == Finding::Kind::kReplicasDiffer) return absl::OkStatus();
    INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<Partition> partition,
                           catalog_.Find(*finding.partition));
    const std::shared_ptr<Replica> replica = partition->ReplicaOn(finding.broker);
    if (replica == nullptr) return absl::OkStatus();
    const std::shared_ptr<LogContents> log = replica->contents();
    const Offset offset = finding.offsets->start;
    if (finding.kind == Finding::Kind::kDerivedFile) {
      INLOG_ASSIGN_OR_RETURN(const Mutex::Guard editing, replica->BeginEditing());
      INLOG_ASSIGN_OR_RETURN(const Mutex::Guard paused, replica->services().checkpointer.Pause());
      const std::shared_ptr<Segment> segment = log->Find(offset).holder;
      if (segment == nullptr) return absl::OkStatus();
      INLOG_RETURN_IF_ERROR(RebuildIndexes(*log, segment));
      INLOG_RETURN_IF_ERROR(segment->offsets().Sync());
      return segment->times().Sync();
    }

    // A replica that is offline may still have the records.
    if (give_up && partition->Sources().size() < partition->state().All().size()) {
      report_.actions.push_back(
          partition->name().ToString() +
          ": gave nothing up, since a replica that may have the records is offline");
      return absl::OkStatus();
    }
    const auto fill = [&](OffsetRange lost) { return Fill(*partition, *log, lost, give_up); };
    const bool stray = finding.kind == Finding::Kind::kStrayBytes;
    const absl::Status rewritten =
        RewriteSegment(*partition, replica, offset, fill, /*always=*/stray);
    if (stray && rewritten.ok())
      report_.actions.push_back("removed what was stray: " + finding.message);
    return ReasonOf(rewritten) == Reason::kCorruption ? absl::OkStatus() : rewritten;
  }

  absl::StatusOr<std::string> Fill(const Partition& partition, const LogContents& log,
                                   OffsetRange lost, bool give_up) {
    const Offset start = partition.start_offset();
    if (lost.end <= start) return StandIns(log, lost);
    INLOG_ASSIGN_OR_RETURN(std::string restamped, Restamp(log, lost));
    if (!restamped.empty()) {
      report_.actions.push_back(internal::Formatted(
          "%s: restored the header of the batch with offsets %d to %d in %s",
          partition.name().ToString(), lost.start, lost.end - 1, log.context().directory));
      return restamped;
    }
    if (!give_up) return "";
    report_.given_up.push_back({partition.name(), {std::max(start, lost.start), lost.end}});
    return StandIns(log, lost);
  }

  Engine& engine_;
  const Catalog& catalog_ = CoreOf(engine_).controller.cluster.catalog;
  const std::unique_ptr<OperationContext> operation_;
  const RepairOptions& options_;
  RepairReport& report_;
};

absl::Status RepairInto(RepairReport& report, const RepairOptions& options) {
  INLOG_RETURN_IF_ERROR(CheckPath(options.directory));
  const std::shared_ptr<Scheduler> scheduler = NewPosixScheduler();
  Env env{scheduler, NewDataDirectoryDisk(scheduler, options.directory, options.broker_directories,
                                          options.allow_network_filesystem)};
  env.sockets = NewPosixSockets(scheduler);
  INLOG_RETURN_IF_ERROR(
      WaitForDirectory(env, {.directory = options.directory, .lock_timeout = options.lock_timeout},
                       [&] { return RecoverMetadata(env, options, report.actions); }));
  const auto recovered = std::ssize(report.actions);

  // `events` is read only after the engine has closed.
  std::vector<std::string> events;
  const auto on_event = [&events](const Event& event) {
    using enum Event::Kind;
    if (event.kind == kHealed || event.kind == kRebuilt || event.kind == kRestored ||
        event.kind == kTailCut || event.kind == kOffsetPulledBack ||
        event.kind == kUncleanElection || event.kind == kTransactionAborted) {
      events.push_back(event.message);
    }
  };
  INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<Engine> engine,
                         Engine::Open({.directory = options.directory,
                                       .create_if_missing = false,
                                       .on_event = on_event,
                                       .broker_directories = options.broker_directories,
                                       .open_without_majority = options.without_majority,
                                       .allow_network_filesystem = options.allow_network_filesystem,
                                       .lock_timeout = options.lock_timeout}));
  if (options.topic.empty()) {
    INLOG_ASSIGN_OR_RETURN(const std::vector<std::string> topics, engine->admin().ListTopics());
    INLOG_RETURN_IF_ERROR(
        RepairStores(env, CoreOf(*engine).options.directory, topics, report.actions));
  }
  INLOG_RETURN_IF_ERROR(Repairer(*engine, options, report).Run());
  INLOG_RETURN_IF_ERROR(engine->Close());
  report.actions.insert(report.actions.begin() + recovered, events.begin(), events.end());
  return absl::OkStatus();
}

}  // namespace
}  // namespace internal

absl::StatusOr<RepairReport> Repair(const RepairOptions& options) {
  RepairReport report;
  const absl::Status status = internal::RepairInto(report, options);
  if (status.ok()) return report;
  // List these actions in the error, because a second repair would not report them.
  std::string message(internal::MessageOf(status));
  for (const std::string& action : report.actions) message += "\nDone before that: " + action;
  for (const auto& [partition, offsets] : report.given_up) {
    message += internal::Formatted("\nGiven up before that: offsets %d to %d of %s", offsets.start,
                                   offsets.end - 1, partition.ToString());
  }
  return MakeError(ReasonOf(status), message);
}

}  // namespace inlog
