// One run of a workload, from empty topics until every group has read them.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "bench/result.h"
#include "bench/watcher.h"
#include "bench/workload.h"
#include "inlog/cluster.h"

namespace inlog::load {

struct TrialOptions {
  // Where the cluster's files are. Empty if this process cannot access them.
  std::string directory{};
  // How long consumers may go without a new record before the rest count as lost.
  absl::Duration patience = absl::Seconds(30);
  // How long consumers may go on after an interrupt.
  absl::Duration grace = absl::Seconds(2);
};

// Creates topics and groups with new names, and deletes them afterwards. Fails with DataLoss if a
// group did not consume exactly what was produced. Once the watcher interrupts it, it returns what
// it has measured, or fails with Cancelled if that is nothing.
absl::StatusOr<Result> RunTrial(Cluster& cluster, Workload workload, Watcher& watcher,
                                const TrialOptions& options);

}  // namespace inlog::load
