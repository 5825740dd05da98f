// Which source topics have moved the stream time that is committed for each input.
//
// A new topology can give an input a timeline with fewer sources, as when a window is added after a
// lookup. The committed times may then have come from the table, and would close the new windows.
// So such a timeline gets a new *epoch*, and the times of earlier epochs are ignored.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "streams/plan.h"

namespace inlog::streams::internal {

struct InputClock {
  int64_t epoch = 0;
  // The topics and patterns that follow the clock, and those that may have moved it in this epoch.
  std::set<std::string> inputs{};
  std::set<std::string> sources{};

  friend bool operator==(const InputClock&, const InputClock&) = default;
};

// Sets NodePlace::clock_epoch, and returns the clocks to record. Those include the clocks of inputs
// that only earlier topologies had, since their offsets stay.
std::vector<InputClock> PlanClocks(Plan& plan, std::vector<InputClock> before);

// Zero if no clock has the input.
int64_t EpochOf(const std::vector<InputClock>& clocks, const std::string& input);

}  // namespace inlog::streams::internal
