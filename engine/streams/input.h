#pragma once

#include <memory>
#include <optional>
#include <span>

#include "inlog/consumer.h"
#include "streams/application_state.h"
#include "streams/node.h"

namespace inlog::streams::internal {

// Later than any order time. An optional would come back through memory, and stall the caller.
inline constexpr int64_t kNoRecord = kEndOfTime;

// What the inputs of one thread share.
struct InputContext {
  // The records count towards `held_bytes` for as long as any of them is held.
  std::shared_ptr<const Records> Hold(Records records);
  bool over_budget() const;
  // The end of the partition, which is after the records of any open transaction.
  absl::StatusOr<Offset> EndOf(const TopicPartition& partition);

  const Plan& plan;
  const ProgressBoard& board;
  Runtime& runtime;
  Cluster& cluster;
  Consumer& consumer;
  size_t held_bytes = 0;
  // For EndOf, which opens it.
  std::unique_ptr<Consumer> uncommitted_reader{};
};

// One partition that a task reads: the records that were polled and not yet processed.
class Input {
 public:
  Input(InputContext& context, TopicPartition name);
  virtual ~Input() = default;

  const TopicPartition& name() const { return name_; }
  size_t node() const { return node_; }
  const NodePlace& place() const { return place_; }
  const std::shared_ptr<InputGauges>& gauges() const { return gauges_; }
  size_t waiting_records() const { return waiting_records_; }

  // Whether no record can be taken unless more are read.
  virtual bool IsExhausted() { return waiting_records_ == 0; }

  // The calls from here to Start may come before it.
  virtual void Add(std::shared_ptr<const Records> owner, std::span<const RecordView> records) = 0;
  // Pauses the partition while many records are waiting, or permanently if `for_good`. If the
  // thread is over its memory budget, one waiting record is enough to pause.
  absl::Status Throttle(bool for_good);
  // The offset from which to read again so that no waiting record is lost.
  absl::StatusOr<Offset> Position() const;
  // Makes the consumer return the waiting records again.
  absl::Status PutBack();

  virtual absl::Status Start(const std::optional<CommittedOffset>& committed) = 0;
  // Fills in the members that concern this input alone.
  virtual void Save(InputProgress& progress) const = 0;
  // Call this after each poll.
  virtual void Refresh() = 0;

  // The order time of the next record. kNoRecord if there is none, or if an earlier one may still
  // come.
  virtual int64_t NextOrder() = 0;
  // If NextOrder gives kNoRecord: no record that is still to come has an order time below this, in
  // the input's own timeline or the general one. An input that is idle has passed `idle_ms`.
  virtual int64_t Bound(bool own, int64_t idle_ms) = 0;
  // The greatest order time that the partition is known to contain. To find a greater one,
  // `look_ahead` reads the timestamps of records that are still to come.
  virtual int64_t Seen(bool look_ahead) = 0;
  // Whether the input waits for a part of the log that the consumer has not reached.
  virtual bool is_behind() const = 0;

  // These three need NextOrder to give a time. Front gives null if NextOrder must be asked again.
  virtual absl::StatusOr<const RecordView*> Front() = 0;
  // The front record, decoded. Throws.
  virtual const Message& Head() = 0;
  virtual void Pop() = 0;

  // For sources, which can become idle. Call the first when the log may have grown. Call the second
  // at each tick of the stage; `waited` says that max_idle has passed since the last one.
  virtual void ForgetDrained() {}
  virtual void Tick(bool /*waited*/) {}
  virtual bool needs_ticks() const { return false; }

 protected:
  // Turns records into messages. A message is valid until the next call.
  class Decoder {
   public:
    explicit Decoder(const NodeSpec& spec);

    // Throws.
    const Message& Decode(const RecordView& record);

   private:
    const void* Decode(const RecordView& record, const Codec& codec, const NullableBytes& bytes,
                       const char* part) const;

    const Codec keys_;
    const Codec values_;
    const Extractor timestamp_;
    const bool passes_nulls_;
    Message message_;
  };

  virtual std::optional<Offset> FirstWaiting() const = 0;
  // Frees what memory it can, and returns whether the input must be read although it is full.
  virtual bool MustRead() { return false; }

  InputContext& context() const { return context_; }
  const NodeSpec& spec() const { return context_.plan.graph.nodes[node_]; }
  bool paused() const { return paused_; }
  void NoteArrival(std::span<const RecordView> records) {
    waiting_records_ += records.size();
    received_end_ = records.back().offset + 1;
  }
  void NoteDone(size_t records) { waiting_records_ -= records; }
  const std::optional<Offset>& received_end() const { return received_end_; }

 private:
  InputContext& context_;
  const TopicPartition name_;
  const size_t node_;
  const NodePlace& place_;
  const std::shared_ptr<InputGauges> gauges_ = std::make_shared<InputGauges>();
  size_t waiting_records_ = 0;
  std::optional<Offset> received_end_;
  bool paused_ = false;
};

// For a topic with watermarks, and for any other topic.
std::unique_ptr<Input> NewRepartitionInput(InputContext& context, TopicPartition name);
std::unique_ptr<Input> NewSourceInput(InputContext& context, TopicPartition name);

}  // namespace inlog::streams::internal
