// The Store that replaces RocksDB in simulations: a std::map, and a journal file. The journal is on
// a Disk, so that disk's faults affect it.
#pragma once

#include <memory>
#include <string>

#include "env/disk.h"
#include "inlog/runtime.h"

namespace inlog::internal {

// As Disk::OpenStore. Writers take turns through `scheduler`. The journal is never compacted.
absl::StatusOr<std::unique_ptr<Store>> OpenJournalStore(Disk& disk,
                                                        std::shared_ptr<Scheduler> scheduler,
                                                        const std::string& directory,
                                                        OpenMode mode);
// As Disk::OpenStoreToRead.
absl::StatusOr<std::unique_ptr<Store>> OpenJournalStoreToRead(Disk& disk,
                                                              std::shared_ptr<Scheduler> scheduler,
                                                              const std::string& directory);

}  // namespace inlog::internal
