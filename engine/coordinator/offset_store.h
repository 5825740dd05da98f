// Committed offsets. They are read from memory, and stored in order, with many commits in one sync.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/lock.h"
#include "common/worker.h"
#include "controller/catalog.h"
#include "metadata/tables.h"

namespace inlog::internal {

// Returns the offset at which a group that committed `row` resumes. This is less than row.offset if
// the log lost its tail and OffsetStore::Load has not corrected the row: either the loss came after
// the engine opened, or the partition had no leader then.
inline Offset ResumeOffset(const OffsetRow& row, const ReadablePartition& partition) {
  if (row.leader_epoch == kEpochPastEnd) return row.offset;
  return partition.DivergenceOffset(row.position()).value_or(row.offset);
}

// State whose rows are made only when a round is about to write them. So many changes to one row
// cost one write. Each Collect is followed by NoteWritten before the next round begins. Both run
// with no lock held, and must not wait.
class RowSource {
 public:
  virtual ~RowSource() = default;

  virtual void Collect(std::vector<StoreWrite>& writes) = 0;
  virtual void NoteWritten(const absl::Status& written) = 0;
};

// A change that is stored atomically.
struct OffsetChange {
  std::vector<OffsetRow> put{};
  std::vector<OffsetRow> erase{};
  // Other rows of the coordinators, which must also be stored in order.
  std::vector<StoreWrite> other{};
  std::vector<std::shared_ptr<RowSource>> sources{};
  // The change commits a transaction. It may still fail, so nobody may act on its offsets until it
  // is stored.
  bool decides = false;
  // The submitter will call OffsetStore::Write itself, which avoids a switch to the worker and
  // back.
  bool attended = false;
  // May be null. Runs on the thread that writes the change, with no lock held, and must not wait.
  std::function<void(const absl::Status&)> done{};
};

// Writes in rounds, one at a time: each round stores all the queued changes in one write to the
// Store. It relies on `worker` for the rounds that no submitter writes. Safe to call from any
// thread. Only Load, Write, Close and AwaitAccepted wait.
class OffsetStore {
 public:
  OffsetStore(const Env& env, Store& store, const Catalog& catalog, Worker& worker)
      : env_(env), store_(store), catalog_(catalog), worker_(worker) {}

  // Loads the offsets. Drops those of deleted topics, and pulls back those whose log lost its tail.
  absl::Status Load(Reporter& reporter);

  // Changes take effect in the order of these calls. After Close, this returns false and `done`
  // never runs.
  bool Submit(OffsetChange change);
  // Stores the submitted changes. If another thread is writing, the worker stores them afterwards.
  void Write();
  // Stores the remaining changes. The worker must have stopped.
  void Close();

  // Whether these rows are durable, and no change is in progress.
  bool AlreadyHolds(const std::vector<OffsetRow>& rows) const;

  // These three return only what is durable.
  std::optional<OffsetRow> Find(const std::string& group, const ReadablePartition& partition) const;
  std::vector<OffsetRow> OfGroup(const std::string& group) const;
  std::vector<std::string> Groups() const;
  // Returns the offset as it will be once the submitted changes are stored. A partition's new owner
  // starts at this offset, and so need not wait for the previous owner's last commit.
  std::optional<OffsetRow> FindAccepted(const std::string& group,
                                        const ReadablePartition& partition) const;
  // Like FindAccepted, but first waits while the offset belongs to an undecided transaction.
  absl::StatusOr<std::optional<OffsetRow>> AwaitAccepted(const std::string& group,
                                                         const ReadablePartition& partition,
                                                         Scheduler& caller);
  std::vector<OffsetRow> AcceptedOfGroup(const std::string& group) const;

  void ForgetDeletedTopics();

 private:
  using Key = std::tuple<std::string, TopicId, int32_t>;
  struct Pending {
    std::optional<OffsetRow> row;
    uint64_t round;
    bool undecided = false;
  };

  void CallWorkerLocked() INLOG_REQUIRES(mutex_);

  const Env& env_;
  Store& store_;
  const Catalog& catalog_;
  Worker& worker_;
  Signal round_ended_{"a transaction's offsets to be decided"};
  Signal writer_left_{"the last commits to be stored"};

  mutable RankedMutex<Rank::kOffsets> mutex_;
  std::map<Key, OffsetRow> durable_ INLOG_GUARDED_BY(mutex_);
  // The latest change to each key that is not yet durable.
  std::map<Key, Pending> pending_ INLOG_GUARDED_BY(mutex_);
  std::vector<OffsetChange> queued_ INLOG_GUARDED_BY(mutex_);
  size_t unanswered_ INLOG_GUARDED_BY(mutex_) = 0;
  bool writing_ INLOG_GUARDED_BY(mutex_) = false;
  bool worker_called_ INLOG_GUARDED_BY(mutex_) = false;
  bool closed_ INLOG_GUARDED_BY(mutex_) = false;
  // The last write failed, but may have been stored.
  bool in_doubt_ INLOG_GUARDED_BY(mutex_) = false;
  uint64_t round_ INLOG_GUARDED_BY(mutex_) = 0;  // The round in which `queued_` will be written.
};

}  // namespace inlog::internal
