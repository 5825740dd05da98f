// Keeps an engine's picture in its live file, for other processes to read.
//
// While anything moves it looks at every partition on a timer, so appends pay nothing. When all has
// been still for a while it watches the partitions, as an idle consumer does, and sleeps.
#pragma once

#include <map>
#include <memory>
#include <optional>

#include "common/changes.h"
#include "core/core.h"
#include "snapshot/live_file.h"
#include "snapshot/snapshot.h"

namespace inlog::internal {

// How far the live file lags, unless there are so many partitions that this would cost too much.
inline constexpr absl::Duration kPublishInterval = absl::Milliseconds(20);
// How long a reader waits for the live file to explain what it has found.
inline constexpr absl::Duration kPublishLagMax = absl::Seconds(1);

class SnapshotPublisher {
 public:
  // The engine has started, and has Env::changes.
  explicit SnapshotPublisher(Core& core);
  ~SnapshotPublisher() { Stop(); }

  // Publishes once before it returns. A live file that cannot be written is no error.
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
  // Adds the writes that give the picture `fresh`, and take from it the other rows with a prefix in
  // `replaced`.
  void Merge(const StoreRows& fresh, const std::vector<std::string>& replaced,
             std::vector<StoreWrite>& writes);
  // False if a partition has moved since it was last looked at.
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
