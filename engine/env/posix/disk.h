// The real disk of a data directory. env/env.h declares the disks for other files.
#pragma once

#include <memory>
#include <string>

#include "env/disk.h"
#include "inlog/runtime.h"

namespace inlog::internal {

// New files follow the owner and mode of `directory`: see env/posix/permissions.h. Unless
// `allow_network_filesystem` is set, locking a directory on a network filesystem fails with
// kUnsupported.
std::shared_ptr<Disk> NewDataDirectoryDisk(std::shared_ptr<Scheduler> scheduler,
                                           const std::string& directory,
                                           const std::vector<std::string>& broker_directories,
                                           bool allow_network_filesystem);

}  // namespace inlog::internal
