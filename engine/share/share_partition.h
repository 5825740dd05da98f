// A share group's state in one partition.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "inlog/share_consumer.h"
#include "share/delayed_records.h"
#include "share/share_ack.h"
#include "share/unfinished_records.h"

namespace inlog::internal {

// The records that one poll has acquired.
struct Acquired {
  std::vector<ShareRecord> records{};
  std::vector<std::shared_ptr<const void>> owners{};
  // For dead letters: why each record was given up.
  std::vector<std::string> errors{};
  // The acquisition must be stored before the records are handed out.
  bool store_first = false;
};

// A read of the log, which runs while the group's lock is released.
struct ShareFetch {
  enum class Of : uint8_t { kNewRecords, kUnfinishedRecords, kDelayedRange };

  void Run();

  Of of = Of::kNewRecords;
  ReadablePartition::Generation generation = 0;
  std::unique_ptr<LogReader> reader{};
  LogReader::Limits limits{};
  bool keeps_buffer = true;
  // A reader that is out of date. Destroying it can close a file, so that needs no lock held.
  std::unique_ptr<LogReader> discarded{};
  std::shared_ptr<FetchedRecords> result{};
};

// Decides what the group does next in the partition, and applies what members say about its
// records. The group's lock guards it, and no method waits. share_partition_reads.cc has the part
// that follows and reads the log.
class SharePartition {
 public:
  using Queue = UnfinishedRecords::Queue;
  enum class Step : uint8_t { kNothing, kReportLoss, kFetch, kAcquire };
  // For a transaction that accepts records, in this order. kAbort can follow any of the first two.
  enum class Decision : uint8_t { kBegin, kWrite, kCommit, kAbort };

  SharePartition(ShareContext& context, std::shared_ptr<ReadablePartition> partition,
                 ShareGroupState::PartitionState stored);

  ReadablePartition& partition() const { return *partition_; }
  const TopicPartition& name() const { return partition_->name(); }
  PartitionId id() const { return {row_.topic_id, row_.partition}; }
  // The first offset that is not finished.
  Offset start_offset() const;
  // When Advance has work to do, by each of the two clocks.
  Instant next_deadline() const { return std::min(unfinished_.next_deadline(), read_again_at_); }
  int64_t next_due_ms() const { return delayed_.next_due_ms(); }
  bool Has(Queue queue) { return unfinished_.Front(queue) != nullptr; }

  // ---- Delivering. Call the method for the step that NextStep returns, under the same lock.

  // For a member, or for the writer of dead letters.
  Step NextStep(bool dead_letters);
  absl::Status TakeLoss() { return std::exchange(loss_, {}); }
  // `partitions` is how many the group has. Call EndFetch after ShareFetch::Run.
  ShareFetch BeginFetch(bool dead_letters, size_t records_wanted, size_t partitions);
  absl::Status EndFetch(ShareFetch& fetch);
  // Takes a fair share for one of `members`.
  Acquired Acquire(MemberToken owner, bool dead_letters, size_t records_max, size_t members);
  // For a partition whose step is kNothing. Arranges to call `watcher` when the log can change
  // that. Returns false if it has already.
  bool Watch(const std::shared_ptr<Watcher>& watcher);

  // ---- Changing records. The first two return false if `owner` did not hold all of them.

  bool Acknowledge(MemberToken owner, const ShareAck& ack);
  bool Decide(MemberToken owner, const ShareAck& ack, uint64_t transaction, Decision decision);
  // Ends the locks and the delays that are due.
  void Advance();
  void ReleaseAllOf(MemberToken owner, bool died);
  int64_t ResolveParked(OffsetRange offsets, ParkedAction action);
  // After a crash of the engine, nobody knows which records members held. This makes the next polls
  // store what they acquire, so that another crash is blamed on those records.
  void StoreNextPolls() { polls_to_store_ = 1000; }
  // Forgets what was read from the log, because the group has no members. Returns the reader, for
  // the caller to destroy with no lock held.
  std::unique_ptr<LogReader> Unload();
  void FollowSettings() { unfinished_.RelinkKeys(); }

  // ---- Storing.

  bool has_changes() const { return row_changed_ || !changed_runs_.empty(); }
  // Adds the rows that have changed.
  void CollectChanges(std::vector<StoreWrite>& writes);
  // Adds the erasures of all rows. No method but the accessors may be called afterwards.
  void Erase(std::vector<StoreWrite>& writes);
  bool erased() const { return erased_; }
  ShareGroupState::PartitionState State() const;
  // How far the group has read.
  Position position() const { return row_.position(); }

 private:
  // Applies a transition, and reports it if it sets the records aside.
  void Change(LiveRange& range, UnfinishedRecords::Visit change);
  // The range that a member or the writer of dead letters gets next, or null.
  LiveRange* Front(bool dead_letters);
  bool has_room() const { return unfinished_.size() < context_.settings.max_unfinished_records; }
  bool can_fetch() const { return !fetching_ && !offline_ && read_again_at_ == Instant::Never(); }

  void FollowLog();
  void NoteLoss(OffsetRange offsets, int64_t count, std::string_view how);
  void AddNew(const std::shared_ptr<const FetchedRecords>& fetched);
  // Adds consecutive records of one epoch as available.
  void Add(const std::shared_ptr<const FetchedRecords>& fetched, size_t index, size_t count);
  // Gives the unfinished records their bytes again.
  void Refill(const std::shared_ptr<const FetchedRecords>& fetched);
  void KeepBytes(LiveRange& range, const std::shared_ptr<const FetchedRecords>& fetched,
                 size_t index);

  ShareContext& context_;
  const std::shared_ptr<ReadablePartition> partition_;
  const Transitions transitions_{context_, partition_->name().topic};

  SharePartitionRow row_;
  bool row_changed_ = true;
  std::set<int64_t> changed_runs_;
  std::set<int64_t> stored_runs_;
  UnfinishedRecords unfinished_{context_, changed_runs_};
  DelayedRecords delayed_{changed_runs_};
  // The log's end when the round of `delayed_` started. One read up to there follows the round.
  Offset round_end_ = 0;
  bool erased_ = false;
  int polls_to_store_ = 0;
  // The error for the next poll.
  absl::Status loss_;

  // The partition's generation at the last FollowLog.
  ReadablePartition::Generation generation_ = 0;
  bool offline_ = false;
  bool fetching_ = false;
  // Set after a read has failed.
  Instant read_again_at_ = Instant::Never();
  // Reads new records. Null while a fetch has it.
  std::unique_ptr<LogReader> reader_;
  bool reader_outdated_ = false;
};

}  // namespace inlog::internal
