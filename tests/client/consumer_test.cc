#include "absl/strings/str_cat.h"
#include "support/engine_fixture.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

INLOG_TEST_IN_BOTH_WORLDS(Consuming);

constexpr absl::Duration kNow = absl::ZeroDuration();

TEST_P(Consuming, PollEndsOnARecordAWakeATimeoutOrAClose) {
  Create("t", 40);
  const auto consumer = Subscribed({.group = "g"});
  EXPECT_THAT(Must(consumer->Poll(absl::Milliseconds(5))), IsEmpty());
  for (const int32_t partition : {39, 0, 39}) {
    const auto task = Spawn([&] { Append({"t", partition}, {"a"}); });
    EXPECT_THAT(Values(Must(consumer->Poll(absl::InfiniteDuration()))), ElementsAre("a"));
  }
  const auto waker = Spawn([&] { consumer->Wake(); });
  EXPECT_THAT(Must(consumer->Poll(absl::InfiniteDuration())), IsEmpty());
  const auto poller = Spawn([&] {
    EXPECT_THAT(consumer->Poll(absl::InfiniteDuration()), FailsWith(Reason::kClosed, "closed"));
  });
  Close();
}

TEST(ConsumerPosition, IsFoundWithoutAPollOnceAnOfflinePartitionReturns) {
  testing::Simulation sim({.brokers = 3});
  Must(sim.engine().admin().CreateTopic({.name = "t", .replica_assignment = {{3}}}));
  Must(Must(sim.engine().NewProducer())->Append({.topic = "t", .value = "a"}));
  Must(sim.engine().StopBroker(3));
  const auto consumer = Must(sim.engine().NewConsumer());
  Must(consumer->Assign({kT0}));
  EXPECT_EQ(ReasonOf(consumer->GetPosition(kT0).status()), Reason::kPartitionOffline);
  Must(sim.engine().StartBroker(3));
  sim.RunFor(absl::Seconds(5));
  EXPECT_EQ(Must(consumer->GetPosition(kT0)).offset, 0);
  EXPECT_EQ(Must(consumer->Poll(kNow)).size(), 1);
}

TEST_P(Consuming, PartitionsTakeTurnsWithinThePollLimits) {
  Create("t", 2);
  const auto producer = NewProducer();
  Must(producer->AppendBatch(
      std::vector<Record>(100, {.topic = "t", .partition = 0, .value = "0123456789"})));
  Append(kT1, Numbers(0, 5));
  const auto consumer = Assigned({kT0, kT1}, {.max_poll_records = 4});
  std::vector<std::pair<int32_t, Offset>> firsts;
  for (int i = 0; i < 3; ++i) {
    const Records records = Must(consumer->Poll(kNow));
    EXPECT_EQ(records.size(), 4);
    firsts.emplace_back(records[0].partition, records[0].offset);
  }
  EXPECT_THAT(firsts, ElementsAre(std::pair(0, 0), std::pair(1, 0), std::pair(0, 4)));
  EXPECT_EQ(Must(Assigned({kT0}, {.max_poll_bytes = 1})->Poll(kNow)).size(), 1);
  EXPECT_EQ(Must(Assigned({kT0}, {.max_poll_bytes = 40})->Poll(kNow)).size(), 3);
}

TEST_P(Consuming, SeeksAndReportsWhereItIs) {
  Create("t", 2);
  const Strings values = Numbers(0, 5);
  std::vector<Record> batch;
  for (const std::string& value : values) {
    batch.push_back(
        {.topic = "t", .partition = 0, .value = value, .timestamp_ms = 10 * std::stoi(value)});
  }
  Must(NewProducer()->AppendBatch(batch));
  const auto consumer = Assigned({kT0});
  Must(consumer->Seek(kT0, 3));
  EXPECT_EQ(Must(consumer->GetPosition(kT0)).offset, 3);
  EXPECT_EQ(Must(consumer->Lag(kT0)), 2);
  EXPECT_EQ(Drain(*consumer), Numbers(3, 5));
  EXPECT_THAT(Must(consumer->Poll(absl::Milliseconds(1))), IsEmpty());
  Must(consumer->SeekToTime(kT0, absl::FromUnixMillis(11)));
  EXPECT_EQ(Drain(*consumer), Numbers(2, 5));
  Must(consumer->SeekToBeginning(kT0));
  EXPECT_THAT(consumer->Seek(kT0, 6), FailsWith(Reason::kOffsetOutOfRange, "ends at 5"));
  EXPECT_THAT(consumer->Seek(kT0, -1), FailsWith(Reason::kOffsetOutOfRange, "-1"));
  EXPECT_THAT(consumer->Seek(kT1, 0), FailsWith(Reason::kNotAssigned, "t-1"));
  EXPECT_EQ(Must(consumer->Lag(kT0)), 5);
  Must(consumer->SeekToEnd(kT0));
  EXPECT_EQ(Must(consumer->Lag(kT0)), 0);
  Must(consumer->SeekToTime(kT0, absl::InfiniteFuture()));
  EXPECT_EQ(Must(consumer->Lag(kT0)), 0);
  EXPECT_EQ(Must(consumer->Offsets(kT0)), (OffsetRange{0, 5}));
  EXPECT_EQ(Values(Must(consumer->Read(kT0, {1, 3}))), Numbers(1, 3));
  EXPECT_THAT(Must(consumer->Read(kT0, {7, 9})), IsEmpty());
  EXPECT_THAT(consumer->Read({"t", 2}, {0, 1}), FailsWith(Reason::kUnknownPartition, "2"));
}

