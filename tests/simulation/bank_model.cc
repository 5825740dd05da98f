#include "simulation/bank_model.h"

#include <algorithm>
#include <charconv>

namespace inlog::scenario {

BankModel::TransactionId BankModel::Begin() {
  transactions_.emplace_back();
  return transactions_.size() - 1;
}

void BankModel::AskedToCommit(TransactionId id) {
  if (transactions_[id].state == State::kOpen) transactions_[id].state = State::kAsked;
}

void BankModel::Committed(TransactionId id, std::string_view evidence) {
  Transaction& transaction = transactions_[id];
  if (transaction.state == State::kCommitted) return;
  verdict_.Require(transaction.state == State::kAsked, "transaction %d: %s, but %s", id, evidence,
                   transaction.evidence);
  transaction.state = State::kCommitted;
  transaction.evidence = evidence;
  for (const EntryId written : transaction.entries) {
    const Entry& entry = entries_[written];
    verdict_.Require(entry.offset.has_value(),
                     "transaction %d was committed, though entry %d was never acknowledged", id,
                     written);
    if (entry.partition.topic == kDebits) total_ += entry.amount;
    if (!entry.pays) continue;
    verdict_.Require(!std::exchange(entries_[*entry.pays].paid, true),
                     "transaction %d paid order %d a second time", id, *entry.pays);
    ++orders_paid_;
  }
}

void BankModel::Aborted(TransactionId id, std::string_view evidence) {
  Transaction& transaction = transactions_[id];
  if (transaction.state == State::kAborted) return;
  verdict_.Require(transaction.state != State::kCommitted, "transaction %d: %s, but %s", id,
                   evidence, transaction.evidence);
  transaction.state = State::kAborted;
  transaction.evidence = evidence;
}

void BankModel::AbortTheRest() {
  for (TransactionId id = 0; id < transactions_.size(); ++id) {
    if (!IsCommitted(id)) Aborted(id, "an audit found none of it");
  }
}

BankModel::EntryId BankModel::Invent(Entry entry, size_t padding) {
  const EntryId id = entries_.size();
  entry.value = absl::StrFormat("%d %d %s", id, entry.amount, std::string(padding, '.'));
  if (entry.transaction) transactions_[*entry.transaction].entries.push_back(id);
  entries_.push_back(std::move(entry));
  return id;
}

Record BankModel::RecordOf(EntryId id) const {
  const Entry& entry = entries_[id];
  return {.topic = entry.partition.topic,
          .partition = entry.partition.partition,
          .key = entry.key,
          .value = entry.value};
}

void BankModel::Stored(EntryId id, Offset offset) {
  Entry& entry = entries_[id];
  entry.offset = offset;
  if (entry.transaction) stored_[entry.partition].emplace(offset, id);
}

std::optional<BankModel::EntryId> BankModel::Saw(const RecordView& record) {
  const std::string place =
      absl::StrFormat("%s@%d", record.topic_partition().ToString(), record.offset);
  const std::string_view value = record.value.value_or("");
  EntryId id = 0;
  const bool known =
      std::from_chars(value.data(), value.data() + value.size(), id).ec == std::errc() &&
      id < entries_.size() && entries_[id].value == value && entries_[id].key == record.key &&
      entries_[id].partition == record.topic_partition();
  if (!verdict_.Require(known, "nobody wrote %s", place)) return std::nullopt;
  const Entry& entry = entries_[id];
  if (!entry.transaction) return id;
  Committed(*entry.transaction, "a reader got " + place);
  verdict_.Require(entry.offset == record.offset, "%s was acknowledged at offset %d", place,
                   entry.offset.value_or(-1));
  return id;
}

void BankModel::Skipped(const TopicPartition& partition, OffsetRange offsets, bool compacted) {
  const std::multimap<Offset, EntryId>& stored = stored_[partition];
  for (auto at = stored.lower_bound(offsets.start); at != stored.end() && at->first < offsets.end;
       ++at) {
    const Entry& entry = entries_[at->second];
    if (compacted && MayBeSuperseded(entry)) continue;
    Aborted(*entry.transaction,
            absl::StrFormat("a reader did not get %s@%d", partition.ToString(), at->first));
  }
}

bool BankModel::MayBeSuperseded(const Entry& entry) {
  const std::multimap<Offset, EntryId>& stored = stored_[entry.partition];
  return std::any_of(stored.upper_bound(*entry.offset), stored.end(), [&](const auto& item) {
    const Entry& later = entries_[item.second];
    const State state = transactions_[*later.transaction].state;
    return later.key == entry.key && (state == State::kAsked || state == State::kCommitted);
  });
}

Offset BankModel::CommittedEnd(const TopicPartition& partition) {
  Offset end = 0;
  for (const auto& [offset, id] : stored_[partition]) {
    if (IsCommitted(*entries_[id].transaction)) end = offset + 1;
  }
  return end;
}

}  // namespace inlog::scenario
