#include "log/recovery_point_file.h"

#include <algorithm>

#include "base/errors.h"
#include "env/files.h"
#include "format/crc32c.h"
#include "format/wire.h"

namespace inlog::internal {
namespace {

constexpr size_t kSlotBytes = 128;
constexpr size_t kCrcBytes = 4;

std::string Frame(const WireWriter& fields) {
  std::string body = fields.str();
  INLOG_CHECK(body.size() <= kSlotBytes - kCrcBytes);
  body.resize(kSlotBytes - kCrcBytes);
  return WireWriter().Fixed(Crc32c(body)).Raw(body).str();
}

std::optional<WireReader> Unframe(std::string_view slot) {
  if (slot.size() != kSlotBytes) return std::nullopt;
  const std::string_view body = slot.substr(kCrcBytes);
  if (Load<uint32_t>(slot.data()) != Crc32c(body)) return std::nullopt;
  return WireReader(body);
}

// The slot count lets a shortened file be noticed.
std::string EncodeHeader(bool stopped_cleanly, size_t slot_count,
                         const MarkFile::MetadataVersion& version = {}) {
  WireWriter out;
  out.Fixed<uint8_t>(stopped_cleanly ? 1 : 0).Fixed<uint64_t>(slot_count);
  for (const int64_t part : version) out.Fixed(part);
  return Frame(out);
}

std::string EncodeSlot(const PartitionId& key, const Mark& mark, Offset synced_end) {
  WireWriter out;
  for (const uint8_t byte : key.first.bytes) out.Fixed(byte);
  out.Fixed(key.second).Fixed(mark.start_offset).Fixed(mark.end_offset).Fixed(mark.segment_base);
  out.Fixed(mark.segment_bytes).Fixed(mark.first_timestamp_ms).Fixed(mark.max_timestamp_ms);
  out.Fixed(mark.offset_of_max)
      .Fixed(mark.epochs_checksum)
      .Fixed(mark.last_epoch)
      .Fixed(mark.last_epoch_start);
  return Frame(
      out.Fixed(mark.compaction.end)
          .Fixed(mark.compaction.tombstone)
          .Fixed(mark.compaction.horizon_ms)
          .Fixed(mark.transactions_checksum)
          .Fixed(mark.aborted_from)
          .Fixed(static_cast<int32_t>(std::min<Offset>(synced_end - mark.end_offset, INT32_MAX))));
}

std::pair<PartitionId, Mark> DecodeSlot(WireReader& in) {
  PartitionId key;
  for (uint8_t& byte : key.first.bytes) byte = in.Fixed<uint8_t>();
  key.second = in.Fixed<int32_t>();
  return {key, Mark{.start_offset = in.Fixed<int64_t>(),
                    .end_offset = in.Fixed<int64_t>(),
                    .segment_base = in.Fixed<int64_t>(),
                    .segment_bytes = in.Fixed<uint32_t>(),
                    .first_timestamp_ms = in.Fixed<int64_t>(),
                    .max_timestamp_ms = in.Fixed<int64_t>(),
                    .offset_of_max = in.Fixed<int32_t>(),
                    .epochs_checksum = in.Fixed<uint32_t>(),
                    .last_epoch = in.Fixed<int32_t>(),
                    .last_epoch_start = in.Fixed<int64_t>(),
                    .compaction = {in.Fixed<int64_t>(), in.Fixed<int64_t>(), in.Fixed<int64_t>()},
                    .transactions_checksum = in.Fixed<uint32_t>(),
                    .aborted_from = in.Fixed<int64_t>()}};
}

}  // namespace

absl::Status MarkFile::Create(Disk& disk, const std::string& path) {
  INLOG_ASSIGN_OR_RETURN(const auto file, WriteWholeFile(disk, path, EncodeHeader(true, 1)));
  return file->Sync();
}

absl::StatusOr<std::unique_ptr<MarkFile>> MarkFile::Open(Disk& disk, const std::string& path) {
  INLOG_ASSIGN_OR_RETURN(std::unique_ptr<File> file, disk.Open(path, OpenMode::kCreateIfMissing));
  INLOG_ASSIGN_OR_RETURN(const std::string contents, ReadWholeFile(disk, path));
  std::unique_ptr<MarkFile> marks(new MarkFile(std::move(file)));
  marks->Load(contents);
  if (marks->stopped_cleanly()) return marks;
  // They may be only in the cache, and recovery removes segments on their word.
  INLOG_RETURN_IF_ERROR(marks->file_->Write(0, contents));
  INLOG_RETURN_IF_ERROR(marks->Sync());
  return marks;
}

std::unique_ptr<const MarkFile> MarkFile::Read(Disk& disk, const std::string& path) {
  std::unique_ptr<MarkFile> marks(new MarkFile(nullptr));
  marks->Load(ReadWholeFile(disk, path).value_or(""));
  return marks;
}

MarkFile::MetadataVersion MarkFile::ReadMetadataVersion(Disk& disk, const std::string& path) {
  std::string slot(kSlotBytes, '\0');
  const absl::StatusOr<std::unique_ptr<File>> file = disk.Open(path, OpenMode::kExisting);
  std::optional<WireReader> header =
      file.ok() && (*file)->Read(0, slot).ok() ? Unframe(slot) : std::nullopt;
  if (!header) return {};
  header->Fixed<uint8_t>();
  header->Fixed<uint64_t>();
  return {header->Fixed<int64_t>(), header->Fixed<int64_t>(), header->Fixed<int64_t>()};
}

void MarkFile::Load(std::string_view contents) {
  slots_taken_ = slot_count_ = std::max<size_t>(1, contents.size() / kSlotBytes);
  std::optional<WireReader> header = Unframe(contents.substr(0, kSlotBytes));
  const bool says_clean = header && header->Fixed<uint8_t>() == 1;
  lost_marks_ = !header || header->Fixed<uint64_t>() > slot_count_;
  for (size_t index = 1; index < slot_count_; ++index) {
    const std::string_view slot = contents.substr(index * kSlotBytes, kSlotBytes);
    std::optional<WireReader> fields = Unframe(slot);
    if (!fields) {
      lost_marks_ |= slot.find_first_not_of('\0') != std::string_view::npos;
      free_.insert(index);
      continue;
    }
    const auto [key, mark] = DecodeSlot(*fields);
    // Format 1 has zeros here.
    const Offset synced_end = mark.end_offset + fields->Fixed<int32_t>();
    if (!slots_.emplace(key, Slot{index, mark, synced_end}).second) free_.insert(index);
  }
  stopped_cleanly_ = says_clean && !lost_marks_;
}

std::optional<Mark> MarkFile::Find(const PartitionId& key) const {
  const std::lock_guard lock(mutex_);
  const auto found = slots_.find(key);
  if (found == slots_.end()) return std::nullopt;
  return found->second.mark;
}

Offset MarkFile::SyncedEnd(const PartitionId& key) const {
  const std::lock_guard lock(mutex_);
  const auto found = slots_.find(key);
  return found == slots_.end() ? 0 : found->second.synced_end;
}

absl::Status MarkFile::Put(const PartitionId& key, const Mark& mark) {
  std::unique_lock lock(mutex_);
  const auto found = slots_.find(key);
  const bool goes_on = found != slots_.end() && mark.end_offset >= found->second.mark.end_offset;
  return WriteSlot(lock, key, mark,
                   std::max(mark.end_offset, goes_on ? found->second.synced_end : 0));
}

absl::Status MarkFile::PutSyncedEnd(const PartitionId& key, Offset end, const Mark& first_mark) {
  std::unique_lock lock(mutex_);
  const auto found = slots_.find(key);
  if (end <= (found == slots_.end() ? first_mark.end_offset : found->second.synced_end))
    return absl::OkStatus();
  return WriteSlot(lock, key, found == slots_.end() ? first_mark : found->second.mark, end);
}

absl::Status MarkFile::WriteSlot(Lock& lock, const PartitionId& key, Mark mark, Offset synced_end) {
  const auto found = slots_.find(key);
  const bool is_new = found == slots_.end();
  if (is_new && free_.empty()) free_.insert(slots_taken_++);
  const size_t index = is_new ? free_.extract(free_.begin()).value() : found->second.index;
  lock.unlock();
  absl::Status written = file_->Write(index * kSlotBytes, EncodeSlot(key, mark, synced_end));
  lock.lock();
  if (written.ok()) {
    slots_[key] = {index, mark, synced_end};
    slot_count_ = std::max(slot_count_, index + 1);
  } else if (is_new) {
    free_.insert(index);
  }
  return written;
}

absl::Status MarkFile::Erase(const PartitionId& key) {
  std::unique_lock lock(mutex_);
  const auto found = slots_.find(key);
  if (found == slots_.end()) return absl::OkStatus();
  const size_t index = found->second.index;
  lock.unlock();
  INLOG_RETURN_IF_ERROR(file_->Write(index * kSlotBytes, std::string(kSlotBytes, '\0')));
  lock.lock();
  slots_.erase(key);
  free_.insert(index);
  return absl::OkStatus();
}

absl::Status MarkFile::SetRunning(const MetadataVersion& version) {
  std::unique_lock lock(mutex_);
  // The count is left out: the slots that it would cover are not synced before it is.
  std::string contents = EncodeHeader(false, 1, version);
  contents.resize(slot_count_ * kSlotBytes);
  for (const auto& [key, slot] : slots_) {
    contents.replace(slot.index * kSlotBytes, kSlotBytes,
                     EncodeSlot(key, slot.mark, slot.synced_end));
  }
  lock.unlock();
  return file_->Write(0, contents);
}

absl::Status MarkFile::SetMetadataVersion(const MetadataVersion& version) {
  return file_->Write(0, EncodeHeader(false, 1, version));
}

absl::Status MarkFile::SetStoppedCleanly(const MetadataVersion& version) {
  std::unique_lock lock(mutex_);
  const std::string header = EncodeHeader(true, slot_count_, version);
  lock.unlock();
  return file_->Write(0, header);
}

}  // namespace inlog::internal
