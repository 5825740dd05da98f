// One transaction, from its beginning until its markers are durable.
//
//   open -> deciding -> committed
//     |        |-> in doubt -.
//     '--------'-------------'-> aborted
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/lock.h"
#include "broker/partition.h"
#include "inlog/admin.h"

namespace inlog::internal {

class LiveTransaction;

// One producer's ownership of a transactional id. It is fenced when a newer producer claims the id.
struct TransactionalIdOwner {
  std::string transactional_id;
  std::atomic<bool> fenced{false};
  // The stamp for the next transaction, and the last transaction, which may be an earlier owner's.
  // Both are guarded by the TransactionCoordinator's lock.
  ProducerStamp next{};
  std::weak_ptr<LiveTransaction> last{};
};

// Holds a transaction's state and the partitions that it wrote to. The TransactionCoordinator
// changes the state, and each partition calls Enlist before it accepts a write. Safe to call from
// any thread, and under a partition's lock. Only the Await methods wait.
class LiveTransaction final : public TransactionalWriter {
 public:
  enum class State : uint8_t { kOpen, kDeciding, kInDoubt, kCommitted, kAborted };

  struct Participant {
    std::shared_ptr<Partition> partition;
    // The last write that was acknowledged in each leader epoch.
    std::vector<AppendInfo> writes{};
  };

  // `id_owner` is null for a transaction that was found in a log or in the metadata.
  LiveTransaction(ProducerStamp stamp, State state,
                  std::shared_ptr<TransactionalIdOwner> id_owner = nullptr,
                  TransactionDescription description = {})
      : TransactionalWriter(stamp),
        id_owner_(std::move(id_owner)),
        description_(std::move(description)),
        state_(state) {}

  State state() const { return state_.load(); }
  bool has_ended() const { return state() >= State::kCommitted; }
  // OK while the transaction accepts writes.
  absl::Status status() const { return state() == State::kOpen ? absl::OkStatus() : Refusal(); }
  // Why the transaction was aborted, or is in doubt.
  absl::Status cause() const;
  // Returns the error to give the producer of an aborted transaction. The message starts with
  // `advice`, unless the cause is fencing or a cancellation.
  absl::Status Explain(std::string_view advice) const;
  // Changes the state to `to`. Returns false, and does nothing, unless the state is `from`.
  bool Move(State from, State to, const absl::Status& cause = {});

  absl::Status Enlist(Partition& partition) override;
  // Adds a partition in whose log the transaction was found open.
  void Add(const std::shared_ptr<Partition>& partition);
  void NoteAcknowledged(const Partition& partition, const AppendInfo& written);
  // Sorted by name.
  std::vector<Participant> participants() const;
  TransactionDescription Describe() const;

  // EnterWrite and LeaveWrite count the calls of Append that are in progress.
  void EnterWrite() { ++writers_; }
  void LeaveWrite();
  absl::Status AwaitWriters(Scheduler& caller);
  absl::Status AwaitDecision(Scheduler& caller);

 private:
  absl::Status Refusal() const;

  // Never read. The coordinator has only weak pointers to the owners. This pointer keeps the owner
  // alive, so that the transaction can be found by its id after the producer is destroyed.
  const std::shared_ptr<TransactionalIdOwner> id_owner_;
  const TransactionDescription description_;
  Signal changed_{"a transaction to be decided"};
  std::atomic<State> state_;
  std::atomic<int> writers_{0};

  mutable RankedMutex<Rank::kLeaf> mutex_;
  absl::Status cause_ INLOG_GUARDED_BY(mutex_);
  // The order of the partitions' addresses affects nothing.
  std::map<const Partition*, Participant> participants_ INLOG_GUARDED_BY(mutex_);
};

}  // namespace inlog::internal
