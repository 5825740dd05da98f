// A join of a stream and a table gives the table as it was at each record's time, or reports that
// it could not.
#include "streams/text_operators.h"

namespace inlog::test {
namespace {

using std::string;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

class StreamsLookupOrder : public SimulatedStreams {
 protected:
  StreamsLookupOrder() { Must(engine().admin().CreateTopic({.name = rows_.name()})); }

  Topology LookUp(int64_t grace_ms = 0) const {
    Topology topology;
    topology.ReadStream(kIn)
        .LeftJoin(topology.ReadTable(rows_), WithRow, {.grace = absl::Milliseconds(grace_ms)})
        .To(kOut);
    return topology;
  }
  void Run(int64_t grace_ms = 0) { RunToEnd(engine(), LookUp(grace_ms), {.late_topic = "dead"}); }
  Strings Late() { return Written(engine(), "dead"); }

  const TextTopic rows_{"rows"};
};
INSTANTIATE_TEST_SUITE_P(, StreamsLookupOrder, ::testing::Range(1, 3));

TEST_P(StreamsLookupOrder, ARecordThatFindsItsFutureIsLate) {
  Feed(engine(), "rows", {"a=old@1", "b=old@1", "c=old@1", "a=new@100", "b@100"});
  Feed(engine(), "in", {"a=1@150", "a=2@50", "b=3@50", "c=4@50", "d=5@50"});
  Run();
  EXPECT_THAT(Late(), ElementsAre("a=2", "b=3"));
  Feed(engine(), "in", {"b=6@60", "b=7@100"});
  Run();
  EXPECT_THAT(Late(), ElementsAre("a=2", "b=3", "b=6"));
}

TEST_P(StreamsLookupOrder, WithinTheGraceItFindsItsOwnTime) {
  Feed(engine(), "rows", {"a=first@1", "b=old@1", "a=old@40", "a=new@100", "b@100", "c=new@100"});
  Feed(engine(), "in", {"a=1@150", "a=2@50", "b=3@50", "c=4@50", "a=5@30"});
  Run(/*grace_ms=*/100);
  EXPECT_THAT(Written(engine()),
              ElementsAre("a=1+new", "a=2+old", "b=3+old", "c=4+none", "a=5+old"));
  EXPECT_THAT(Late(), ElementsAre("a=5"));
}

TEST_P(StreamsLookupOrder, AChangeThatALookupHasMissedIsLate) {
  {
    const auto application = Start(engine(), LookUp(), {.late_topic = "dead"});
    Feed(engine(), "in", {"a=1@50"});
    ASSERT_OK(application->WaitUntilCaughtUp(kAWhile));
    Feed(engine(), "rows", {"a=missed@50", "b=unused@40", "a=timeless@0", "a=later@51"});
    ASSERT_OK(application->WaitUntilCaughtUp(kAWhile));
    EXPECT_THAT(Late(), ElementsAre("a=missed"));
  }
  Feed(engine(), "rows", {"a=after a restart@45"});
  Run();
  EXPECT_THAT(Late(), ElementsAre("a=missed", "a=after a restart"));
}

TEST_P(StreamsLookupOrder, SoIsOneThatTheHistoryWouldHide) {
  Feed(engine(), "rows", {"b=row@100", "a=row@40"});
  Run(/*grace_ms=*/100);
  EXPECT_THAT(Late(), ElementsAre("a=row"));
}

TEST_P(StreamsLookupOrder, AStreamMayChangeTheTableThatItLooksUp) {
  Topology topology;
  const auto in = topology.ReadStream(kIn);
  in.LeftJoin(in.GroupByKey().Reduce(std::plus()), WithRow).To(kOut);
  Feed(engine(), "in", {"a=1@5", "a=2@5"});
  RunToEnd(engine(), topology, {.late_topic = "dead"});
  EXPECT_THAT(Late(), IsEmpty());
}

TEST_P(StreamsLookupOrder, APartitionWithAnOpenTransactionIsNotIdle) {
  const auto application = Start(engine(), LookUp());
  const auto producer = Must(engine().NewProducer({.transactional_id = "writer"}));
  for (const bool commits : {true, false}) {
    Must(producer->BeginTransaction());
    Must(producer->Append({"rows", 0, "a", commits ? "kept" : "undone", {}, commits ? 1 : 3}));
    Feed(engine(), "in", {commits ? "a=1@2" : "a=2@4"});
    sim_.RunFor(absl::Seconds(5));
    Must(commits ? producer->CommitTransaction() : producer->AbortTransaction());
    sim_.RunFor(absl::Seconds(1));
  }
  EXPECT_THAT(Written(engine()), ElementsAre("a=1+kept", "a=2+kept"));
}

TEST_P(StreamsLookupOrder, TransactionsThatNeverPauseHoldNobodyUp) {
  const auto application = Start(engine(), LookUp());
  const std::array producers = {Must(engine().NewProducer({.transactional_id = "even"})),
                                Must(engine().NewProducer({.transactional_id = "odd"}))};
  Feed(engine(), "in", {"a=1@500"});
  for (size_t i = 0; i < 6; ++i) {
    Must(producers.at(i % 2)->BeginTransaction());
    Must(producers.at(i % 2)->Append({"rows", 0, "a", "row", {}, 1}));
    if (i > 0) Must(producers.at(1 - (i % 2))->CommitTransaction());
    sim_.RunFor(absl::Seconds(1));
  }
  EXPECT_THAT(Written(engine()), ElementsAre("a=1+row"));
}

TEST_P(StreamsLookupOrder, ATableThatAnotherApplicationCopiesIsInTimeByDefault) {
  Must(engine().admin().CreateTopic({.name = "raw"}));
  Topology copy;
  copy.ReadStream(TextTopic("raw")).To(rows_);
  const auto first = Start(engine(), copy, {.id = "copy"});
  const auto second = Start(engine(), LookUp());
  Strings expected;
  for (int i = 1; i <= 60; ++i) {
    Feed(engine(), "raw", {absl::StrCat("k=", i, "@", 10 * i)});
    Feed(engine(), "in", {absl::StrCat("k=", i, "@", (10 * i) + 1)});
    expected.push_back(absl::StrCat("k=", i, "+", i));
    sim_.RunFor(absl::Milliseconds(10));
  }
  sim_.RunFor(absl::Seconds(5));
  EXPECT_EQ(Written(engine()), expected);
  EXPECT_OK(second->Health());
}

}  // namespace
}  // namespace inlog::test
