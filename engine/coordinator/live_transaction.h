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

#include "broker/partition.h"
#include "inlog/admin.h"

namespace inlog::internal {

class LiveTransaction;

// One producer's hold on a transactional id.
struct TransactionalIdOwner {
  std::string transactional_id;
  std::atomic<bool> fenced{false};
  // Guarded by the TransactionCoordinator's lock. The last may be an earlier tenure's.
  ProducerStamp next{};
  std::weak_ptr<LiveTransaction> last{};
};

// Safe to call from any thread, and under a partition's lock. Only the Await methods wait.
class LiveTransaction final : public TransactionalWriter {
 public:
  enum class State : uint8_t { kOpen, kDeciding, kInDoubt, kCommitted, kAborted };

  struct Participant {
    std::shared_ptr<Partition> partition;
    // The last that was acknowledged under each leader.
    std::vector<AppendInfo> writes{};
  };

  // Without a tenure, it is one that was found in a log or in the metadata.
  LiveTransaction(ProducerStamp stamp, State state,
                  std::shared_ptr<TransactionalIdOwner> id_owner = nullptr,
                  TransactionDescription description = {})
      : TransactionalWriter(stamp),
        id_owner_(std::move(id_owner)),
        description_(std::move(description)),
        state_(state) {}

  State state() const { return state_.load(); }
  bool has_ended() const { return state() >= State::kCommitted; }
  // OK while it takes writes.
  absl::Status status() const { return state() == State::kOpen ? absl::OkStatus() : Refusal(); }
  // Why it was aborted, or is in doubt.
  absl::Status cause() const;
  // The error for the producer of one that was aborted, which starts with `advice`.
  absl::Status Explain(std::string_view advice) const;
  // False, and does nothing, unless it is in the state `from`.
  bool Move(State from, State to, const absl::Status& cause = {});

  absl::Status Enlist(Partition& partition) override;
  // For a partition in which it turns out to be open.
  void Add(const std::shared_ptr<Partition>& partition);
  void NoteAcknowledged(const Partition& partition, const AppendInfo& written);
  // Sorted by name.
  std::vector<Participant> participants() const;
  TransactionDescription Describe() const;

  // Counts the calls of Append that are under way.
  void EnterWrite() { ++writers_; }
  void LeaveWrite();
  absl::Status AwaitWriters(Scheduler& caller);
  absl::Status AwaitDecision(Scheduler& caller);

 private:
  absl::Status Refusal() const;

  // Never read. The coordinator holds tenures weakly, and this lets it find the transaction by its
  // id after the producer is gone.
  const std::shared_ptr<TransactionalIdOwner> id_owner_;
  const TransactionDescription description_;
  Signal changed_{"a transaction to be decided"};
  std::atomic<State> state_;
  std::atomic<int> writers_{0};

  mutable RankedMutex<Rank::kLeaf> mutex_;
  absl::Status cause_;
  // The order of their addresses affects nothing.
  std::map<const Partition*, Participant> participants_;
};

}  // namespace inlog::internal
