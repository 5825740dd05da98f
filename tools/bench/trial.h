// One run of a workload, from an empty topic until every group has read it.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "bench/result.h"
#include "bench/workload.h"
#include "inlog/cluster.h"

namespace inlog::load {

struct TrialOptions {
  // For the progress bar.
  std::string label{};
  // Where the cluster's files are. Empty if this process cannot access them.
  std::string directory{};
  // How long consumers may go without a new record before the rest count as lost.
  absl::Duration patience = absl::Seconds(30);
};

// Creates a topic and groups with new names, and deletes them afterwards. Fails with DataLoss if a
// group did not consume exactly what was produced, and with Cancelled once interrupted.
absl::StatusOr<Result> RunTrial(Cluster& cluster, Workload workload, const TrialOptions& options);

}  // namespace inlog::load
