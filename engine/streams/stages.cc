#include "streams/stages.h"

#include <algorithm>
#include <map>
#include <set>

namespace inlog::streams::internal {
namespace {

bool IsRepartitionSource(const NodeSpec& spec) { return spec.source && spec.internal; }

// Decides one member of NodePlace after another.
class StagePlanner {
 public:
  explicit StagePlanner(const Graph& graph)
      : nodes_(graph.nodes),
        stages_(graph),
        plan_{std::vector<NodePlace>(nodes_.size()), std::vector<bool>(2 * nodes_.size())} {}

  StagePlan Run() && {
    LinkStages();
    FindTimelines();
    RankSources();
    for (size_t node = 0; node < nodes_.size(); ++node) {
      NodePlace& place = plan_.places[node];
      if (place.has_watermarks || place.is_timed())
        plan_.is_shared[place.general_timeline] = plan_.is_shared[place.timeline] = true;
      place.reads_history = ReadsHistory(node);
    }
    ExtendSharedTimelines();
    return std::move(plan_);
  }

 private:
  void LinkStages() {
    NodeSets linked(nodes_.size());
    std::set<size_t> feeders;
    for (size_t node = 0; node < nodes_.size(); ++node) {
      linked.Link(node, plan_.places[node].stage = stages_.StageOf(node));
      // A topic in a loop is read like any other topic, since a stage cannot wait for itself.
      if (!IsRepartitionSource(nodes_[node]) || stages_.Precedes(node, SinkOf(node))) continue;
      plan_.places[node].has_watermarks = plan_.places[SinkOf(node)].has_watermarks = true;
      linked.Link(node, SinkOf(node));
      feeders.insert(stages_.StageOf(SinkOf(node)));
    }
    for (size_t node = 0; node < nodes_.size(); ++node) {
      plan_.places[node].general_timeline = linked.LeaderOf(node);
      plan_.places[node].feeds_later_stages = feeders.contains(plan_.places[node].stage);
    }
  }

  // The earlier nodes whose stream time matters to this one.
  std::vector<size_t> TimeComesFrom(size_t node) const {
    std::vector<size_t> earlier = nodes_[node].parents;
    if (nodes_[node].source && plan_.places[node].has_watermarks) earlier.push_back(SinkOf(node));
    for (const size_t table : nodes_[node].looks_up) {
      if (IsDelayed(table)) earlier.push_back(table);
    }
    return earlier;
  }

  bool IsDelayed(size_t node) const {
    return nodes_[node].timing.delay_ms > 0 && !nodes_[node].timing.after_processor;
  }

  // Where delayed records meet others, the others must move the timers that release the delayed
  // ones. Otherwise their order would depend on whether the input is live. A delayed lookup needs
  // its own time too, since the table's history is kept for the delay in that time.
  bool NeedsOwnTimeline(size_t node) const {
    const NodeSpec& spec = nodes_[node];
    if (spec.timing.after_processor) return false;
    const bool meets = spec.parents.size() > 1 || !spec.looks_up.empty();
    return spec.has_timers || (meets && IsDelayed(node)) ||
           std::ranges::any_of(spec.looks_up, [&](size_t table) { return IsDelayed(table); });
  }

  void FindTimelines() {
    NodeSets together(nodes_.size());
    std::vector<bool> timed(nodes_.size());
    for (size_t node = nodes_.size(); node-- > 0;) {
      if (!timed[node] && !NeedsOwnTimeline(node)) continue;
      timed[node] = true;
      for (const size_t earlier : TimeComesFrom(node)) {
        timed[earlier] = true;
        together.Link(node, earlier);
      }
    }
    for (size_t node = 0; node < nodes_.size(); ++node) {
      NodePlace& place = plan_.places[node];
      place.timeline =
          timed[node] ? nodes_.size() + together.LeaderOf(node) : place.general_timeline;
    }
  }

  // An idle task runs the timers of a shared timeline as other tasks advance. The results must keep
  // their place in that timeline, since the general one may be far ahead.
  void ExtendSharedTimelines() {
    for (size_t node = 0; node < nodes_.size(); ++node) {
      if (plan_.places[node].is_timed() || !IsDelayed(node)) continue;
      for (const size_t earlier : TimeComesFrom(node)) {
        const size_t timeline = plan_.places[earlier].timeline;
        if (plan_.is_shared[timeline]) plan_.places[node].timeline = timeline;
      }
    }
  }

  // A record must find a table's change that has the same time. So the sources of a table go before
  // those of the streams that look it up, which may feed tables themselves.
  void RankSources() {
    std::vector<int> levels(nodes_.size());
    for (size_t node = nodes_.size(); node-- > 0;) {
      const NodeSpec& spec = nodes_[node];
      for (const size_t table : spec.looks_up)
        levels[table] = std::max(levels[table], levels[node] + (spec.looks_back ? 1 : 0));
      for (const size_t parent : spec.parents)
        levels[parent] = std::max(levels[parent], levels[node]);
      if (spec.source) plan_.places[node].rank = -2 * levels[node] - (spec.source->table ? 1 : 0);
    }
  }

  bool ReadsHistory(size_t node) const {
    const NodeSpec& spec = nodes_[node];
    return (spec.looks_back && spec.timing.delay_ms + spec.lookup_grace_ms > 0) ||
           std::ranges::any_of(spec.looks_up, [&](size_t table) {
             return stages_.StageOf(table) != stages_.StageOf(node);
           });
  }

  const std::vector<NodeSpec>& nodes_;
  const StageFinder stages_;
  StagePlan plan_;
};

}  // namespace

// The nodes are taken in order, so that adding a node never undoes an earlier decision.
StageFinder::StageFinder(const Graph& graph) : sets_(graph.nodes.size()) {
  std::map<std::string, size_t> first_users;
  for (size_t node = 0; node < graph.nodes.size(); ++node) {
    const NodeSpec& spec = graph.nodes[node];
    if (IsRepartitionSource(spec)) hops_.push_back(node);
    for (const size_t parent : spec.parents) sets_.Link(node, parent);
    for (const std::string& store : spec.stores) {
      const size_t user = first_users.emplace(store, node).first->second;
      if (!Precedes(user, node) && !Precedes(node, user)) sets_.Link(node, user);
    }
  }
}

bool StageFinder::Precedes(size_t a, size_t b) const {
  std::set<size_t> reached;
  for (std::vector<size_t> open = {StageOf(a)}; !open.empty();) {
    const size_t stage = open.back();
    open.pop_back();
    for (const size_t source : hops_) {
      if (StageOf(SinkOf(source)) == stage && reached.insert(StageOf(source)).second)
        open.push_back(StageOf(source));
    }
  }
  return reached.contains(StageOf(b));
}

StagePlan PlanStages(const Graph& graph) { return StagePlanner(graph).Run(); }

}  // namespace inlog::streams::internal
