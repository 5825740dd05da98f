#include "listener/fixture.h"

namespace inlog::test {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::IsEmpty;
using ::testing::UnorderedElementsAre;

INLOG_TEST_IN_BOTH_WORLDS(Listening);
INLOG_LISTENER_SUITE(Listeners);

TEST_P(Listening, HandlesEachRecordOnceAndInOrderWhileListenersComeAndGo) {
  constexpr int kEach = 1500;
  Create("t", 4, {{"durability", "process-crash"}});
  // Unguarded: a partition's calls must not overlap, whichever listener makes them.
  std::array<Strings, 4> handled;
  std::atomic<int> total{0};
  Signal progress("records to be handled");
  const ListenerOptions options{.group = "g",
                                .topics = {"t"},
                                .concurrency = 2,
                                .on_record =
                                    [&](const RecordView& record) {
                                      handled.at(record.partition).emplace_back(*record.value);
                                      ++total;
                                      progress.Notify();
                                      return absl::OkStatus();
                                    },
                                .commit_interval = absl::Microseconds(200),
                                .max_batch_records = 7};
  auto listener = Must(Listener::Start(engine(), options));
  for (int first = 0; first < kEach; first += 300) {
    auto next = Must(Listener::Start(engine(), options));
    for (int32_t i = 0; i < 4; ++i) Append({"t", i}, Numbers(first, first + 300));
    listener->Pause();
    listener->Resume();
    EXPECT_OK(listener->Stop(kLong));
    listener = std::move(next);
  }
  Must(runtime().Await(progress, runtime().Now() + kLong, [&] { return total >= 4 * kEach; }));
  EXPECT_OK(listener->Health());
  EXPECT_OK(listener->Stop(kLong));
  EXPECT_THAT(handled, Each(Numbers(0, kEach)));
  Reopen();
  const GroupDescription group = Must(admin().DescribeGroup("g"));
  EXPECT_THAT(group.members, IsEmpty());
  EXPECT_EQ(group.partitions.size(), 4);
  EXPECT_THAT(group.partitions, Each(Field(&GroupPartition::committed, kEach)));
}

TEST_P(Listening, OutlivesItsEngineAndBlamesNoRecordForTheClose) {
  Create("t");
  Append(kT0, {"a"});
  Signal called("the handler");
  std::atomic<int> calls{0};
  // The fixture has no engine while this one closes.
  Runtime& first_runtime = runtime();
  const auto listener = Must(Listener::Start(
      engine(), {.group = "g",
                 .topics = {"t"},
                 .concurrency = 2,
                 .on_record =
                     [&](const RecordView&) {
                       ++calls;
                       called.Notify();
                       return first_runtime.Sleep(absl::Hours(1));
                     },
                 .on_failure = [](const auto& failure) { ADD_FAILURE() << failure.ToString(); }}));
  Must(runtime().Await(called, runtime().Now() + kLong, [&] { return calls > 0; }));
  Reopen();
  listener->Resume();
  EXPECT_THAT(listener->Health(), FailsWith(Reason::kClosed, "engine"));
  EXPECT_THAT(listener->Stop(absl::ZeroDuration()), FailsWith(Reason::kClosed, "engine"));
  EXPECT_THAT(Drain(*Subscribed({.group = "g"})), ElementsAre("a"));
}

TEST_P(Listening, RefusesBadOptionsAndLeavesNoMemberBehind) {
  Create("t");
  const auto start = [&](const std::function<void(ListenerOptions&)>& spoil) {
    ListenerOptions options{
        .group = "g", .topics = {"t"}, .on_record = [](auto&) { return absl::OkStatus(); }};
    spoil(options);
    return Listener::Start(engine(), std::move(options)).status();
  };
  using Options = ListenerOptions;
  const auto invalid = [](const char* words) { return FailsWith(Reason::kInvalidArgument, words); };
  EXPECT_THAT(start([](Options& o) { o.group = ""; }), invalid("group"));
  EXPECT_THAT(start([](Options& o) { o.topic_pattern = ".*"; }), invalid("topic_pattern"));
  EXPECT_THAT(start([](Options& o) { o.on_record = nullptr; }), invalid("on_record"));
  EXPECT_THAT(start([](Options& o) { o.concurrency = 0; }), invalid("concurrency"));
  EXPECT_THAT(start([](Options& o) { o.retry.max_attempts = 0; }), invalid("max_attempts"));
  EXPECT_THAT(start([](Options& o) { o.retry.max_backoff = {}; }), invalid("max_backoff"));
  EXPECT_THAT(start([](Options& o) { o.topics = {"u"}; }), FailsWith(Reason::kUnknownTopic, "u"));
  EXPECT_THAT(start([](Options& o) { o.dead_letter_topic = "daed"; }),
              FailsWith(Reason::kUnknownTopic, "daed"));
  EXPECT_THAT(Must(admin().ListGroups()), IsEmpty());

  const auto rival = Subscribed({.group = "g", .instance_id = "a-1"});
  EXPECT_THAT(start([](Options& o) { o.instance_id = "a", o.concurrency = 2; }),
              FailsWith(Reason::kInstanceInUse, "a-1"));
  EXPECT_FALSE(Must(admin().DescribeGroup("g")).members.at(0).present);
}

TEST_P(Listeners, ASlowHandlerKeepsItsPartitionAndWhatCameBeforeItIsCommitted) {
  Append(kT0, {"a", "slow", "b"});
  const auto listener = Start();
  sim_.RunFor(absl::Minutes(59));
  EXPECT_THAT(calls_, ElementsAre("a", "slow"));
  EXPECT_EQ(Committed(kT0), 1);
  sim_.RunFor(absl::Minutes(2));
  EXPECT_THAT(calls_, ElementsAre("a", "slow", "b"));
  EXPECT_EQ(Committed(kT0), 3);
  EXPECT_THAT(sim_.engine().RecentEvents(), IsEmpty());
}

TEST_P(Listeners, SlowPartitionsTakeTurns) {
  Append(kT0, {"slow", "slow", "slow"});
  Append(kT1, {"slow", "slow", "slow"});
  const auto listener = Start();
  sim_.RunFor(absl::Hours(4) + kLong);
  EXPECT_EQ(Committed(kT0), 2);
  EXPECT_EQ(Committed(kT1), 2);
}

TEST_P(Listeners, ARebalanceWaitsForThePresentCallAndNoLonger) {
  Append(kT1, {"slow", "a", "b"});
  const auto listener = Start();
  sim_.RunFor(kLong);
  const auto other = Must(sim_.engine().NewConsumer({.group = "g"}));
  Must(other->Subscribe({"t"}));
  EXPECT_THAT(Must(other->Poll(absl::Minutes(58))), IsEmpty());
  EXPECT_THAT(Values(Must(other->Poll(2 * kLong))), ElementsAre("a", "b"));
  EXPECT_THAT(calls_, ElementsAre("slow"));
  EXPECT_THAT(listener->assignment(), ElementsAre(kT0));
}

TEST_P(Listeners, ManyRecordsShareACommitAndAnIdleListenerMakesNone) {
  const auto listener = Start({.commit_interval = absl::Seconds(1)});
  std::set<Offset> commits;
  for (int i = 0; i < 100; ++i) {
    Append(kT0, {"a"});
    sim_.RunFor(absl::Milliseconds(30));
    commits.insert(Committed(kT0));
  }
  EXPECT_THAT(commits.size(), ::testing::AllOf(::testing::Ge(3), ::testing::Le(5)));
  sim_.RunFor(absl::Seconds(2));
  EXPECT_EQ(Committed(kT0), 100);
  sim_.KillProcessAtStep({});
  sim_.RunFor(absl::Hours(24));
  EXPECT_TRUE(sim_.alive());
}

TEST_P(Listeners, PausesHoldUntilResumedEvenForPartitionsThatComeLater) {
  std::unique_ptr<Listener> listener;
  listener = Start({.on_record = [&](const RecordView& record) {
    if (record.value == "pause") listener->Pause();
    return Handle(record);
  }});
  listener->Pause({"t", 2});
  Append(kT0, {"pause", "a"});
  sim_.RunFor(kLong);
  Must(admin().AddPartitions("t", 4));
  Append({"t", 2}, {"b"});
  Append({"t", 3}, {"c"});
  listener->Resume(kT0);
  sim_.RunFor(absl::Hours(1));
  EXPECT_THAT(calls_, ElementsAre("pause"));
  EXPECT_EQ(Committed(kT0), 1);
  EXPECT_EQ(listener->assignment().size(), 4);

  listener->Resume();
  sim_.RunFor(kLong);
  listener->Pause(kT0);
  Append(kT0, {"d"});
  Append(kT1, {"e"});
  sim_.RunFor(kLong);
  EXPECT_THAT(calls_, UnorderedElementsAre("pause", "a", "b", "c", "e"));
  listener->Resume(kT0);
  sim_.RunFor(kLong);
  EXPECT_EQ(calls_.back(), "d");
}

TEST_P(Listeners, AStopPastItsDeadlineCommitsWhatIsDoneAndGoesOn) {
  Append(kT0, {"a", "slow", "b"});
  const auto listener = Start({.commit_interval = absl::Hours(9)});
  sim_.RunFor(kLong);
  const Instant before = sim_.Now();
  EXPECT_THAT(listener->Stop(absl::Seconds(5)), FailsWith(Reason::kTimedOut, "5s"));
  EXPECT_LT(sim_.Now() - before, absl::Seconds(6));
  EXPECT_EQ(Committed(kT0), 1);
  EXPECT_EQ(Must(admin().DescribeGroup("g")).members.size(), 1);
  EXPECT_OK(listener->Stop(absl::InfiniteDuration()));
  EXPECT_THAT(calls_, ElementsAre("a", "slow"));
  EXPECT_EQ(Committed(kT0), 2);
  EXPECT_THAT(listener->Health(), FailsWith(Reason::kClosed, "stopped"));
}

TEST_P(Listeners, AHandlerCanStopItsOwnListener) {
  std::unique_ptr<Listener> listener;
  listener = Start({.on_record = [&](const RecordView& record) {
    EXPECT_THAT(listener->Stop(absl::ZeroDuration()), FailsWith(Reason::kTimedOut, "handler"));
    return Handle(record);
  }});
  Append(kT0, {"a", "b"});
  sim_.RunFor(kLong);
  EXPECT_THAT(calls_, ElementsAre("a"));
  EXPECT_EQ(Committed(kT0), 1);
  EXPECT_THAT(Must(admin().DescribeGroup("g")).members, IsEmpty());
}

TEST_P(Listeners, AHandlerOrOnFailureThatWouldWaitForItselfIsRefused) {
  std::unique_ptr<Listener> listener;
  std::vector<Reason> reasons;
  const auto stop = [&] { reasons.push_back(ReasonOf(listener->Stop(absl::InfiniteDuration()))); };
  listener = Start({.on_record =
                        [&](const RecordView& record) {
                          stop();
                          return Handle(record);
                        },
                    .on_failure = [&](const ListenerFailure&) { stop(); }});
  Append(kT0, {"fail"});
  sim_.RunFor(kLong);
  EXPECT_THAT(reasons, ElementsAre(Reason::kMisuse, Reason::kMisuse));
  EXPECT_OK(listener->Stop(absl::ZeroDuration()));
}

TEST_P(Listeners, StartingAtTheEndMissesNothingWrittenAfterStart) {
  Append(kT0, {"old"});
  const auto listener = Start({.concurrency = 2, .start_from = StartFrom::kLatest});
  EXPECT_EQ(Must(admin().DescribeGroup("g")).members.size(), 2);
  Append(kT0, {"a"});
  Append(kT1, {"b"});
  sim_.RunFor(kLong);
  EXPECT_THAT(calls_, ::testing::UnorderedElementsAre("a", "b"));
}

TEST_P(Listeners, AKilledClientCommitsNothingMoreAndAnotherTakesOver) {
  Append(kT0, {"a", "b"});
  testing::Client& client = sim_.NewClient();
  // The first commit comes before any call, and says that the partition is being handled.
  client.KillAt({testing::kBeforeCommit, 1});
  const auto victim = Start({}, &client);
  sim_.RunFor(absl::Seconds(1));
  EXPECT_THAT(victim->Health(), FailsWith(Reason::kKilled, "killed"));
  const auto heir = Start();
  sim_.RunFor(kLong);
  EXPECT_THAT(calls_, ElementsAre("a", "b", "a", "b"));
  EXPECT_THAT(victim->Stop(kLong), FailsWith(Reason::kKilled, "killed"));
  EXPECT_THAT(failures_, IsEmpty());
}

TEST_P(Listeners, StartingAtTheEndHappensOnlyOnce) {
  Append(kT0, {"old"});
  auto listener = Start({.start_from = StartFrom::kLatest});
  sim_.RunFor(kLong);
  sim_.PowerCut();
  sim_.Reopen();
  Append(kT0, {"new"});
  listener = Start({.start_from = StartFrom::kLatest});
  sim_.RunFor(kLong);
  EXPECT_THAT(calls_, ElementsAre("new"));
}

TEST_P(Listeners, ADeletedTopicTakesItsStuckRecordsWithIt) {
  Append(kT0, {"a", "fail", "b"});
  const auto listener = Start({.topic_pattern = "t", .concurrency = 2, .retry = {1}});
  Must(sim_.RunUntil([&] { return !failures_.empty(); }));
  Must(admin().DeleteTopic("t"));
  Must(admin().CreateTopic({.name = "t"}));
  Append(kT0, {"c", "d", "e"});
  sim_.RunFor(kLong);
  EXPECT_THAT(calls_, ElementsAre("a", "fail", "c", "d", "e"));
  EXPECT_OK(listener->Health());
  EXPECT_EQ(Committed(kT0), 3);
}

}  // namespace
}  // namespace inlog::test
