// Keeps the files of every key index up to date, on all running replicas: one thread builds files
// from the logs, and another merges them.
#pragma once

#include <map>
#include <memory>

#include "base/partition_id.h"
#include "broker/partition.h"

namespace inlog::internal {

// Decides when to build and merge. No answer depends on it, only the speed of lookups. Its threads
// start with the first topic that has a key index, and sleep while no such topic is written to.
// Safe to call from any thread.
class KeyIndexer {
 public:
  // A few new records get their file after `interval`, so that files are not tiny.
  KeyIndexer(const Env& env, absl::Duration interval);

  // Call it after the brokers have closed, which ends the work that is under way.
  void Stop();

  // Call it for each partition that has a key index, and whenever that setting changes. The indexer
  // forgets a partition that is closed or has lost the setting. Never waits.
  void Follow(const std::shared_ptr<Partition>& partition);

 private:
  class PartitionIndexer;

  const absl::Duration interval_;
  Worker builder_;
  Worker merger_;
  // Only the builder's thread uses this.
  std::map<PartitionId, std::shared_ptr<PartitionIndexer>> partitions_;
};

}  // namespace inlog::internal
