// Walks the batches of one segment, and is the only judge of whether a batch is sound.
#pragma once

#include <cstdint>
#include <memory>

#include "env/disk.h"
#include "format/batch.h"
#include "log/segment.h"

namespace inlog::internal {

// Where a batch starts, and the offset that it must start with.
struct BatchPlace {
  uint32_t position = 0;
  Offset offset = 0;
};

// Belongs to one thread. It takes no lock while the file is mapped.
class BatchScanner {
 public:
  BatchScanner() = default;
  BatchScanner(std::shared_ptr<Segment> segment, BatchPlace place)
      : segment_(std::move(segment)), place_(place) {}

  const std::shared_ptr<Segment>& segment() const { return segment_; }
  BatchPlace place() const { return place_; }
  bool AtEnd() const { return ahead_.empty() && place_.position >= segment_->extent().size_bytes; }

  // The batch at place(), whole, checksummed and at the right offset. It lasts as long as owner()
  // does. A bad one gives kCorruption with the problem in a few words, and the scanner stays put.
  absl::Status Next(BatchView& batch) {
    if (!TakeIfSound(batch)) [[unlikely]]
      return LoadNext(batch);
    return absl::OkStatus();
  }
  const std::shared_ptr<const void>& owner() const { return owner_; }
  // Where the next batch is in memory, if it is in hand. Only for prefetching.
  const char* ahead() const { return ahead_.data(); }

  // Moves past a bad batch, to the next place from which sound batches lead to an indexed batch or
  // to the end of the segment. Returns the offsets passed over.
  absl::StatusOr<OffsetRange> SkipDamage();

  // Lets go of the bytes in hand.
  void Release() { MoveTo(place_); }
  void MoveTo(BatchPlace place) {
    place_ = place;
    ahead_ = {};
    owner_.reset();
  }

 private:
  bool TakeIfSound(BatchView& batch) {
    if (ahead_.size() < kBatchHeaderBytes) return false;
    batch = BatchView(ahead_.data());
    if (!batch.IsFramed(ahead_.size()) || batch.base_offset() != place_.offset ||
        batch.ComputeCrc() != batch.crc()) {
      return false;
    }
    ahead_.remove_prefix(batch.size());
    place_ = {place_.position + static_cast<uint32_t>(batch.size()), batch.end_offset()};
    return true;
  }

  absl::Status LoadNext(BatchView& batch);
  // Makes ahead_ at least `size` of the `available` bytes.
  absl::Status Load(size_t size, size_t available);
  // The first indexed batch after place(), or the segment's end.
  absl::StatusOr<BatchPlace> NextKnownPlace();
  // Whether sound batches lead from place() exactly to `goal`. Moves as far as they go.
  absl::StatusOr<bool> LeadsTo(BatchPlace goal);

  std::shared_ptr<Segment> segment_;
  BatchPlace place_;
  std::string_view ahead_;  // The file's bytes from place_ on, as far as they are in hand.
  std::shared_ptr<const void> owner_;
  ViewCache cache_;
};

// Where the batch is that an entry of the offset index points to, or nothing if the entry is wrong.
absl::StatusOr<std::optional<BatchPlace>> CheckIndexEntry(Segment& segment, IndexEntry entry);

}  // namespace inlog::internal
