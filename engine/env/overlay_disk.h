// A disk that reads another and keeps every change to itself, in memory. On it an engine can be
// opened, and recover, without a trace.
#pragma once

#include <memory>

#include "env/disk.h"

namespace inlog::internal {

// Writing bytes that are already there costs no memory, and a later Sync makes them durable on
// `base`, or fails. Locks exclude nobody. Only files can be renamed.
std::shared_ptr<Disk> NewOverlayDisk(std::shared_ptr<Disk> base);

}  // namespace inlog::internal
