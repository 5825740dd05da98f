// Upgrades while records wait in repartition topics, and while windows are open or closed.
#include "streams/text_operators.h"

namespace inlog::test {
namespace {

using std::string;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

class StreamsUpgradeInFlight : public SimulatedStreams {
 protected:
  using Build = std::function<void(const Texts& in, Topology& topology)>;

  StreamsUpgradeInFlight() { Must(engine().admin().CreateTopic({.name = rows_.name()})); }

  absl::StatusOr<std::unique_ptr<Application>> Try(const Build& build) {
    Topology topology;
    build(topology.ReadStream(kIn), topology);
    return Application::Start(engine(), topology, {.id = "app"});
  }
  // Returns the number of late records.
  int64_t Run(const Build& build) {
    const auto application = Must(Try(build));
    Must(application->WaitUntilCaughtUp(kAWhile));
    return application->LateRecords();
  }
  // The records stay in the repartition topic before Gate.
  void RunUpToTheGate(const Build& build) {
    is_shut_ = true;
    EXPECT_THAT(Must(Try(build))->WaitUntilCaughtUp(kAWhile),
                FailsWith(Reason::kInvalidArgument, "shut"));
    is_shut_ = false;
  }
  absl::Status Gate() const {
    return is_shut_ ? MakeError(Reason::kInvalidArgument, "shut") : absl::OkStatus();
  }
  template <typename V>
  Build CountsThrough(const string& name, const V& value) {
    return [=, this](const Texts& in, Topology& /*topology*/) {
      in.MapValues([=](const string& /*text*/) { return value; })
          .Repartition(name)
          .Peek([this](const string& /*key*/, const V& /*value*/) { return Gate(); })
          .GroupByKey()
          .Count({"counts"});
    };
  }
  Build LookUp(bool has_windows) {
    return [=, this](const Texts& in, Topology& topology) {
      const Texts joined =
          in.SelectKey(ByValue)
              .LeftJoin(topology.ReadTable(rows_), WithRow)
              .Peek([this](const string& /*key*/, const string& /*value*/) { return Gate(); });
      if (has_windows) WriteFinalCounts(joined, streams::TimeWindows{absl::Milliseconds(10)});
    };
  }

