#include "log/cursor.h"

#include <algorithm>
#include <span>
#include <utility>

#include "base/check.h"
#include "base/errors.h"
#include "format/batch_filter.h"
#include "log/lookup.h"

namespace inlog::internal {
namespace {

std::string Where(const Segment& segment, uint32_t position) {
  return Formatted("byte %d of %s", position, segment.path());
}

bool IsLone(BatchView batch) {
  return batch.attributes() == 0 && batch.count() == 1 && batch.last_offset_delta() == 0;
}

// Checksumming or decompressing a batch leaves much of it in the processor's outer caches.
[[gnu::always_inline]] inline void PrefetchNear(const char* decoded_end) {
  Prefetch(reinterpret_cast<uintptr_t>(decoded_end) + 1024);
}

// Given to emplace_back, it makes a view at its place in the vector, so that each field is stored
// only once.
struct PlainView {
  // NOLINTNEXTLINE(google-explicit-constructor): emplace_back converts it.
  [[gnu::always_inline]] operator RecordView() const {
    return {.topic = origin.topic,
            .partition = origin.partition,
            .leader_epoch = epoch,
            .offset = offset,
            .timestamp_ms = timestamp_ms,
            .key = plain.key(),
            .value = plain.value(),
            .topic_id = origin.topic_id};
  }

  const RecordView& origin;
  LeaderEpoch epoch;
  PlainRecord plain;
  Offset offset;
  int64_t timestamp_ms;
};

// Adds the view of the decoder's next record. Returns false if the record is malformed.
[[gnu::always_inline]] inline bool AddView(RecordDecoder& decoder, const RecordView& origin,
                                           LeaderEpoch epoch, std::vector<RecordView>& views) {
  RecordView& record = views.emplace_back(origin);
  record.leader_epoch = epoch;
  if (decoder.Next(record)) [[likely]]
    return true;
  views.pop_back();
  return false;
}

[[gnu::noinline, gnu::flatten]] bool AddOnlyView(BatchView batch, const RecordView& origin,
                                                 std::vector<RecordView>& views) {
  RecordDecoder decoder(batch, batch.body());
  return AddView(decoder, origin, batch.leader_epoch(), views);
}

// Adds a view for each record of RecordDecoder::PassPlain, and prefetches one line after `ahead`
// for each. This is a function of its own so that its loop has all the registers.
[[gnu::noinline, gnu::flatten, gnu::hot]] void AddPlainViews(RecordDecoder& decoder, size_t count,
                                                             size_t bytes_floor, uintptr_t ahead,
                                                             const RecordView& origin,
                                                             LeaderEpoch epoch,
                                                             std::vector<RecordView>& views) {
  decoder.PassPlain(count, bytes_floor, [&](const PlainRecord& plain, Offset offset, int64_t ms) {
    Prefetch(ahead += kCacheLineBytes);
    PrefetchNear(plain.end());
    views.emplace_back(PlainView{origin, epoch, plain, offset, ms});
  });
}

// Tracks how much of the sink's last owner the views use, so that a few records do not keep a large
// buffer alive.
class BufferUse {
 public:
  explicit BufferUse(RecordSink& sink) : sink_(sink) {}

  // The next views point into `owner`. `buffer_bytes` is zero for a mapping.
  [[gnu::noinline]] void Begin(std::shared_ptr<const void> owner, size_t buffer_bytes) {
    End();
    sink_.owners.push_back(std::move(owner));
    buffer_bytes_ = buffer_bytes;
    first_view_ = sink_.views.size();
    bytes_left_before_ = sink_.bytes_left;
  }
  void End() {
    if (buffer_bytes_ > 0) [[unlikely]]
      KeepOrCopy(std::exchange(buffer_bytes_, 0));
  }

 private:
  [[gnu::noinline]] void KeepOrCopy(size_t buffer_bytes) {
    const std::span<RecordView> views = std::span(sink_.views).subspan(first_view_);
    const size_t used =
        static_cast<size_t>(bytes_left_before_ - sink_.bytes_left) + views.size_bytes();
    if (buffer_bytes <= 2 * used) return;
    if (buffer_bytes - used <= sink_.spare_bytes) {
      sink_.spare_bytes -= buffer_bytes - used;
    } else {
      sink_.owners.back() = CopyOut(views);
    }
  }

