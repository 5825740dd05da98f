// Which transactions are open in one log, and which were aborted. The table is derived from the
// log's batches. If a producer begins a transaction while its previous one has no marker, the
// previous one counts as aborted, and the first batch of the new one serves as its marker.
#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <vector>

#include "base/ranked_mutex.h"
#include "format/marker.h"

namespace inlog::internal {

inline constexpr Offset kNoMarker = std::numeric_limits<Offset>::max();

struct TransactionSpan {
  ProducerStamp producer;
  Offset first = 0;
  Offset marker = kNoMarker;
};

// An entry of Kafka's .txnindex.
struct AbortedTransaction {
  int64_t producer_id = 0;
  Offset first = 0;
  Offset marker = 0;
  // No transaction with a later marker starts before this offset.
  Offset stable = 0;

  friend bool operator==(const AbortedTransaction&, const AbortedTransaction&) = default;
};

// Enough to tell which transactions were open at any offset from `known_from` on.
struct TransactionHistory {
  Offset known_from = 0;
  // The ended transactions in the order of their markers, and then the open ones.
  std::vector<TransactionSpan> spans;
};

enum class TransactionFate : uint8_t { kCommitted, kOpen, kAborted };

// Safe to call from any thread.
class TransactionTable {
 public:
  // ---- For the log's writer, in the order of the batches.

  // Takes any batch that has the transactional bit and already has its offset.
  void Note(BatchView batch);
  void NoteData(ProducerStamp producer, Offset offset);
  // The log skips the offsets in `hole`. `other` is the table of a log that has those offsets.
  void NoteHole(OffsetRange hole, const TransactionTable& other);
  // Like NoteHole, when only an abort index says what was in the hole.
  void NoteDamage(OffsetRange hole, const std::vector<AbortedTransaction>& indexed);
  // Resets the table to the state of a log that ends at `markers.end`.
  void Restore(const TransactionHistory& history, const std::vector<AbortedTransaction>& aborted,
               OffsetRange markers);

  // ---- For anyone.

  // kNoMarker if none is open.
  Offset FirstOpen() const;
  std::vector<TransactionSpan> Open() const;
  // A producer has at most one open transaction.
  std::optional<ProducerStamp> OpenOf(int64_t producer_id) const;
  // What became of this producer's record at `offset`. A forgotten abort reads as kCommitted.
  // A commit whose marker is at `markers_end` or later reads as kOpen, provided that history_from()
  // is no later than that.
  TransactionFate FateOf(int64_t producer_id, Offset offset, Offset markers_end = kNoMarker) const;
  Offset history_from() const;
  std::vector<AbortedTransaction> AbortedIn(OffsetRange markers) const;
  // Sets `aborted` to a list that includes every aborted transaction which overlaps a first part of
  // `offsets`. Returns the end of that part.
  Offset Overlapping(OffsetRange offsets, std::vector<AbortedTransaction>& aborted) const;

  // Forgets the aborted transactions whose markers are before `offset`. No replica may still have
  // their records.
  void ForgetAborted(Offset offset);
  Offset aborted_from() const;
  // How many transactions without a marker this object has seen since it was constructed.
  int64_t missing_markers() const;
  // Whether the table has seen a transaction that was imported from Kafka. If such a transaction
  // lacks its marker, that can go unnoticed.
  bool has_kafka_producers() const;

  // ---- For checkpoints.

  // The history as it was when the log ended at `end`.
  TransactionHistory HistoryAt(Offset end) const;
  // May forget transactions that ended before `end`. It keeps the latest of them, because the log
  // may be truncated to there.
  void ShortenHistory(Offset end);
  // The checksum of the transactions that were aborted within `markers` or are open at its end.
  // Zero only if the table has never seen a transaction. If the history does not reach back far
  // enough, returns an even value, which matches no table.
  uint32_t Checksum(OffsetRange markers) const;

 private:
  struct Entry {
    AbortedTransaction aborted;
    // The sum of the checksums of all entries up to this one.
    uint32_t sum = 0;
  };
  using Entries = std::vector<Entry>;

  void NoteDataLocked(ProducerStamp producer, Offset offset) INLOG_REQUIRES(mutex_);
  void EndLocked(int64_t producer_id, Offset marker) INLOG_REQUIRES(mutex_);
  void AddLocked(const AbortedTransaction& aborted) INLOG_REQUIRES(mutex_);
  Offset FirstOpenLocked() const INLOG_REQUIRES(mutex_);
  Entries::const_iterator FindLocked(Offset marker) const INLOG_REQUIRES(mutex_);

  mutable RankedMutex<Rank::kIndex> mutex_;
  bool used_ INLOG_GUARDED_BY(mutex_) = false;
  // The open transactions by first offset, and each producer's first offset.
  std::map<Offset, ProducerStamp> open_ INLOG_GUARDED_BY(mutex_);
  std::map<int64_t, Offset> firsts_ INLOG_GUARDED_BY(mutex_);
  TransactionHistory ended_ INLOG_GUARDED_BY(mutex_);
  Entries aborted_ INLOG_GUARDED_BY(mutex_);
  Offset aborted_from_ INLOG_GUARDED_BY(mutex_) = 0;
  uint32_t forgotten_sum_ INLOG_GUARDED_BY(mutex_) = 0;
  int64_t missing_markers_ INLOG_GUARDED_BY(mutex_) = 0;
  bool has_kafka_producers_ INLOG_GUARDED_BY(mutex_) = false;
};

}  // namespace inlog::internal
