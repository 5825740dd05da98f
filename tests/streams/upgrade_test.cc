// Start refuses a topology that would misread the state of an earlier one, and accepts the others.
#include "absl/strings/str_replace.h"
#include "streams/fixture.h"
#include "streams/type_names.h"

namespace inlog::test {
namespace {

class StreamsUpgrade : public EngineFixture {
 protected:
  using In = streams::Stream<std::string, std::string>;
  using Build = std::function<void(const In& in, Topology& topology)>;

  void SetUp() override {
    EngineFixture::SetUp();
    for (const char* topic : {"in", "out", "other"}) Create(topic);
    Feed(engine(), "other", {"a=x@1"});
    Feed(engine(), "in", {"a=1@10", "a=2@20", "b=1@30"});
  }

  static Topology Built(const Build& build) {
    Topology topology;
    build(topology.ReadStream(kIn), topology);
    return topology;
  }
  void Run(const Build& build, ApplicationOptions options = {}) {
    RunToEnd(engine(), Built(build), std::move(options));
  }
  void ExpectRefusal(const Build& build, const std::string& words,
                     ApplicationOptions options = {.id = "app"}) {
    const Strings topics = Must(admin().ListTopics());
    const Strings recorded = Written(engine(), "app-streams-topology");
    EXPECT_THAT(Application::Start(engine(), Built(build), std::move(options)),
                FailsWith(Reason::kInvalidArgument, words));
    EXPECT_EQ(Must(admin().ListTopics()), topics);
    EXPECT_EQ(Written(engine(), "app-streams-topology"), recorded);
  }
  int64_t CountAfter(const Build& build, const std::string& key, ApplicationOptions options = {}) {
    const auto application = Start(engine(), Built(build), std::move(options));
    Must(application->WaitUntilCaughtUp(kAWhile));
    return CountOf(*application, key);
  }

  static std::string ValueOf(const std::string& /*key*/, const std::string& value) { return value; }
  static bool IsOne(const std::string& /*key*/, const std::string& value) { return value == "1"; }
  static std::string Both(const std::string& a, const std::string& b) { return a + b; }
  static void Counts(const In& in, Topology& /*topology*/) { in.GroupByKey().Count({"counts"}); }
  static void CountsByValue(const In& in, Topology& /*topology*/) {
    in.GroupBy(ValueOf).Count({"counts"});
  }
  template <typename Windows>
  static Build Windowed(Windows windows) {
    return [=](const In& in, Topology&) { in.GroupByKey().WindowedBy(windows).Count({"counts"}); };
  }
  template <typename T>
  static Build Sums() {
    return [](const In& in, Topology&) {
      in.GroupByKey().Aggregate(
          T{0}, [](const std::string&, const std::string&, T sum) { return sum + 1; }, {"sums"});
    };
  }

