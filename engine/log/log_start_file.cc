#include "log/log_start_file.h"

#include <charconv>

#include "base/errors.h"
#include "env/files.h"
#include "format/crc32c.h"
#include "log/file_names.h"

namespace inlog::internal {
namespace {

std::string LogStartText(Offset start) {
  const std::string digits = std::to_string(start);
  return Formatted("%s %08x\n", digits, Crc32c(digits));
}

}  // namespace

absl::StatusOr<Offset> ReadLogStart(Disk& disk, const std::string& directory) {
  INLOG_ASSIGN_OR_RETURN(const std::string text,
                         ReadIfPresent(disk, JoinPath(directory, kLogStartFileName)));
  Offset start = 0;
  std::from_chars(text.data(), text.data() + text.size(), start);
  return text == LogStartText(start) ? start : 0;
}

absl::Status WriteLogStart(Disk& disk, const std::string& directory, Offset start) {
  return ReplaceFileDurably(disk, JoinPath(directory, kLogStartFileName), LogStartText(start));
}

absl::Status ForgetLogStartPast(Disk& disk, const std::string& directory, Offset end) {
  INLOG_ASSIGN_OR_RETURN(const Offset start, ReadLogStart(disk, directory));
  if (start <= end) return absl::OkStatus();
  INLOG_RETURN_IF_ERROR(disk.Remove(JoinPath(directory, kLogStartFileName)));
  return disk.SyncDirectory(directory);
}

}  // namespace inlog::internal
