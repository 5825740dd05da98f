// Reads a log's records in order, across segments. It relies on LogContents to find segments, and
// on BatchScanner to check batches. If a segment is replaced, the cursor moves to the replacement.
#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "format/codec.h"
#include "format/record_decoder.h"
#include "inlog/record.h"
#include "log/abort_filter.h"
#include "log/batch_scanner.h"
#include "log/log_contents.h"

namespace inlog::internal {

// Collects the contents of a Records, and limits how much more may be added.
struct RecordSink {
  size_t records_left = std::numeric_limits<size_t>::max();
  // The record that exceeds this limit is still added.
  int64_t bytes_left = std::numeric_limits<int64_t>::max();
  // How many more bytes `owners` may keep alive in buffers that the views hardly use. Past this
  // limit, the records are copied out of such a buffer.
  size_t spare_bytes = std::numeric_limits<size_t>::max();
  std::vector<RecordView> views{};
  std::vector<std::shared_ptr<const void>> owners{};
  // If not null, the records of the transactions that this filter reports as aborted are left out.
  AbortFilter* aborted = nullptr;

  bool full() const { return records_left == 0 || bytes_left <= 0; }
  // `offsets` is an upper bound on the number of records that will be added.
  void Reserve(size_t offsets) {
    constexpr size_t kReservedMax = size_t{1} << 16;
    if (!views.empty()) return;
    views.reserve(std::min({offsets, records_left, kReservedMax}));
    owners.reserve(4);
  }
  bool Keeps(const void* owner) const { return !owners.empty() && owners.back().get() == owner; }
  void Keep(const std::shared_ptr<const void>& owner) {
    if (!Keeps(owner.get())) owners.push_back(owner);
  }
};

// Copies the bytes of `views` into a new buffer, and makes the views point there.
std::shared_ptr<const void> CopyOut(std::span<RecordView> views);

// Belongs to one thread. Within a segment it takes no lock. A cursor that has reached its limit
// keeps no bytes of the log in memory.
class Cursor {
 public:
  Cursor(std::shared_ptr<const LogContents> log, Offset offset)
      : log_(std::move(log)), offset_(offset) {}

  // The next offset to be read.
  Offset offset() const { return offset_; }
  const std::shared_ptr<const LogContents>& log() const { return log_; }

  // Adds records below `limit` until `sink` is full. Each record starts as a copy of `origin`.
  // `limit` must not be past what the writer has published. After an error, the cursor is at the
  // first record that it could not read, and the earlier records are in `sink`.
  absl::Status Read(Offset limit, const RecordView& origin, RecordSink& sink);

  // Appends whole batches that start below `limit` to `batches`, until `batches` has `bytes_max`
  // bytes. The cursor must be between two batches, or inside an empty batch, which is then cut to
  // fit. With `decode`, a batch whose records cannot be decoded also counts as damage.
  absl::Status CopyBatches(Offset limit, size_t bytes_max, std::string& batches,
                           bool decode = false);

  // Calls `visit` with each batch below `limit`, its position in its segment, and those of its
  // offsets that lie between the cursor and `limit`. `visit` returns the offset to which the cursor
  // moves, and the call ends if that is not the end of `offsets`. An error from `visit` describes
  // damage in the batch. Do not mix this with Read.
  using BatchVisitor = absl::FunctionRef<absl::StatusOr<Offset>(BatchView batch, uint32_t position,
                                                                OffsetRange offsets)>;
  absl::Status VisitBatches(Offset limit, BatchVisitor visit);

  // Checks batches that start below `limit`, until it has read `bytes_max`. Returns how much it
  // read.
  absl::StatusOr<size_t> Verify(Offset limit, size_t bytes_max);

  // Moves to the first record below `limit` with a timestamp of at least `timestamp_ms`.
  absl::StatusOr<std::optional<Offset>> FindTimestamp(int64_t timestamp_ms, Offset limit);

  // The memory that the cursor keeps for its next read. Mapped bytes do not count.
  size_t buffer_bytes() const {
    return scanner_.buffer_bytes() + (expanded_ != nullptr ? expanded_->capacity() : 0);
  }
  // The offset after the batch that is partly read. Nothing if the cursor is between two batches.
  std::optional<Offset> batch_end() const {
    return decoder_.left() > 0 ? std::optional(scanner_.place().offset) : std::nullopt;
  }
  // Releases the loaded bytes. A batch that is partly read must then be loaded again.
  void Release();
  // As in BatchScanner.
  [[gnu::always_inline]] void PrefetchNews() const { scanner_.PrefetchNews(); }

 private:
  // Moves the scanner past the batch that holds offset_.
  absl::Status ScanBatch(BatchView& batch);
  // Starts decoding the batch that holds offset_. Skips the batch if it is a marker, is empty or
  // was aborted.
  absl::Status NextBatch(Offset limit, AbortFilter* aborted);
  // Makes `aborted` cover offset_. Returns false if the current batch comes from a segment that has
  // been replaced. The batch must then be looked up again.
  bool Cover(Offset limit, AbortFilter& aborted);
  // Adds records of the current batch, as far as `limit` and `sink` allow.
  absl::Status ReadBatch(Offset limit, const RecordView& origin, RecordSink& sink);
  // The fast path for loaded batches that have one record each and no attributes, as Append writes
  // them. The cursor must be between two batches, and `sink` must already keep the loaded bytes
  // alive.
  void ReadLoneRecords(Offset limit, const RecordView& origin, RecordSink& sink);
  // Moves the scanner back to the start of the batch that is being decoded.
  void Rewind();
  absl::Status Expand(BatchView batch);
  absl::Status Locate();
  // Returns OK if the damage lay wholly before offset_.
  absl::Status PassDamage(const absl::Status& problem);
  absl::Status CheckEpoch(BatchView batch);
  // Rewinds, and returns the error for damage in the batch that is being decoded.
  absl::Status BatchDamage(std::string_view problem);

  std::shared_ptr<const LogContents> log_;
  Offset offset_;
  BatchScanner scanner_;
  BatchPlace batch_place_;
  int64_t batch_max_timestamp_ms_ = kNoTimestamp;
  RecordDecoder decoder_;
  // The decompressed records that the decoder reads, if the batch is compressed.
  std::shared_ptr<const ByteBuffer> expanded_;
  size_t last_expanded_bytes_ = 0;
  EpochTable::Span epoch_;
};

}  // namespace inlog::internal
