#include "fuzz/log_world.h"

#include <algorithm>

#include "inlog/status.h"
#include "log/cursor.h"
#include "support/must.h"
#include "testing/mount.h"

namespace inlog::test {
namespace {

PlainRecord Copy(const RecordView& view) {
  PlainRecord record{view.timestamp_ms, PlainRecord::Bytes(view.key),
                     PlainRecord::Bytes(view.value)};
  for (const Header& header : view.headers) record.headers.emplace_back(header.key, header.value);
  return record;
}

}  // namespace

LogWorld::LogWorld(uint64_t seed)
    : disk_(std::make_shared<internal::MemoryDisk>(internal::MemoryDisk::Options{.seed = seed},
                                                   std::make_shared<internal::Trace>())),
      env_{internal::NewPosixScheduler(), nullptr, nullptr} {
  Boot();
}

void LogWorld::Boot() {
  disk_->Fence();
  env_.disk = std::make_shared<internal::Mount>(disk_, env_.scheduler);
}

bool Reading::IsDamaged(Offset offset) const {
  return std::any_of(damaged.begin(), damaged.end(), [&](const OffsetRange& range) {
    return range.start <= offset && offset < range.end;
  });
}

Reading ReadLog(const std::shared_ptr<const internal::LogContents>& log, OffsetRange range,
                size_t step) {
  Reading reading;
  internal::Cursor cursor(log, range.start);
  while (cursor.offset() < range.end) {
    const Offset before = cursor.offset();
    Offset next = before;
    internal::RecordSink sink{.records_left = step};
    const absl::Status read = cursor.Read(range.end, {}, sink);
    for (const RecordView& view : sink.views) {
      Require(view.offset >= next && view.offset < range.end, "offset %d came when %d was next",
              view.offset, next);
      next = view.offset + 1;
      reading.records[view.offset] = Copy(view);
    }
    if (!read.ok()) {
      const std::optional<OffsetRange> lost = UnreadableRange(read);
      Require(ReasonOf(read) == Reason::kCorruption && lost && lost->start == cursor.offset() &&
                  lost->start < lost->end,
              "at offset %d: %s", cursor.offset(), read.ToString());
      reading.damaged.push_back(*lost);
      cursor = internal::Cursor(log, lost->end);
    }
    Require(cursor.offset() > before, "reading is stuck at offset %d", before);
  }
  return reading;
}

}  // namespace inlog::test
