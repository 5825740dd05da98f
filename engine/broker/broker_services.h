// What the replicas of one broker share: the health of the disk, the file of recovery points, the
// journal, and a fixed set of threads.
#pragma once

#include <memory>
#include <string>

#include "broker/broker_writer.h"
#include "broker/checkpointer.h"
#include "broker/log_syncer.h"
#include "env/watched_disk.h"
#include "metadata/tables.h"

namespace inlog::internal {

inline RecoveryPointFile::MetadataVersion PartsOf(const VersionRow& version) {
  return {version.lineage, version.generation, version.sequence};
}

// The broker and each of its replicas share ownership of this, so it can outlive the Broker.
struct BrokerServices {
  struct Options {
    absl::Duration sync_interval;
    DiskHealth::OnFailure on_failure;
    SharedJournal::FlushMetadata flush_metadata;
  };

  BrokerServices(const Env& engine_env, Reporter& reporter, std::string directory,
                 std::shared_ptr<DiskWatch> disk_watch, std::unique_ptr<RecoveryPointFile> file,
                 Options options)
      : env(engine_env),
        health(reporter, std::move(disk_watch), std::move(options.on_failure)),
        recovery_points(std::move(file)),
        journal(env, health, std::move(directory), std::move(options.flush_metadata)),
        checkpointer(env, reporter, health, journal, *recovery_points, options.sync_interval) {}

  absl::Status Start() {
    fetchers.StartOnDemand("inlog-fetch");
    if (!env.dry_run) maintenance.StartOnDemand("inlog-scrub");
    INLOG_RETURN_IF_ERROR(syncer.Start());
    return checkpointer.Start();
  }

  // Call this once the engine has several brokers.
  absl::Status EnsureReplicationThreads() {
    for (Worker* worker : {&fetchers, &maintenance, &writer.worker()})
      INLOG_RETURN_IF_ERROR(env.EnsureThread(*worker));
    return env.watched_disk != nullptr ? env.EnsureThread(env.watched_disk->timers())
                                       : absl::OkStatus();
  }

  // Records that this version of the metadata is stored. The next checkpoint syncs the record.
  void NoteMetadataVersion(const VersionRow& version) {
    health.FailUnlessFull(recovery_points->SetMetadataVersion(PartsOf(version))).IgnoreError();
  }

  void Stop() {
    checkpointer.BeginStop();
    writer.Stop();
    maintenance.Stop();
    fetchers.Stop();
    syncer.Stop();
    checkpointer.Stop();
  }

  const Env& env;
  DiskHealth health;
  const std::unique_ptr<RecoveryPointFile> recovery_points;
  SharedJournal journal;
  BrokerWriter writer{env.scheduler, health.disk_watch()};
  LogSyncer syncer{env, health, journal};
  Checkpointer checkpointer;
  // Runs the broker's ReplicaFetchers.
  Worker fetchers{env.scheduler};
  // Runs long work on the files: healing and scrubbing.
  Worker maintenance{env.scheduler};
};

}  // namespace inlog::internal
