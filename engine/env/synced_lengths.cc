#include "env/synced_lengths.h"

#include "base/errors.h"
#include "env/files.h"
#include "format/crc32c.h"
#include "format/wire.h"

namespace inlog::internal {
namespace {

constexpr size_t kSectorBytes = 512;
constexpr size_t kChecksumBytes = 4;
// A store has about four such files. Only this many fit in the sector, and any others are not
// checked.
constexpr size_t kListedFilesMax = 10;

}  // namespace

absl::Status RecordScan::Check(const std::string& path, SyncedLength synced) const {
  if (has_later_record) {
    return Error(Reason::kCorruption,
                 "%s is damaged: the record at byte %d is bad, and sound ones follow it", path,
                 sound_bytes);
  }
  if (sound_bytes >= synced.bytes) return absl::OkStatus();
  return Error(Reason::kCorruption,
               "%s has lost its last changes: only %d of the %d bytes that were synced are sound",
               path, sound_bytes, synced.bytes);
}

absl::StatusOr<std::optional<SyncedLengths::Files>> SyncedLengths::Read(
    Disk& disk, const std::string& directory) {
  INLOG_ASSIGN_OR_RETURN(const std::string sector,
                         ReadIfPresent(disk, JoinPath(directory, kSyncedLengthsFileName)));
  WireReader in(sector);
  const auto checksum = in.Fixed<uint32_t>();
  if (sector.size() != kSectorBytes || checksum != Crc32c(in.rest())) return std::nullopt;
  Files files;
  for (size_t left = in.Count(); left > 0; --left) {
    SyncedLength& length = files[std::string(in.Text())];
    length = {in.Fixed<uint64_t>(), in.Fixed<uint64_t>()};
  }
  return files;
}

absl::StatusOr<SyncedLengths> SyncedLengths::Create(Disk& disk, const std::string& directory,
                                                    Files files) {
  INLOG_ASSIGN_OR_RETURN(SyncedLengths lengths, Resume(disk, directory, std::move(files)));
  INLOG_RETURN_IF_ERROR(lengths.Write());
  INLOG_RETURN_IF_ERROR(lengths.file_->Truncate(kSectorBytes));
  INLOG_RETURN_IF_ERROR(lengths.file_->Sync());
  return lengths;
}

absl::StatusOr<SyncedLengths> SyncedLengths::Resume(Disk& disk, const std::string& directory,
                                                    Files files) {
  INLOG_ASSIGN_OR_RETURN(
      std::unique_ptr<File> file,
      disk.Open(JoinPath(directory, kSyncedLengthsFileName), OpenMode::kCreateIfMissing));
  return SyncedLengths(std::move(file), std::move(files));
}

absl::Status SyncedLengths::Note(const std::string& name, uint64_t bytes) {
  SyncedLength& length = files_[name];
  if (bytes == length.bytes) return absl::OkStatus();
  length = {bytes, length.bytes};
  return Write();
}

absl::Status SyncedLengths::Forget(const std::string& name) {
  // Sync even if the file is not listed: an earlier process may have erased it, and died before the
  // sync.
  files_.erase(name);
  INLOG_RETURN_IF_ERROR(Write());
  return file_->Sync();
}

absl::Status SyncedLengths::Write() {
  WireWriter out;
  size_t left = std::min(files_.size(), kListedFilesMax);
  out.Count(left);
  for (auto at = files_.rbegin(); left > 0; ++at, --left)
    out.Bytes(at->first).Fixed(at->second.bytes).Fixed(at->second.bytes_before_last_write);
  std::string body = out.str();
  INLOG_CHECK(body.size() <= kSectorBytes - kChecksumBytes);
  body.resize(kSectorBytes - kChecksumBytes);
  return file_->Write(0, WireWriter().Fixed(Crc32c(body)).Raw(body).str());
}

absl::Status AcceptLostWrites(Disk& disk, const std::string& directory) {
  INLOG_ASSIGN_OR_RETURN(std::optional<SyncedLengths::Files> files,
                         SyncedLengths::Read(disk, directory));
  if (!files) return absl::OkStatus();
  std::erase_if(*files, [](const auto& file) { return !file.first.starts_with("MANIFEST"); });
  return SyncedLengths::Create(disk, directory, *std::move(files)).status();
}

}  // namespace inlog::internal
