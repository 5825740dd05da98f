#include "log/transaction_table.h"

#include <algorithm>

namespace inlog::internal {
namespace {

uint32_t ChecksumOf(std::array<int64_t, 4> fields) {
  for (int64_t& field : fields) field = ToBigEndian(field);
  return Crc32c({reinterpret_cast<const char*>(fields.data()), sizeof fields});
}

// inlog gives each transaction an epoch of its own, and its producers have ids from 2^62 on. Kafka
// counts its ids up from 0. Its transactions can share an epoch, and a marker can have a later one.
bool IsKafkaProducer(int64_t producer_id) { return producer_id < (int64_t{1} << 62); }

}  // namespace

void TransactionTable::Note(BatchView batch) {
  const std::optional<Outcome> outcome = ReadMarker(batch);
  const Offset offset = batch.base_offset();
  const ScopedLock lock(mutex_);
  if (!batch.has(kControlBit)) return NoteDataLocked(batch.producer(), offset);
  const auto open = firsts_.find(batch.producer_id());
  if (!outcome || open == firsts_.end()) return;
  const Offset first = open->second;
  // The marker can belong to a later transaction, whose records compaction has removed.
  const bool is_of_another =
      !IsKafkaProducer(batch.producer_id()) && open_.at(first) != batch.producer();
  if (is_of_another) ++missing_markers_;
  EndLocked(batch.producer_id(), offset);
  if (outcome == Outcome::kAbort || is_of_another)
    AddLocked({batch.producer_id(), first, offset, std::min(FirstOpenLocked(), offset + 1)});
}

void TransactionTable::NoteData(ProducerStamp producer, Offset offset) {
  const ScopedLock lock(mutex_);
  NoteDataLocked(producer, offset);
}

void TransactionTable::NoteDataLocked(ProducerStamp producer, Offset offset) {
  used_ = true;
  has_kafka_producers_ |= IsKafkaProducer(producer.id);
  if (const auto open = firsts_.find(producer.id); open != firsts_.end()) {
    if (open_.at(open->second) == producer) return;
    // The producer's last transaction has no marker. Nothing says that it was committed.
    const Offset first = open->second;
    EndLocked(producer.id, offset);
    AddLocked({producer.id, first, offset, std::min(FirstOpenLocked(), offset)});
    ++missing_markers_;
  }
  // In this order, so that a failed allocation leaves `firsts_` with no offset that `open_` lacks.
  open_[offset] = producer;
  firsts_[producer.id] = offset;
}

void TransactionTable::EndLocked(int64_t producer_id, Offset marker) {
  const auto first = firsts_.extract(producer_id);
  if (first.empty()) return;
  ended_.spans.push_back({open_.extract(first.mapped()).mapped(), first.mapped(), marker});
}

void TransactionTable::AddLocked(const AbortedTransaction& aborted) {
  if (aborted.marker < aborted_from_) return;
  used_ = true;
  const uint32_t sum = aborted_.empty() ? forgotten_sum_ : aborted_.back().sum;
  aborted_.push_back({aborted, sum + ChecksumOf({aborted.producer_id, aborted.first, aborted.marker,
                                                 aborted.stable})});
}

void TransactionTable::NoteHole(OffsetRange hole, const TransactionTable& other) {
  // Read the open transactions first. In the other order, a transaction that is aborted between the
  // two reads would be in neither list.
  std::vector<TransactionSpan> going_on = other.HistoryAt(hole.end).spans;
  std::erase_if(going_on, [](const TransactionSpan& span) { return span.marker != kNoMarker; });
  const std::vector<AbortedTransaction> aborted = other.AbortedIn({hole.start, kNoMarker});
  const ScopedLock lock(mutex_);
  for (const auto& [first, producer] : std::map(open_)) {
    const auto is_it = [&, id = producer.id, at = first](const AbortedTransaction& entry) {
      return entry.producer_id == id && entry.first <= at && entry.marker >= hole.end;
    };
    const auto goes_on = [stamp = producer](const TransactionSpan& span) {
      return span.producer == stamp;
    };
    if (std::none_of(aborted.begin(), aborted.end(), is_it) &&
        std::none_of(going_on.begin(), going_on.end(), goes_on))
      EndLocked(producer.id, hole.end - 1);
  }
  // Healing may later fill the hole with records of the transactions that started in it.
  for (const TransactionSpan& span : going_on) NoteDataLocked(span.producer, span.first);
  for (const AbortedTransaction& entry : aborted) {
    if (entry.marker < hole.end) AddLocked(entry);
  }
}

void TransactionTable::NoteDamage(OffsetRange hole,
                                  const std::vector<AbortedTransaction>& indexed) {
  const ScopedLock lock(mutex_);
  for (const AbortedTransaction& entry : indexed) {
    if (entry.marker < hole.start || entry.marker >= hole.end) continue;
    EndLocked(entry.producer_id, entry.marker);
    AddLocked(entry);
  }
}

void TransactionTable::Restore(const TransactionHistory& history,
                               const std::vector<AbortedTransaction>& aborted,
                               OffsetRange markers) {
  const ScopedLock lock(mutex_);
  open_.clear();
  firsts_.clear();
  aborted_.clear();
  ended_ = {history.known_from, {}};
  aborted_from_ = markers.start;
  used_ = true;
  for (const TransactionSpan& span : history.spans) {
    if (span.marker < markers.end) {
      ended_.spans.push_back(span);
    } else if (span.first < markers.end) {
      NoteDataLocked(span.producer, span.first);
    }
  }
  for (const AbortedTransaction& entry : aborted) {
    if (entry.marker < markers.end) AddLocked(entry);
  }
}

Offset TransactionTable::FirstOpen() const {
  const ScopedLock lock(mutex_);
  return FirstOpenLocked();
}

Offset TransactionTable::FirstOpenLocked() const {
  return open_.empty() ? kNoMarker : open_.begin()->first;
}

std::vector<TransactionSpan> TransactionTable::Open() const {
  const ScopedLock lock(mutex_);
  std::vector<TransactionSpan> spans;
  spans.reserve(open_.size());
  for (const auto& [first, producer] : open_) spans.push_back({producer, first});
  return spans;
}

std::optional<ProducerStamp> TransactionTable::OpenOf(int64_t producer_id) const {
  const ScopedLock lock(mutex_);
  const auto open = firsts_.find(producer_id);
  return open == firsts_.end() ? std::nullopt : std::optional(open_.at(open->second));
}

TransactionTable::Entries::const_iterator TransactionTable::FindLocked(Offset marker) const {
  return std::partition_point(aborted_.begin(), aborted_.end(),
                              [&](const Entry& entry) { return entry.aborted.marker < marker; });
}

TransactionFate TransactionTable::FateOf(int64_t producer_id, Offset offset,
                                         Offset markers_end) const {
  const ScopedLock lock(mutex_);
  for (auto at = FindLocked(offset + 1); at != aborted_.end(); ++at) {
    if (at->aborted.producer_id == producer_id && at->aborted.first <= offset)
      return TransactionFate::kAborted;
    if (at->aborted.stable > offset) break;
  }
  for (auto at = ended_.spans.rbegin(); at != ended_.spans.rend() && at->marker >= markers_end;
       ++at) {
    if (at->producer.id == producer_id && at->first <= offset) return TransactionFate::kOpen;
  }
  const auto open = firsts_.find(producer_id);
  return open != firsts_.end() && open->second <= offset ? TransactionFate::kOpen
                                                         : TransactionFate::kCommitted;
}

Offset TransactionTable::history_from() const {
  const ScopedLock lock(mutex_);
  return ended_.known_from;
}

std::vector<AbortedTransaction> TransactionTable::AbortedIn(OffsetRange markers) const {
  const ScopedLock lock(mutex_);
  std::vector<AbortedTransaction> aborted;
  for (auto at = FindLocked(markers.start);
       at != aborted_.end() && at->aborted.marker < markers.end; ++at)
    aborted.push_back(at->aborted);
  return aborted;
}

Offset TransactionTable::Overlapping(OffsetRange offsets,
                                     std::vector<AbortedTransaction>& aborted) const {
  constexpr size_t kWorthTheLock = 256;
  aborted.clear();
  const ScopedLock lock(mutex_);
  for (auto at = FindLocked(offsets.start); at != aborted_.end(); ++at) {
    const AbortedTransaction& entry = aborted.emplace_back(at->aborted);
    if (entry.stable >= offsets.end) break;
    if (aborted.size() >= kWorthTheLock && entry.stable > offsets.start) return entry.stable;
  }
  return offsets.end;
}

void TransactionTable::ForgetAborted(Offset offset) {
  const ScopedLock lock(mutex_);
  aborted_from_ = std::max(aborted_from_, offset);
  const auto kept = FindLocked(offset);
  if (kept == aborted_.begin()) return;
  forgotten_sum_ = std::prev(kept)->sum;
  aborted_ = Entries(kept, aborted_.cend());
}

Offset TransactionTable::aborted_from() const {
  const ScopedLock lock(mutex_);
  return aborted_from_;
}

int64_t TransactionTable::missing_markers() const {
  const ScopedLock lock(mutex_);
  return missing_markers_;
}

bool TransactionTable::has_kafka_producers() const {
  const ScopedLock lock(mutex_);
  return has_kafka_producers_;
}

TransactionHistory TransactionTable::HistoryAt(Offset end) const {
  const ScopedLock lock(mutex_);
  TransactionHistory history{ended_.known_from, {}};
  for (const TransactionSpan& span : ended_.spans) {
    if (span.first < end)
      history.spans.push_back(
          {span.producer, span.first, span.marker < end ? span.marker : kNoMarker});
  }
  for (const auto& [first, producer] : open_) {
    if (first < end) history.spans.push_back({producer, first});
  }
  return history;
}

void TransactionTable::ShortenHistory(Offset end) {
  constexpr std::ptrdiff_t kKept = 64;
  const ScopedLock lock(mutex_);
  std::vector<TransactionSpan>& spans = ended_.spans;
  const auto later = std::partition_point(
      spans.begin(), spans.end(), [&](const TransactionSpan& span) { return span.marker < end; });
  if (later - spans.begin() <= kKept) return;
  ended_.known_from = std::prev(later - kKept)->marker + 1;
  spans = std::vector(later - kKept, spans.end());
}

uint32_t TransactionTable::Checksum(OffsetRange markers) const {
  constexpr uint32_t kUnknown = 2;
  const TransactionHistory history = HistoryAt(markers.end);
  const ScopedLock lock(mutex_);
  if (!used_) return 0;
  if (markers.end < history.known_from) return kUnknown;
  const auto sum_before = [&](Offset marker) INLOG_REQUIRES(mutex_) {
    const auto at = FindLocked(marker);
    return at == aborted_.begin() ? forgotten_sum_ : std::prev(at)->sum;
  };
  uint32_t sum = sum_before(markers.end) - sum_before(markers.start);
  for (const TransactionSpan& span : history.spans) {
    if (span.marker == kNoMarker)
      sum += ChecksumOf({span.producer.id, span.producer.epoch, span.first, span.marker});
  }
  return sum | 1;
}

}  // namespace inlog::internal