TEST_P(Consuming, AGroupResumesWhereItCommittedAndOthersGetEverything) {
  Create("t");
  Append(kT0, Numbers(0, 6));
  {
    const auto consumer = Subscribed({.group = "a", .max_poll_records = 2});
    Must(consumer->Poll(kNow));
    Must(consumer->Commit());
    Must(consumer->Poll(kNow));
    Must(consumer->Close());
    EXPECT_OK(consumer->Close());
    EXPECT_THAT(consumer->Poll(kNow), FailsWith(Reason::kClosed, "consumer"));
  }
  Reopen();
  EXPECT_EQ(Drain(*Subscribed({.group = "a"})), Numbers(2, 6));
  EXPECT_EQ(Drain(*Subscribed({.group = "b"})), Numbers(0, 6));
  EXPECT_THAT(Drain(*Subscribed({.group = "c", .start_from = StartFrom::kLatest})), IsEmpty());
  const auto nowhere = Subscribed({.group = "d", .start_from = StartFrom::kNowhere});
  EXPECT_THAT(nowhere->Poll(kNow), FailsWith(Reason::kNoCommittedOffset, "t-0"));
  EXPECT_EQ(PartitionOf(nowhere->Poll(kNow).status()), kT0);
  Must(nowhere->Seek(kT0, 5));
  EXPECT_THAT(Drain(*nowhere), ElementsAre("5"));
}

TEST_P(Consuming, AnAutomaticCommitCoversOnlyEarlierPollsUntilClose) {
  Create("t");
  Append(kT0, Numbers(0, 6));
  const ConsumerOptions options{
      .group = "g", .auto_commit = true, .auto_commit_interval = kNow, .max_poll_records = 2};
  auto consumer = Subscribed(options);
  Must(consumer->Poll(kNow));
  Must(consumer->Poll(kNow));
  consumer.reset();
  Reopen();
  consumer = Subscribed(options);
  EXPECT_EQ(Values(Must(consumer->Poll(kNow))), Numbers(2, 4));
  Must(consumer->Close());
  EXPECT_EQ(Drain(*Subscribed({.group = "g"})), Numbers(4, 6));
}

TEST_P(Consuming, CommitsTakeEffectInOrderWithTheirMetadata) {
  Create("t");
  Append(kT0, Numbers(0, 3));
  const auto consumer = Assigned({kT0}, {.group = "g"});
  Strings done;
  for (const Offset offset : {3, 1, 2}) {
    Must(consumer->CommitAsync({{kT0, offset, absl::StrCat("note ", offset)}},
                               [&, offset](const absl::Status& status) {
                                 done.push_back(absl::StrCat(offset, status.ToString()));
                               }));
  }
  EXPECT_THAT(consumer->Commit({{kT0, 4}}), FailsWith(Reason::kOffsetOutOfRange, "4"));
  EXPECT_THAT(consumer->Commit({{kT0, 1, std::string(4097, 'm')}}),
              FailsWith(Reason::kInvalidArgument, "4096"));
  Reopen();
  EXPECT_THAT(done, ElementsAre("3OK", "1OK", "2OK"));
  EXPECT_EQ(Must(NewConsumer({.group = "g"})->Committed(kT0)), (CommittedOffset{kT0, 2, "note 2"}));
}

TEST_P(Consuming, MisuseSaysWhatToDo) {
  Create("t");
  EXPECT_THAT(NewConsumer()->Poll(kNow), FailsWith(Reason::kMisuse, "Subscribe or Assign"));
  EXPECT_THAT(NewConsumer()->Subscribe({"t"}), FailsWith(Reason::kMisuse, "group"));
  EXPECT_THAT(Assigned({kT0})->Commit(), FailsWith(Reason::kMisuse, "group"));
  EXPECT_THAT(Assigned({kT0}, {.group = "g"})->Subscribe({"t"}),
              FailsWith(Reason::kMisuse, "Unsubscribe"));
  EXPECT_THAT(Subscribed({.group = "g"})->Assign({kT0}), FailsWith(Reason::kMisuse, "Unsubscribe"));
  EXPECT_THAT(NewConsumer()->Assign({kT1}), FailsWith(Reason::kUnknownPartition, "1"));
  EXPECT_THAT(engine().NewConsumer({.max_poll_records = 0}),
              FailsWith(Reason::kInvalidArgument, "max_poll_records"));
}

TEST_P(Consuming, AnEventLoopIsToldWheneverAPollHasWork) {
  Create("t", 2);
  Signal signal("on_ready");
  std::atomic<int> calls{0};
  const auto consumer = Subscribed({.group = "g", .on_ready = [&] {
                                      ++calls;
                                      signal.Notify();
                                    }});
  // Polls only when told to, until `done`.
  Strings seen = Drain(*consumer);
  const auto run_until = [&](const std::function<bool()>& done) {
    while (!done()) {
      Must(runtime().Await(signal, runtime().Now() + absl::Minutes(1),
                           [&] { return calls.exchange(0) > 0; }));
      for (const std::string& value : Drain(*consumer)) seen.push_back(value);
    }
  };
  Append(kT1, {"a"});
  run_until([&] { return seen.size() == 1; });
  Must(consumer->Seek(kT1, 0));
  run_until([&] { return seen.size() == 2; });
  const auto other = Subscribed({.group = "g"});
  run_until([&] { return consumer->assignment().size() == 1; });
  EXPECT_THAT(seen, ElementsAre("a", "a"));
}

}  // namespace
}  // namespace inlog::test
