// The controller's pure decisions, as tables.
#include "controller/election.h"

#include <gtest/gtest.h>

namespace inlog::internal {
namespace {

using Candidate = PartitionView::Candidate;

struct ElectionCase {
  const char* name;
  // Broker 1 led in epoch 5, with replicas on brokers 1, 2 and 3.
  BrokerIds in_sync = {1, 2, 3};
  BrokerIds eligible{};
  BrokerIds moving_to{};
  std::vector<Candidate> running;
  bool leader_holds = false;
  ElectionRequest request{};

  BrokerId new_leader;
  LeaderEpoch new_epoch;
  BrokerIds new_in_sync;
  BrokerIds new_eligible{};
  bool unclean = false;
};

TEST(PlanPartition, FollowsItsTable) {
  const std::vector<ElectionCase> cases = {
      {.name = "nothing has changed",
       .running = {{1}, {2}, {3}},
       .leader_holds = true,
       .new_leader = 1,
       .new_epoch = 5,
       .new_in_sync = {1, 2, 3}},
      {.name = "a follower lags",
       .running = {{1}, {.broker = 2, .lagging = true}, {3}},
       .leader_holds = true,
       .new_leader = 1,
       .new_epoch = 5,
       .new_in_sync = {1, 3}},
      {.name = "a follower has caught up",
       .in_sync = {1, 3},
       .running = {{1}, {.broker = 2, .caught_up = true}, {3}},
       .leader_holds = true,
       .new_leader = 1,
       .new_epoch = 5,
       .new_in_sync = {1, 2, 3}},
      {.name = "those that leave too small a set stay eligible",
       .running = {{1}},
       .leader_holds = true,
       .new_leader = 1,
       .new_epoch = 5,
       .new_in_sync = {1},
       .new_eligible = {2, 3}},
      {.name = "the longest log takes over",
       .running = {{.broker = 2, .end = 7}, {.broker = 3, .end = 9}},
       .new_leader = 3,
       .new_epoch = 6,
       .new_in_sync = {2, 3}},
      {.name = "a later epoch beats a longer log",
       .running = {{.broker = 2, .last_epoch = 5, .end = 7},
                   {.broker = 3, .last_epoch = 4, .end = 9}},
       .new_leader = 2,
       .new_epoch = 6,
       .new_in_sync = {2, 3}},
      {.name = "the leader is leaving",
       .running = {{1}, {2}, {3}},
       .leader_holds = true,
       .request = {.leaving = 1},
       .new_leader = 2,
       .new_epoch = 6,
       .new_in_sync = {2, 3}},
      {.name = "an operator chooses the leader",
       .running = {{1}, {2}, {3}},
       .leader_holds = true,
       .request = {.leader = 3},
       .new_leader = 3,
       .new_epoch = 6,
       .new_in_sync = {1, 2, 3}},
      {.name = "the operator's choice is out of sync",
       .in_sync = {1, 2},
       .running = {{1}, {2}, {3}},
       .leader_holds = true,
       .request = {.leader = 3},
       .new_leader = 1,
       .new_epoch = 5,
       .new_in_sync = {1, 2}},
      {.name = "only an out-of-sync replica runs",
       .in_sync = {1, 2},
       .running = {{3}},
       .new_leader = kNoBroker,
       .new_epoch = 5,
       .new_in_sync = {},
       .new_eligible = {1, 2}},
      {.name = "an unclean election",
       .in_sync = {1, 2},
       .running = {{3}},
       .request = {.unclean = true},
       .new_leader = 3,
       .new_epoch = 6,
       .new_in_sync = {3},
       .unclean = true},
      {.name = "an eligible replica returns",
       .in_sync = {},
       .eligible = {1, 2},
       .running = {{2}},
       .new_leader = 2,
       .new_epoch = 6,
       .new_in_sync = {2},
       .new_eligible = {1}},
      {.name = "it may have lost its tail, so it waits for the other",
       .in_sync = {},
       .eligible = {1, 2},
       .running = {{.broker = 2, .suspect = true}},
       .new_leader = kNoBroker,
       .new_epoch = 5,
       .new_in_sync = {},
       .new_eligible = {1, 2}},
      {.name = "all crashed together",
       .running = {{.broker = 1, .suspect = true},
                   {.broker = 2, .suspect = true},
                   {.broker = 3, .suspect = true}},
       .request = {.opening = true},
       .new_leader = 1,
       .new_epoch = 6,
       .new_in_sync = {1, 2, 3}},
      {.name = "a move ends",
       .moving_to = {3, 2},
       .running = {{1}, {2}, {3}},
       .leader_holds = true,
       .new_leader = 3,
       .new_epoch = 6,
       .new_in_sync = {3, 2}},
      {.name = "the metadata is older than the logs",
       .running = {{.broker = 1, .last_epoch = 5}, {.broker = 2, .last_epoch = 8}},
       .request = {.metadata_stale = true},
       .new_leader = 2,
       .new_epoch = 8 + kEpochLeap,
       .new_in_sync = {2},
       .unclean = true},
  };
  for (const ElectionCase& row : cases) {
    SCOPED_TRACE(row.name);
    PartitionView view{.running = row.running, .leader_holds = row.leader_holds};
    view.state = {.leader_epoch = 5, .leader = 1, .replicas = {1, 2, 3}};
    view.state.in_sync = row.in_sync;
    view.state.eligible = row.eligible;
    view.state.moving_to = row.moving_to;
    const PartitionPlan plan = PlanPartition(view, row.request);
    EXPECT_EQ(plan.state.leader, row.new_leader);
    EXPECT_EQ(plan.state.leader_epoch, row.new_epoch);
    EXPECT_EQ(plan.state.in_sync, row.new_in_sync);
    EXPECT_EQ(plan.state.eligible, row.new_eligible);
    EXPECT_EQ(plan.unclean, row.unclean);
  }
}

TEST(ReplicaSet, HasAQuorumByItsTable) {
  const struct {
    BrokerIds replicas, in_sync, eligible;
    int32_t min_in_sync;
    bool has_quorum;
  } cases[] = {
      {{1}, {1}, {}, 0, true},
      {{1, 2}, {1}, {}, 0, true},
      {{1, 2, 3}, {1}, {}, 0, false},
      {{1, 2, 3}, {1, 3}, {}, 0, true},
      {{1, 2, 3}, {1, 3}, {}, 3, false},
      {{1, 2, 3}, {1, 2, 3}, {}, 9, true},
      // An eligible replica must keep all records below the high watermark.
      {{1, 2, 3}, {1}, {2}, 1, false},
  };
  for (const auto& row : cases) {
    PartitionRow state{.replicas = row.replicas};
    state.in_sync = row.in_sync;
    state.eligible = row.eligible;
    TopicConfig config;
    config.min_in_sync = row.min_in_sync;
    EXPECT_EQ(ReplicaSet(state).HasQuorum(config), row.has_quorum) << &row - cases;
  }
}

TEST(ReplicaSet, KeepsWhatItKnowsOfAMemberAcrossAMove) {
  PartitionRow state{.leader = 1, .replicas = {1, 2}};
  state.in_sync = {1, 2};
  ReplicaSet set(state);
  set.Detach(2, absl::DataLossError("damaged"));
  state.moving_to = {2, 3};
  state.in_sync = {1};
  EXPECT_FALSE(set.Apply(state)) << "no replica is open, so none can lead";
  EXPECT_EQ(set.members().size(), 3);
  EXPECT_EQ(set.Find(2)->offline_reason, absl::DataLossError("damaged"));
  EXPECT_FALSE(set.Find(2)->in_sync);
  EXPECT_EQ(set.Find(2)->last_end, std::nullopt);
  EXPECT_EQ(set.Find(3)->last_end, 0);
}

}  // namespace
}  // namespace inlog::internal