  const TextTopic rows_{"rows"};
  bool is_shut_ = false;
};
INSTANTIATE_TEST_SUITE_P(, StreamsUpgradeInFlight, ::testing::Range(1, 3));

TEST_P(StreamsUpgradeInFlight, ARepartitionTopicIsDroppedOnlyOnceItIsDrained) {
  Feed(engine(), "in", {"a=", "a="});
  const Build before = CountsThrough("old", string());
  const Build after = CountsThrough("new", string());
  RunUpToTheGate(before);
  EXPECT_THAT(Try(after), FailsWith(Reason::kInvalidArgument,
                                    "\"app-old-repartition\" is no longer read. To drain"));
  {
    const auto running = Must(Try(before));
    Must(running->WaitUntilCaughtUp(kAWhile));
    EXPECT_THAT(Try(after), FailsWith(Reason::kInvalidArgument, "stop every instance"));
  }
  Feed(engine(), "in", {"a="});
  const auto application = Must(Try(after));
  ASSERT_OK(application->WaitUntilCaughtUp(kAWhile));
  EXPECT_EQ(CountOf(*application, "a"), 3);
}

TEST_P(StreamsUpgradeInFlight, WaitingRecordsKeepTheirTypesUnlessTheirTopicIsDeleted) {
  Feed(engine(), "in", {"a="});
  RunUpToTheGate(CountsThrough("r", string("12345678")));
  const Build numbers = CountsThrough("r", int64_t{1});
  EXPECT_THAT(Try(numbers), FailsWith(Reason::kInvalidArgument,
                                      "had values of the type std::string, and now has int64_t"));
  EXPECT_THAT(Try([&](const Texts& in, Topology& topology) {
                CountsThrough("r", string())(in.SelectKey(ByValue), topology);
              }),
              FailsWith(Reason::kInvalidArgument, "now comes from rekeyed"));
  Must(engine().admin().DeleteTopic("app-r-repartition"));
  EXPECT_OK(Try(numbers));
}

TEST_P(StreamsUpgradeInFlight, SoDoTheRowsOfARegroupedTable) {
  const auto regrouped = [this](const auto& member) {
    return [=, this](const Texts& in, Topology& /*topology*/) {
      in.ToTable()
          .GroupBy([=](const string& key, const string&) { return std::pair(key, member); })
          .Count()
          .Updates()
          .Peek([this](const string& /*key*/, int64_t /*count*/) { return Gate(); });
    };
  };
  Feed(engine(), "in", {"a="});
  RunUpToTheGate(regrouped(string()));
  EXPECT_THAT(Try(regrouped(int64_t{1})), FailsWith(Reason::kInvalidArgument, "with int64_t"));
}

TEST_P(StreamsUpgradeInFlight, ALongerGraceReopensNoWindow) {
  const auto with_grace = [](int64_t grace_ms) {
    return [=](const Texts& in, Topology& /*topology*/) {
      WriteFinalCounts(
          in, streams::TimeWindows{absl::Milliseconds(10), {}, absl::Milliseconds(grace_ms)});
    };
  };
  Feed(engine(), "in", {"a=@1", "a=@2", "z=@25"});
  Run(with_grace(0));
  // The boundary also outlasts a second start.
  for (const char* late : {"a=@3", "a=@4"}) {
    Feed(engine(), "in", {late, "z=@35"});
    EXPECT_EQ(Run(with_grace(100)), 1);
  }
  Feed(engine(), "in", {"z=@26", "end=@500"});
  EXPECT_EQ(Run(with_grace(100)), 0);
  EXPECT_THAT(Written(engine()), ElementsAre("a/0=2", "z/20=2", "z/30=2"));
}

TEST_P(StreamsUpgradeInFlight, NorDoesItHideWhatAJoinHasGivenUp) {
  for (const bool keeps_left : {true, false}) {
    const auto with_grace = [&](int64_t grace_ms) {
      return [=, this](const Texts& in, Topology& topology) {
        const streams::JoinWindow window{.after = absl::Milliseconds(5),
                                         .grace = absl::Milliseconds(grace_ms)};
        const Texts right = topology.ReadStream(rows_);
        keeps_left ? void(in.LeftJoin(right, WithRow, window))
                   : void(in.Join(right, WithRow, window));
      };
    };
    if (keeps_left) Feed(engine(), "in", {"a=left@10", "z=left@50"});
    Run(with_grace(0));
    Feed(engine(), "rows", {"a=right@12"});
    EXPECT_EQ(Run(with_grace(100)), 1);
    Must(streams::ResetApplication(engine(), "app"));
  }
}

TEST_P(StreamsUpgradeInFlight, NewWindowsDoNotInheritATablesTime) {
  Feed(engine(), "rows", {"k=row@1", "other=row@9000"});
  Feed(engine(), "in", {"a=k@2"});
  Run(LookUp(/*has_windows=*/false));
  // This one's order time is the table's.
  Feed(engine(), "in", {"a=k@3"});
  RunUpToTheGate(LookUp(/*has_windows=*/false));
  EXPECT_THAT(Try(LookUp(/*has_windows=*/true)),
              FailsWith(Reason::kInvalidArgument, "was sorted by the times of other topics"));
  Run(LookUp(/*has_windows=*/false));

  Feed(engine(), "in", {"a=k@4", "a=k@5"});
  EXPECT_EQ(Run(LookUp(/*has_windows=*/true)), 0);
  EXPECT_THAT(Written(engine()), IsEmpty());
  Feed(engine(), "in", {"a=k@6", "a=k@10"});
  EXPECT_EQ(Run(LookUp(/*has_windows=*/true)), 0);
  EXPECT_THAT(Written(engine()), ElementsAre("k/0=3"));
}

TEST_P(StreamsUpgradeInFlight, AStaticInstanceCanReturnWithFewerThreads) {
  Must(engine().admin().AddPartitions("in", 4));
  RunToEnd(engine(), Counting(), {.threads = 4, .instance_id = "one"});
  Feed(engine(), "in", {"a=", "b=", "c=", "d=", "e=", "f="});
  const auto application = Start(engine(), Counting(), {.instance_id = "one"});
  EXPECT_OK(application->WaitUntilCaughtUp(absl::Seconds(5)));
  EXPECT_EQ(Written(engine()).size(), 6U);
}

}  // namespace
}  // namespace inlog::test
