// Looks after the disk: retention and the budget on one thread, compaction on another.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <tuple>

#include "controller/partition_state_manager.h"

namespace inlog::internal {

// Safe to call from any thread. It has no timer while no topic has anything to clean.
class Cleaner {
 public:
  // What a group has durably committed in a partition.
  using CommittedOffsetOf =
      std::function<std::optional<Position>(const std::string& group, const Partition& partition)>;

  Cleaner(ClusterState& cluster, PartitionStateManager& states);

  void Start(CommittedOffsetOf committed);
  void Stop();
  // Has both threads take a look soon. May be called under a partition's lock.
  void Wake();

  // These are Engine's and Admin's.
  absl::Status CleanNow(std::string_view topic);
  absl::Status DeleteRecords(const TopicPartition& name, Offset before);

 private:
  // New first offsets, and the epochs in which they were worked out.
  using Starts =
      std::map<TopicPartition, std::tuple<std::shared_ptr<Partition>, LeaderEpoch, Offset>>;

  struct CleanerThread {
    explicit CleanerThread(const std::shared_ptr<Scheduler>& scheduler)
        : worker(scheduler), guard(*scheduler, "cleaning") {}

    Worker worker;
    Mutex guard;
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
