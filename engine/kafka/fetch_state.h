// A consumer's place in one partition, and the records that have arrived from there.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "inlog/record.h"
#include "kafka/rd.h"

namespace inlog::internal::kafka {

// A Records in the making, and how much more it may take.
struct Delivery {
  size_t records_left = 0;
  int64_t bytes_left = 0;
  std::vector<RecordView> views{};
  std::vector<std::shared_ptr<const void>> owners{};

  bool full() const { return records_left == 0 || bytes_left <= 0; }
};

// Belongs to the consumer's thread. Records are copied: librdkafka's cannot outlive their client.
class PartitionFetchState {
 public:
  PartitionFetchState(TopicPartition name, std::optional<Offset> start)
      : name_(std::move(name)),
        position_(start),
        rewind_position_(start),
        next_(start.value_or(0)) {}

  const TopicPartition& name() const { return name_; }
  // Unset until the application seeks, if it was to start nowhere.
  std::optional<Offset> position() const { return position_; }
  // The first offset that has yet to arrive.
  Offset next() const { return next_; }
  bool HasNews() const { return taken_ < arrived_.size() || !notice_.ok() || !position_; }

  // A record, or the end of the partition. Returns its size.
  size_t Receive(const rd_kafka_message_t& message, rd_kafka_t* client);
  // An error comes once, in its place among the records.
  absl::Status Read(Delivery& delivery);
  // The client must be moved too.
  void MoveTo(Offset offset);

  // As those of the engine's PartitionFetchState.
  bool HasUncommitted() const { return rewind_position_ && delivered_end_ > *rewind_position_; }
  std::optional<Offset> rewind_position() const { return rewind_position_; }
  void SetRewindPosition(Offset offset) { rewind_position_ = offset; }

  bool paused = false;
  // librdkafka has been told of it.
  bool started = false;

 private:
  struct Chunk {
    std::string topic;
    TopicId topic_id{};
    // Never outgrows its capacity.
    std::string bytes{};

    NullableBytes Keep(const void* data, size_t size);
  };

  void NoteJump(Offset offset, rd_kafka_t* client);
  Chunk& ChunkFor(size_t size);
  void ForgetArrived();

  const TopicPartition name_;
  std::optional<Offset> position_;
  std::optional<Offset> rewind_position_;
  Offset delivered_end_ = 0;
  Offset next_;
  std::vector<RecordView> arrived_;
  size_t taken_ = 0;
  // Those that `arrived_` points into. The last has room for more.
  std::vector<std::shared_ptr<Chunk>> chunks_;
  absl::Status notice_;
  // How many of those that have arrived come before it.
  size_t before_notice_ = 0;
};

}  // namespace inlog::internal::kafka
