// What a log's writer shares with its readers.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/partition_id.h"
#include "base/ranked_mutex.h"
#include "common/reporter.h"
#include "env/env.h"
#include "log/epoch_table.h"
#include "log/segment.h"
#include "log/transaction_table.h"

namespace inlog::internal {

// A log's identity and its environment. `env` and `reporter` must outlive the log.
struct LogContext {
  const Env& env;
  Reporter& reporter;
  TopicPartition name;
  TopicId topic_id;
  std::string directory;

  PartitionId id() const { return {topic_id, name.partition}; }
  void Report(Event::Kind kind, std::string_view what) const;
  // The error which says that `range` cannot be read.
  absl::Status Damage(OffsetRange range, std::string_view where, std::string_view problem) const;
};

// What a log must tell its key index, which is in a higher layer.
class LogKeyIndex {
 public:
  virtual ~LogKeyIndex() = default;
  // Records have moved within their segments. Must not wait.
  virtual void OnCompacted() = 0;
  // Waits for a change to the log's directory that is under way. No other begins, because
  // LogContents::key_index_closed() is true.
  virtual void Close() = 0;
};

// A log's segments, epochs and transactions, in memory. The log's writer and the cleaner change
// them, and readers look them up here. Safe to call from any thread.
class LogContents {
 public:
  explicit LogContents(LogContext context) : context_(std::move(context)) {}

  const LogContext& context() const { return context_; }

  Offset start_offset() const { return start_offset_.load(std::memory_order_acquire); }
  void set_start_offset(Offset offset) { start_offset_.store(offset, std::memory_order_release); }

  // The last segment that starts at or before `offset`, and the first that starts after it. Either
  // may be null.
  struct Neighbours {
    std::shared_ptr<Segment> holder;
    std::shared_ptr<Segment> next;
  };
  Neighbours Find(Offset offset) const;
  // The segments that start at or after `base`.
  std::vector<std::shared_ptr<Segment>> Segments(Offset base = 0) const;
  uint64_t SizeBytes() const;
  Offset end_offset() const { return Find(INT64_MAX).holder->extent().end_offset; }
  void AddSegment(std::shared_ptr<Segment> segment);
  // Replaces the segments that start within `bases` with the segment that `swap` returns, or with
  // nothing if it returns null. Then closes the old segments and returns their bases. So a reader
  // that finds its segment closed gets the new segment from its next Find. `swap` may reuse the
  // paths of the first old segment. One thread at a time.
  absl::StatusOr<std::vector<Offset>> ReplaceSegments(
      OffsetRange bases, absl::FunctionRef<absl::StatusOr<std::shared_ptr<Segment>>()> swap);
  // Waits for a ReplaceSegments that is under way. Afterwards the list of segments includes every
  // replacement that was visible in the files before this call.
  absl::Status AwaitReplacement() const;

  // Stored with the next recovery point.
  CompactionProgress compaction() const;
  void set_compaction(const CompactionProgress& progress);
  // Call it before another replica's records are copied in from `offset` on. Those records may not
  // have been compacted yet, so the compaction progress moves back.
  void NoteHealing(Offset offset);
  uint64_t heals() const { return heals_.load(); }

  EpochTable::Span EpochAt(Offset offset) const;
  EpochTable Epochs() const;
  void SetEpochs(EpochTable epochs);
  void AddEpoch(LeaderEpoch epoch, Offset start);
  void BorrowEpochs(const EpochTable& other, bool trusted);

  const TransactionTable& transactions() const { return transactions_; }
  TransactionTable& transactions() { return transactions_; }

  // The log's key index, which lives as long as this object. Null until the first AdoptKeyIndex.
  LogKeyIndex* key_index() const { return key_index_.load(std::memory_order_acquire); }
  // Does nothing if the log has a key index already. Returns the log's key index.
  LogKeyIndex& AdoptKeyIndex(std::unique_ptr<LogKeyIndex> index) const;
  // Closes the key index, including one that is adopted later. May wait.
  void CloseKeyIndex() const;
  bool key_index_closed() const { return key_index_closed_.load(); }

  int64_t index_interval_bytes() const { return index_interval_bytes_.load(); }
  void set_index_interval_bytes(int64_t bytes) { index_interval_bytes_.store(bytes); }

 private:
  std::vector<std::shared_ptr<Segment>>::const_iterator FirstAfterLocked(Offset offset) const
      INLOG_REQUIRES(mutex_);

  const LogContext context_;
  std::atomic<Offset> start_offset_{0};
  std::atomic<int64_t> index_interval_bytes_{0};
  TransactionTable transactions_;

  mutable RankedMutex<Rank::kLog> mutex_;
  std::vector<std::shared_ptr<Segment>> segments_ INLOG_GUARDED_BY(mutex_);
  EpochTable epochs_ INLOG_GUARDED_BY(mutex_);
  CompactionProgress compaction_ INLOG_GUARDED_BY(mutex_);
  std::atomic<uint64_t> heals_{0};
  std::atomic<bool> replacing_{false};
  mutable Signal replaced_{"a segment to be replaced"};
  mutable std::atomic<bool> key_index_closed_{false};
  mutable std::atomic<LogKeyIndex*> key_index_{nullptr};
  // Last, because the index uses the other members.
  mutable std::unique_ptr<LogKeyIndex> owned_key_index_ INLOG_GUARDED_BY(mutex_);
};

}  // namespace inlog::internal
