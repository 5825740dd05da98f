// Reads the batches of a snapshot's partition for a copy, from any replica that has them undamaged.
#pragma once

#include <memory>
#include <vector>

#include "ops/operation_context.h"
#include "snapshot/snapshot_partition.h"

namespace inlog::internal {

// Reads through a SnapshotPartition, and relies on the OperationContext to tell damage from a
// segment that the owner replaced. Belongs to one thread.
class PartitionReader {
 public:
  // Receives whole, consecutive batches.
  using Take = absl::FunctionRef<absl::Status(std::string_view batches)>;
  // Receives offsets that no replica can read, and the reason.
  using Lose = absl::FunctionRef<absl::Status(OffsetRange offsets, const absl::Status& why)>;

  // The partition must not be offline. All three arguments must outlive the reader.
  PartitionReader(OperationContext& operation, const ClusterSnapshot& snapshot,
                  const PartitionSnapshot& partition);

  const std::shared_ptr<const LogContents>& leader() const { return sources_.front().contents; }
  // The base offset of the batch that holds the partition's first offset.
  Offset FirstBatch() const;
  // Roughly how many bytes there are to read, starting at `from`.
  uint64_t BytesFrom(Offset from) const;
  // Opens as many segments as can be kept open, starting at `from`, so that they stay readable if
  // cleaning removes them.
  void Pin(Offset from);

  // Reads `offsets`, and leaves out deleted records. They must start and end between batches, and
  // not pass the high watermark. Returns false if the owner has replaced a segment since the
  // snapshot. The batches given to `take` are then still a prefix of the log. But they may lack
  // records that compaction removed because of newer records past the high watermark.
  absl::StatusOr<bool> Read(OffsetRange offsets, Take take, Lose lose);
  // Whether a copy that reaches the high watermark has an ended transaction without its marker.
  // Compaction drops a marker once the original log has no record of the transaction, but a copy
  // that began from an earlier snapshot may still have such records.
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
