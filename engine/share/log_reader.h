// Reads a partition's log for a share group.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "broker/readable_partition.h"
#include "log/cursor.h"

namespace inlog::internal {

// The result of one read. It stays in memory while records wait to be delivered from it, and while
// the application has them.
struct FetchedRecords {
  FetchedRecords() = default;
  FetchedRecords(const FetchedRecords&) = delete;
  FetchedRecords& operator=(const FetchedRecords&) = delete;
  ~FetchedRecords() {
    if (counted_in != nullptr) *counted_in -= bytes;
  }

  // `views` has every record at these offsets.
  OffsetRange covered;
  // The epoch of the last covered offset.
  LeaderEpoch last_epoch = kNoEpoch;
  // Why the read ended early, if it failed.
  absl::Status status;
  std::vector<RecordView> views;

  // The rest keeps `views` valid, and accounts for their memory.
  std::string topic;
  TopicId topic_id;
  std::vector<std::shared_ptr<const void>> owners;
  int64_t bytes = 0;
  std::shared_ptr<std::atomic<int64_t>> counted_in;
};

// Reads the log of the leader that the partition had at the first Read. So the caller must discard
// the reader, and what it read, when the partition's generation changes. Belongs to one thread.
class LogReader {
 public:
  struct Limits {
    Offset end = INT64_MAX;
    size_t records = SIZE_MAX;
    int64_t bytes = INT64_MAX;
  };

  LogReader(std::shared_ptr<ReadablePartition> partition, Isolation isolation, Offset start)
      : partition_(std::move(partition)), isolation_(isolation), offset_(start) {}

  // Continues after the previous read. Offsets that were deleted count as covered. May wait.
  std::shared_ptr<FetchedRecords> Read(const Limits& limits);
  // Frees the buffer of a batch that is partly read.
  void Release();

 private:
  absl::Status ReadInto(FetchedRecords& fetched, const Limits& limits);

  const std::shared_ptr<ReadablePartition> partition_;
  const Isolation isolation_;
  Offset offset_;
  std::shared_ptr<Replica> replica_;
  std::optional<Cursor> cursor_;
  std::optional<AbortFilter> aborted_;
};

}  // namespace inlog::internal
