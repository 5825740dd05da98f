#include "log/log_directory.h"

#include "base/errors.h"
#include "log/file_names.h"

namespace inlog::internal {

absl::StatusOr<std::vector<Offset>> ListSegments(Disk& disk, const std::string& directory) {
  INLOG_ASSIGN_OR_RETURN(const std::vector<DirectoryEntry> entries, disk.List(directory));
  std::vector<Offset> bases;
  for (const DirectoryEntry& entry : entries) {
    if (const auto base = ParseSegmentName(entry.name, kLogSuffix)) bases.push_back(*base);
  }
  return bases;
}

bool HasBeenWritten(Disk& disk, const std::string& directory) {
  const absl::StatusOr<std::vector<Offset>> bases = ListSegments(disk, directory);
  if (!bases.ok() || bases->empty()) return false;
  const auto first = disk.Open(SegmentPath(directory, 0, kLogSuffix), OpenMode::kExisting);
  return bases->back() > 0 || (first.ok() && (*first)->Size().value_or(0) > 0);
}

}  // namespace inlog::internal
