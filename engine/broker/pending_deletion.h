// Checks a pending deletion against the files before a log is removed, because the metadata may
// have gone back to an older version.
#pragma once

#include <string>
#include <vector>

#include "env/disk.h"
#include "metadata/tables.h"

namespace inlog::internal {

// Returns the `rows` whose directories in `home` may be removed. It leaves out a directory that
// belongs to another topic with the same name. It also leaves out a topic's `being_created` rows if
// any of their logs has been written to, which shows that the creation did finish.
std::vector<PendingDeletionRow> ConfirmDeletions(Disk& disk, const std::string& home,
                                                 std::vector<PendingDeletionRow> rows);

}  // namespace inlog::internal
