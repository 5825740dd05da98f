#include "log/recovery_point_file.h"

#include <algorithm>

#include "base/check.h"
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
                         const RecoveryPointFile::MetadataVersion& version = {}) {
  WireWriter out;
  out.Fixed<uint8_t>(stopped_cleanly ? 1 : 0).Fixed<uint64_t>(slot_count);
  for (const int64_t part : version) out.Fixed(part);
  return Frame(out);
}

std::string EncodeSlot(const PartitionId& key, const RecoveryPoint& recovery_point,
                       Offset synced_end) {
  WireWriter out;
  for (const uint8_t byte : key.first.bytes) out.Fixed(byte);
  out.Fixed(key.second)
      .Fixed(recovery_point.start_offset)
      .Fixed(recovery_point.end_offset)
      .Fixed(recovery_point.segment_base);
  out.Fixed(recovery_point.segment_bytes)
      .Fixed(recovery_point.first_timestamp_ms)
      .Fixed(recovery_point.max_timestamp_ms);
  out.Fixed(recovery_point.offset_of_max)
      .Fixed(recovery_point.epochs_checksum)
      .Fixed(recovery_point.last_epoch)
      .Fixed(recovery_point.last_epoch_start);
  return Frame(out.Fixed(recovery_point.compaction.end)
                   .Fixed(recovery_point.compaction.tombstone)
                   .Fixed(recovery_point.compaction.horizon_ms)
                   .Fixed(recovery_point.transactions_checksum)
                   .Fixed(recovery_point.aborted_from)
                   .Fixed(static_cast<int32_t>(
                       std::min<Offset>(synced_end - recovery_point.end_offset, INT32_MAX))));
}

