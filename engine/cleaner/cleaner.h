// Frees disk space: one thread applies retention and the disk budget, and another compacts.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <tuple>

#include "controller/partition_state_manager.h"

namespace inlog::internal {

// Decides when to clean, and what to delete. It relies on the controller to store a new start
// offset before any segment is removed, and on replica_cleaning.h to change the files. Safe to call
// from any thread. It sets no timer unless a topic needs cleaning, there is a disk budget, or a
// pass has failed.
class Cleaner {
 public:
  // What a group has durably committed in a partition.
  using CommittedOffsetOf =
      std::function<std::optional<Position>(const std::string& group, const Partition& partition)>;

  Cleaner(ClusterState& cluster, PartitionStateManager& states);

  absl::Status Start(CommittedOffsetOf committed);
  void Stop();
  // Makes both threads run a pass soon. May be called under a partition's lock.
  void Wake();

  // These implement Engine::Clean and Admin::DeleteRecords.
  absl::Status CleanNow(std::string_view topic);
  absl::Status DeleteRecords(const TopicPartition& name, Offset before);

 private:
  // New start offsets, each with the leader epoch in which it was computed.
  using Starts =
      std::map<TopicPartition, std::tuple<std::shared_ptr<Partition>, LeaderEpoch, Offset>>;

  struct CleanerThread {
    explicit CleanerThread(const std::shared_ptr<Scheduler>& scheduler)
        : worker(scheduler), mutex(*scheduler, "cleaning") {}

    Worker worker;
    Mutex mutex;
    std::atomic<bool> woken{false};
    Worker::Timer timer;
  };
  using Pass = absl::Status (Cleaner::*)(const Partitions& partitions, bool thorough);

  void Wake(CleanerThread& thread, Pass pass);
  absl::Status Retain(const Partitions& partitions, bool thorough);
  absl::Status CompactAll(const Partitions& partitions, bool thorough);
  absl::StatusOr<Offset> PlanStart(Partition& partition, const TopicConfig& config);
  Starts PlanForBudget(const DiskBudget& budget, int64_t wanted_bytes);
  absl::Status RaiseStarts(const Starts& starts);
  absl::Status DropSegments(const Partitions& partitions);

  ClusterState& cluster_;
  PartitionStateManager& states_;
  CommittedOffsetOf committed_;
  CleanerThread retention_;
  CleanerThread compaction_;
};

}  // namespace inlog::internal
