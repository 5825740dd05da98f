// A disk that reads from another disk, but keeps all changes in memory. An engine can be opened and
// recovered on it without changing any real file.
#pragma once

#include <memory>

#include "env/disk.h"

namespace inlog::internal {

// Writing bytes that the file already has costs no memory, and a later Sync makes those bytes
// durable on `base`, or fails. Locks exclude nobody. Only files can be renamed.
std::shared_ptr<Disk> NewOverlayDisk(std::shared_ptr<Disk> base);

}  // namespace inlog::internal
