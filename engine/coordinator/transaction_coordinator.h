// Begins, decides and ends every transaction.
//
// Only the decision to commit is stored, and only until its markers are durable. So a transaction
// that is found open in a log is committed if it has such a row, and is otherwise aborted. Producer
// ids are random and an epoch serves one transaction, so neither needs storing.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "coordinator/group_coordinator.h"
#include "coordinator/marker_writer.h"

namespace inlog::internal {

// The offsets that a transaction commits.
struct GroupCommit {
  std::string group{};
  // Null for a consumer that is not a member.
  std::shared_ptr<MemberSession> session{};
  std::vector<PartitionCommit> commits{};
};

absl::Status Fenced(const TransactionalIdOwner& id_owner);

// Safe to call from any thread. Only Start, Close, Claim and Decide wait.
class TransactionCoordinator {
 public:
  using Handle = std::shared_ptr<LiveTransaction>;

  TransactionCoordinator(const Env& env, Reporter& reporter, Store& store, const Catalog& catalog,
                         GroupCoordinator& groups);
  ~TransactionCoordinator() { worker_.Stop(); }

  // Ends what the last process left open, in every partition that has a leader.
  absl::Status Start();
  // Aborts those that are open, and writes the markers that it can. The groups have been closed.
  void Close(const absl::Status& why);

  // Fences the id's last producer, and returns once its transaction is decided.
  absl::StatusOr<std::shared_ptr<TransactionalIdOwner>> Claim(const std::string& transactional_id,
                                                              Scheduler& caller);
  absl::StatusOr<Handle> Begin(const std::shared_ptr<TransactionalIdOwner>& id_owner,
                               absl::Duration timeout);
  // Stores, or starts to store, the decision to commit, whose records are durable. If that cannot
  // be, it is aborted. The caller is expected to write the markers; they are seen to shortly in any
  // case.
  void Decide(const Handle& transaction, GroupCommit offsets);
  // False, and does nothing, unless it is open.
  bool Abort(const Handle& transaction, const absl::Status& why);
  absl::Status Abort(std::string_view transactional_id);

  // A new leader's log has transactions open. May be called under the partition's lock.
  void WriteMissingMarkers(std::shared_ptr<Partition> partition);
  // Those that are open in some partition, or may yet be.
  std::vector<TransactionDescription> List() const;

 private:
  struct Live {
    Handle transaction;
    Worker::Timer timeout{Instant::Never(), 0};
  };
  using Lock = std::unique_lock<RankedMutex<Rank::kCoordinator>>;
  using State = LiveTransaction::State;

  void TimeOut(const Handle& transaction, absl::Duration timeout);
  void NoteDecision(const Handle& transaction, const absl::Status& stored);
  void ResolveDoubt(const Handle& transaction, absl::Duration delay);
  void End(const Handle& transaction, absl::Duration delay);

  // On the worker's thread, or while that is not running.
  void FindMissingMarkers(const std::shared_ptr<Partition>& partition);
  void WriteMarkers();
  void Complete(const MarkerWriter::Transactions& transactions);

  const Env& env_;
  Reporter& reporter_;
  Store& store_;
  const Catalog& catalog_;
  GroupCoordinator& groups_;
  Worker worker_;
  MarkerWriter markers_;

  mutable RankedMutex<Rank::kCoordinator> mutex_;
  std::map<std::string, std::weak_ptr<TransactionalIdOwner>, std::less<>> id_owners_;
  size_t id_owners_after_pruning_ = 0;
  std::map<ProducerStamp, Live> live_;
  // Yet to be given to the marker writer, which will be called by `ended_due_`.
  std::vector<Handle> ended_;
  Instant ended_due_ = Instant::Never();
  absl::Status closed_;
};

}  // namespace inlog::internal
