#include "metadata/directory_format.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/errors.h"
#include "env/files.h"

namespace inlog::internal {
namespace {

constexpr std::string_view kFormatFileName = "inlog.format";
constexpr std::string_view kUnfinishedFileName = "inlog.format.new";

absl::Status CheckFormat(Disk& disk, const std::string& directory) {
  const std::string path = JoinPath(directory, kFormatFileName);
  INLOG_ASSIGN_OR_RETURN(const std::string contents, ReadWholeFile(disk, path));
  absl::string_view first_line = *absl::StrSplit(contents, '\n').begin();
  int version = 0;
  if (!absl::ConsumePrefix(&first_line, "inlog ") || !absl::SimpleAtoi(first_line, &version) ||
      version < 1) {
    return Error(Reason::kCorruption, "%s does not name a format version: it holds %s", path,
                 Quoted(contents));
  }
  if (version > kFormatVersion) {
    return Error(Reason::kUnsupportedFormat,
                 "%s has format version %d, from a newer inlog; this one reads up to version %d",
                 directory, version, kFormatVersion);
  }
  return absl::OkStatus();
}

absl::Status Make(Disk& disk, const std::string& directory,
                  absl::FunctionRef<absl::Status()> initialize) {
  const std::string unfinished = JoinPath(directory, kUnfinishedFileName);
  INLOG_ASSIGN_OR_RETURN(
      const std::unique_ptr<File> file,
      WriteWholeFile(disk, unfinished, absl::StrFormat("inlog %d\n", kFormatVersion)));
  INLOG_RETURN_IF_ERROR(file->Sync());
  INLOG_RETURN_IF_ERROR(disk.SyncDirectory(directory));
  INLOG_RETURN_IF_ERROR(CreateDirectoriesDurably(disk, directory));
  INLOG_RETURN_IF_ERROR(initialize());
  return disk.Rename(unfinished, JoinPath(directory, kFormatFileName));
}

absl::Status NotThere(const std::string& directory) {
  return Error(Reason::kNotFound, "there is no inlog directory at %s", directory);
}

}  // namespace

absl::StatusOr<std::unique_ptr<DirectoryLock>> ClaimDirectory(
    Disk& disk, const std::string& directory, bool create,
    absl::FunctionRef<absl::Status()> initialize) {
  absl::StatusOr<std::unique_ptr<DirectoryLock>> lock = disk.Lock(directory);
  if (ReasonOf(lock.status()) == Reason::kNotFound) {
    if (!create) return NotThere(directory);
    INLOG_RETURN_IF_ERROR(CreateDirectoriesDurably(disk, directory));
    lock = disk.Lock(directory);
  }
  INLOG_RETURN_IF_ERROR(lock.status());

  INLOG_ASSIGN_OR_RETURN(std::vector<DirectoryEntry> entries, disk.List(directory));
  std::erase_if(entries, [](const DirectoryEntry& entry) { return entry.name == "lost+found"; });
  const auto has = [&](std::string_view name) {
    return std::any_of(entries.begin(), entries.end(),
                       [&](const DirectoryEntry& entry) { return entry.name == name; });
  };
  if (has(kFormatFileName)) {
    INLOG_RETURN_IF_ERROR(CheckFormat(disk, directory));
  } else if (!entries.empty() && !has(kUnfinishedFileName)) {
    return Error(Reason::kForeignDirectory,
                 "%s is not an inlog directory and is not empty: it holds %s, but no %s", directory,
                 Quoted(entries.front().name), kFormatFileName);
  } else {
    INLOG_RETURN_IF_ERROR(create ? Make(disk, directory, initialize) : NotThere(directory));
  }
  // Also when it was there: the process that renamed it may have been killed before this line.
  INLOG_RETURN_IF_ERROR(disk.SyncDirectory(directory));
  return lock;
}

}  // namespace inlog::internal
