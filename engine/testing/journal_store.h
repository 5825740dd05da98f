// RocksDB's twin: a std::map, and a journal that meets the faults of whatever Disk it is on.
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
