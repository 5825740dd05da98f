// Order in event time across partitions and repartition topics, idle partitions, and late records.
#include "inlog/testing/read_topic.h"
#include "streams/text_operators.h"

namespace inlog::test {
namespace {

using std::string;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::UnorderedElementsAre;

constexpr streams::TimeWindows kTenMillis{absl::Milliseconds(10)};

class StreamsEventTime : public SimulatedStreams {
 protected:
  StreamsEventTime() { Must(admin().CreateTopic({.name = kRows.name()})); }

  Admin& admin() { return engine().admin(); }
  void Put(int32_t partition, const string& value, int64_t time_ms) {
    Must(Must(engine().NewProducer())->Append({"in", partition, "k", value, {}, time_ms}));
  }
  std::unique_ptr<Application> CaughtUp(ApplicationOptions options = {}) {
    std::unique_ptr<Application> application = Start(engine(), topology_, std::move(options));
    Must(application->WaitUntilCaughtUp(kAWhile));
    return application;
  }
  int64_t SumOfCounts() {
    int64_t sum = 0;
    for (const string& record : Written(engine()))
      sum += std::stoll(record.substr(record.find('=') + 1));
    return sum;
  }

  static inline const TextTopic kRows{"rows"};
  Topology topology_;
};
INSTANTIATE_TEST_SUITE_P(, StreamsEventTime, ::testing::Range(1, 3));

TEST_P(StreamsEventTime, ARekeyedStreamFindsTheTableAsItWas) {
  Strings prices;
  Strings sales;
  Strings expected;
  for (int i = 0; i < 1000; ++i) {
    prices.push_back(absl::StrCat(i % 3, "=", i, "@", 2 * i));
    sales.push_back(absl::StrCat("shop=", i % 3, "@", 2 * i + 1));
    expected.push_back(absl::StrCat(i % 3, "=", i % 3, "+", i));
  }
  Feed(engine(), "rows", prices);
  Feed(engine(), "in", sales);
  topology_.ReadStream(kIn)
      .SelectKey(ByValue)
      .LeftJoin(topology_.ReadTable(kRows), WithRow)
      .To(kOut);
  CaughtUp();
  EXPECT_EQ(Written(engine()), expected);
}

TEST_P(StreamsEventTime, ABacklogIsNotLateWithManyThreads) {
  constexpr int kRecords = 20'000;
  Must(admin().AddPartitions("in", 4));
  Strings records;
  for (int i = 0; i < kRecords; ++i) records.push_back(absl::StrCat(i % 97, "=", i % 7, "@", i));
  // One record in one partition closes the windows of all tasks.
  records.emplace_back("0=end@99000");
  Feed(engine(), "in", records);
  WriteFinalCounts(topology_.ReadStream(kIn).SelectKey(ByValue),
                   streams::TimeWindows{absl::Seconds(1)});
  const auto application = CaughtUp({.threads = 4});
  EXPECT_EQ(SumOfCounts(), kRecords);
  EXPECT_OK(application->Health());
}

TEST_P(StreamsEventTime, WindowsAllowForWhatAJoinHoldsBack) {
  Strings orders;
  Strings payments;
  for (int i = 0; i < 100; ++i) {
    orders.push_back(absl::StrCat(i, "=order@", i * 10'000));
    if (i % 2 == 0) payments.push_back(absl::StrCat(i, "=paid@", i * 10'000 + 5000));
  }
  payments.emplace_back("last=paid@99000000");
  Feed(engine(), "in", orders);
  Feed(engine(), "rows", payments);
  const Texts unpaid =
      topology_.ReadStream(kIn)
          .LeftJoin(topology_.ReadStream(kRows), WithRow, {.after = absl::Minutes(5)})
          .Filter([](const string& /*key*/, const string& value) { return value == "order+none"; });
  WriteFinalCounts(unpaid.SelectKey(ByValue), streams::TimeWindows{absl::Minutes(1)});
  EXPECT_EQ(CaughtUp()->LateRecords(), 0);
  EXPECT_EQ(SumOfCounts(), 50);
}

TEST_P(StreamsEventTime, ARecordFarInTheFutureFailsAndTheRestCount) {
  Feed(engine(), "in", {"a=1", "a=99999999999999", "a=2", "a=10"});
  const auto time_of = [](const string& value) { return std::stoll(value); };
  WriteFinalCounts(topology_.ReadStream(kIn, time_of), kTenMillis);
  EXPECT_THAT(Start(engine(), topology_)->WaitUntilCaughtUp(kAWhile),
              FailsWith(Reason::kInvalidArgument, "max_time_ahead"));
  EXPECT_EQ(CaughtUp({.dead_letter_topic = "dead"})->LateRecords(), 0);
  EXPECT_THAT(Written(engine()), ElementsAre("a/0=2"));
  EXPECT_THAT(Written(engine(), "dead"), ElementsAre("a=99999999999999"));
}

TEST_P(StreamsEventTime, WithoutWindowsSuchARecordOnlyKeepsItsPlace) {
  Must(admin().AlterTopic("out", {{"message.timestamp.after.max.ms", std::to_string(INT64_MAX)}}));
  Feed(engine(), "in", {"a=1", "a=99999999999999", "a=2"});
  topology_.ReadStream(kIn, [](const string& value) { return std::stoll(value); })
      .Repartition()
      .To(kOut);
  EXPECT_EQ(CaughtUp()->Metrics().inputs.back().watermark_ms, 2);
  EXPECT_THAT(Written(engine()), ElementsAre("a=1", "a=99999999999999", "a=2"));
}

TEST_P(StreamsEventTime, NoTwoFinalSessionsOfAKeyAreWithinAGap) {
  Feed(engine(), "in", {"a=@100", "a=@104", "z=@110", "a=@105", "a=@101", "a=@110", "z=@200"});
  WriteFinalCounts(topology_.ReadStream(kIn), streams::SessionWindows{absl::Milliseconds(5)});
  EXPECT_EQ(CaughtUp()->LateRecords(), 2);
  EXPECT_THAT(Written(engine()), UnorderedElementsAre("a/100=2", "z/110=1", "a/110=1"));
}

TEST_P(StreamsEventTime, ALateRecordIsReportedForAWhile) {
  Feed(engine(), "in", {"a=x@25", "a=x@5"});
  WriteFinalCounts(topology_.ReadStream(kIn), kTenMillis);
  Strings failures;
  const auto application = CaughtUp({.on_failure = [&](const streams::Failure& failure) {
    failures.push_back(failure.ToString());
  }});
  EXPECT_THAT(failures,
              ElementsAre("a record was late at offset 1 of in-0: the event time 5 is too late for "
                          "the store \"windowed-count-1\", whose stream time is 25"));
  EXPECT_THAT(application->Health(), FailsWith(Reason::kLateRecord, "offset 1 of in-0"));
  sim_.RunFor(absl::Minutes(11));
  EXPECT_OK(application->Health());
  EXPECT_EQ(application->LateRecords(), 1);
}

TEST_P(StreamsEventTime, ALateTopicKeepsLateRecords) {
  // The second is too late for only one of its two windows.
  Feed(engine(), "in", {"a=x@25", "a=y@17", "a=z@5"});
  WriteFinalCounts(topology_.ReadStream(kIn).Repartition("r"),
                   streams::TimeWindows{absl::Milliseconds(20), absl::Milliseconds(10)});
  EXPECT_OK(CaughtUp({.late_topic = "dead"})->Health());
  EXPECT_THAT(Written(engine(), "dead"), ElementsAre("a=y", "a=z"));
  const Records late = Must(testing::ReadTopic(engine(), "dead"));
  EXPECT_FALSE(late.front().headers.empty());
  EXPECT_FALSE(late.front().headers.Find("inlog.order"));
  EXPECT_THAT(Application::Start(engine(), topology_, {.id = "app", .late_topic = "in"}),
              FailsWith(Reason::kInvalidArgument, "reads its late topic"));
}

TEST_P(StreamsEventTime, OrderTimesStayInsideRepartitionTopics) {
  const auto producer = Must(engine().NewProducer());
  Must(producer->Append({"in", 0, "k", "on time", {{"inlog.order", "mine"}}, 9}));
  Must(producer->Append({"in", 0, "k", "out of order", {}, 5}));
  topology_.ReadStream(kIn).Repartition().Repartition().To(kOut);
  CaughtUp();
  const Records out = Must(testing::ReadTopic(engine(), "out"));
  ASSERT_THAT(out, testing::ValuesAre("on time", "out of order"));
  EXPECT_THAT(out[0].headers.ToVector(), ElementsAre(Header{"inlog.order", "mine"}));
  EXPECT_THAT(out[1].headers, IsEmpty());
}

TEST_P(StreamsEventTime, OnlyTheSourcesOfAWindowCloseIt) {
  // The table has the wall clock's time, and the stream has times of 1970.
  Feed(engine(), "rows", {"a=row"});
  const auto joined = topology_.ReadStream(kIn).LeftJoin(topology_.ReadTable(kRows), WithRow);
  WriteFinalCounts(joined.SelectKey(ByValue), kTenMillis);
  const auto application = CaughtUp();
  for (const char* record : {"a=x@1", "a=x@2", "a=x@10"}) {
    Feed(engine(), "in", {record});
    ASSERT_OK(application->WaitUntilCaughtUp(kAWhile));
  }
  EXPECT_THAT(Written(engine()), ElementsAre("x+row/0=2"));
}

TEST_P(StreamsEventTime, APartitionIsIdleOnlyAfterMaxIdle) {
  Must(admin().AddPartitions("in", 2));
  WriteFinalCounts(topology_.ReadStream(kIn).SelectKey(ByValue), kTenMillis);
  const auto application = CaughtUp({.threads = 2, .max_idle = absl::Seconds(5)});
  Put(0, "x", 25);
  sim_.RunFor(absl::Seconds(4));
  // While its records keep coming, a partition that is behind holds the windows open.
  for (int time_ms = 1; time_ms <= 6; ++time_ms) {
    Put(1, "x", time_ms);
    sim_.RunFor(absl::Seconds(4));
  }
  EXPECT_THAT(Written(engine()), IsEmpty());
  sim_.RunFor(absl::Seconds(7));
  EXPECT_THAT(Written(engine()), ElementsAre("x/0=6"));

  Put(1, "x", 7);
  ASSERT_OK(application->WaitUntilCaughtUp(kAWhile));
  EXPECT_EQ(application->LateRecords(), 1);
  // Nothing is left to do, so the application commits no more.
  const uint64_t commits = application->Metrics().commits;
  sim_.RunFor(absl::Minutes(1));
  EXPECT_LE(application->Metrics().commits, commits + 2);
}

TEST_P(StreamsEventTime, WithoutRepartitioningTheOtherPartitionsCloseWindowsToo) {
  Must(admin().AddPartitions("in", 2));
  WriteFinalCounts(topology_.ReadStream(kIn), kTenMillis);
  Put(0, "x", 1);
  Put(1, "x", 25);
  // Unless no partition ever counts as idle.
  CaughtUp({.max_idle = absl::InfiniteDuration()});
  EXPECT_THAT(Written(engine()), IsEmpty());

  const auto first = CaughtUp();
  EXPECT_THAT(Written(engine()), ElementsAre("k/0=1"));
  const auto second = CaughtUp();
  Put(0, "x", 35);
  sim_.RunFor(absl::Seconds(5));
  EXPECT_THAT(Written(engine()), ElementsAre("k/0=1", "k/20=1"));
}

TEST_P(StreamsEventTime, ATopicThatAPatternHasNotFoundYetIsNotLate) {
  WriteFinalCounts(topology_.ReadMatching(TextTopic("in.*")), kTenMillis);
  const auto application = CaughtUp({.threads = GetParam()});
  Must(admin().CreateTopic({.name = "in-new", .partitions = 3}));
  for (int32_t partition = 0; partition < 3; ++partition)
    Must(Must(engine().NewProducer())->Append({"in-new", partition, "k", "x", {}, 5}));
  Put(0, "x", 25);
  sim_.RunFor(absl::Seconds(3));
  EXPECT_THAT(Written(engine()), ElementsAre("k/0=3"));
  EXPECT_OK(application->Health());
}

TEST_P(StreamsEventTime, ADescriptionHasTheStreamTimeThatClosesWindows) {
  Feed(engine(), "rows", {"a=row@9000"});
  Feed(engine(), "in", {"b=x@7"});
  WriteFinalCounts(topology_.ReadStream(kIn).LeftJoin(topology_.ReadTable(kRows), WithRow),
                   kTenMillis);
  CaughtUp();
  EXPECT_EQ(Must(streams::DescribeApplication(engine(), "app")).inputs.at(0).stream_time_ms, 7);
}

TEST_P(StreamsEventTime, ABusyTableWithOldTimestampsHoldsNobodyUp) {
  topology_.ReadStream(kIn).LeftJoin(topology_.ReadTable(kRows), WithRow).To(kOut);
  const auto application = CaughtUp();
  Feed(engine(), "in", {"a=x@500"});
  for (int i = 0; i < 50; ++i) {
    Feed(engine(), "rows", {"a=row@1"});
    sim_.RunFor(absl::Milliseconds(10));
  }
  EXPECT_THAT(Written(engine()), ElementsAre("a=x+row"));
}

TEST_P(StreamsEventTime, AfterAProcessorWindowsFollowItsTimestamps) {
  const auto retime = [](const string& /*key*/, const string& value,
                         streams::ValueContext<string>& context) {
    context.Forward(value, std::stoll(value));
  };
  Feed(engine(), "in", {"a=1", "a=99999999999999", "a=2", "a=10"});
  WriteFinalCounts(topology_.ReadStream(kIn).ProcessValues<string>(retime).Repartition(),
                   kTenMillis);
  CaughtUp({.dead_letter_topic = "dead"});
  EXPECT_THAT(Written(engine()), ElementsAre("a/0=2"));
  EXPECT_THAT(Written(engine(), "dead"), ElementsAre("a=99999999999999"));
}

TEST_P(StreamsEventTime, RecordsThatWaitForASlowPartitionStayInTheLog) {
  constexpr int kRecords = 100;
  Must(admin().AddPartitions("in", 2));
  Put(0, "slow", 1);
  Put(0, "after it", 2 * kRecords);
  for (int i = 0; i < kRecords; ++i) Put(1, string(size_t{256} << 10, 'v'), 2 + i);
  std::vector<int64_t> times;
  topology_.ReadStream(kIn)
      .Peek([&](const string& /*key*/, const string& value) {
        return engine().runtime().Sleep(absl::Seconds(value == "slow" ? 30 : 0));
      })
      .Repartition("r", 2)
      .ProcessValues<string>(
          [&](const string& /*key*/, const string& /*value*/,
              streams::ValueContext<string>& context) { times.push_back(context.timestamp_ms()); });
  const auto application = Start(engine(), topology_, {.threads = 4, .cache_bytes = 1});
  sim_.RunFor(absl::Seconds(20));
  EXPECT_THAT(times, IsEmpty());
  ASSERT_OK(application->WaitUntilCaughtUp(kAWhile));
  EXPECT_EQ(times.size(), kRecords + 2U);
  EXPECT_TRUE(std::ranges::is_sorted(times));
  // 25 MiB had to be passed to reach the slow record, and the budget is 8 MiB.
  uint64_t read = 0;
  for (const PartitionMetrics& each : engine().Metrics().partitions)
    read += each.partition.topic == "app-r-repartition" ? each.records_out : 0;
  EXPECT_GT(read, kRecords * 3U / 2);
}

TEST_P(StreamsEventTime, ATablesHistoryEndsWhereItsReadersAre) {
  const auto table = topology_.ReadTable(kRows, {"t"});
  table.Updates().SelectKey(ByValue).LeftJoin(table, WithRow).To(kOut);
  std::unique_ptr<Application> application = CaughtUp();
  for (int round = 0; round < 20; ++round) {
    Strings rows;
    for (int i = 10 * round; i < 10 * round + 10; ++i)
      rows.push_back(absl::StrCat("a=", i % 2 == 0 ? "a" : "b", "@", i));
    Feed(engine(), "rows", rows);
    ASSERT_OK(application->WaitUntilCaughtUp(kAWhile));
  }
  const Strings written = Written(engine());
  EXPECT_EQ(std::ranges::count(written, "a=a+a"), 100);
  application.reset();
  size_t rows = 0;
  Must(Must(engine().runtime().OpenStore("app-t-0"))->Scan("", [&](auto /*key*/, auto /*value*/) {
    return ++rows > 0;
  }));
  EXPECT_LE(rows, 22U);
}

TEST_P(StreamsEventTime, RecordsThatFormat1LeftInARepartitionTopicKeepTheirOrder) {
  topology_.ReadStream(kIn).Repartition("r").To(kOut);
  CaughtUp();
  Feed(engine(), "app-r-repartition", {"k=first@9", "k=second@5"});
  Must(Must(engine().NewConsumer({.group = "app"}))
           ->Commit({{{"app-r-repartition", 0}, 0, "4 -1"}}));
  Feed(engine(), "in", {"k=third@7"});
  CaughtUp();
  EXPECT_THAT(Written(engine()), ElementsAre("k=first", "k=second", "k=third"));
}

TEST_P(StreamsEventTime, TheGroupHasNoLagAfterMarkers) {
  topology_.ReadStream(kIn).Repartition().To(kOut);
  const auto application = CaughtUp();
  const auto producer = Must(engine().NewProducer({.transactional_id = "writer"}));
  Must(producer->BeginTransaction());
  Must(producer->Send({.topic = "in", .key = "k", .value = "v"}));
  Must(producer->CommitTransaction());
  sim_.RunFor(absl::Seconds(5));
  EXPECT_THAT(Written(engine()), ElementsAre("k=v"));
  EXPECT_THAT(Must(admin().DescribeGroup("app")).partitions,
              ::testing::Each(::testing::Field(&GroupPartition::lag, 0)));
}

}  // namespace
}  // namespace inlog::test
