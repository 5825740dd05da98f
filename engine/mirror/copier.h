// One attempt at mirroring. It starts from the stored progress, and runs until it is done, is
// stopped or fails.
#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include "inlog/mirror.h"
#include "mirror/progress.h"
#include "mirror/progress_topic.h"

namespace inlog::internal {

// The state that is kept from one attempt to the next.
struct MirrorJob {
  Cluster& source;
  Cluster& target;
  MirrorOptions options;
  std::atomic<bool> stopping{false};
  std::atomic<int64_t> copied{0};
  // With `once`, the source's end offsets at the first attempt.
  std::vector<Offset> goals{};
  // The target has refused a timestamp of 0.
  bool needs_positive_timestamps = false;
  // The mirror has created the target's topic, and has yet to store that fact.
  bool creation_unrecorded = false;
};

// Reads the source with a consumer and writes the target with a producer. Progress is stored on the
// target, as the committed offsets of a group.
class Copier {
 public:
  explicit Copier(MirrorJob& job)
      : job_(job), options_(job.options), runtime_(job.source.runtime()) {}

  absl::Status Run();

 private:
  struct PartitionCopy {
    TopicPartition source;
    TopicPartition target;
    MirrorProgress progress{};
    bool moved = false;
    // Not OK: the partition is paused at damage in the source.
    absl::Status damage{};
  };

  absl::Status Start();
  // Starts copying those of the topic's partitions that are not being copied yet.
  absl::Status Follow(const TopicDescription& topic);
  // Makes sure that the target's topic has the partitions of `source`, and describes it.
  absl::StatusOr<TopicDescription> PrepareTarget(const TopicDescription& source);
  // Uses a ProgressTopic from now on, if the target can forget offsets and no record may repeat.
  absl::Status OpenProgressTopic(const TopicDescription& target);
  absl::StatusOr<std::optional<CommittedOffset>> StoredProgress(const TopicDescription& target,
                                                                int32_t partition);
  absl::Status Resume(const TopicDescription& target, PartitionCopy& copy);
  absl::StatusOr<bool> HasCaughtUp();
  absl::Status CopySome(absl::Duration timeout);
  absl::Status WriteAll(const Records& records);
  // The records must all be from one partition.
  absl::Status Write(std::span<const RecordView> records);
  absl::Status StoreOnTarget();
  absl::Status StoreProgress();
  absl::Status CarryGroups();
  absl::Status CarryGroup(Consumer& here, Consumer& there);

  MirrorJob& job_;
  const MirrorOptions& options_;
  Runtime& runtime_;
  TopicId topic_id_;
  std::unique_ptr<Consumer> reader_;
  // A consumer on the target that stores the progress. It reads no records.
  std::unique_ptr<Consumer> progress_consumer_;
  std::string progress_group_;
  std::optional<ProgressTopic> progress_topic_;
  std::unique_ptr<Producer> writer_;
  // For each group whose offsets are carried over: a consumer on the source, and one on the target.
  std::vector<std::pair<std::unique_ptr<Consumer>, std::unique_ptr<Consumer>>> groups_;
  std::vector<PartitionCopy> copies_;
  std::vector<Record> batch_;
  size_t batch_bytes_ = 0;
  bool created_target_ = false;
  bool in_transaction_ = false;
  int64_t uncommitted_ = 0;
};

}  // namespace inlog::internal
