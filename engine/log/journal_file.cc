#include "log/journal_file.h"

#include <utility>

#include "env/files.h"
#include "format/crc32c.h"
#include "log/file_names.h"

namespace inlog::internal {

absl::StatusOr<std::unique_ptr<JournalFile>> JournalFile::Create(Disk& disk,
                                                                 const std::string& directory,
                                                                 int64_t number) {
  std::string path = SegmentPath(directory, number, kJournalSuffix);
  INLOG_ASSIGN_OR_RETURN(std::unique_ptr<File> file, disk.Open(path, OpenMode::kReplace));
  return std::unique_ptr<JournalFile>(new JournalFile(std::move(path), std::move(file)));
}

JournalFile::JournalFile(std::string path, std::unique_ptr<File> file)
    : path_(std::move(path)),
      file_(std::move(file)),
      appender_(file_->NewAppender({.size_max = INT64_MAX})) {}

void JournalFile::Add(const MarkFile::Key& log, std::string_view batches) {
  for (const uint8_t byte : log.first.bytes) entries_.Fixed(byte);
  entries_.Fixed(log.second).Bytes(batches);
}

absl::Status JournalFile::WriteFrame() {
  const WireWriter entries = std::exchange(entries_, {});
  WireWriter frame;
  frame.Fixed(static_cast<uint32_t>(entries.str().size()));
  frame.Fixed(Crc32c(entries.str())).Raw(entries.str());
  size_bytes_ += frame.str().size();
  return appender_->Append(frame.str());
}

absl::Status FoundJournal::Read(Disk& disk, const std::string& directory) {
  INLOG_ASSIGN_OR_RETURN(const std::vector<DirectoryEntry> entries, disk.List(directory));
  for (const DirectoryEntry& entry : entries) {
    if (entry.is_directory || !ParseSegmentName(entry.name, kJournalSuffix)) continue;
    FoundFile& file = files_.emplace_back(FoundFile{JoinPath(directory, entry.name), ""});
    INLOG_ASSIGN_OR_RETURN(file.contents, ReadWholeFile(disk, file.path));
  }
  for (const FoundFile& file : files_) Index(file.contents);
  return absl::OkStatus();
}

void FoundJournal::Index(std::string_view frames) {
  for (WireReader in(frames);;) {
    const auto size = in.Fixed<uint32_t>();
    const auto crc = in.Fixed<uint32_t>();
    const std::string_view frame = in.Raw(size);
    if (frame.empty() || frame.size() > INT32_MAX || Crc32c(frame) != crc) return;
    for (WireReader entries(frame); entries.left() > 0;) {
      MarkFile::Key log;
      for (uint8_t& byte : log.first.bytes) byte = entries.Fixed<uint8_t>();
      log.second = entries.Fixed<int32_t>();
      entries_[log].push_back(entries.Text());
    }
  }
}

absl::Status FoundJournal::Replay(Log& log) const {
  const LogContext& context = log.contents()->context();
  const auto found = entries_.find({context.topic_id, context.name.partition});
  if (found == entries_.end()) return absl::OkStatus();
  const Offset start = log.end_offset();
  for (std::string_view batches : found->second) {
    while (batches.size() >= kBatchHeaderBytes) {
      const BatchView batch(batches.data());
      if (!batch.IsFramed(batches.size())) break;
      if (batch.base_offset() == log.end_offset() && batch.leader_epoch() >= log.last_epoch() &&
          batch.ComputeCrc() == batch.crc()) {
        INLOG_RETURN_IF_ERROR(log.Restore(batch));
      }
      batches.remove_prefix(batch.size());
    }
  }
  if (log.end_offset() == start) return absl::OkStatus();
  // Charges the budget.
  INLOG_RETURN_IF_ERROR(log.active_segment()->Trim());
  context.env.RarePath("journal replayed");
  context.Report(Event::Kind::kRebuilt, absl::StrFormat("restored offsets %d to %d %s", start,
                                                        log.end_offset() - 1, kReplayEventSuffix));
  return absl::OkStatus();
}

absl::Status FoundJournal::Remove(Disk& disk, const std::string& directory) const {
  for (const FoundFile& file : files_) INLOG_RETURN_IF_ERROR(disk.Remove(file.path));
  // Even if there were none: a process may have removed them, and been killed before it synced
  // that.
  return disk.SyncDirectory(directory);
}

}  // namespace inlog::internal
