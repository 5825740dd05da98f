// One directory of logs.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "broker/flusher.h"
#include "broker/partition.h"
#include "log/mark_file.h"
#include "metadata/tables.h"

namespace inlog::internal {

struct PartitionSpec {
  TopicPartition name;
  TopicId topic_id;
  TopicConfig config;
  LeaderEpoch epoch = 0;
};

// The controller calls it from one thread at a time.
class Broker {
 public:
  // Makes a broker's directory, durably.
  static absl::Status Initialize(Disk& disk, const std::string& directory);
  // The broker takes writes only after Start.
  static absl::StatusOr<std::unique_ptr<Broker>> Open(const Env& env, Reporter& reporter,
                                                      std::string directory,
                                                      absl::Duration sync_interval);

  bool stopped_cleanly() const { return marks_->stopped_cleanly(); }

  // Recovers or creates the partition's log. Damage makes a partition that is offline; an error is
  // the disk's.
  absl::StatusOr<std::shared_ptr<Partition>> OpenPartition(const PartitionSpec& spec);
  // Makes durable whatever recovery found, and marks the broker as running.
  absl::Status Start();

  // The subdirectories that hold no open partition.
  absl::StatusOr<std::set<std::string>> UnknownDirectories();
  // Fails if something that the engine does not know is where this partition would be created.
  absl::Status CheckVacant(const TopicPartition& name);
  const std::string& directory() const { return directory_; }

  // Closes these with `why`, without syncing them.
  absl::Status Drop(const Partitions& partitions, const absl::Status& why);
  // Durably removes the directories and the marks of partitions that are not open.
  absl::Status Remove(const DoomedRow& doomed);

  // Syncs, trims and closes every partition. If all goes well, the next open finds a clean stop.
  absl::Status Close(const absl::Status& why);

 private:
  Broker(const Env& env, Reporter& reporter, std::string directory, std::unique_ptr<MarkFile> marks,
         absl::Duration sync_interval);

  const Env& env_;
  Reporter& reporter_;
  const std::string directory_;
  const std::unique_ptr<MarkFile> marks_;
  Flusher flusher_;
  std::map<std::string, std::shared_ptr<Partition>> partitions_;  // By directory name.
  Partitions recovered_;
  bool started_ = false;
};

// Where the metadata store lives within a broker's directory.
inline constexpr std::string_view kMetadataDirectoryName = "metadata";

}  // namespace inlog::internal
