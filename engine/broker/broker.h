// A broker: one directory of logs, and the replicas in it.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "broker/broker_services.h"
#include "broker/journaled_store.h"
#include "broker/partition.h"

namespace inlog::internal {

class FoundJournal;

inline constexpr std::string_view kRecoveryPointsFileName = "synced-marks";
// The directory in which an import builds a replica. No partition's directory can have this name.
inline constexpr std::string_view kImportDirectoryName = "importing";

// Opens, truncates, removes and closes the replicas of one broker. The object lives for one run of
// the broker; a restart makes a new one. It relies on the controller to call it from one thread at
// a time, and on BrokerServices for syncs and checkpoints.
class Broker {
 public:
  // Durably creates the files of a new broker in `directory`.
  static absl::Status Initialize(Disk& disk, const std::string& directory);
  // The last version of the metadata that this broker recorded, or the lowest version if it has
  // none.
  static VersionRow LastSeen(Disk& disk, const std::string& directory);
  // The broker takes writes only after Start.
  static absl::StatusOr<std::unique_ptr<Broker>> Open(const Env& env, Reporter& reporter,
                                                      BrokerId id, std::string directory,
                                                      BrokerServices::Options options);
  ~Broker() {
    if (!closed_) services_->Stop();
  }

  BrokerServices& services() { return *services_; }
  const std::shared_ptr<BrokerServices>& shared_services() const { return services_; }
  DiskHealth& health() { return services_->health; }
  std::shared_ptr<const DiskHealth> shared_health() const {
    return {services_, &services_->health};
  }
  const std::string& directory() const { return directory_; }

  // Recovers or creates this broker's replica of each of `partitions`, syncs what recovery found,
  // and attaches the replicas. A replica whose directory belongs to another topic stays detached.
  // An error comes from the disk.
  absl::Status OpenReplicas(const Partitions& partitions);
  // As OpenReplicas, but also replays the journal. Call it first, with all of the broker's
  // partitions. Pass false for `trust_epochs` if the metadata may be older than the logs.
  absl::Status Recover(const Partitions& partitions, bool trust_epochs);
  // Marks the broker as running, and starts its threads.
  absl::Status Start(const VersionRow& metadata);
  // Records that this version of the metadata is stored. The next checkpoint syncs the record.
  void NoteMetadata(const VersionRow& metadata);

  // The subdirectories that do not belong to any replica of this broker.
  absl::StatusOr<std::set<std::string>> UnknownDirectories();
  // Fails if the directory that this partition would use already holds files.
  absl::Status CheckVacant(const TopicPartition& name);

  // Truncates a follower's log. A failure also fails the broker's disk.
  absl::Status Truncate(const Divergence& divergence);
  // Closes the replicas with `why`, without syncing them, and durably removes their directories.
  absl::Status Remove(const std::vector<PendingDeletionRow>& pending_deletions,
                      const absl::Status& why);

  // Syncs, trims and closes every replica. If that succeeds, the next open finds a clean stop. If
  // the disk has hung, this fails at once, and the remaining steps run when the disk answers.
  absl::Status Close(const absl::Status& why, const VersionRow& metadata);

 private:
  Broker(const Env& env, Reporter& reporter, BrokerId id, std::string directory,
         std::shared_ptr<BrokerServices> services);
  absl::Status OpenReplicas(const Partitions& partitions, bool trust_epochs, FoundJournal& journal);

  const Env& env_;
  Reporter& reporter_;
  const BrokerId id_;
  const std::string directory_;
  const std::shared_ptr<BrokerServices> services_;
  // By directory name. Null for a replica that could not be opened.
  std::map<std::string, std::shared_ptr<Replica>> replicas_;
  bool started_ = false;
  bool closed_ = false;
};

}  // namespace inlog::internal
