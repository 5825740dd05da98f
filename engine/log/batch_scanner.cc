#include "log/batch_scanner.h"

#include <algorithm>
#include <array>

#include "base/errors.h"

namespace inlog::internal {

uint32_t BatchScanner::ChecksumAndPrefetch(BatchView batch) {
  // A processor waits for only so many cache lines at once, so they are asked for a few at a time.
  constexpr size_t kPieceBytes = 2048;
  std::string_view rest = batch.checksummed().bytes;
  const size_t share = ScannerShare(batch.size(), batch.count());
  uintptr_t line = reinterpret_cast<uintptr_t>(rest.data() + rest.size()) + kPrefetchLeadBytes;
  uintptr_t until = line;
  const auto prefetch = [&](size_t bytes) {
    for (until += bytes; line < until; line += kCacheLineBytes) Prefetch(line);
  };
  const size_t pieces = rest.size() / kPieceBytes;
  if (pieces < 2) {
    prefetch(share);
    return Crc32c(rest);
  }
  uint32_t crc = 0;
  for (size_t left = pieces; left > 0; --left) {
    prefetch(share / pieces);
    const size_t size = left > 1 ? kPieceBytes : rest.size();
    crc = ExtendCrc32c(crc, rest.substr(0, size));
    rest.remove_prefix(size);
  }
  return crc;
}

absl::Status BatchScanner::LoadNext(BatchView& batch) {
  const uint32_t size = segment_->extent().size_bytes;
  const size_t available = size - std::min(size, place_.position);
  if (available < kBatchHeaderBytes) return Error(Reason::kCorruption, "a batch is cut short");
  INLOG_RETURN_IF_ERROR(Load(kBatchHeaderBytes, available));
  const BatchView header(ahead_.data());
  if (!header.IsFramed(available)) {
    return Error(Reason::kCorruption, "a batch is cut short or has an invalid header");
  }
  if (header.base_offset() != place_.offset) {
    return Error(Reason::kCorruption, "a batch claims offset %d", header.base_offset());
  }
  INLOG_RETURN_IF_ERROR(Load(header.size(), available));
  if (!TakeIfSound(batch)) return Error(Reason::kCorruption, "a batch fails its checksum");
  return absl::OkStatus();
}

absl::Status BatchScanner::Load(size_t size, size_t available) {
  if (ahead_.size() >= size) return absl::OkStatus();
  // Free the old copy first, so that the next copy can reuse memory that is in the processor's
  // cache.
  if (cache_.data.empty()) Release();
  INLOG_ASSIGN_OR_RETURN(Bytes bytes,
                         segment_->file().View(place_.position, size, available, cache_));
  ahead_ = bytes.data;
  owner_ = std::move(bytes.owner);
  buffer_bytes_ = cache_.data.empty() ? ahead_.size() : 0;
  return absl::OkStatus();
}

absl::StatusOr<OffsetRange> BatchScanner::SkipDamage() {
  const BatchPlace damaged = place_;
  INLOG_ASSIGN_OR_RETURN(const BatchPlace goal, NextKnownPlace());
  // A record's value can contain bytes that look like a batch. So one sound batch proves nothing,
  // and the search looks for a chain of sound batches.
  BatchScanner probe(segment_, {damaged.position + 1, 0});
  BatchPlace resume = goal;
  std::array<char, kBatchHeaderBytes> bad_bytes{};
  INLOG_RETURN_IF_ERROR(segment_->file().Read(damaged.position, bad_bytes).status());
  const BatchView bad(bad_bytes.data());
  while (probe.place_.position + kBatchHeaderBytes <= goal.position) {
    const size_t available = goal.position - probe.place_.position;
    const absl::Status loaded = probe.Load(kBatchHeaderBytes, available);
    if (ReasonOf(loaded) == Reason::kCorruption) break;  // The file has been shortened.
    INLOG_RETURN_IF_ERROR(loaded);
    const BatchView header(probe.ahead_.data());
    if (header.IsFramed(available) && header.base_offset() > damaged.offset &&
        header.base_offset() < goal.offset) {
      probe.place_.offset = header.base_offset();
      const BatchPlace candidate = probe.place_;
      // No checksum covers a base offset, so a neighbouring batch must confirm it.
      const bool has_successor = header.size() < available;
      const bool follows_bad = candidate.position == damaged.position + bad.size() &&
                               candidate.offset == damaged.offset + bad.last_offset_delta() + 1;
      INLOG_ASSIGN_OR_RETURN(const bool leads, probe.LeadsTo(goal));
      // If the bad batch's own header leads to a sound batch, resume there even if more damage
      // follows.
      const bool is_next = follows_bad && probe.place_.position > candidate.position &&
                           probe.place_.offset <= goal.offset;
      if (is_next || (leads && (has_successor || probe.place_.offset == goal.offset))) {
        resume = candidate;
        break;
      }
      if (probe.place_.position > candidate.position) continue;
    }
    ++probe.place_.position;
    // After a failed read no bytes are loaded.
    if (!probe.ahead_.empty()) probe.ahead_.remove_prefix(1);
  }
  MoveTo(resume);
  return OffsetRange{damaged.offset, resume.offset};
}

absl::StatusOr<bool> BatchScanner::LeadsTo(BatchPlace goal) {
  BatchView batch;
  while (place_.position < goal.position) {
    const absl::Status read = Next(batch);
    if (ReasonOf(read) == Reason::kCorruption) return false;
    INLOG_RETURN_IF_ERROR(read);
  }
  return place_.position == goal.position && place_.offset <= goal.offset;
}

absl::StatusOr<BatchPlace> BatchScanner::NextKnownPlace() {
  const Segment::Extent extent = segment_->extent();
  BatchPlace known{extent.size_bytes, std::max(extent.end_offset, place_.offset)};
  // Looks twice as far ahead each time, then walks back to the nearest correct index entry.
  int64_t reach = 1;
  std::optional<IndexEntry> entry;
  const auto is_ahead = [&] { return entry && entry->value > int64_t{place_.position}; };
  for (; !is_ahead() && place_.offset + (reach / 2) < known.offset; reach *= 2) {
    INLOG_ASSIGN_OR_RETURN(entry,
                           segment_->offsets().Floor(place_.offset - segment_->base() + reach));
  }
  while (is_ahead()) {
    INLOG_ASSIGN_OR_RETURN(const std::optional<BatchPlace> place,
                           CheckIndexEntry(*segment_, *entry));
    if (place && place->offset > place_.offset && place->position < known.position) known = *place;
    INLOG_ASSIGN_OR_RETURN(entry, segment_->offsets().Floor(entry->key - 1));
  }
  return known;
}

absl::StatusOr<std::optional<BatchPlace>> CheckIndexEntry(Segment& segment, IndexEntry entry) {
  const uint32_t size = segment.extent().size_bytes;
  const auto position = static_cast<uint32_t>(entry.value);
  if (entry.key < 0 || position >= size) return std::nullopt;
  std::array<char, kBatchHeaderBytes> bytes{};
  INLOG_RETURN_IF_ERROR(segment.file().Read(position, bytes).status());
  const BatchView header(bytes.data());
  const Offset base = segment.base() + entry.key - header.last_offset_delta();
  if (!header.IsFramed(size - position) || header.base_offset() != base) return std::nullopt;
  return BatchPlace{position, base};
}

}  // namespace inlog::internal
