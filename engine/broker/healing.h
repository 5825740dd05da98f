// Making good one replica's damage from the others.
#pragma once

#include <memory>
#include <span>

#include "broker/readable_partition.h"
#include "broker/replica.h"
#include "env/disk_watch.h"
#include "log/cursor.h"
#include "log/staged_segment.h"

namespace inlog::internal {

// Reads with a cursor, up to a limit, into wherever the caller likes.
using CursorRead = absl::FunctionRef<absl::Status(Cursor& cursor, Offset limit)>;

// What follows a read of `replica` that failed with `problem`. Reads the bad stretch from another
// replica, and has this one healed. OK if that moved `cursor`.
absl::Status ReadFromOtherReplica(ReadablePartition& partition,
                                  const std::shared_ptr<Replica>& replica, Cursor& cursor,
                                  Offset limit, CursorRead read, absl::Status problem);

// `read`, which may then stop short of `limit`. An error means that no replica at hand can be read
// at the cursor.
// It is kTimedOut if the replica's disk is slow to answer and no other replica has the records.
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

// Has `damage`, which names its range, healed on the broker's own thread, or else reported.
void RequestHealing(ReadablePartition& partition, const std::shared_ptr<Replica>& replica,
                    const absl::Status& damage);

// Batches to stand for exactly these offsets, which no replica can read. Empty leaves them damaged.
using GapFiller = absl::FunctionRef<absl::StatusOr<std::string>(OffsetRange lost)>;

// Writes the segment that holds `offset` anew, if that mends anything or `always`. Returns the
// first damage that remains in it, or an error.
absl::Status RewriteSegment(ReadablePartition& partition, const std::shared_ptr<Replica>& replica,
                            Offset offset, GapFiller fill, bool always);

// Checks up to `bytes_max` of the replica's log from `offset` on, healing what it finds, and moves
// `offset` past that. Returns the bytes read, 0 at the end. Damage that stays goes into `unhealed`.
absl::StatusOr<size_t> ScrubSome(ReadablePartition& partition,
                                 const std::shared_ptr<Replica>& replica, Offset& offset,
                                 size_t bytes_max, absl::Status& unhealed);

// Finishes `pieces`, which are in order, and puts them in the place of the replica's segments up to
// `next_base`. The caller is editing the replica. A failure to install fails the disk.
absl::Status InstallStaged(Replica& replica, std::span<const std::unique_ptr<StagedSegment>> pieces,
                           Offset next_base);

}  // namespace inlog::internal
