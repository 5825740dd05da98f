// What the partitions of one share group have in common. The group's lock guards it.
#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "common/reporter.h"
#include "env/env.h"
#include "inlog/share_group.h"

namespace inlog::internal {

struct ShareContext {
  void ReadClocks() {
    now = env.scheduler->Now();
    wall_ms = env.scheduler->WallTimeMs();
  }

  const Env& env;
  Reporter& reporter;
  const std::string group;
  ShareGroupSettings settings{};
  // As of the last ReadClocks.
  Instant now{};
  int64_t wall_ms = 0;
  // How many suspects members hold, and how many of those are isolated. See transitions.h.
  int64_t suspects_acquired = 0;
  int64_t isolated_acquired = 0;
  // The size of the group's FetchedRecords. They can outlive the group, and change this from any
  // thread.
  const std::shared_ptr<std::atomic<int64_t>> fetched_bytes =
      std::make_shared<std::atomic<int64_t>>(0);
};

}  // namespace inlog::internal
