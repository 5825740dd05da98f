#include "log/torn_tail.h"

#include <algorithm>

#include "base/errors.h"
#include "format/batch.h"
#include "log/file_names.h"

namespace inlog::internal {
namespace {

constexpr uint64_t kChunkBytes = uint64_t{1} << 20;

absl::Status Copy(File& source, uint64_t from, uint64_t to, File& target,
                  uint64_t target_position) {
  std::string chunk;
  for (uint64_t position = from; position < to; position += chunk.size()) {
    chunk.resize(std::min(kChunkBytes, to - position));
    INLOG_RETURN_IF_ERROR(source.Read(position, chunk).status());
    INLOG_RETURN_IF_ERROR(target.Write(target_position + (position - from), chunk));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> UnusedCutPath(const LogContext& context, Offset offset) {
  for (int attempt = 1;; ++attempt) {
    std::string path = SegmentPath(context.directory, offset,
                                   attempt == 1 ? ".cut" : Formatted(".%d.cut", attempt));
    const absl::Status opened = context.env.disk->Open(path, OpenMode::kExisting).status();
    if (ReasonOf(opened) == Reason::kNotFound) return path;
    INLOG_RETURN_IF_ERROR(opened);
  }
}

}  // namespace

absl::Status CopyOut(File& source, uint64_t from, uint64_t to, File& target) {
  return Copy(source, from, to, target, 0);
}

absl::Status Rewrite(File& file, uint64_t from, uint64_t to) {
  return Copy(file, from, to, file, from);
}

absl::StatusOr<uint64_t> EndOfContent(File& file, uint64_t from) {
  INLOG_ASSIGN_OR_RETURN(uint64_t end, file.Size());
  std::string chunk;
  for (; end > from; end -= chunk.size()) {
    chunk.resize(std::min(kChunkBytes, end - from));
    INLOG_RETURN_IF_ERROR(file.Read(end - chunk.size(), chunk).status());
    const size_t last = chunk.find_last_not_of('\0');
    if (last != std::string::npos) return end - chunk.size() + last + 1;
  }
  return from;
}

absl::StatusOr<std::optional<uint32_t>> FindEndOfBatch(File& file, uint32_t from, uint32_t size,
                                                       Offset end) {
  ViewCache cache;
  Bytes ahead;
  for (uint32_t at = from; at + kBatchHeaderBytes <= size; ++at, ahead.data.remove_prefix(1)) {
    if (ahead.data.size() < kBatchHeaderBytes) {
      INLOG_ASSIGN_OR_RETURN(ahead, file.View(at, kBatchHeaderBytes, size - at, cache));
    }
    const BatchView header(ahead.data.data());
    if (!header.IsFramed(size - at) || header.base_offset() != end - header.last_offset_delta() - 1)
      continue;
    INLOG_ASSIGN_OR_RETURN(ahead, file.View(at, header.size(), size - at, cache));
    const BatchView batch(ahead.data.data());
    if (batch.ComputeCrc() == batch.crc()) return at + static_cast<uint32_t>(batch.size());
  }
  return std::nullopt;
}

absl::Status KeepAside(const LogContext& context, Segment& segment, uint64_t position,
                       Offset offset) {
  INLOG_ASSIGN_OR_RETURN(const uint64_t end, EndOfContent(segment.file(), position));
  if (end == position) return absl::OkStatus();
  context.env.RarePath("tail cut");

  Disk& disk = *context.env.disk;
  INLOG_ASSIGN_OR_RETURN(const std::string path, UnusedCutPath(context, offset));
  INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<File> kept, disk.Open(path, OpenMode::kReplace));
  if (absl::Status copied = Copy(segment.file(), position, end, *kept, 0); !copied.ok()) {
    disk.Remove(path).IgnoreError();
    return copied;
  }
  INLOG_RETURN_IF_ERROR(kept->Sync());
  INLOG_RETURN_IF_ERROR(disk.SyncDirectory(context.directory));
  context.Report(Event::Kind::kTailCut,
                 Formatted("cut a torn write of %d bytes at byte %d of %s, and kept it in %s",
                           end - position, position, segment.path(), path));
  return absl::OkStatus();
}

}  // namespace inlog::internal
