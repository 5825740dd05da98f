// Walks the records of a log that have a key, with their places in its files.
#pragma once

#include <memory>
#include <string_view>

#include "broker/readable_partition.h"
#include "keys/key_entry.h"
#include "log/cursor.h"

namespace inlog::internal {

// One replica's log. The partition supplies other replicas, if this one is damaged or slow.
struct ReplicaLog {
  ReadablePartition& partition;
  const ReadablePartition::Source& source;

  const LogContents& contents() const { return *source.contents; }
  uint64_t HashOf(std::string_view key) const { return HashKey(partition.topic_id(), key); }
};

// Valid only during the call that receives it.
struct KeyedRecord {
  // Without the topic and the partition.
  RecordView view;
  BatchView batch;
  uint32_t batch_position = 0;
  // The encoded record within `batch`. Empty if the batch is compressed.
  std::string_view bytes;

  KeyEntry ToEntry(uint64_t hash) const;
};

// Calls `visit` for each record with a key, from `cursor` up to `limit` or until `visit` returns
// false. That includes the records of open and aborted transactions. After an error, `cursor` is at
// or before the first record that was not visited.
absl::Status VisitKeyedRecords(const ReplicaLog& log, Cursor& cursor, Offset limit,
                               absl::FunctionRef<bool(const KeyedRecord&)> visit);

}  // namespace inlog::internal
