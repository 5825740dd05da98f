#include "coordinator/assignors.h"

#include <gtest/gtest.h>

#include <random>

namespace inlog::internal {
namespace {

TEST(Assignors, RangeAndRoundRobinDealAsKafkaDoes) {
  const AssignorInput input{.members = {{"a", {"t", "u"}}, {"b", {"t", "u"}}, {"c", {"u"}}},
                            .topics = {{"t", 3}, {"u", 4}}};
  EXPECT_EQ(
      RangeAssignor().assign(input),
      (Assignment{{{"t", 0}, {"t", 1}, {"u", 0}, {"u", 1}}, {{"t", 2}, {"u", 2}}, {{"u", 3}}}));
  EXPECT_EQ(
      RoundRobinAssignor().assign(input),
      (Assignment{{{"t", 0}, {"t", 2}, {"u", 2}}, {{"t", 1}, {"u", 0}, {"u", 3}}, {{"u", 1}}}));
}

TEST(Assignors, InvalidAssignmentsAreCaught) {
  const AssignorInput input{.members = {{"a", {"t"}}, {"b", {}}}, .topics = {{"t", 1}}};
  const TopicPartition t0{"t", 0};
  EXPECT_EQ(AssignmentProblem(input, {{t0}, {}}), std::nullopt);
  for (const Assignment& bad : std::vector<Assignment>{
           {{t0}}, {{}, {}}, {{}, {t0}}, {{t0, t0}, {}}, {{t0, {"t", -1}}, {}}}) {
    EXPECT_NE(AssignmentProblem(input, bad), std::nullopt);
  }
}

TEST(Assignors, StickyIsBalancedAndMovesTheLeastThatItCan) {
  std::mt19937 random(1);
  for (const bool uniform : {true, false}) {
    AssignorInput input{.topics = {{"t", 7}, {"u", 12}, {"v", 1}}};
    for (int step = 0; step < 200; ++step) {
      if (input.members.size() > 1 && random() % 2 == 0) {
        input.members.erase(input.members.begin() + 1 +
                            static_cast<int>(random() % (input.members.size() - 1)));
      } else {
        auto& member = input.members.emplace_back();
        for (const char* topic : {"t", "u", "v"}) {
          if (uniform || input.members.size() == 1 || random() % 2 == 0)
            member.topics.emplace_back(topic);
        }
      }
      for (const Assignor& assignor : {StickyAssignor(), RangeAssignor(), RoundRobinAssignor()}) {
        ASSERT_EQ(AssignmentProblem(input, assignor.assign(input)), std::nullopt) << assignor.name;
      }

      Assignment assignment = StickyAssignor().assign(input);
      size_t kept = 0;
      std::multiset<size_t, std::greater<>> loads_before;
      for (size_t i = 0; i < assignment.size(); ++i) {
        auto& previous = input.members[i].previous;
        loads_before.insert(previous.size());
        for (const TopicPartition& partition : assignment[i]) {
          kept += std::count(previous.begin(), previous.end(), partition);
          for (size_t j = 0; j < assignment.size(); ++j) {
            const auto& topics = input.members[j].topics;
            if (std::count(topics.begin(), topics.end(), partition.topic) == 0) continue;
            ASSERT_LE(assignment[i].size(), assignment[j].size() + 1);
          }
        }
        previous = assignment[i];
      }
      size_t keepable = 0;
      size_t rank = 0;
      for (const size_t load : loads_before) {
        keepable +=
            std::min(load, (20 / assignment.size()) + (rank++ < 20 % assignment.size() ? 1 : 0));
      }
      if (uniform) EXPECT_EQ(kept, keepable);
    }
  }
}

}  // namespace
}  // namespace inlog::internal
