// The real disk of a data directory. env/env.h has those for other files.
#pragma once

#include <memory>
#include <string>

#include "env/disk.h"
#include "inlog/runtime.h"

namespace inlog::internal {

// What it creates follows the owner and mode of `directory`: see env/posix/permissions.h. Unless
// `allow_network_filesystem`, locking a directory on one fails with kUnsupported.
std::shared_ptr<Disk> NewDataDirectoryDisk(std::shared_ptr<Scheduler> scheduler,
                                           const std::string& directory,
                                           bool allow_network_filesystem);

}  // namespace inlog::internal
