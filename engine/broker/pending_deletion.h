// Checks the metadata's word before a log is removed, since the metadata may have gone back.
#pragma once

#include <string>
#include <vector>

#include "env/disk.h"
#include "metadata/tables.h"

namespace inlog::internal {

// Those of `rows` whose directories in `home` may go. That leaves out a directory of another topic
// with the same name, and all of a topic that was only being created and yet has been written to.
std::vector<PendingDeletionRow> ConfirmDeletions(Disk& disk, const std::string& home,
                                                 std::vector<PendingDeletionRow> rows);

}  // namespace inlog::internal
