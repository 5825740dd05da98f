// Keeps an engine's snapshot in its live file, for other processes to read.
//
// While anything changes, the publisher checks every partition on a timer, so appends pay nothing.
// When nothing has changed for a while, it watches the partitions, as an idle consumer does, and
// sleeps.
#pragma once

#include <map>
#include <memory>
#include <optional>

#include "common/changes.h"
#include "core/core.h"
#include "snapshot/live_file.h"
#include "snapshot/snapshot.h"

namespace inlog::internal {

// How far the live file lags behind the engine. With many partitions or changes the interval is
// longer, to limit the cost.
inline constexpr absl::Duration kPublishInterval = absl::Milliseconds(20);
// How long a reader waits for the live file to report a change that the reader found in the files.
inline constexpr absl::Duration kPublishLagMax = absl::Seconds(1);

// Runs the thread that writes the live file. It relies on Env::changes to learn of changes to the
// metadata, groups, transactions and health.
class SnapshotPublisher {
 public:
  // The engine must have started, and must have Env::changes.
  explicit SnapshotPublisher(Core& core);
  ~SnapshotPublisher() { Stop(); }

  // Publishes once before it returns. A failure to write the live file is not an error.
  absl::Status Start();
  // Publishes once more. The brokers must still be open.
  void Stop();

 private:
  struct Alarm;
  struct Seen {
    Partition::Generation generation = 0;
    EndsRow ends;
  };
  struct SeenTopic {
    std::shared_ptr<const Topic> topic;
    std::vector<Seen> partitions;
  };

  void Run();
  // Returns how many rows had changed.
  size_t Publish();
  void CapturePartitions(bool in_full, StoreRows& fresh, std::vector<std::string>& replaced);
  void CaptureChangedGroups(StoreRows& fresh, std::vector<std::string>& replaced,
                            std::vector<StoreWrite>& writes);
  // Adds to `writes` the changes that put the rows of `fresh` into the snapshot, and that erase all
  // other rows with a prefix in `replaced`.
  void Merge(const StoreRows& fresh, const std::vector<std::string>& replaced,
             std::vector<StoreWrite>& writes);
  // Returns false if a partition has changed since it was last captured.
  bool WatchAll();

  Core& core_;
  Changes& changes_;
  const std::shared_ptr<Alarm> alarm_;
  std::optional<LiveWriter> live_file_;
  bool live_file_failed_ = false;
  StoreRows rows_;
  std::vector<SeenTopic> topics_;
  Signal stop_{"the next time to publish"};
  std::atomic<bool> stopping_{false};
  std::shared_ptr<Task> task_;
};

}  // namespace inlog::internal
