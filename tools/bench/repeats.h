#pragma once

#include <vector>

#include "bench/result.h"

namespace inlog::load {

// Makes one result of the runs of one workload, of which there is at least one. It has the median
// of each figure and each point of a curve that every run has. Its timeline and search are those of
// the run with the middle rate. An interrupted run counts only if there is no other.
Result CombineRuns(std::vector<Result> runs);

}  // namespace inlog::load