std::pair<PartitionId, RecoveryPoint> DecodeSlot(WireReader& in) {
  PartitionId key;
  for (uint8_t& byte : key.first.bytes) byte = in.Fixed<uint8_t>();
  key.second = in.Fixed<int32_t>();
  return {key, RecoveryPoint{
                   .start_offset = in.Fixed<int64_t>(),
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

absl::Status RecoveryPointFile::Create(Disk& disk, const std::string& path) {
  INLOG_ASSIGN_OR_RETURN(const auto file, WriteWholeFile(disk, path, EncodeHeader(true, 1)));
  return file->Sync();
}

absl::StatusOr<std::unique_ptr<RecoveryPointFile>> RecoveryPointFile::Open(
    Disk& disk, const std::string& path) {
  INLOG_ASSIGN_OR_RETURN(std::unique_ptr<File> file, disk.Open(path, OpenMode::kCreateIfMissing));
  INLOG_ASSIGN_OR_RETURN(const std::string contents, ReadWholeFile(disk, path));
  std::unique_ptr<RecoveryPointFile> recovery_points(new RecoveryPointFile(std::move(file)));
  recovery_points->Load(contents);
  if (recovery_points->stopped_cleanly()) return recovery_points;
  // The slots may be only in the cache. Recovery removes segments because of what they say, so they
  // must be durable first.
  INLOG_RETURN_IF_ERROR(recovery_points->file_->Write(0, contents));
  INLOG_RETURN_IF_ERROR(recovery_points->Sync());
  return recovery_points;
}

std::unique_ptr<const RecoveryPointFile> RecoveryPointFile::Read(Disk& disk,
                                                                 const std::string& path) {
  std::unique_ptr<RecoveryPointFile> recovery_points(new RecoveryPointFile(nullptr));
  recovery_points->Load(ReadWholeFile(disk, path).value_or(""));
  return recovery_points;
}

RecoveryPointFile::MetadataVersion RecoveryPointFile::ReadMetadataVersion(Disk& disk,
                                                                          const std::string& path) {
  std::string slot(kSlotBytes, '\0');
  const absl::StatusOr<std::unique_ptr<File>> file = disk.Open(path, OpenMode::kExisting);
  std::optional<WireReader> header =
      file.ok() && (*file)->Read(0, slot).ok() ? Unframe(slot) : std::nullopt;
  if (!header) return {};
  header->Fixed<uint8_t>();
  header->Fixed<uint64_t>();
  return {header->Fixed<int64_t>(), header->Fixed<int64_t>(), header->Fixed<int64_t>()};
}

void RecoveryPointFile::Load(std::string_view contents) {
  const Lock lock(mutex_);
  slots_taken_ = slot_count_ = std::max<size_t>(1, contents.size() / kSlotBytes);
  std::optional<WireReader> header = Unframe(contents.substr(0, kSlotBytes));
  const bool says_clean = header && header->Fixed<uint8_t>() == 1;
  lost_recovery_points_ = !header || header->Fixed<uint64_t>() > slot_count_;
  for (size_t index = 1; index < slot_count_; ++index) {
    const std::string_view slot = contents.substr(index * kSlotBytes, kSlotBytes);
    std::optional<WireReader> fields = Unframe(slot);
    if (!fields) {
      lost_recovery_points_ |= slot.find_first_not_of('\0') != std::string_view::npos;
      free_.insert(index);
      continue;
    }
    const auto [key, recovery_point] = DecodeSlot(*fields);
    // Format 1 has zeros here.
    const Offset synced_end = recovery_point.end_offset + fields->Fixed<int32_t>();
    if (!slots_.emplace(key, Slot{index, recovery_point, synced_end}).second) free_.insert(index);
  }
  stopped_cleanly_ = says_clean && !lost_recovery_points_;
}

std::optional<RecoveryPoint> RecoveryPointFile::Find(const PartitionId& key) const {
  const ScopedLock lock(mutex_);
  const auto found = slots_.find(key);
  if (found == slots_.end()) return std::nullopt;
  return found->second.recovery_point;
}

Offset RecoveryPointFile::SyncedEnd(const PartitionId& key) const {
  const ScopedLock lock(mutex_);
  const auto found = slots_.find(key);
  return found == slots_.end() ? 0 : found->second.synced_end;
}

absl::Status RecoveryPointFile::Put(const PartitionId& key, const RecoveryPoint& recovery_point) {
  const Lock lock(mutex_);
  const auto found = slots_.find(key);
  const bool goes_on =
      found != slots_.end() && recovery_point.end_offset >= found->second.recovery_point.end_offset;
  return WriteSlot(key, recovery_point,
                   std::max(recovery_point.end_offset, goes_on ? found->second.synced_end : 0));
}

absl::Status RecoveryPointFile::PutSyncedEnd(const PartitionId& key, Offset end,
                                             const RecoveryPoint& first_recovery_point) {
  const Lock lock(mutex_);
  const auto found = slots_.find(key);
  if (end <= (found == slots_.end() ? first_recovery_point.end_offset : found->second.synced_end))
    return absl::OkStatus();
  return WriteSlot(key, found == slots_.end() ? first_recovery_point : found->second.recovery_point,
                   end);
}

absl::Status RecoveryPointFile::WriteSlot(const PartitionId& key, RecoveryPoint recovery_point,
                                          Offset synced_end) {
  const auto found = slots_.find(key);
  const bool is_new = found == slots_.end();
  if (is_new && free_.empty()) free_.insert(slots_taken_++);
  const size_t index = is_new ? free_.extract(free_.begin()).value() : found->second.index;
  INLOG_CHECK(index > 0 && index < slots_taken_);
  const absl::Status written = WithoutLock(mutex_, [&] {
    return file_->Write(index * kSlotBytes, EncodeSlot(key, recovery_point, synced_end));
  });
  if (written.ok()) {
    slots_[key] = {index, recovery_point, synced_end};
    slot_count_ = std::max(slot_count_, index + 1);
    INLOG_CHECK(slot_count_ <= slots_taken_);
  } else if (is_new) {
    free_.insert(index);
  }
  return written;
}

absl::Status RecoveryPointFile::Erase(const PartitionId& key) {
  Lock lock(mutex_);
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

absl::Status RecoveryPointFile::SetRunning(const MetadataVersion& version) {
  Lock lock(mutex_);
  // The header does not give the real slot count, because it could reach the disk before the slots
  // do.
  std::string contents = EncodeHeader(false, 1, version);
  contents.resize(slot_count_ * kSlotBytes);
  for (const auto& [key, slot] : slots_) {
    INLOG_CHECK(slot.index > 0 && slot.index < slot_count_);
    INLOG_DCHECK(!free_.contains(slot.index));
    contents.replace(slot.index * kSlotBytes, kSlotBytes,
                     EncodeSlot(key, slot.recovery_point, slot.synced_end));
  }
  lock.unlock();
  return file_->Write(0, contents);
}

absl::Status RecoveryPointFile::SetMetadataVersion(const MetadataVersion& version) {
  return file_->Write(0, EncodeHeader(false, 1, version));
}

absl::Status RecoveryPointFile::SetStoppedCleanly(const MetadataVersion& version) {
  Lock lock(mutex_);
  const std::string header = EncodeHeader(true, slot_count_, version);
  lock.unlock();
  return file_->Write(0, header);
}

}  // namespace inlog::internal
