// What kafka-dump-log prints, word for word.
#include <array>

#include "absl/strings/str_join.h"
#include "base/formatted.h"
#include "env/env.h"
#include "env/files.h"
#include "format/batch_filter.h"
#include "format/record_decoder.h"
#include "inlog/operations.h"
#include "log/file_names.h"
#include "log/index_reader.h"
#include "ops/kafka_segment.h"

namespace inlog {
namespace internal {
namespace {

using Printer = std::function<absl::Status(std::string_view line)>;

const char* Word(bool truth) { return truth ? "true" : "false"; }
const char* TimestampType(BatchView batch) {
  return batch.has(kLogAppendTimeBit) ? "LogAppendTime" : "CreateTime";
}
// Adds as unsigned numbers, because a dump shows unchecked offsets, which could overflow.
Offset Plus(Offset base, int64_t delta) {
  return static_cast<Offset>(static_cast<uint64_t>(base) + static_cast<uint64_t>(delta));
}
Offset LastOffset(BatchView batch) { return Plus(batch.base_offset(), batch.last_offset_delta()); }
int64_t Sequence(BatchView batch, int64_t delta) {
  return batch.base_sequence() < 0 ? -1 : (batch.base_sequence() + delta) % (int64_t{1} << 31);
}

std::string BatchLine(BatchView batch, uint64_t position, bool valid) {
  const size_t codec = batch.attributes() & kCodecBits;
  return internal::Formatted(
      "baseOffset: %d lastOffset: %d count: %d baseSequence: %d lastSequence: %d producerId: %d "
      "producerEpoch: %d partitionLeaderEpoch: %d isTransactional: %s isControl: %s "
      "deleteHorizonMs: OptionalLong%s position: %d %s: %d size: %d magic: %d compresscodec: %s "
      "crc: %d isvalid: %s",
      batch.base_offset(), LastOffset(batch), batch.count(), batch.base_sequence(),
      Sequence(batch, batch.last_offset_delta()), batch.producer_id(), batch.producer_epoch(),
      batch.leader_epoch(), Word(batch.has(kTransactionalBit)), Word(batch.has(kControlBit)),
      batch.has(kDeleteHorizonBit) ? internal::Formatted("[%d]", batch.base_timestamp_ms())
                                   : ".empty",
      position, TimestampType(batch), batch.max_timestamp_ms(), batch.size(), batch.magic(),
      codec < kCodecNames.size() ? kCodecNames[codec] : std::to_string(codec), batch.crc(),
      Word(valid));
}

std::string RecordLine(BatchView batch, const RecordView& record, bool with_data) {
  const auto size = [](const NullableBytes& bytes) { return bytes ? std::ssize(*bytes) : -1; };
  std::vector<std::string> keys;
  for (const Header& header : record.headers) keys.emplace_back(header.key);
  std::string line = internal::Formatted(
      "| offset: %d %s: %d keySize: %d valueSize: %d sequence: %d headerKeys: [%s]", record.offset,
      TimestampType(batch), record.timestamp_ms, size(record.key), size(record.value),
      Sequence(batch, record.offset - batch.base_offset()), absl::StrJoin(keys, ","));
  if (batch.has(kControlBit)) {
    const auto type = static_cast<uint16_t>(WireReader(record.key.value_or("")).Fixed<uint32_t>());
    WireReader value(record.value.value_or(""));
    value.Fixed<int16_t>();
    return line +
           (type > 1 ? internal::Formatted(" controlType: %d", type)
                     : internal::Formatted(" endTxnMarker: %s coordinatorEpoch: %d",
                                           type == 1 ? "COMMIT" : "ABORT", value.Fixed<int32_t>()));
  }
  if (with_data && record.key) line.append(" key: ").append(*record.key);
  if (with_data && record.value) line.append(" payload: ").append(*record.value);
  return line;
}

class Dump {
 public:
  Dump(const std::string& path, const DumpOptions& options, const Printer& print)
      : path_(path), options_(options), print_(print) {}

