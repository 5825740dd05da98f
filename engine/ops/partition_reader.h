// Reads a pictured partition's batches for a copy, from whichever replica has them sound.
#pragma once

#include <memory>
#include <vector>

#include "ops/operation_context.h"
#include "snapshot/snapshot_partition.h"

namespace inlog::internal {

// Belongs to one thread.
class PartitionReader {
 public:
  // Whole batches, end to end.
  using Take = absl::FunctionRef<absl::Status(std::string_view batches)>;
  // Offsets that no replica can read, and why.
  using Lose = absl::FunctionRef<absl::Status(OffsetRange offsets, const absl::Status& why)>;

  // The partition is not offline. All three must outlive it.
  PartitionReader(OperationContext& operation, const ClusterSnapshot& snapshot,
                  const PartitionSnapshot& partition);

  const LogContents& leader() const { return *sources_.front().contents; }
  // Where the batch starts that holds the partition's first offset.
  Offset FirstBatch() const;
  // About how much there is to read from `from` on.
  uint64_t BytesFrom(Offset from) const;
  // Opens the segments from `from` on, as many as can be held, so that they outlast cleaning.
  void Pin(Offset from);

  // From `from`, where a batch starts, up to the high watermark, without the records that are
  // deleted. Returns false if the owner has replaced a segment since the picture. What was taken is
  // then still a start of the log, but may lack records that only ones past the watermark made
  // obsolete.
  absl::StatusOr<bool> Read(Offset from, Take take, Lose lose);
  // Whether a copy that reaches the high watermark has a transaction that has ended, and lacks its
  // marker. Compaction drops a marker once its own log has no record of the transaction, although a
  // copy that was begun from an earlier picture may have some.
  bool LacksMarker(const TransactionTable& copy) const;

 private:
  std::span<const SegmentSpan> SpansFrom(Offset from) const;
  absl::StatusOr<bool> HasChanged(const SegmentSpan& span) const;

  OperationContext& operation_;
  const ClusterSnapshot& snapshot_;
  const PartitionSnapshot& partition_;
  SnapshotPartition readable_;
  // The leader's log comes first.
  std::vector<ReadablePartition::Source> sources_;
};

}  // namespace inlog::internal
