#include "keys/key_search.h"

#include <algorithm>

#include "base/errors.h"
#include "env/disk_watch.h"

namespace inlog::internal {
namespace {

// Turns entries into records. Belongs to one search.
class EntryReader {
 public:
  EntryReader(const ReplicaLog& log, std::string_view key, Offset markers_end,
              absl::FunctionRef<bool(FoundRecord&)> visit)
      : log_(log), key_(key), markers_end_(markers_end), visit_(visit) {}

  // False once the visitor has had enough.
  bool going_on() const { return going_on_; }

  absl::Status Read(std::span<const KeyEntry> entries) {
    // The records of a key lie far apart. Asking for several at once overlaps their cache misses.
    constexpr size_t kAhead = 8;
    absl::InlinedVector<Pieces, kAhead> ahead;
    for (size_t i = 0, first_ahead = 0; i < entries.size() && going_on_;) {
      if (i >= first_ahead + ahead.size()) {
        const DiskCallLimit brief(DiskCallLimit::kBriefReads);
        ahead.clear();
        first_ahead = i;
        for (const KeyEntry& entry : entries.subspan(i, std::min(kAhead, entries.size() - i)))
          ahead.push_back(Request(entry));
      }
      if (ReadAlone(entries[i], ahead[i - first_ahead])) [[likely]] {
        ++i;
        continue;
      }
      const size_t count = CountNeighbours(entries.subspan(i));
      INLOG_RETURN_IF_ERROR(ReadWholeBatches(entries[i].offset, entries[i + count - 1].offset));
      i += count;
    }
    return absl::OkStatus();
  }

 private:
  // The bytes at the place that an entry names. Empty if they cannot be read.
  struct Pieces {
    Bytes header;
    Bytes record;
  };

  Pieces Request(const KeyEntry& entry) {
    // A record this near to its batch's header is read together with it.
    constexpr uint32_t kNearBytes = 1024;
    if (entry.record_bytes == 0) return {};
    if (segment_ == nullptr || entry.offset < segment_->base() ||
        entry.offset >= segment_->extent().end_offset)
      segment_ = log_.contents().Find(entry.offset).holder;
    const uint64_t data_end = segment_ == nullptr ? 0 : segment_->extent().size_bytes;
    const size_t size = entry.record_bytes;
    const uint64_t position = uint64_t{entry.batch_position} + entry.record_position;
    if (entry.record_position < kBatchHeaderBytes || position + size > data_end) return {};

    const bool near = entry.record_position <= kNearBytes;
    const size_t header_size = near ? entry.record_position + size : kBatchHeaderBytes;
    const auto view = [&](uint64_t at, size_t bytes) {
      return segment_->file().ViewPiece(at, bytes, data_end).value_or(Bytes());
    };
    Pieces pieces{view(entry.batch_position, header_size), {}};
    if (pieces.header.data.empty()) return {};
    pieces.record = near ? Bytes{pieces.header.data.substr(entry.record_position),
                                 std::move(pieces.header.owner)}
                         : view(position, size);
    const auto start = reinterpret_cast<uintptr_t>(pieces.record.data.data());
    Prefetch(reinterpret_cast<uintptr_t>(pieces.header.data.data()));
    for (size_t line = 0; line < std::min<size_t>(size, 512) + kCacheLineBytes;
         line += kCacheLineBytes)
      Prefetch(start + line);
    return pieces;
  }

  // Returns false unless the record is still where the entry says, and is unchanged.
  bool ReadAlone(const KeyEntry& entry, Pieces& pieces) {
    if (pieces.record.data.empty() ||
        RecordChecksum(pieces.header.data, pieces.record.data) != entry.record_checksum)
      return false;
    const BatchView batch(pieces.header.data.data());
    FoundRecord found{{.leader_epoch = batch.leader_epoch()}, std::move(pieces.record.owner), {}};
    if (!RecordDecoder::DecodeOne(batch, pieces.record.data, found.view) ||
        found.view.offset != entry.offset)
      return false;
    if (found.view.key == key_ && Admit(batch, found)) going_on_ = visit_(found);
    return true;
  }

