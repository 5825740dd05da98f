#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "inlog/connect.h"

namespace inlog::connect {

// Calls a sink's methods one at a time, opens it again after a failure, and leaves out the records
// that it has already stored. Safe to call from any thread.
class SinkFeeder {
 public:
  SinkFeeder(Runtime& runtime, std::unique_ptr<Sink> sink, std::string name)
      : runtime_(runtime),
        mutex_(runtime, "a sink"),
        sink_(std::move(sink)),
        name_(std::move(name)) {}

  // Returns the sink's own positions, if it keeps any.
  absl::StatusOr<std::optional<SinkPositions>> Open();
  // A BatchHandler.
  absl::Status Put(std::span<const RecordView> records);
  absl::StatusOr<absl::Duration> Tick();
  // The listener has gone on to `next`. If that is past a record that failed, the sink stores
  // this position. Otherwise that record would come again after a restart.
  absl::Status PassFailed(const TopicPartition& partition, Offset next);
  absl::Status Close();

 private:
  // The records of a partition that Put has been given.
  struct Seen {
    OffsetRange offsets{};
    int64_t latest_timestamp_ms = 0;
  };

  absl::Status OpenLocked();
  // How many of the first records the sink has stored already.
  size_t CountStored(std::span<const RecordView> records) const;
  bool IsOfNewLog(const RecordView& record) const;
  void NoteSeen(std::span<const RecordView> records);

  Runtime& runtime_;
  Mutex mutex_;
  const std::unique_ptr<Sink> sink_;
  const std::string name_;
  bool is_open_ = false;
  std::optional<SinkPositions> stored_;
  // The position after the record at which the last Put failed.
  SinkPositions failed_;
  // Only for Kafka, whose records do not tell which log they are of.
  std::map<TopicPartition, Seen> seen_;
};

}  // namespace inlog::connect
