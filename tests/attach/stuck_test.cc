// Seeing from another process that a group is stuck, and acting on it.
#include "attach/fixture.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

class StuckListener : public Attaching, public ::testing::WithParamInterface<bool> {};
INSTANTIATE_TEST_SUITE_P(, StuckListener, ::testing::Bool(),
                         [](const auto& row) { return row.param ? "InAGuest" : "InTheHolder"; });

TEST_P(StuckListener, IsShownAndCanBeRetriedAndSkipped) {
  Engine& service = GetParam() ? Attach().engine() : sim_.engine();
  Engine& tool = Attach({.hands_over = true}).engine();
  Fill(tool, kT0, {"poison", "good"});
  Strings handled;
  const auto handle = [&](const RecordView& record) {
    handled.emplace_back(*record.value);
    return record.value == "poison" ? Permanent(absl::InternalError("no")) : absl::OkStatus();
  };
  const auto listener =
      Must(Listener::Start(service, {.group = "g", .topics = {"t"}, .on_record = handle}));
  sim_.RunFor(absl::Seconds(30));
  const StuckRecord poison{kT0, 0, "no"};
  const auto stuck = [&] { return Must(tool.admin().DescribeGroup("g")).members.at(0).stuck; };
  EXPECT_THAT(stuck(), ElementsAre(poison));
  const std::string metrics = tool.Metrics().ToPrometheus();
  for (const char* line : {R"(group_lag{group="g",topic="t",partition="0"} 2)",
                           R"(group_lag_seconds{group="g",topic="t",partition="0"} 30.0)",
                           R"(group_stuck{group="g",topic="t",partition="0"} 1)",
                           R"(group_stuck{group="g",topic="t",partition="1"} 0)"})
    EXPECT_THAT(metrics, HasSubstr(line));
  EXPECT_THAT(tool.admin().ResumePartition("g", kT1, AtStuckRecord::kSkip),
              FailsWith(Reason::kMisuse, "stuck in t-1"));

  EXPECT_EQ(Must(tool.admin().ResumePartition("g", kT0, AtStuckRecord::kRetry)), poison);
  sim_.RunFor(absl::Seconds(1));
  EXPECT_THAT(handled, ElementsAre("poison", "poison"));
  if (GetParam()) sim_.Stop();
  EXPECT_THAT(stuck(), ElementsAre(poison));

  ASSERT_OK(tool.admin().ResumePartition("g", kT0, AtStuckRecord::kSkip));
  sim_.RunFor(absl::Seconds(1));
  EXPECT_THAT(handled, ElementsAre("poison", "poison", "good"));
  EXPECT_THAT(stuck(), IsEmpty());
  EXPECT_EQ(Must(tool.admin().DescribeGroup("g")).partitions.at(0).committed, 2);
  EXPECT_OK(listener->Stop(kLong));
}

TEST_F(Attaching, AGroupShowsTheAgeOfItsLagAndKeepsTheTimeOfItsCommit) {
  Fill(sim_.engine(), kT0, {"a"});
  sim_.RunFor(absl::Seconds(100));
  Fill(sim_.engine(), kT0, {"b"});
  const auto described = [&] {
    return Must(sim_.engine().admin().DescribeGroup("g")).partitions[0];
  };
  const auto commit = [&](Offset offset) {
    Must(Must(sim_.engine().NewConsumer({.group = "g"}))->Commit({{kT0, offset}}));
  };
  commit(1);
  const absl::Time committed = described().commit_time.value();
  EXPECT_LT(sim_.WallTime() - committed, absl::Seconds(1));
  sim_.RunFor(absl::Seconds(20));
  commit(1);
  sim_.Reopen();
  EXPECT_EQ(described().commit_time, committed);
  EXPECT_EQ(absl::ToInt64Seconds(described().time_lag.value()), 20);
  EXPECT_EQ(sim_.engine().Metrics().records_out, 0);
  commit(2);
  EXPECT_EQ(described().time_lag, absl::ZeroDuration());
}

TEST_F(Attaching, AnOpenTransactionShowsInTheMetrics) {
  const auto producer = Transacting(sim_.engine());
  ASSERT_OK(producer->BeginTransaction());
  sim_.RunFor(absl::Seconds(42));
  EXPECT_THAT(Attach().engine().Metrics().ToPrometheus(),
              ::testing::AllOf(HasSubstr("\ninlog_open_transactions 1\n"),
                               HasSubstr("\ninlog_oldest_transaction_age_seconds 42\n")));
}

}  // namespace
}  // namespace inlog::test
