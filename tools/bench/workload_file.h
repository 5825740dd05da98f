// A file of named workloads:
//
//   # A comment.
//   orders: --record-size 1k --partitions 8
//           --rate 20000
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "bench/plan.h"

namespace inlog::load {

// There is at least one, and their names differ. The flags are parsed but not checked, because the
// command line may add to them. A payload file is relative to the directory of `path`.
absl::StatusOr<std::vector<Plan>> ReadWorkloadFile(const std::string& path);

}  // namespace inlog::load
