#pragma once

#include "env/env.h"
#include "support/store_choice_disk.h"
#include "testing/journal_store.h"

namespace inlog::test {

// Real files and mappings, without RocksDB: ThreadSanitizer cannot see into its prebuilt library.
class JournalDisk final : public StoreChoiceDisk {
 public:
  explicit JournalDisk(std::shared_ptr<Scheduler> scheduler, bool read_only = false)
      : StoreChoiceDisk(read_only ? internal::NewReadOnlyPosixDisk(scheduler)
                                  : internal::NewPosixDisk(scheduler)),
        scheduler_(std::move(scheduler)) {}

  absl::StatusOr<std::unique_ptr<Store>> OpenStore(const std::string& directory,
                                                   internal::OpenMode mode) override {
    return internal::OpenJournalStore(*files_, scheduler_, directory, mode);
  }
  absl::StatusOr<std::unique_ptr<Store>> OpenStoreToRead(const std::string& directory) override {
    return internal::OpenJournalStoreToRead(*files_, scheduler_, directory);
  }

 private:
  const std::shared_ptr<Scheduler> scheduler_;
};

}  // namespace inlog::test
