// Begins, decides and ends every transaction.
//
// Only a decision to commit is stored, and only until the transaction's markers are durable. So a
// transaction that is found open in a log is committed if it has a CommitRow, and is aborted
// otherwise. Producer ids are random and each producer epoch is used for one transaction, so
// neither needs to be stored.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/lock.h"
#include "coordinator/group_coordinator.h"
#include "coordinator/id_claims.h"
#include "coordinator/marker_writer.h"

namespace inlog::internal {

absl::Status Fenced(const TransactionalIdOwner& id_owner);

// Relies on the GroupCoordinator to store a decision together with its offsets, and on a
// MarkerWriter for the markers. Safe to call from any thread. Only Start, Close, Claim and Decide
// wait.
class TransactionCoordinator {
 public:
  using Handle = std::shared_ptr<LiveTransaction>;

  TransactionCoordinator(const Env& env, Reporter& reporter, Store& store, const Catalog& catalog,
                         GroupCoordinator& groups);
  ~TransactionCoordinator() { worker_.Stop(); }

  // Ends the transactions that the previous process left open, in every partition that has a
  // leader.
  absl::Status Start();
  // Aborts the open transactions, and writes the markers that can be written now. The
  // GroupCoordinator must already be closed.
  void Close(const absl::Status& why);

  // Fences the previous producer with this id, and waits until that producer's transaction is
  // decided.
  absl::StatusOr<std::shared_ptr<TransactionalIdOwner>> Claim(const std::string& transactional_id,
                                                              const IdClaim& claim,
                                                              Scheduler& caller);
  // For a guest's producer that has closed, and so will not resume.
  void ForgetClaim(const std::string& transactional_id, int64_t resume_token);
  absl::StatusOr<Handle> Begin(const std::shared_ptr<TransactionalIdOwner>& id_owner,
                               absl::Duration timeout);
  // Stores, or starts to store, the decision to commit. The transaction's records must be durable.
  // If the decision cannot be stored, the transaction is aborted. The caller should write the
  // markers, but the coordinator writes any missing ones soon afterwards. The rows of `sources` are
  // stored together with the decision.
  void Decide(const Handle& transaction, GroupCommit offsets,
              std::vector<std::shared_ptr<RowSource>> sources);
  // Returns false, and does nothing, unless the transaction is open.
  bool Abort(const Handle& transaction, const absl::Status& why);
  absl::Status Abort(std::string_view transactional_id);

  // Call this when a new leader's log has open transactions. May be called under the partition's
  // lock.
  void WriteMissingMarkers(std::shared_ptr<Partition> partition);
  // The transactions that have not ended, or that still lack a marker in some partition.
  std::vector<TransactionDescription> List() const;

 private:
  struct Live {
    Handle transaction;
    Worker::Timer timeout{Instant::Never(), 0};
  };
  using Lock = ScopedLock<RankedMutex<Rank::kCoordinator>>;
  using State = LiveTransaction::State;

  void TimeOut(const Handle& transaction, absl::Duration timeout);
  void NoteDecision(const Handle& transaction, const absl::Status& stored);
  void ResolveDoubt(const Handle& transaction, absl::Duration delay);
  void End(const Handle& transaction, absl::Duration delay);

  // These run on the worker's thread, or while the worker is not running.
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
  std::map<std::string, std::weak_ptr<TransactionalIdOwner>, std::less<>> id_owners_
      INLOG_GUARDED_BY(mutex_);
  size_t id_owners_after_pruning_ INLOG_GUARDED_BY(mutex_) = 0;
  IdClaims claims_ INLOG_GUARDED_BY(mutex_);
  std::map<ProducerStamp, Live> live_ INLOG_GUARDED_BY(mutex_);
  // Ended transactions that WriteMarkers will give to `markers_`, no later than `ended_due_`.
  std::vector<Handle> ended_ INLOG_GUARDED_BY(mutex_);
  Instant ended_due_ INLOG_GUARDED_BY(mutex_) = Instant::Never();
  absl::Status closed_ INLOG_GUARDED_BY(mutex_);
};

}  // namespace inlog::internal
