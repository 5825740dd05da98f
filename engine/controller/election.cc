#include "controller/election.h"

#include <algorithm>
#include <utility>

#include "base/check.h"

namespace inlog::internal {
namespace {

using Candidate = PartitionView::Candidate;
using Candidates = std::vector<Candidate>;

template <typename Predicate>
Candidates Where(Candidates candidates, Predicate keep) {
  std::erase_if(candidates, [&](const Candidate& candidate) { return !keep(candidate); });
  return candidates;
}

BrokerIds BrokersOf(const Candidates& candidates) {
  BrokerIds brokers;
  for (const Candidate& candidate : candidates) brokers.push_back(candidate.broker);
  return brokers;
}

// Picks the log with the greatest (epoch, end), so that a complete replica never truncates to match
// a shorter one. A tie goes to `incumbent`, or else to the first candidate.
BrokerId MostComplete(const Candidates& candidates, BrokerId incumbent) {
  const auto rank = [&](const Candidate& c) {
    return std::tuple(c.last_epoch, c.end, c.broker == incumbent);
  };
  const auto best =
      std::max_element(candidates.begin(), candidates.end(),
                       [&](const Candidate& a, const Candidate& b) { return rank(a) < rank(b); });
  return best == candidates.end() ? kNoBroker : best->broker;
}

// The brokers in `eligible` that may lead when no replica is in sync.
Candidates Standbys(const Candidates& running, const BrokerIds& eligible, bool opening) {
  Candidates standbys =
      Where(running, [&](const Candidate& c) { return Contains(eligible, c.broker); });
  // A replica that may have lost its tail must be compared with one that has not, or else with all
  // the eligible replicas.
  const bool one_is_complete =
      std::any_of(standbys.begin(), standbys.end(), [](const Candidate& c) { return !c.suspect; });
  return opening || one_is_complete || standbys.size() == eligible.size() ? standbys : Candidates();
}

}  // namespace

PartitionPlan PlanPartition(const PartitionView& view, const ElectionRequest& request) {
  const PartitionRow& old = view.state;
  PartitionPlan plan{old};
  PartitionRow& next = plan.state;
  const Candidates running =
      Where(view.running, [&](const Candidate& c) { return c.broker != request.leaving; });
  Candidates in_sync = Where(running, [&](const Candidate& c) {
    const bool stays =
        Contains(old.in_sync, c.broker) && !c.lagging && (!c.suspect || request.opening);
    return (stays || c.caught_up) && !request.metadata_stale;
  });

  const BrokerIds staying = BrokersOf(in_sync);
  const auto is_staying = [&](BrokerId broker) { return Contains(staying, broker); };
  if (!old.moving_to.empty() &&
      std::all_of(old.moving_to.begin(), old.moving_to.end(), is_staying)) {
    next.replicas = std::exchange(next.moving_to, {});
    const Candidates before = std::exchange(in_sync, {});
    for (const BrokerId broker : next.replicas) {
      in_sync.push_back(
          Where(before, [&](const Candidate& c) { return c.broker == broker; }).front());
    }
  }
  next.in_sync = BrokersOf(in_sync);
  // A replica that leaves the in-sync set has every record below the high watermark. It stays
  // eligible to lead for as long as the high watermark cannot move.
  next.eligible = next.All();
  std::erase_if(next.eligible, [&](BrokerId broker) {
    return request.metadata_stale || Contains(next.in_sync, broker) ||
           !(Contains(old.in_sync, broker) || Contains(old.eligible, broker));
  });

  const BrokerId wanted = request.preferred_leader ? next.replicas.front() : request.leader;
  // A leader that stopped cleanly can still be behind: its directory may come from a backup.
  const bool holds = view.leader_holds && Contains(next.in_sync, old.leader) &&
                     (!view.first_election || MostComplete(in_sync, old.leader) == old.leader);
  if (Contains(next.in_sync, wanted)) {
    next.leader = wanted;
  } else if (!holds) {
    next.leader = MostComplete(
        in_sync.empty() ? Standbys(running, next.eligible, request.opening) : in_sync, old.leader);
  }
  if (next.leader == kNoBroker &&
      (request.unclean || request.metadata_stale || view.config.unclean_election)) {
    next.leader = MostComplete(running, old.leader);
    plan.unclean = next.leader != kNoBroker;
    if (plan.unclean) next.eligible.clear();
  }
  if (next.leader == kNoBroker) return plan;

  if (!holds || next.leader != old.leader) ++next.leader_epoch;
  if (request.metadata_stale) {
    for (const Candidate& c : running)
      next.leader_epoch = std::max(next.leader_epoch, c.last_epoch);
    next.leader_epoch += kEpochLeap;
  }
  // If the leader has lost its tail, new records will reuse those offsets. They must not count as
  // deleted.
  for (const Candidate& c : running) {
    if (c.broker == next.leader) next.start_offset = std::min(next.start_offset, c.end);
  }
  if (next.in_sync.empty()) next.in_sync = {next.leader};
  // The election itself can complete a move. No follower is then left to ask for another reconcile.
  if (next.moving_to == next.in_sync) {
    next.replicas = std::exchange(next.moving_to, {});
    next.eligible.clear();
  }
  // The first high watermark is computed from the running replicas only, so a stopped replica may
  // lack records below it.
  const BrokerIds running_brokers = BrokersOf(running);
  std::erase_if(next.eligible, [&](BrokerId broker) {
    return broker == next.leader || (view.first_election && !Contains(running_brokers, broker));
  });
  if (next.in_sync.size() >= view.config.MinInSync(next.replicas.size())) next.eligible.clear();
  INLOG_CHECK(Contains(running_brokers, next.leader));
  INLOG_CHECK(Contains(next.in_sync, next.leader));
  INLOG_CHECK(Contains(next.All(), next.leader));
  return plan;
}

}  // namespace inlog::internal
