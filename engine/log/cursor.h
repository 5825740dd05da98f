// Reads a log's records in order, across segments.
#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <memory>
#include <optional>
#include <vector>

#include "format/record_decoder.h"
#include "inlog/record.h"
#include "log/abort_filter.h"
#include "log/batch_scanner.h"
#include "log/log_contents.h"

namespace inlog::internal {

// A Records in the making, and how much more it may take.
struct RecordSink {
  size_t records_left = std::numeric_limits<size_t>::max();
  // The record that uses this up is still taken.
  int64_t bytes_left = std::numeric_limits<int64_t>::max();
  std::vector<RecordView> views{};
  std::vector<std::shared_ptr<const void>> owners{};
  // If not null, it takes no record of a transaction that this says was aborted.
  AbortFilter* aborted = nullptr;

  bool full() const { return records_left == 0 || bytes_left <= 0; }
  // `offsets` is a bound on how many records are to come.
  void Reserve(size_t offsets) {
    constexpr size_t kReservedMax = size_t{1} << 16;
    if (!views.empty()) return;
    views.reserve(std::min({offsets, records_left, kReservedMax}));
    owners.reserve(4);
  }
  void Keep(const std::shared_ptr<const void>& owner) {
    if (owners.empty() || owners.back() != owner) owners.push_back(owner);
  }
};

// Belongs to one thread. Within a segment it takes no lock. Once it has caught up it holds no
// bytes.
class Cursor {
 public:
  Cursor(std::shared_ptr<const LogContents> log, Offset offset)
      : log_(std::move(log)), offset_(offset) {}

  // The next offset to be read.
  Offset offset() const { return offset_; }
  const std::shared_ptr<const LogContents>& log() const { return log_; }

  // Adds records below `limit` until `sink` is full. Each starts as a copy of `origin`. `limit` is
  // at most what the writer has published. After an error the cursor stands at the first record
  // that it could not read, and those before it are in `sink`.
  absl::Status Read(Offset limit, const RecordView& origin, RecordSink& sink);

  // Appends whole batches that start below `limit` to `batches`, until that has `bytes_max`. The
  // cursor must stand between two, or in an empty one, which is then cut to fit. With `decode`, a
  // batch whose records cannot be decoded is damage too.
  absl::Status CopyBatches(Offset limit, size_t bytes_max, std::string& batches,
                           bool decode = false);

  // Checks batches that start below `limit`, until it has read `bytes_max`. Returns how much it
  // read.
  absl::StatusOr<size_t> Verify(Offset limit, size_t bytes_max);

  // Moves to the first record below `limit` with a timestamp of at least `timestamp_ms`.
  absl::StatusOr<std::optional<Offset>> FindTimestamp(int64_t timestamp_ms, Offset limit);

  // Lets go of the bytes in hand.
  void Release();
  // As in BatchScanner.
  [[gnu::always_inline]] void PrefetchNews() const { scanner_.PrefetchNews(); }

 private:
  // Moves the scanner past the batch that holds offset_.
  absl::Status ScanBatch(BatchView& batch);
  // Starts decoding that batch, or passes over it if it is a marker or `aborted` says so.
  absl::Status NextBatch(Offset limit, AbortFilter* aborted);
  // False if the batch in hand is from a segment that has been replaced, and must be found anew.
  bool Cover(Offset limit, AbortFilter& aborted);
  // Adds what it may of the batch that is being decoded.
  absl::Status ReadBatch(Offset limit, const RecordView& origin, RecordSink& sink);
  // Goes on through the batches in hand that have one record each and nothing special about them,
  // as Append writes them. The cursor stands between two, and `sink` keeps their bytes.
  void ReadLoneRecords(Offset limit, const RecordView& origin, RecordSink& sink);
  // Back to before the batch that is being decoded.
  void Rewind();
  absl::Status Expand(BatchView batch);
  absl::Status Locate();
  // Returns OK if the damage lay wholly before offset_.
  absl::Status PassDamage(const absl::Status& problem);
  absl::Status CheckEpoch(BatchView batch);
  // For a fault in the batch that is being decoded.
  absl::Status BatchDamage(std::string_view problem);

  std::shared_ptr<const LogContents> log_;
  Offset offset_;
  BatchScanner scanner_;
  BatchPlace batch_place_;
  int64_t batch_max_timestamp_ms_ = kNoTimestamp;
  RecordDecoder decoder_;
  // What the decoder reads, if its batch is compressed.
  std::shared_ptr<const void> expanded_;
  size_t last_expanded_bytes_ = 0;
  EpochTable::Span epoch_;
};

}  // namespace inlog::internal
