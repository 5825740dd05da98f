// A partition as a snapshot describes it. Its logs belong to another process, or to an engine that
// is being copied.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "broker/readable_partition.h"
#include "snapshot/log_view.h"

namespace inlog::internal {

// Reads through one LogView for each replica. Apply and Close are for one thread at a time. The
// reading calls are safe from any thread.
class SnapshotPartition final : public ReadablePartition {
 public:
  // Implements AwaitNewFiles. Null if no later snapshot will be applied.
  using NewFilesWaiter = std::function<bool(const ReadablePartition& partition,
                                            const LogContents& log, Offset offset)>;

  // The partition is offline until Apply is called.
  SnapshotPartition(const Env& env, Reporter& reporter, std::string topic,
                    const PartitionRow& state, NewFilesWaiter waiter = nullptr)
      : ReadablePartition(env, reporter, std::move(topic), state),
        waiter_(std::move(waiter)),
        state_(state) {}

  // `partition` is this partition's part of `snapshot`.
  void Apply(const ClusterSnapshot& snapshot, const PartitionSnapshot& partition);
  // With `close_files`, the reads that are in progress fail too.
  void Close(const absl::Status& why, bool close_files);

  PartitionRow state() const override;
  absl::StatusOr<Source> leader() const override;
  std::vector<Source> Sources() const override;
  bool AwaitNewFiles(const LogContents& log, Offset offset) override {
    return waiter_ != nullptr && waiter_(*this, log, offset);
  }

 private:
  // Keeps each view whose log has only grown, so that its readers keep their cursors.
  std::vector<Source> UpdateViews(const ClusterSnapshot& snapshot,
                                  const PartitionSnapshot& partition);
  Offset LeaderEndLocked() const override INLOG_REQUIRES(mutex_) { return leader_end_; }
  absl::Status DamageLocked() const override INLOG_REQUIRES(mutex_) {
    return ReasonOf(offline_reason_) == Reason::kCorruption ? offline_reason_ : absl::OkStatus();
  }

  const NewFilesWaiter waiter_;
  std::shared_ptr<Disk> disk_;
  std::vector<LogView> views_;

  // The members below are guarded by mutex_.
  PartitionRow state_;
  std::vector<Source> sources_;
  Offset leader_end_ = 0;
  absl::Status offline_reason_;
};

}  // namespace inlog::internal
