// Healing: replacing the damaged batches of one replica with sound copies from other replicas.
#pragma once

#include <memory>
#include <span>

#include "broker/readable_partition.h"
#include "broker/replica.h"
#include "env/disk_watch.h"
#include "log/cursor.h"
#include "log/staged_segment.h"

namespace inlog::internal {

// Reads from `cursor` up to `limit`. The function decides where the data goes.
using CursorRead = absl::FunctionRef<absl::Status(Cursor& cursor, Offset limit)>;

// Call this after a read of `replica` failed with `problem`. Reads the unreadable offsets from
// another replica, and asks for `replica` to be healed if it is damaged. Returns OK if `cursor`
// advanced.
absl::Status ReadFromOtherReplica(ReadablePartition& partition,
                                  const std::shared_ptr<Replica>& replica, Cursor& cursor,
                                  Offset limit, CursorRead read, absl::Status problem);

// Calls `read`, and tries the other replicas if that fails. It may stop before `limit`. An error
// means that no running replica can be read at the cursor. The error is kTimedOut if a disk is slow
// to answer and no other replica has the records.
inline absl::Status ReadBriefly(ReadablePartition& partition,
                                const std::shared_ptr<Replica>& replica, Cursor& cursor,
                                Offset limit, CursorRead read) {
  const DiskCallLimit brief(DiskCallLimit::kBriefReads);
  absl::Status status = read(cursor, limit);
  if (status.ok()) [[likely]]
    return status;
  return ReadFromOtherReplica(partition, replica, cursor, limit, read, std::move(status));
}

// As ReadBriefly, but it waits for a slow disk if no other replica has the records.
inline absl::Status ReadAroundDamage(ReadablePartition& partition,
                                     const std::shared_ptr<Replica>& replica, Cursor& cursor,
                                     Offset limit, CursorRead read) {
  absl::Status status = ReadBriefly(partition, replica, cursor, limit, read);
  if (status.ok() || ReasonOf(status) != Reason::kTimedOut) [[likely]]
    return status;
  status = read(cursor, limit);
  return status.ok()
             ? status
             : ReadFromOtherReplica(partition, replica, cursor, limit, read, std::move(status));
}

// Asks the broker's maintenance thread to heal `damage`. Only reports the damage if the status
// names no range of offsets, or if there is no other replica to copy from.
void RequestHealing(ReadablePartition& partition, const std::shared_ptr<Replica>& replica,
                    const absl::Status& damage);

// Returns batches that replace exactly the offsets `lost`, which no replica can read. An empty
// result leaves those offsets damaged.
using GapFiller = absl::FunctionRef<absl::StatusOr<std::string>(OffsetRange lost)>;

// Rewrites the segment that holds `offset`, if that repairs anything or if `always` is set. Returns
// the first damage that remains in the segment, or another error.
absl::Status RewriteSegment(ReadablePartition& partition, const std::shared_ptr<Replica>& replica,
                            Offset offset, GapFiller fill, bool always);

// Checks up to `bytes_max` of the replica's log from `offset` on, heals the damage that it finds,
// and advances `offset`. Returns the bytes read, or 0 at the end of the log. Damage that cannot be
// healed goes into `unhealed`.
absl::StatusOr<size_t> ScrubSome(ReadablePartition& partition,
                                 const std::shared_ptr<Replica>& replica, Offset& offset,
                                 size_t bytes_max, absl::Status& unhealed);

// Finishes `pieces`, which are in offset order, and installs them in place of the replica's
// segments up to `next_base`. The caller must hold the guard from BeginEditing. A failure to
// install fails the disk.
absl::Status InstallStaged(Replica& replica, std::span<const std::unique_ptr<StagedSegment>> pieces,
                           Offset next_base);

}  // namespace inlog::internal
