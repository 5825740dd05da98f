// Committed offsets: in memory for reading, and written in order, many commits to a sync.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/worker.h"
#include "controller/catalog.h"
#include "metadata/tables.h"

namespace inlog::internal {

// Where a group that committed `row` resumes. Less than it says if the log has lost its tail since
// the engine opened, or had no leader then.
inline Offset ResumeOffset(const OffsetRow& row, const ReadablePartition& partition) {
  return partition.DivergenceOffset(row.position()).value_or(row.offset);
}

// Stored all together or not at all.
struct OffsetChange {
  std::vector<OffsetRow> put{};
  std::vector<OffsetRow> erase{};
  // Other rows of the coordinator's, which must keep their order too.
  std::vector<StoreWrite> other{};
  // It commits a transaction, so should it fail, its offsets must not have been acted on.
  bool decides = false;
  // Its submitter goes on to call OffsetStore::Write, which saves waking a thread and being woken.
  bool attended = false;
  // May be null. Runs on the thread that writes it, with no lock held, and must not wait.
  std::function<void(const absl::Status&)> done{};
};

// Safe to call from any thread. Only Load, Write, Close and AwaitAccepted wait.
class OffsetStore {
 public:
  OffsetStore(const Env& env, Store& store, const Catalog& catalog, Worker& worker)
      : env_(env), store_(store), catalog_(catalog), worker_(worker) {}

  // Drops the offsets of topics that are gone, and pulls back those past the end of their logs.
  absl::Status Load(Reporter& reporter);

  // Changes take effect in the order of these calls. False, and `done` never runs, after Close.
  bool Submit(OffsetChange change);
  // Stores what has been submitted, unless another thread is writing: then the worker will.
  void Write();
  // Stores the rest. The worker has stopped.
  void Close();

  // Whether these are durable, and no change is under way.
  bool AlreadyHolds(const std::vector<OffsetRow>& rows) const;

  // What is durable.
  std::optional<OffsetRow> Find(const std::string& group, const ReadablePartition& partition) const;
  std::vector<OffsetRow> OfGroup(const std::string& group) const;
  std::vector<std::string> Groups() const;
  // What will be, once the changes under way are stored. A new owner starts here, and so need not
  // wait for its predecessor's last commit.
  std::optional<OffsetRow> FindAccepted(const std::string& group,
                                        const ReadablePartition& partition) const;
  // The same, once no transaction's offset is undecided.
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

  void CallWorkerLocked();

  const Env& env_;
  Store& store_;
  const Catalog& catalog_;
  Worker& worker_;
  Signal round_ended_{"a transaction's offsets to be decided"};
  Signal writer_left_{"the last commits to be stored"};

  mutable RankedMutex<Rank::kOffsets> mutex_;
  std::map<Key, OffsetRow> durable_;
  // The latest change to each key that is not yet durable.
  std::map<Key, Pending> pending_;
  std::vector<OffsetChange> queued_;
  size_t unanswered_ = 0;
  bool writing_ = false;
  bool worker_called_ = false;
  bool closed_ = false;
  // The last write may have been stored although it failed.
  bool in_doubt_ = false;
  uint64_t round_ = 0;  // That queued_ will be written in.
};

}  // namespace inlog::internal
