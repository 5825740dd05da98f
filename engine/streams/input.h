#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <span>

#include "base/check.h"
#include "inlog/consumer.h"
#include "streams/node.h"

namespace inlog::streams::internal {

// One partition that a task reads: the records that were polled and not yet processed.
class Input {
 public:
  Input(TopicPartition name, size_t node, const NodeSpec& spec);

  const TopicPartition& name() const { return name_; }
  size_t node() const { return node_; }
  bool is_table() const { return is_table_; }
  bool empty() const { return chunks_.empty(); }

  void Add(std::shared_ptr<const Records> owner, std::span<const RecordView> records) {
    INLOG_CHECK(!records.empty());
    chunks_.push_back({std::move(owner), records});
  }
  // Pauses the partition while many records are waiting, or permanently if `for_good`. If the
  // thread is over its memory budget, one waiting record is enough to pause.
  absl::Status Throttle(Consumer& consumer, bool over_budget, bool for_good);
  // The offset at which to continue after all the processed records.
  absl::StatusOr<Offset> Position(Consumer& consumer) const;
  // Makes the consumer return the waiting records again.
  absl::Status PutBack(Consumer& consumer);

  // These four need !empty().
  const RecordView& front() const { return chunks_.front().records.front(); }
  // The first record's event time. A record that cannot be decoded counts as the earliest of all.
  int64_t Time();
  // The first record, decoded. Throws.
  const Message& Head();
  void Pop();

  // Set when the log was found to have no more records. Cleared when the task gets records.
  bool drained = false;

 private:
  struct Chunk {
    std::shared_ptr<const Records> owner;
    std::span<const RecordView> records;
  };

  const void* Decode(const Codec& codec, NullableBytes bytes, const char* part) const;

  const TopicPartition name_;
  const size_t node_;
  const Codec keys_;
  const Codec values_;
  const Extractor timestamp_;
  const bool is_table_;
  const bool passes_nulls_;
  std::deque<Chunk> chunks_;
  std::optional<Message> head_;
  std::optional<Offset> processed_end_;
  bool paused_ = false;
};

}  // namespace inlog::streams::internal
