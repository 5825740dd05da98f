#pragma once

#include <memory>

#include "env/backends.h"
#include "testing/mount.h"

namespace inlog::test {

// An in-memory disk on a baton, with no engine.
struct Machine {
  explicit Machine(uint64_t seed = 1)
      : scheduler(NewBaton(seed)),
        disk(std::make_shared<internal::MemoryDisk>(
            internal::MemoryDisk::Options{.seed = seed, .sync_time_max = absl::Milliseconds(1)},
            std::make_shared<internal::Trace>())) {
    Boot();
  }

  // A new process.
  void Boot() { mount = std::make_shared<internal::Mount>(disk, scheduler); }
  void PowerCut(testing::Unsynced unsynced = testing::Unsynced::kTorn) {
    disk->PowerCut(unsynced);
    Boot();
  }

  std::shared_ptr<Scheduler> scheduler;
  std::shared_ptr<internal::MemoryDisk> disk;
  std::shared_ptr<internal::Disk> mount;
};

}  // namespace inlog::test
