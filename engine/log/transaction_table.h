// Which transactions are open in one log, and which were aborted. It follows from the log's
// batches. A transaction that has no marker when its producer begins the next counts as aborted,
// and the first batch of the next that the log has stands for its marker.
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
  // No transaction with a later marker starts before it.
  Offset stable = 0;

  friend bool operator==(const AbortedTransaction&, const AbortedTransaction&) = default;
};

// Enough to tell which transactions were open at any offset from `known_from` on.
struct TransactionHistory {
  Offset known_from = 0;
  // Those that have ended, by their markers, and then the others.
  std::vector<TransactionSpan> spans;
};

// Safe to call from any thread.
class TransactionTable {
 public:
  // ---- For the log's writer, in the order of the batches.

  // Any batch with the transactional bit, in its place.
  void Note(BatchView batch);
  void NoteData(ProducerStamp producer, Offset offset);
  // The log goes on past `hole`, which `other` has seen.
  void NoteHole(OffsetRange hole, const TransactionTable& other);
  // The same, where all that is known of it is what an index said.
  void NoteDamage(OffsetRange hole, const std::vector<AbortedTransaction>& indexed);
  // Starts from a log that ends at `markers.end`.
  void Restore(const TransactionHistory& history, const std::vector<AbortedTransaction>& aborted,
               OffsetRange markers);

  // ---- For anyone.

  // kNoMarker if none is open.
  Offset FirstOpen() const;
  std::vector<TransactionSpan> Open() const;
  // A producer has at most one open.
  std::optional<ProducerStamp> OpenOf(int64_t producer_id) const;
  std::vector<AbortedTransaction> AbortedIn(OffsetRange markers) const;
  // Sets `aborted` to those that overlap the start of `offsets`, and returns how far that reaches.
  Offset Overlapping(OffsetRange offsets, std::vector<AbortedTransaction>& aborted) const;

  // No replica has a record left of those with a marker before `offset`.
  void ForgetAborted(Offset offset);
  Offset aborted_from() const;
  // How many transactions without a marker it has been told of since it was made.
  int64_t missing_markers() const;
  // Whether it has been told of an imported transaction. A missing marker of one can go unnoticed.
  bool has_kafka_producers() const;

  // ---- For checkpoints.

  // As it was when the log ended at `end`.
  TransactionHistory HistoryAt(Offset end) const;
  // May forget about ends before `end`, but keeps the latest, to which a log may be truncated.
  void ShortenHistory(Offset end);
  // Of those aborted within `markers` and those open at its end. Zero only if it has never seen a
  // transaction. One that no table has if its history does not reach back that far.
  uint32_t Checksum(OffsetRange markers) const;

 private:
  struct Entry {
    AbortedTransaction aborted;
    // Of the checksums of all entries up to this one.
    uint32_t sum = 0;
  };
  using Entries = std::vector<Entry>;

  void NoteDataLocked(ProducerStamp producer, Offset offset);
  void EndLocked(int64_t producer_id, Offset marker);
  void AddLocked(const AbortedTransaction& aborted);
  Offset FirstOpenLocked() const;
  Entries::const_iterator FindLocked(Offset marker) const;

  mutable RankedMutex<Rank::kIndex> mutex_;
  bool used_ = false;
  // By first offset, and that by producer.
  std::map<Offset, ProducerStamp> open_;
  std::map<int64_t, Offset> firsts_;
  TransactionHistory ended_;
  Entries aborted_;
  Offset aborted_from_ = 0;
  uint32_t forgotten_sum_ = 0;
  int64_t missing_markers_ = 0;
  bool has_kafka_producers_ = false;
};

}  // namespace inlog::internal
