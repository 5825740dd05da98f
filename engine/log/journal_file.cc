#include "log/journal_file.h"

#include <utility>

#include "base/formatted.h"
#include "env/files.h"
#include "log/file_names.h"

namespace inlog::internal {
namespace {

// The leading batches of `bytes` that are whole and match their checksums.
std::string_view SoundBatches(std::string_view bytes) {
  size_t size = 0;
  while (bytes.size() - size >= kBatchHeaderBytes) {
    const BatchView batch(bytes.data() + size);
    if (!batch.IsFramed(bytes.size() - size) || batch.ComputeCrc() != batch.crc()) break;
    size += batch.size();
  }
  return bytes.substr(0, size);
}

}  // namespace

absl::StatusOr<std::unique_ptr<JournalFile>> JournalFile::Create(const Env& env,
                                                                 const std::string& directory,
                                                                 int64_t number) {
  std::string path = SegmentPath(directory, number, kJournalSuffix);
  INLOG_ASSIGN_OR_RETURN(std::unique_ptr<File> file, env.disk->Open(path, OpenMode::kReplace));
  // Otherwise a lack of descriptors could come between a write and its sync.
  INLOG_RETURN_IF_ERROR(file->KeepOpen());
  return std::unique_ptr<JournalFile>(
      new JournalFile(std::move(path), std::move(file), env.scheduler->Random()));
}

JournalFile::JournalFile(std::string path, std::unique_ptr<File> file, uint64_t salt)
    : path_(std::move(path)),
      file_(std::move(file)),
      appender_(file_->NewAppender({.size_max = INT64_MAX})),
      encoder_(salt) {}

bool JournalFile::Add(const PartitionId& log, std::string_view batches) {
  if (SoundBatches(batches).size() != batches.size()) return false;
  encoder_.Add({log, batches});
  return true;
}

absl::Status JournalFile::WriteSyncedSize() {
  encoder_.NoteSynced();
  return Write();
}

absl::Status FoundJournal::Read(Disk& disk, const std::string& directory) {
  INLOG_ASSIGN_OR_RETURN(const std::vector<DirectoryEntry> entries, disk.List(directory));
  for (const DirectoryEntry& entry : entries) {
    if (entry.is_directory || !ParseSegmentName(entry.name, kJournalSuffix)) continue;
    FoundFile& file = files_.emplace_back(FoundFile{JoinPath(directory, entry.name), ""});
    INLOG_ASSIGN_OR_RETURN(file.contents, ReadWholeFile(disk, file.path));
  }
  for (const FoundFile& file : files_) {
    const DecodedJournal decoded = DecodeJournal(file.contents);
    for (const JournalEntry& entry : decoded.entries)
      (entry.log == kMetadataJournalKey ? metadata_ : entries_[entry.log]).push_back(entry.batches);
    if (!decoded.damaged_at) continue;
    damage_.Update(
        Error(Reason::kCorruption,
              "%s is damaged at byte %d, which was synced; the last commits may be lost, and after "
              "a power cut, a partition may lack records that were acknowledged",
              file.path, *decoded.damaged_at));
  }
  return absl::OkStatus();
}

absl::Status FoundJournal::Replay(Log& log) {
  const LogContext& context = log.contents()->context();
  const auto found = entries_.extract(context.id());
  if (found.empty()) return absl::OkStatus();
  const Offset start = log.end_offset();
  for (const std::string_view batches : found.mapped()) {
    for (const BatchView batch : EachBatch(SoundBatches(batches))) {
      if (batch.base_offset() == log.end_offset() && batch.leader_epoch() >= log.last_epoch())
        INLOG_RETURN_IF_ERROR(log.Restore(batch));
      has_strays_ |= batch.base_offset() > log.end_offset();
    }
  }
  if (log.end_offset() == start) return absl::OkStatus();
  // Trimming also charges the restored bytes to the disk budget.
  INLOG_RETURN_IF_ERROR(log.active_segment()->Trim());
  context.env.RarePath("journal replayed");
  context.Report(Event::Kind::kRestored,
                 Formatted("restored offsets %d to %d from the broker's journal", start,
                           log.end_offset() - 1));
  return absl::OkStatus();
}

absl::Status FoundJournal::Remove(Disk& disk) const {
  for (const FoundFile& file : files_) INLOG_RETURN_IF_ERROR(disk.Remove(file.path));
  return absl::OkStatus();
}

absl::Status FoundJournal::KeepAside(const Env& env, Reporter& reporter) const {
  for (const FoundFile& file : files_) {
    const std::string kept = Formatted("%s.%016x.cut", file.path, env.scheduler->Random());
    INLOG_RETURN_IF_ERROR(env.disk->Rename(file.path, kept));
    reporter.Report(
        {.kind = Event::Kind::kTailCut,
         .message =
             "a partition may lack its last records; the journal with them is kept as " + kept});
  }
  return absl::OkStatus();
}

}  // namespace inlog::internal