  absl::Status Run() {
    INLOG_RETURN_IF_ERROR(CheckPath(path_));
    if (path_.ends_with(kLogSuffix)) {
      INLOG_RETURN_IF_ERROR(Segment());
    } else if (path_.ends_with(kOffsetIndexSuffix)) {
      INLOG_RETURN_IF_ERROR(SparseIndex(Index::Kind::kOffset, kOffsetIndexSuffix));
    } else if (path_.ends_with(kTimeIndexSuffix)) {
      INLOG_RETURN_IF_ERROR(SparseIndex(Index::Kind::kTime, kTimeIndexSuffix));
    } else if (path_.ends_with(kAbortIndexSuffix)) {
      INLOG_RETURN_IF_ERROR(AbortedTransactions());
    } else {
      return Error(Reason::kInvalidArgument,
                   "%s is not a .log, .index, .timeindex or .txnindex file", path_);
    }
    return damage_;
  }

 private:
  void NoteDamage(uint64_t position, std::string_view what) {
    damage_.Update(Error(Reason::kCorruption, "byte %d of %s: %s", position, path_, what));
  }
  std::optional<Offset> BaseInName(std::string_view suffix) const {
    return ParseSegmentName(std::string_view(path_).substr(path_.rfind('/') + 1), suffix);
  }

  absl::Status Segment() {
    INLOG_ASSIGN_OR_RETURN(KafkaSegment segment, KafkaSegment::Open(*disk_, path_));
    INLOG_RETURN_IF_ERROR(print_("Dumping " + path_));
    INLOG_ASSIGN_OR_RETURN(std::optional<BatchView> batch, segment.Next());
    const Offset base = BaseInName(kLogSuffix).value_or(batch ? batch->base_offset() : 0);
    INLOG_RETURN_IF_ERROR(print_(internal::Formatted("Log starting offset: %d", base)));
    while (batch) {
      if (options_.max_bytes && static_cast<int64_t>(segment.position()) > *options_.max_bytes)
        return absl::OkStatus();
      const uint64_t position = segment.position() - batch->size();
      const bool valid = batch->ComputeCrc() == batch->crc();
      if (!valid) NoteDamage(position, "a batch fails its checksum");
      INLOG_RETURN_IF_ERROR(print_(BatchLine(*batch, position, valid)));
      if (options_.deep_iteration || options_.print_data)
        INLOG_RETURN_IF_ERROR(Records(*batch, position));
      INLOG_ASSIGN_OR_RETURN(batch, segment.Next());
    }
    INLOG_ASSIGN_OR_RETURN(const KafkaSegment::Tail tail, segment.JudgeTail());
    if (tail == KafkaSegment::Tail::kNothing) return absl::OkStatus();
    // Zeros are the space that an open segment has reserved.
    if (tail != KafkaSegment::Tail::kZeros)
      NoteDamage(segment.position(), "a batch is cut short or has an invalid header");
    return print_(internal::Formatted("Found %d invalid bytes at the end of %s",
                                      segment.size() - segment.position(), path_));
  }

  absl::Status Records(BatchView batch, uint64_t position) {
    if (batch.base_offset() < 0 || batch.base_offset() > INT64_MAX - INT32_MAX) {
      NoteDamage(position, "a batch has an impossible offset");
      return absl::OkStatus();
    }
    const absl::StatusOr<std::string_view> records = RecordBytes(batch, expanded_);
    if (!records.ok()) {
      NoteDamage(position, MessageOf(records.status()));
      return absl::OkStatus();
    }
    RecordView record;
    for (RecordDecoder decoder(batch, *records); decoder.left() > 0;) {
      if (!decoder.Next(record)) {
        NoteDamage(position, "a record is malformed");
        break;
      }
      INLOG_RETURN_IF_ERROR(print_(RecordLine(batch, record, options_.print_data)));
    }
    return absl::OkStatus();
  }

