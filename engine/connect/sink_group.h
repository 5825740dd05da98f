// A sink's group, and how it relates to the positions that the sink keeps by itself.
//
// The listener commits only what the sink has stored, so the group passes no record that the sink
// lacks while it runs. After a crash the group is behind, and SinkFeeder leaves out what comes
// again. So the listener never has to seek.
#pragma once

#include <map>
#include <string>

#include "inlog/connect.h"

namespace inlog::connect {

using PartitionOffsets = std::map<TopicPartition, Offset>;

// An offset is used again if the topic is created again, or if the log has lost its tail. The
// records that replace a lost tail have a higher epoch than any that was stored.
inline bool ComesBefore(const RecordView& record, const Position& position) {
  return record.offset < position.offset && record.leader_epoch <= position.leader_epoch &&
         record.next_position().topic_id == position.topic_id;
}

// False on Kafka, where a position is only an offset.
inline bool NamesItsLog(const Position& position) { return position.topic_id != TopicId(); }

// A pattern leaves out the topics that hold the positions of sources.
bool Reads(const SinkOptions& options, const std::string& topic);

// Empty if the group does not exist.
absl::StatusOr<PartitionOffsets> CommittedBySink(Admin& admin, const std::string& name);

// For a commit that is past the sink's own position, `next`, as after a transaction's marker. Once
// the offsets between the two are deleted, only this note shows that the sink lacks none of them.
std::string SinkNote(Offset next);

// Moves the group to `stored`. It is ahead if the sink's store was restored from a backup. Fails if
// a position may be of another log than the partition has now, because new records would then be
// left out.
// `committed` must have been read before `stored`.
absl::Status AlignGroup(Cluster& cluster, const SinkOptions& options,
                        const PartitionOffsets& committed, const SinkPositions& stored);

// One past the last committed record, for each of the sink's partitions that has one. That can be
// before the partition's end, because of markers and aborted records.
absl::StatusOr<PartitionOffsets> EndsOfRecords(Cluster& cluster, const SinkOptions& options);

}  // namespace inlog::connect
