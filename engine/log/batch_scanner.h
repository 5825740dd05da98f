// Walks the batches of one segment, and decides whether each batch is sound: whole, with a correct
// checksum, and at the expected offset. It relies on the bytes within the segment's extent never
// changing.
#pragma once

#include <algorithm>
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

inline constexpr size_t kCacheLineBytes = 64;

// The address need not be mapped. Always inlined, because GCC otherwise removes the call as having
// no effect.
[[gnu::always_inline]] inline void Prefetch(uintptr_t address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address));
}

// Belongs to one thread. It takes no lock while the file is mapped.
class BatchScanner {
 public:
  BatchScanner() = default;
  BatchScanner(std::shared_ptr<Segment> segment, BatchPlace place)
      : segment_(std::move(segment)), place_(place) {}

  const std::shared_ptr<Segment>& segment() const { return segment_; }
  BatchPlace place() const { return place_; }
  bool AtEnd() const { return ahead_.empty() && place_.position >= segment_->extent().size_bytes; }

  // Reads the batch at place(), checks that it is sound, and moves past it. The batch stays valid
  // as long as owner() lives. A bad batch gives kCorruption with a short description, and the
  // scanner does not move.
  absl::Status Next(BatchView& batch) {
    if (!TakeIfSound(batch)) [[unlikely]]
      return LoadNext(batch);
    return absl::OkStatus();
  }
  // Passes small batches to `visit(batch, position)` until `visit` returns false. This is faster
  // than Next, but it stops early at batches that are large, bad, or near the end of the loaded
  // bytes. Use Next for those batches.
  template <typename Visit>
  void PassSmall(Visit visit) {
    // In locals, which can stay in registers.
    std::string_view ahead = ahead_;
    BatchPlace place = place_;
    const auto pass = [&](BatchView batch) {
      if (batch.base_offset() != place.offset || !visit(batch, place.position)) [[unlikely]]
        return false;
      Pass(batch, ahead, place);
      return true;
    };
    for (BatchView a, b, c;;) {
      // Each header says where the next batch starts, so one cache miss would delay all later
      // batches.
      for (uintptr_t line = 0; line < 512; line += kCacheLineBytes)
        Prefetch(reinterpret_cast<uintptr_t>(ahead.data()) + kPrefetchLeadBytes + line);
      std::string_view rest = ahead;
      if (!FrameSmall(rest, a) || !FrameSmall(rest, b) || !FrameSmall(rest, c) ||
          !AllMatch({a.checksummed(), b.checksummed(), c.checksummed()}) || !pass(a) || !pass(b) ||
          !pass(c)) [[unlikely]]
        break;
    }
    ahead_ = ahead;
    place_ = place;
  }
  const std::shared_ptr<const void>& owner() const { return owner_; }
  // The size of the buffer that owner() keeps alive. Zero if the bytes are mapped.
  size_t buffer_bytes() const { return buffer_bytes_; }
  // Where the next batch is in memory, if it is loaded.
  const char* ahead() const { return ahead_.data(); }

  // Memory should stay busy both while a batch is checksummed and while it is decoded. So for each
  // batch, as many later bytes are prefetched as the batch has, in two shares. The decoder's share
  // is a cache line for each record, and Next prefetches the bytes before that share.
  //
  // Where the decoder's share continues, if the last batch has `records_left` of its records to go.
  uintptr_t DecoderPrefetchStart(size_t batch_bytes, int32_t records_left) const {
    return reinterpret_cast<uintptr_t>(ahead_.data()) + kPrefetchLeadBytes +
           ScannerShare(batch_bytes, records_left);
  }

  // Prefetches the segment's extent and the place where a writer on another processor will add the
  // next batch. These cache lines then arrive together, and not one after another.
  [[gnu::always_inline]] void PrefetchNews() const {
    if (!ahead_.empty() || segment_ == nullptr) return;
    __builtin_prefetch(segment_->extent_address());
    for (uintptr_t line = 0; line < 256; line += kCacheLineBytes)
      Prefetch(reinterpret_cast<uintptr_t>(cache_.data.data()) + place_.position + line);
  }

  // Moves past a bad batch, to the next place from which sound batches lead to an indexed batch or
  // to the end of the segment. Returns the offsets passed over.
  absl::StatusOr<OffsetRange> SkipDamage();

  // Call it when a reader resumes. If it returns false, the loaded bytes must not be touched: call
  // Release.
  bool Recheck() {
    return cache_.data.empty() || segment_->file().RecheckView(cache_, owner_ != nullptr);
  }
  // Releases the loaded bytes.
  void Release() { MoveTo(place_); }
  void MoveTo(BatchPlace place) {
    place_ = place;
    ahead_ = {};
    owner_.reset();
    buffer_bytes_ = 0;
  }

 private:
  // How far ahead a prefetch must be, to have arrived when its bytes are needed.
  static constexpr size_t kPrefetchLeadBytes = 2048;
  // After a larger batch, the prefetched bytes would leave the cache before they are needed.
  static constexpr size_t kPrefetchedBatchBytesMax = size_t{512} << 10;

  static size_t ScannerShare(size_t batch_bytes, int32_t records) {
    return batch_bytes - std::min(batch_bytes, kCacheLineBytes * static_cast<size_t>(records));
  }
  uint32_t Checksum(BatchView batch) const {
    const bool prefetches = ahead_.size() > batch.size() + kPrefetchLeadBytes &&
                            batch.size() <= kPrefetchedBatchBytesMax && buffer_bytes_ == 0;
    return prefetches ? ChecksumAndPrefetch(batch) : batch.ComputeCrc();
  }
  static uint32_t ChecksumAndPrefetch(BatchView batch);
  static bool FrameSmall(std::string_view& bytes, BatchView& batch) {
    constexpr size_t kSmallBytesMax = 640;
    batch = BatchView(bytes.data());
    if (bytes.size() < kBatchHeaderBytes || !batch.IsFramed(std::min(bytes.size(), kSmallBytesMax)))
        [[unlikely]]
      return false;
    bytes.remove_prefix(batch.size());
    return true;
  }
  static void Pass(BatchView batch, std::string_view& ahead, BatchPlace& place) {
    const size_t size = batch.size();
    place = {place.position + static_cast<uint32_t>(size), batch.end_offset()};
    ahead.remove_prefix(size);
  }
  bool TakeIfSound(BatchView& batch) {
    if (ahead_.size() < kBatchHeaderBytes) return false;
    batch = BatchView(ahead_.data());
    if (!batch.IsFramed(ahead_.size()) || batch.base_offset() != place_.offset ||
        Checksum(batch) != batch.crc()) {
      return false;
    }
    Pass(batch, ahead_, place_);
    return true;
  }

  absl::Status LoadNext(BatchView& batch);
  // Loads at least `size` of the `available` bytes into ahead_.
  absl::Status Load(size_t size, size_t available);
  // The first indexed batch after place(), or the segment's end.
  absl::StatusOr<BatchPlace> NextKnownPlace();
  // Whether sound batches lead from place() exactly to `goal`. Moves as far as they go.
  absl::StatusOr<bool> LeadsTo(BatchPlace goal);

  std::shared_ptr<Segment> segment_;
  BatchPlace place_;
  std::string_view ahead_;  // The loaded bytes of the file, from place_ on.
  std::shared_ptr<const void> owner_;
  size_t buffer_bytes_ = 0;
  ViewCache cache_;
};

// The place of the batch that an offset index entry points to, or nothing if the entry is wrong.
absl::StatusOr<std::optional<BatchPlace>> CheckIndexEntry(Segment& segment, IndexEntry entry);

}  // namespace inlog::internal
