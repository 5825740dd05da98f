// A consumer's position in one partition, and the records that have arrived from the partition.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "inlog/record.h"
#include "kafka/rd.h"

namespace inlog::internal::kafka {

// A Records that is being built, and how much more may be added to it.
struct Delivery {
  size_t records_left = 0;
  int64_t bytes_left = 0;
  std::vector<RecordView> views{};
  std::vector<std::shared_ptr<const void>> owners{};

  bool full() const { return records_left == 0 || bytes_left <= 0; }
};

// Only the consumer's thread may use it. Records are copied, because librdkafka's messages cannot
// outlive their client.
class PartitionFetchState {
 public:
  PartitionFetchState(TopicPartition name, std::optional<Offset> start)
      : name_(std::move(name)),
        position_(start),
        rewind_position_(start),
        next_(start.value_or(0)) {}

  const TopicPartition& name() const { return name_; }
  // With StartFrom::kNowhere, this is unset until the application seeks.
  std::optional<Offset> position() const { return position_; }
  // The first offset that has yet to arrive.
  Offset next() const { return next_; }
  bool HasNews() const { return taken_ < arrived_.size() || !notices_.empty() || !position_; }

  // Accepts a record, or the notice of the partition's end. Returns its size.
  size_t Receive(const rd_kafka_message_t& message, rd_kafka_t* client);
  // Adds records to `delivery`. An error is returned once, in its place among the records.
  absl::Status Read(Delivery& delivery);
  // The caller must also seek the librdkafka client.
  void MoveTo(Offset offset);

  // These three mean the same as in client/consumer/fetch_state.h.
  bool HasUncommitted() const { return rewind_position_ && delivered_end_ > *rewind_position_; }
  std::optional<Offset> rewind_position() const { return rewind_position_; }
  void SetRewindPosition(Offset offset) { rewind_position_ = offset; }

  bool paused = false;
  // Whether the partition has been assigned in librdkafka.
  bool started = false;

 private:
  struct Chunk {
    std::string topic;
    TopicId topic_id{};
    // Never grows past its capacity, so views into it stay valid.
    std::string bytes{};

    NullableBytes Keep(const void* data, size_t size);
  };

  // An error for the application.
  struct Notice {
    absl::Status status;
    // How many records had arrived before it, since the last seek.
    uint64_t after = 0;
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
  // Counts the records that have arrived since the last seek.
  uint64_t received_ = 0;
  // The chunks that `arrived_` points into. The last has room for more.
  std::vector<std::shared_ptr<Chunk>> chunks_;
  std::deque<Notice> notices_;
};

}  // namespace inlog::internal::kafka