  // How many entries are so close to the first that one pass over the log should read them all.
  static size_t CountNeighbours(std::span<const KeyEntry> entries) {
    constexpr Offset kNearOffsets = 64;
    const auto is_far = [&](const KeyEntry& a, const KeyEntry& b) {
      const Offset distance = std::abs(a.offset - b.offset);
      return distance > kNearOffsets &&
             (a.batch_position != b.batch_position || distance > 256 * kNearOffsets);
    };
    const auto last = std::ranges::adjacent_find(entries, is_far);
    return last == entries.end() ? entries.size() : static_cast<size_t>(last - entries.begin()) + 1;
  }

  // Visits the key's records from offset `first` to `last`, which may be the lower one.
  absl::Status ReadWholeBatches(Offset first, Offset last) {
    std::vector<FoundRecord> records;
    Cursor cursor(log_.source.contents, std::min(first, last));
    const absl::Status read =
        VisitKeyedRecords(log_, cursor, std::max(first, last) + 1, [&](const KeyedRecord& record) {
          FoundRecord found{record.view, nullptr, {}};
          if (record.view.key != key_ || !Admit(record.batch, found)) return true;
          found.owner = CopyOut({&found.view, 1});
          records.push_back(std::move(found));
          return true;
        });
    if (!read.ok() && first > last) return read;
    if (first > last) std::ranges::reverse(records);
    for (auto next = records.begin(); next != records.end() && going_on_; ++next)
      going_on_ = visit_(*next);
    return going_on_ ? read : absl::OkStatus();
  }

  // Returns false if the record was aborted.
  bool Admit(BatchView batch, FoundRecord& found) const {
    if (!batch.has(kTransactionalBit)) return true;
    const TransactionFate fate =
        log_.contents().transactions().FateOf(batch.producer_id(), found.view.offset, markers_end_);
    // Another process's log is read only up to its stable offset, and does not track commits.
    if (fate == TransactionFate::kOpen && log_.source.replica != nullptr)
      found.open_producer = batch.producer_id();
    return fate != TransactionFate::kAborted;
  }

  const ReplicaLog& log_;
  const std::string_view key_;
  const Offset markers_end_;
  const absl::FunctionRef<bool(FoundRecord&)> visit_;
  std::shared_ptr<Segment> segment_;
  bool going_on_ = true;
};

}  // namespace

absl::Status SearchKey(const ReplicaLog& log, std::string_view key, KeyLookup lookup,
                       Offset log_end, Offset markers_end,
                       absl::FunctionRef<bool(FoundRecord&)> visit) {
  constexpr size_t kLookupEntriesMax = 4096;
  const TransactionTable& transactions = log.contents().transactions();
  const Offset aborted_from = transactions.aborted_from();
  const Offset history_needed = std::max(markers_end, transactions.history_from());
  KeyIndex& index = KeyIndex::Of(log);
  EntryReader reader(log, key, markers_end, visit);
  lookup.count = std::clamp<size_t>(lookup.count, 1, kLookupEntriesMax);
  for (KeyEntries entries;; entries.clear()) {
    const absl::Status found = index.Find(log, lookup, log_end, entries);
    INLOG_RETURN_IF_ERROR(reader.Read(entries));
    // An error does not matter if the records before it are enough.
    if (!reader.going_on()) break;
    INLOG_RETURN_IF_ERROR(found);
    if (entries.size() < lookup.count) break;
    const Offset last = entries.back().offset;
    lookup =
        lookup.Within(lookup.forward() ? OffsetRange{last + 1, INT64_MAX} : OffsetRange{0, last});
    lookup.count = std::min(4 * lookup.count, kLookupEntriesMax);
  }
  // Aborts are forgotten once their records are gone, but a replaced segment still had those. A
  // checkpoint forgets where commits were.
  if (transactions.aborted_from() == aborted_from && transactions.history_from() <= history_needed)
    return absl::OkStatus();
  return Error(Reason::kClosed, "%s was cleaned during a read", log.partition.name().ToString());
}

}  // namespace inlog::internal
