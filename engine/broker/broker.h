// One directory of logs, for as long as it runs.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "broker/broker_services.h"
#include "broker/partition.h"

namespace inlog::internal {

class FoundJournal;

// Where the metadata store lives within a broker's directory.
inline constexpr std::string_view kMetadataDirectoryName = "metadata";
inline constexpr std::string_view kRecoveryPointsFileName = "synced-marks";
// Where an import builds a replica. No topic's partition has this name.
inline constexpr std::string_view kImportDirectoryName = "importing";

// The controller calls it from one thread at a time.
class Broker {
 public:
  // Fills a new broker's directory, durably.
  static absl::Status Initialize(Disk& disk, const std::string& directory);
  // The last version of the metadata that it was told of; or the least.
  static VersionRow LastSeen(Disk& disk, const std::string& directory);
  // The broker takes writes only after Start.
  static absl::StatusOr<std::unique_ptr<Broker>> Open(const Env& env, Reporter& reporter,
                                                      BrokerId id, std::string directory,
                                                      BrokerServices::Options options);
  ~Broker() {
    if (!closed_) services_->Stop();
  }

  BrokerServices& services() { return *services_; }
  DiskHealth& health() { return services_->health; }
  std::shared_ptr<const DiskHealth> shared_health() const {
    return {services_, &services_->health};
  }
  const std::string& directory() const { return directory_; }

  // Recovers or creates this broker's replica of each of `partitions`, makes durable what recovery
  // found, and attaches them. One that is another topic's stays detached; an error is the disk's.
  absl::Status OpenReplicas(const Partitions& partitions);
  // The same, at first, for all that it has. With `trust_epochs` false, the metadata may be older
  // than the logs.
  absl::Status Recover(const Partitions& partitions, bool trust_epochs);
  // Marks the broker as running, and starts its threads.
  absl::Status Start(const VersionRow& metadata);
  // That version has counted. The next checkpoint makes the note durable.
  void NoteMetadata(const VersionRow& metadata);

  // The subdirectories that hold no replica of this broker's.
  absl::StatusOr<std::set<std::string>> UnknownDirectories();
  // Fails if something that the engine does not know is where this partition would be created.
  absl::Status CheckVacant(const TopicPartition& name);

  // Cuts a follower's log. A failure is the broker's too.
  absl::Status Truncate(const Divergence& divergence);
  // Closes the replicas with `why`, without syncing them, and durably removes their directories.
  absl::Status Remove(const std::vector<PendingDeletionRow>& pending_deletions,
                      const absl::Status& why);

  // Syncs, trims and closes every replica. If all goes well, the next open finds a clean stop. If
  // the disk has hung, this fails at once, and the rest is done when the disk answers.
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
  // By directory name. Null for one that could not be opened.
  std::map<std::string, std::shared_ptr<Replica>> replicas_;
  bool started_ = false;
  bool closed_ = false;
};

}  // namespace inlog::internal