  absl::Status SparseIndex(Index::Kind kind, std::string_view suffix) {
    INLOG_ASSIGN_OR_RETURN(const auto file, disk_->Open(path_, OpenMode::kExisting));
    const std::optional<Offset> base = BaseInName(suffix);
    if (!base) {
      return Error(Reason::kInvalidArgument,
                   "the name of %s must be its segment's first offset in 20 digits", path_);
    }
    absl::StatusOr<KafkaSegment> log = KafkaSegment::Open(
        *disk_, path_.substr(0, path_.size() - suffix.size()).append(kLogSuffix));
    if (options_.verify_index_only) INLOG_RETURN_IF_ERROR(log.status());
    INLOG_RETURN_IF_ERROR(print_("Dumping " + path_));
    const bool lists = !options_.verify_index_only && !options_.index_sanity_check;
    const bool by_offset = kind == Index::Kind::kOffset;
    INLOG_ASSIGN_OR_RETURN(const uint64_t size, file->Size());
    IndexReader reader(*file, kind);
    std::optional<IndexEntry> last;
    while (true) {
      const uint64_t position = reader.position();
      INLOG_ASSIGN_OR_RETURN(const std::optional<IndexEntry> entry, reader.Next());
      // The index of an open segment is padded with zeros.
      if (!entry || (*entry == IndexEntry() && size > Index::EntryBytes(kind))) break;
      const Offset offset = *base + (by_offset ? entry->key : entry->value);
      if (offset < *base || (last && (entry->key <= last->key || entry->value < last->value)))
        NoteDamage(position, "an entry is out of order");
      if (log.ok() && !options_.index_sanity_check && damage_.ok()) {
        INLOG_ASSIGN_OR_RETURN(const bool holds, Holds(*log, by_offset, *entry, offset));
        if (!holds) NoteDamage(position, "an entry does not match its batch");
      }
      last = entry;
      if (!lists) continue;
      INLOG_RETURN_IF_ERROR(
          print_(by_offset ? internal::Formatted("offset: %d position: %d", offset, entry->value)
                           : internal::Formatted("timestamp: %d offset: %d", entry->key, offset)));
    }
    if (const uint64_t part = size % Index::EntryBytes(kind); part != 0)
      NoteDamage(size - part, "an entry is cut short");
    if (options_.index_sanity_check && damage_.ok()) return print_(path_ + " passed sanity check.");
    return last || !lists || !by_offset ? absl::OkStatus() : print_(path_ + " is empty.");
  }

  // Advances `log` to the batch that contains `offset`, and returns whether `entry` matches it.
  static absl::StatusOr<bool> Holds(KafkaSegment& log, bool by_offset, IndexEntry entry,
                                    Offset offset) {
    while (true) {
      const auto position = static_cast<int64_t>(log.position());
      INLOG_ASSIGN_OR_RETURN(const std::optional<BatchView> batch, log.Next());
      if (!batch) return false;
      if (LastOffset(*batch) < offset) continue;
      return by_offset ? position == entry.value && LastOffset(*batch) == offset
                       : batch->max_timestamp_ms() == entry.key;
    }
  }

  absl::Status AbortedTransactions() {
    INLOG_ASSIGN_OR_RETURN(const auto file, disk_->Open(path_, OpenMode::kExisting));
    INLOG_RETURN_IF_ERROR(print_("Dumping " + path_));
    std::array<char, 34> entry{};
    for (uint64_t position = 0;; position += entry.size()) {
      INLOG_ASSIGN_OR_RETURN(const size_t read, file->Read(position, entry));
      if (read > 0 && read < entry.size()) NoteDamage(position, "an entry is cut short");
      if (read < entry.size()) return absl::OkStatus();
      const auto field = [&](size_t number) { return Load<int64_t>(&entry[2 + (8 * number)]); };
      INLOG_RETURN_IF_ERROR(print_(internal::Formatted(
          "version: %d producerId: %d firstOffset: %d lastOffset: %d lastStableOffset: %d",
          Load<int16_t>(entry.data()), field(0), field(1), field(2), field(3))));
    }
  }

  const std::string& path_;
  const DumpOptions& options_;
  const Printer& print_;
  const std::shared_ptr<Disk> disk_ = NewReadOnlyPosixDisk(NewPosixScheduler());
  ByteBuffer expanded_;
  absl::Status damage_;
};

}  // namespace
}  // namespace internal

absl::Status DumpFile(const std::string& path, const DumpOptions& options,
                      const std::function<absl::Status(std::string_view line)>& print) {
  return internal::Dump(path, options, print).Run();
}

}  // namespace inlog
