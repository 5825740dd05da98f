#include "streams/clocks.h"

#include <algorithm>
#include <map>

namespace inlog::streams::internal {
namespace {

// Takes the clock's inputs out of the earlier clocks, and decides whether their times still hold.
void TakeOver(InputClock& clock, bool is_timed, std::vector<InputClock>& before) {
  std::set<int64_t> epochs;
  std::set<std::string> sources = clock.sources;
  for (InputClock& earlier : before) {
    const auto moves = [&](const std::string& input) { return clock.inputs.contains(input); };
    if (std::erase_if(earlier.inputs, moves) == 0) continue;
    epochs.insert(earlier.epoch);
    sources.insert(earlier.sources.begin(), earlier.sources.end());
  }
  if (epochs.empty()) return;
  clock.epoch = *epochs.rbegin();
  if (epochs.size() > 1 || (is_timed && sources != clock.sources)) ++clock.epoch;
  // A general timeline goes on from the general stream time, which has no epochs.
  if (!is_timed) clock.sources = std::move(sources);
}

}  // namespace

std::vector<InputClock> PlanClocks(Plan& plan, std::vector<InputClock> before) {
  const std::vector<NodeSpec>& nodes = plan.graph.nodes;
  std::vector<NodePlace>& places = plan.stages.places;
  std::map<size_t, InputClock> by_timeline;
  for (size_t node = 0; node < nodes.size(); ++node) {
    const std::optional<Source>& source = nodes[node].source;
    if (!source) continue;
    by_timeline[places[node].timeline].inputs.insert(source->topic);
    if (nodes[node].internal) continue;
    for (const size_t timeline : {places[node].timeline, places[node].general_timeline})
      by_timeline[timeline].sources.insert(source->topic);
  }
  std::vector<InputClock> clocks;
  for (auto& [timeline, clock] : by_timeline) {
    if (clock.inputs.empty()) continue;
    TakeOver(clock, /*is_timed=*/timeline >= nodes.size(), before);
    clocks.push_back(clock);
  }
  for (NodePlace& place : places) place.clock_epoch = by_timeline[place.timeline].epoch;
  for (InputClock& earlier : before) {
    if (!earlier.inputs.empty()) clocks.push_back(std::move(earlier));
  }
  return clocks;
}

int64_t EpochOf(const std::vector<InputClock>& clocks, const std::string& input) {
  const auto found = std::ranges::find_if(
      clocks, [&](const InputClock& clock) { return clock.inputs.contains(input); });
  return found != clocks.end() ? found->epoch : 0;
}

}  // namespace inlog::streams::internal