  RecordSink& sink_;
  size_t buffer_bytes_ = 0;
  size_t first_view_ = 0;
  int64_t bytes_left_before_ = 0;
};

}  // namespace

std::shared_ptr<const void> CopyOut(std::span<RecordView> views) {
  size_t size = 0;
  for (const RecordView& record : views) {
    size += BytesSize(record.key) + BytesSize(record.value);
    for (const Header& header : record.headers)
      size += BytesSize(header.key) + BytesSize(header.value);
  }
  auto buffer = std::make_shared<ByteBuffer>();
  char* at = buffer->Room(size);
  const auto copy = [&](NullableBytes& bytes) {
    at = PutBytes(at, bytes);
    if (bytes) bytes = std::string_view(at - bytes->size(), at);
  };
  for (RecordView& record : views) {
    copy(record.key);
    copy(record.value);
    const char* const headers = at;
    for (const Header& header : record.headers)
      at = PutBytes(PutBytes(at, header.key), header.value);
    record.headers = HeadersView({headers, at}, static_cast<uint32_t>(record.headers.size()));
  }
  return buffer;
}

absl::Status Cursor::Read(Offset limit, const RecordView& origin, RecordSink& sink) {
  if (!scanner_.Recheck()) [[unlikely]]
    Release();
  BufferUse use(sink);
  while (offset_ < limit && !sink.full()) {
    if (decoder_.left() == 0) {
      // End first, so that a large batch can be freed before the next one is decompressed.
      if (expanded_ != nullptr) [[unlikely]]
        use.End();
      INLOG_RETURN_IF_ERROR(NextBatch(limit, sink.aborted));
    }
    if (decoder_.left() == 0) continue;
    if (expanded_ != nullptr) [[unlikely]] {
      use.Begin(expanded_, expanded_->capacity());
    } else if (!sink.Keeps(scanner_.owner().get())) [[unlikely]] {
      use.Begin(scanner_.owner(), scanner_.buffer_bytes());
    }

    // The current batch ends at the scanner's position. If it has one record, the next batches
    // probably do too.
    const bool lone =
        decoder_.left() == 1 &&
        IsLone(BatchView(scanner_.ahead() - (scanner_.place().position - batch_place_.position)));
    INLOG_RETURN_IF_ERROR(ReadBatch(limit, origin, sink));
    if (lone && !sink.full() && decoder_.left() == 0 && offset_ == scanner_.place().offset)
      ReadLoneRecords(limit, origin, sink);
  }
  use.End();
  if (offset_ >= limit && decoder_.left() == 0) {
    scanner_.Release();
    expanded_.reset();
  }
  return absl::OkStatus();
}

[[gnu::always_inline]] inline absl::Status Cursor::ReadBatch(Offset limit, const RecordView& origin,
                                                             RecordSink& sink) {
  INLOG_DCHECK(offset_ < limit && !sink.full());
  if (decoder_.next_offset_min() < offset_) [[unlikely]]
    decoder_.SkipTo(offset_);
  const LeaderEpoch epoch = epoch_.epoch;
  const size_t size_before = sink.views.size();
  const size_t bytes_before = decoder_.bytes_left();
  const size_t bytes_floor =
      bytes_before - std::min(bytes_before, static_cast<size_t>(sink.bytes_left));
  const size_t batch_bytes = scanner_.place().position - batch_place_.position;
  uintptr_t ahead = scanner_.DecoderPrefetchStart(batch_bytes, decoder_.left());
  size_t count = std::min({static_cast<size_t>(decoder_.left()), sink.records_left,
                           static_cast<size_t>(limit - offset_)});
  // With fewer records, the call costs more than it saves.
  constexpr size_t kPlainRunMin = 8;
  if (count >= kPlainRunMin) {
    AddPlainViews(decoder_, count, bytes_floor, ahead, origin, epoch, sink.views);
    const size_t added = sink.views.size() - size_before;
    count -= added;
    ahead += added * kCacheLineBytes;
  }
  // A local copy, so that the compiler knows that the stores into `views` do not change it.
  RecordDecoder decoder = decoder_;
  bool sound = true;
  for (; count > 0 && sound && (decoder.bytes_left() > bytes_floor || bytes_floor == 0); --count) {
    Prefetch(ahead += kCacheLineBytes);
    PrefetchNear(decoder.rest());
    sound = AddView(decoder, origin, epoch, sink.views);
  }
  decoder_ = decoder;

  // After a gap that compaction left, a record can be past `limit`. The decoder cannot step back,
  // so such records are dropped and the batch is rewound.
  bool overshot = false;
  for (; sink.views.size() > size_before && sink.views.back().offset >= limit; overshot = true)
    sink.views.pop_back();
  sink.records_left -= sink.views.size() - size_before;
  sink.bytes_left -= static_cast<int64_t>(bytes_before - decoder.bytes_left());
  if (sink.views.size() > size_before) offset_ = sink.views.back().offset + 1;
  if (overshot) [[unlikely]] {
    offset_ = limit;
    Rewind();
  } else if (!sound) [[unlikely]] {
    return BatchDamage("a record is malformed");
  } else if (decoder.left() == 0) {
    offset_ = scanner_.place().offset;
  }
  return absl::OkStatus();
}

[[gnu::flatten, gnu::hot]] void Cursor::ReadLoneRecords(Offset limit, const RecordView& origin,
                                                        RecordSink& sink) {
  const LeaderEpoch epoch = epoch_.epoch;
  const size_t size_before = sink.views.size();
  // Each of these batches has one offset.
  const auto room = static_cast<Offset>(std::min<size_t>(sink.records_left, INT32_MAX));
  const Offset end = std::min({limit, epoch_.end, offset_ + room});
  int64_t bytes_left = sink.bytes_left;
  scanner_.PassSmall([&](BatchView batch, uint32_t /*position*/) {
    if (!IsLone(batch) || batch.leader_epoch() != epoch || batch.base_offset() >= end ||
        bytes_left <= 0) [[unlikely]]
      return false;
    const std::string_view body = batch.body();
    if (PlainRecord plain; plain.ParseOnly(body)) [[likely]] {
      sink.views.emplace_back(
          PlainView{origin, epoch, plain, batch.base_offset(), batch.base_timestamp_ms()});
    } else if (!AddOnlyView(batch, origin, sink.views)) {
      return false;
    }
    bytes_left -= std::ssize(body);
    return true;
  });
  sink.records_left -= sink.views.size() - size_before;
  sink.bytes_left = bytes_left;
  offset_ = scanner_.place().offset;
}

absl::StatusOr<std::optional<Offset>> Cursor::FindTimestamp(int64_t timestamp_ms, Offset limit) {
  while (offset_ < limit) {
    INLOG_RETURN_IF_ERROR(NextBatch(limit, nullptr));
    RecordView record;
    while (batch_max_timestamp_ms_ >= timestamp_ms && decoder_.left() > 0) {
      if (!decoder_.Next(record)) return BatchDamage("a record is malformed");
      if (record.offset >= offset_ && record.timestamp_ms >= timestamp_ms) return record.offset;
    }
    offset_ = scanner_.place().offset;
  }
  return std::nullopt;
}

void Cursor::Release() {
  if (decoder_.left() > 0) Rewind();
  scanner_.Release();
  expanded_.reset();
}

void Cursor::Rewind() {
  decoder_ = {};
  scanner_.MoveTo(batch_place_);
}

absl::Status Cursor::CopyBatches(Offset limit, size_t bytes_max, std::string& batches,
                                 bool decode) {
  BatchView batch;
  ByteBuffer expanded;
  while (offset_ < limit && batches.size() < bytes_max) {
    INLOG_RETURN_IF_ERROR(ScanBatch(batch));
    // Each replica is compacted separately, so the gaps of two replicas can differ.
    if (batch.count() == 0 && (batch.base_offset() < offset_ || batch.end_offset() > limit))
        [[unlikely]] {
      const OffsetRange gap{offset_, std::min(batch.end_offset(), limit)};
      batches.append(EmptyBatch(gap, batch.leader_epoch()));
      offset_ = gap.end;
      scanner_.MoveTo(batch_place_);
      continue;
    }
    if (batch.base_offset() != offset_) return BatchDamage("a batch starts before the copy ends");
    if (decode) [[unlikely]] {
      const absl::Status decoded = CheckRecords(batch, expanded);
      if (!decoded.ok()) return BatchDamage(MessageOf(decoded));
    }
    batches.append(batch.bytes());
    offset_ = batch.end_offset();
  }
  if (offset_ >= limit) scanner_.Release();
  return absl::OkStatus();
}

absl::Status Cursor::VisitBatches(Offset limit, BatchVisitor visit) {
  if (!scanner_.Recheck()) Release();
  for (BatchView batch; offset_ < limit;) {
    INLOG_RETURN_IF_ERROR(ScanBatch(batch));
    const Offset batch_end = batch.end_offset();
    const absl::StatusOr<Offset> reached =
        visit(batch, batch_place_.position, {offset_, std::min(batch_end, limit)});
    if (!reached.ok()) return BatchDamage(MessageOf(reached.status()));
    offset_ = *reached;
    if (offset_ < batch_end) {
      Rewind();
      break;
    }
  }
  scanner_.Release();
  return absl::OkStatus();
}

absl::StatusOr<size_t> Cursor::Verify(Offset limit, size_t bytes_max) {
  size_t bytes = 0;
  for (BatchView batch; offset_ < limit && bytes < bytes_max; bytes += batch.size()) {
    INLOG_RETURN_IF_ERROR(ScanBatch(batch));
    offset_ = batch.end_offset();
  }
  return bytes;
}

[[gnu::always_inline]] inline absl::Status Cursor::NextBatch(Offset limit, AbortFilter* aborted) {
  BatchView batch;
  INLOG_RETURN_IF_ERROR(ScanBatch(batch));
  batch_max_timestamp_ms_ = batch.max_timestamp_ms();
  bool hidden = batch.has(kControlBit) || batch.count() == 0;
  if (!hidden && batch.has(kTransactionalBit) && aborted != nullptr) {
    if (!aborted->Covers(offset_) && !Cover(limit, *aborted)) return absl::OkStatus();
    hidden = aborted->IsAborted(batch.producer_id(), offset_);
  }
  if (hidden) {
    decoder_ = {};
    offset_ = scanner_.place().offset;
    return absl::OkStatus();
  }
  if (batch.has(kCodecBits)) [[unlikely]]
    return Expand(batch);
  if (expanded_ != nullptr) [[unlikely]]
    expanded_.reset();
  decoder_ = RecordDecoder(batch, batch.body());
  return absl::OkStatus();
}

// The transaction table forgets an aborted transaction once compaction has removed its records. A
// replaced segment still has those records, so reading on in that segment could return them.
bool Cursor::Cover(Offset limit, AbortFilter& aborted) {
  aborted.Cover({offset_, limit});
  if (log_->Find(offset_).holder == scanner_.segment()) return true;
  scanner_ = {};
  return false;
}

absl::Status Cursor::Expand(BatchView batch) {
  // Free the old buffer first, so that the new one can reuse memory that is in the processor's
  // cache.
  expanded_.reset();
  const auto records = std::make_shared<ByteBuffer>();
  // Guess the size from the previous batch, but limit the guess by the size of this batch.
  records->Reserve(std::min(
      {last_expanded_bytes_ + (last_expanded_bytes_ / 2), 32 * batch.size(), kExpandedBytesMax}));
  const absl::Status expanded = Decompress(batch.attributes() & kCodecBits, batch.body(), *records);
  if (!expanded.ok()) return BatchDamage(MessageOf(expanded));
  last_expanded_bytes_ = records->size();
  decoder_ = RecordDecoder(batch, records->view());
  expanded_ = records;
  return absl::OkStatus();
}

[[gnu::always_inline]] inline absl::Status Cursor::ScanBatch(BatchView& batch) {
  while (true) {
    if (scanner_.segment() == nullptr || scanner_.AtEnd()) [[unlikely]] {
      INLOG_RETURN_IF_ERROR(Locate());
    }
    batch_place_ = scanner_.place();
    if (const absl::Status read = scanner_.Next(batch); !read.ok()) [[unlikely]] {
      if (log_->Find(offset_).holder != scanner_.segment()) {
        scanner_ = {};  // The segment has been replaced.
      } else {
        INLOG_RETURN_IF_ERROR(PassDamage(read));
      }
      continue;
    }
    if (scanner_.place().offset <= offset_) continue;
    if (batch.leader_epoch() != epoch_.epoch || batch_place_.offset >= epoch_.end) [[unlikely]] {
      INLOG_RETURN_IF_ERROR(CheckEpoch(batch));
    }
    return absl::OkStatus();
  }
}

absl::Status Cursor::Locate() {
  const auto [holder, next] = log_->Find(offset_);
  if (holder != nullptr && holder != scanner_.segment()) {
    absl::StatusOr<BatchScanner> near = ScanNear(*log_, holder, offset_);
    if (!near.ok() && log_->Find(offset_).holder != holder) return Locate();
    INLOG_ASSIGN_OR_RETURN(scanner_, std::move(near));
  }
  if (holder != nullptr && !scanner_.AtEnd()) return absl::OkStatus();
  const Offset end = next != nullptr ? next->base() : holder->extent().end_offset;
  return log_->context().Damage({offset_, end}, log_->context().directory,
                                "a segment is missing or has been shortened");
}

absl::Status Cursor::PassDamage(const absl::Status& problem) {
  if (ReasonOf(problem) != Reason::kCorruption) return problem;
  INLOG_ASSIGN_OR_RETURN(const OffsetRange range, scanner_.SkipDamage());
  if (range.end <= offset_) return absl::OkStatus();
  scanner_.MoveTo(batch_place_);
  return log_->context().Damage(
      {offset_, range.end}, Where(*scanner_.segment(), batch_place_.position), MessageOf(problem));
}

absl::Status Cursor::CheckEpoch(BatchView batch) {
  epoch_ = log_->EpochAt(batch_place_.offset);
  if (batch.leader_epoch() == epoch_.epoch) return absl::OkStatus();
  return BatchDamage(Formatted("a batch claims leader epoch %d", batch.leader_epoch()));
}

absl::Status Cursor::BatchDamage(std::string_view problem) {
  const OffsetRange range{offset_, scanner_.place().offset};
  Rewind();
  return log_->context().Damage(range, Where(*scanner_.segment(), batch_place_.position), problem);
}

}  // namespace inlog::internal