  static constexpr absl::Duration kSecond = absl::Seconds(1);
  const TextTopic other_{"other"};
};
INSTANTIATE_TEST_SUITE_P(, StreamsUpgrade, ::testing::Values(World::kReal, World::kSimulated));

TEST_P(StreamsUpgrade, OtherWindowsAreRefused) {
  Run(Windowed(streams::TimeWindows{kSecond}));
  Reopen();
  ExpectRefusal(Windowed(streams::TimeWindows{2 * kSecond}),
                "the store \"counts\" held windowed-count (size 1000 ms, advance 1000 ms), and now "
                "holds windowed-count (size 2000 ms, advance 2000 ms). To keep the state");
  ExpectRefusal(Windowed(streams::TimeWindows{kSecond, kSecond / 2}), "advance 500 ms");
  ExpectRefusal(Windowed(streams::SessionWindows{kSecond}), "now holds session-count");
  ExpectRefusal(Counts, "inlog streams --reset --application-id app --execute");
  Run(Windowed(streams::TimeWindows{.size = kSecond, .grace = kSecond, .retention = kSecond}));
}

TEST_P(StreamsUpgrade, AnotherAggregateOrTypeIsRefused) {
  Run(Sums<int64_t>());
  ExpectRefusal([](const In& in, Topology&) { in.GroupByKey().Count({"sums"}); },
                "held aggregate, and now holds count");
  ExpectRefusal(Sums<uint64_t>(), "had values of the type int64_t, and now has uint64_t");
  ExpectRefusal(
      [](const In& in, Topology&) {
        in.GroupBy([](const std::string&, const std::string&) { return 1; }).Count({"sums"});
      },
      "; it had keys of the type std::string, and now has int; it came from");
}

TEST_P(StreamsUpgrade, AnotherUpstreamIsRefused) {
  Run(Counts);
  ExpectRefusal(CountsByValue, R"(came from topic "in", and now comes from rekeyed [topic "in"])");
  ExpectRefusal([&](const In&, Topology& t) { Counts(t.ReadStream(other_), t); },
                R"(now comes from topic "other")");
  ExpectRefusal([&](const In& in, Topology& t) { Counts(t.ReadStream(other_).Merge(in), t); },
                R"(now comes from topic "in" and topic "other")");
  ExpectRefusal([&](const In& in, Topology& t) { Counts(in.Join(t.ReadTable(other_), Both), t); },
                R"(now comes from join [topic "in" with topic "other"])");
  ExpectRefusal(
      [](const In& in, Topology& t) { Counts(in.GroupByKey().Reduce(Both).Updates(), t); },
      R"(now comes from reduce [topic "in"])");
}

TEST_P(StreamsUpgrade, FinalResultsAreNotUpdates) {
  const auto build = [](bool finals) {
    return [=](const In& in, Topology&) {
      const auto table =
          in.GroupByKey().WindowedBy(streams::TimeWindows{kSecond / 100}).Count({"w"});
      (finals ? table.FinalResults() : table.Updates()).GroupByKey().Count({"counts"});
    };
  };
  Run(build(false));
  ExpectRefusal(build(true), "now comes from output 2 of windowed-count");
}

TEST_P(StreamsUpgrade, AJoinKeepsItsSidesTypesAndWindow) {
  const streams::JoinWindow window{kSecond, kSecond};
  Run([&](const In& in, Topology& t) { in.Join(t.ReadStream(other_), Both, window, {"j"}); });
  ExpectRefusal(
      [&](const In& in, Topology& t) { t.ReadStream(other_).Join(in, Both, window, {"j"}); },
      R"(now comes from topic "other" with topic "in")");
  ExpectRefusal(
      [&](const In& in, Topology& t) { in.Join(t.ReadStream(other_), Both, {kSecond}, {"j"}); },
      "after 0 ms");
  ExpectRefusal(
      [&](const In& in, Topology& t) {
        in.Join(t.ReadStream(TypedTopic<std::string, uint64_t>("other")),
                [](const std::string& left, uint64_t) { return left; }, window, {"j"});
      },
      "now has std::string and uint64_t");
}

TEST_P(StreamsUpgrade, AProcessorsStoreKeepsItsTypesAndInputs) {
  const auto keep = [](const In& in, Topology& topology) {
    topology.AddStore<std::string, std::string>({"kept"});
    in.ProcessValues<std::string>(
        [](const std::string& key, const std::string& value,
           streams::ValueContext<std::string>& c) {
          c.Store<std::string, std::string>("kept").Put(key, value);
        },
        {"kept"});
  };
  Run(keep);
  ExpectRefusal([&](const In&, Topology& t) { keep(t.ReadStream(other_), t); }, "topic \"other\"");
  ExpectRefusal([](const In& in, Topology&) { in.ToTable({"kept"}); }, "held store");
}

TEST_P(StreamsUpgrade, HarmlessChangesKeepTheState) {
  Run(CountsByValue);
  Feed(engine(), "in", {"c=1@40"});
  const auto changed = [&](const In& in, Topology& topology) {
    const auto counts = in.Filter(IsOne)
                            .Named("ones")
                            .Peek([](const std::string&, const std::string&) {})
                            .Map([](const std::string& key, const std::string& value) {
                              return std::pair(value, key);
                            })
                            .Named("swap")
                            .MapValues([](const std::string& value) { return value + "!"; })
                            .GroupByKey()
                            .Count({"counts", streams::Storage::kMemory});
    topology.ReadStream(other_)
        .Join(counts, [](const std::string& a, int64_t) { return a; })
        .To(kOut);
  };
  EXPECT_EQ(CountAfter(changed, "1"), 3);
  EXPECT_EQ(Written(engine(), "app-streams-topology").size(), 2U);
  EXPECT_EQ(CountAfter(changed, "1"), 3);
  EXPECT_EQ(Written(engine(), "app-streams-topology").size(), 2U);
}

TEST_P(StreamsUpgrade, ARepartitioningAndAMaterializedTableAreNoChange) {
  const auto build = [](bool more) {
    return [=](const In& in, Topology& topology) {
      const auto table = (more ? in.Repartition("r") : in).GroupByKey().Reduce(Both, {"all"});
      Counts((more ? table.Materialize({"m"}) : table).Updates(), topology);
    };
  };
  Run(build(false));
  EXPECT_OK(Application::Start(engine(), Built(build(true)), {.id = "app"}));
}

TEST_P(StreamsUpgrade, ANumberedStoreThatMovesIsRefused) {
  const auto all = [](const In& in, Topology&) { in.GroupByKey().Count(); };
  const auto both = [&](const In& in, Topology& topology) {
    in.Filter(IsOne).GroupByKey().Count();
    all(in, topology);
  };
  Run(all);
  ExpectRefusal(both, "the similar store \"count-2\" was added");
  ExpectRefusal(
      [&](const In& in, Topology& topology) {
        all(topology.ReadStream(other_), topology);
        all(in, topology);
      },
      "its name is a number");
  Run([&](const In& in, Topology& topology) {
    in.Filter(IsOne).GroupByKey().Count({"ones"});
    all(in, topology);
  });

  Must(streams::ResetApplication(engine(), "app"));
  Run(both);
  ExpectRefusal(all, "the similar store \"count-2\" was removed");
  Run([](const In& in, Topology&) { in.GroupByKey().Count({"count-2"}); });
}

TEST_P(StreamsUpgrade, ANumberedRepartitionTopicThatMovesIsRefused) {
  Run(CountsByValue);
  ExpectRefusal(
      [](const In& in, Topology& topology) {
        in.Filter(IsOne).GroupBy(ValueOf).Count({"ones"});
        CountsByValue(in, topology);
      },
      R"("app-rekeyed-1-repartition", and now through "app-rekeyed-2-repartition")");
  const auto named = [](const In& in, Topology& topology) {
    in.Filter(IsOne).SelectKey(ValueOf).Repartition("ones").GroupByKey().Count({"ones"});
    CountsByValue(in, topology);
  };
  EXPECT_EQ(CountAfter(named, "1"), 2);
}

TEST_P(StreamsUpgrade, AChangeCanBeDeclaredHarmless) {
  Run(Counts);
  const auto merged = [&](const In& in, Topology& t) { Counts(t.ReadStream(other_).Merge(in), t); };
  ExpectRefusal(merged, "unknown store \"cuonts\"", {.id = "app", .compatible_stores = {"cuonts"}});
  EXPECT_EQ(CountAfter(merged, "a", {.compatible_stores = {"counts"}}), 3);
  EXPECT_EQ(CountAfter(merged, "a"), 3);
  ExpectRefusal(Counts, "now comes from topic \"in\".");
}

TEST_P(StreamsUpgrade, AStoreThatWasRemovedIsRemembered) {
  const auto copy = [](const In& in, Topology&) { in.To(kOut); };
  Run(Counts);
  Run(copy);
  ExpectRefusal(CountsByValue, "came from");
  Must(admin().DeleteTopic("app-counts-changelog"));
  EXPECT_EQ(CountAfter(CountsByValue, "a"), 0);
}

TEST_P(StreamsUpgrade, AStoreWithoutRowsMayChangeOnceNothingRuns) {
  const auto nothing = [](const In& in, Topology& topology) {
    Counts(in.Filter([](const std::string&, const std::string&) { return false; }), topology);
  };
  auto running = Start(engine(), Built(nothing));
  Must(running->WaitUntilCaughtUp(kAWhile));
  ExpectRefusal(CountsByValue, "came from");
  running.reset();
  Run(CountsByValue);
}

TEST_P(StreamsUpgrade, ADeletedChangelogIsRefusedUnlessTheGroupIsDeletedToo) {
  Run(Counts);
  Must(admin().DeleteTopic("app-counts-changelog"));
  ExpectRefusal(Counts, "the changelog \"app-counts-changelog\" was deleted");
  ExpectRefusal(Counts, "was deleted", {.id = "app", .compatible_stores = {"counts"}});
  Must(admin().DeleteGroup("app"));
  EXPECT_EQ(CountAfter(CountsByValue, "1"), 2);
}

TEST_P(StreamsUpgrade, AnInputThatIsRekeyedCanGrow) {
  const auto twice = [](const In& in, Topology& topology) {
    CountsByValue(in.Repartition("spread"), topology);
  };
  Must(admin().AddPartitions("in", 2));
  Run(twice);
  Must(admin().AddPartitions("in", 5));
  Feed(engine(), "in", {"c=1@40", "d=1@40", "e=1@40", "f=1@40", "g=1@40"});
  EXPECT_EQ(CountAfter(twice, "1"), 7);
  for (const char* topic : {"app-spread-repartition", "app-counts-changelog"})
    EXPECT_EQ(Must(admin().DescribeTopic(topic)).partitions.size(), 2U);

  // The changelog alone keeps the count too.
  Must(admin().DeleteTopic("app-spread-repartition"));
  Must(admin().DeleteTopic("app-rekeyed-1-repartition"));
  EXPECT_OK(Application::Start(engine(), Built(twice), {.id = "app"}));
  EXPECT_EQ(Must(admin().DescribeTopic("app-rekeyed-1-repartition")).partitions.size(), 2U);
}

TEST_P(StreamsUpgrade, ARecordThatCannotBeReadIsRefused) {
  Run(Counts);
  const auto start_with = [&](const std::string& text) {
    Must(Must(engine().NewProducer())
             ->Append({"app-streams-topology", 0, "inlog.streams.topology", text}));
    return Application::Start(engine(), Built(Counts), {.id = "app"});
  };
  EXPECT_THAT(start_with("format\t2\n"), FailsWith(Reason::kUnsupportedFormat, "unknown format"));
  EXPECT_THAT(start_with("format\t1\nstore\tx\n"), FailsWith(Reason::kUndecodable, "damaged"));
  EXPECT_THAT(start_with("format\t1\n\\q"), FailsWith(Reason::kUndecodable, "damaged"));
  EXPECT_OK(start_with("format\t1\nlater\taddition\n"));
}

// Later releases must read this text, and make the same fingerprint from this topology.
TEST_P(StreamsUpgrade, TheRecordOfFormat1StaysValid) {
  const auto build = [&](const In& in, Topology& topology) {
    in.Join(topology.ReadTable(other_), Both)
        .GroupBy(ValueOf)
        .WindowedBy(streams::TimeWindows{kSecond})
        .Count();
  };
  const std::string text =
      "format\t1\nstore\twindowed-count-1\tapp-windowed-count-1-"
      "changelog\tused\tnumbered\trocksdb\t"
      "windowed-count (size 1000 ms, advance 1000 ms)\tstd::string\tint64_t\t"
      "rekeyed [join [topic \\\"in\\\" with topic \\\"other\\\"]]\tapp-rekeyed-1-repartition\n";
  const auto record = [&](const std::string& value) {
    Must(Must(engine().NewProducer())
             ->Append({"app-streams-topology", 0, "inlog.streams.topology", value}));
  };
  Run(build);
  record(absl::StrReplaceAll(text, {{"int64_t", "\\033[2J"}}));
  ExpectRefusal(build, "had values of the type ?[2J, and now has int64_t");
  record(text);
  Run(build);
}

TEST(StreamsFingerprint, StaysSmallWhenFlowsAreJoinedWithThemselves) {
  testing::Simulation sim;
  Must(sim.engine().admin().CreateTopic({.name = "in"}));
  Topology topology;
  auto table = topology.ReadTable(kIn, {.storage = streams::Storage::kMemory});
  for (int i = 0; i < 40; ++i) {
    table = table.Join(table, [](const std::string& a, const std::string&) { return a; })
                .Materialize({.storage = streams::Storage::kMemory});
  }
  Start(sim.engine(), topology);
  EXPECT_LT(Written(sim.engine(), "app-streams-topology").at(0).size(), 100'000U);
}

TEST(StreamsTypeNames, DoNotDependOnTheCompilerOrTheLibrary) {
  using streams::internal::StableName;
  struct Local {};
  EXPECT_EQ(StableName(typeid(Local)), "Local");
  EXPECT_EQ(StableName(typeid(std::map<std::string, std::vector<Local>>)),
            "std::map<std::string, std::vector<Local>>");
  EXPECT_EQ(StableName(typeid(streams::Windowed<uint64_t>)), "inlog::streams::Windowed<uint64_t>");
  for (const auto& [given, stable] : std::map<std::string, std::string>{
           {"std::__1::basic_string<char, std::__1::char_traits<char>, std::__1::allocator<char> >",
            "std::string"},
           {"std::pair<long long, unsigned long long>", "std::pair<int64_t, uint64_t>"},
           {"std::pair<long double, belong::longer>", "std::pair<long double, belong::longer>"},
           {"shop::(anonymous namespace)::Order", "Order"},
           {"shop::v2::Order[abi:cxx11]", "shop::v2::Order"},
           {"Box<int, f<a, b>(int, char)::{lambda(int)#1}::operator()(int) const::Row>",
            "Box<int, Row>"},
           {"Box<int, f(int, char)::$_0::operator()(int) const::Row>", "Box<int, Row>"},
           {"absl::lts_20230125::Duration", "absl::Duration"},
           {"nlohmann::json_abi_v3_11_2::basic_json<std::map, std::vector<int> >",
            "nlohmann::json"},
           {"Box<void (*)(int)>", "Box<void (*)(int)>"}})
    EXPECT_EQ(StableName(given), stable);
}

}  // namespace
}  // namespace inlog::test
