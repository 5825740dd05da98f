// What the bank's transactions wrote and how each ended, going by what clients were told and shown.
// Whoever learns an outcome first fixes it, and all others must agree.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "inlog/inlog.h"
#include "simulation/verdict.h"

namespace inlog::scenario {

inline constexpr const char* kOrders = "orders";
inline constexpr const char* kDebits = "debits";
inline constexpr const char* kCredits = "credits";

class BankModel {
 public:
  using TransactionId = size_t;
  using EntryId = size_t;

  // One record. An order is an entry too.
  struct Entry {
    // Unset for a plain write.
    std::optional<TransactionId> transaction{};
    TopicPartition partition{};
    // The order that it carries out, if it is a debit.
    std::optional<EntryId> pays{};
    std::string key{};
    int64_t amount = 0;

    std::string value{};
    std::optional<Offset> offset{};
    bool paid = false;
  };

  explicit BankModel(Verdict& verdict) : verdict_(verdict) {}

  TransactionId Begin();
  void AskedToCommit(TransactionId id);
  void Committed(TransactionId id, std::string_view evidence);
  void Aborted(TransactionId id, std::string_view evidence);
  bool IsCommitted(TransactionId id) const { return transactions_[id].state == State::kCommitted; }
  // For when all that was committed has been read.
  void AbortTheRest();

  EntryId Invent(Entry entry, size_t padding);
  const Entry& entry(EntryId id) const { return entries_[id]; }
  // It lasts as long as the model.
  Record RecordOf(EntryId id) const;
  void Stored(EntryId id, Offset offset);

  // Checks a record that was read under read_committed. Unset if nobody wrote it.
  std::optional<EntryId> Saw(const RecordView& record);
  // Such a reader was given nothing from these offsets.
  void Skipped(const TopicPartition& partition, OffsetRange offsets, bool compacted);

  int64_t orders_paid() const { return orders_paid_; }
  // The sum of the committed debits.
  int64_t total() const { return total_; }
  // One past the last record that is known to be committed.
  Offset CommittedEnd(const TopicPartition& partition);

 private:
  enum class State : uint8_t { kOpen, kAsked, kCommitted, kAborted };
  struct Transaction {
    State state = State::kOpen;
    std::string evidence = "its commit was never asked for";
    std::vector<EntryId> entries{};
  };

  bool MayBeSuperseded(const Entry& entry);

  Verdict& verdict_;
  std::vector<Transaction> transactions_;
  std::deque<Entry> entries_;
  // Of transactions. An offset that was lost with a broker is given out again.
  std::map<TopicPartition, std::multimap<Offset, EntryId>> stored_;
  int64_t orders_paid_ = 0;
  int64_t total_ = 0;
};

}  // namespace inlog::scenario
