// Describing a topology, and what Start refuses.
#include "streams/fixture.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

struct Opaque {};

std::string Concatenate(const std::string& a, const std::string& b) { return a + b; }
std::string ValueOf(const std::string& /*key*/, const std::string& value) { return value; }
void Ignore(const std::string& /*key*/, const std::string& /*value*/,
            streams::ValueContext<std::string>& /*context*/) {}

Topology CountingValues() {
  Topology topology;
  topology.ReadStream(kIn)
      .GroupBy(ValueOf)
      .Count({"counts"})
      .To(TypedTopic<std::string, int64_t>("out"));
  return topology;
}

TEST(StreamsDescription, AsText) {
  EXPECT_EQ(CountingValues().Describe(), R"(sub-topology 0
  source-1 reads in -> select-key-1
  select-key-1 -> group-1
  group-1 -> sink-1
  sink-1 writes rekeyed-1-repartition
sub-topology 1
  source-2 reads rekeyed-1-repartition -> count-1
  count-1 [counts] -> sink-2
  sink-2 writes out
)");
}

TEST(StreamsDescription, AsMermaid) {
  Topology topology;
  topology.ReadTable(kIn).To(kOut);
  EXPECT_EQ(topology.ToMermaid(), R"mermaid(flowchart TD
  subgraph p0["sub-topology 0"]
    n0("source-1")
    n1("table-1")
    n2("sink-1")
  end
  t0[/"in"/]
  s1[("in-table")]
  t2[/"out"/]
  t0 --> n0
  n0 --> n1
  n1 -.- s1
  n1 --> n2
  n2 --> t2
)mermaid");
}

TEST(StreamsDescription, NamesStayText) {
  Topology topology;
  topology.ReadStream(TextTopic("<b>")).Named("a\")\nclick n0 `#é");
  EXPECT_THAT(topology.ToMermaid(), HasSubstr(R"(n0("a#34;#41;#10;click n0 #96;#35;é")"
                                              ")\n"));
  EXPECT_THAT(topology.ToMermaid(), Not(HasSubstr("<")));
  EXPECT_THAT(topology.Describe(), HasSubstr("\\nclick"));
}

TEST(StreamsTable, WhatIsMaterializedCanBeQueried) {
  testing::Simulation sim;
  Must(sim.engine().admin().CreateTopic({.name = "in"}));
  Topology topology;
  topology.ReadTable(kIn)
      .MapValues([](const std::string& value) { return static_cast<int64_t>(value.size()); })
      .Materialize({"counts"});
  Feed(sim.engine(), "in", {"a=x", "b=xx", "a=xxx"});
  const auto application = Start(sim.engine(), topology);
  ASSERT_OK(application->WaitUntilCaughtUp(kAWhile));
  EXPECT_EQ(CountOf(*application, "a"), 3);
  EXPECT_EQ(CountOf(*application, "b"), 2);
}

class StreamsRefusal : public ::testing::Test {
 protected:
  StreamsRefusal() {
    for (const auto& [name, partitions] : {std::pair("in", 2), {"out", 1}, {"three", 3}})
      Must(admin().CreateTopic({.name = name, .partitions = partitions}));
  }

  Admin& admin() { return sim_.engine().admin(); }

  void ExpectRefusal(const std::string& words, ApplicationOptions options = {.id = "app"},
                     Reason reason = Reason::kInvalidArgument) {
    EXPECT_THAT(Application::Start(sim_.engine(), topology_, std::move(options)),
                FailsWith(reason, words));
    EXPECT_THAT(Must(admin().ListTopics()), ElementsAre("in", "out", "three"));
    topology_ = Topology();
  }

  testing::Simulation sim_;
  Topology topology_;
  const TextTopic three_{"three"};
};

TEST_F(StreamsRefusal, JoinedTopicsWithUnequalPartitions) {
  const std::string words = R"("in" and "three" have 2 and 3 partitions)";
  topology_.ReadStream(kIn).Join(topology_.ReadTable(three_), Concatenate);
  ExpectRefusal(words);
  topology_.ReadStream(kIn).Join(topology_.ReadStream(three_), Concatenate, {});
  ExpectRefusal(words);
  topology_.ReadTable(kIn).Join(topology_.ReadTable(three_), Concatenate);
  ExpectRefusal(words);
}

TEST_F(StreamsRefusal, UnlessOneIsRepartitioned) {
  topology_.ReadStream(kIn)
      .Repartition("r")
      .Join(topology_.ReadTable(three_), Concatenate)
      .To(kOut);
  Feed(sim_.engine(), "three", {"a=1@1", "b=2@1", "c=3@1", "d=4@1"});
  Feed(sim_.engine(), "in", {"a=w", "b=x", "c=y", "d=z"});
  RunToEnd(sim_.engine(), topology_, {.threads = 3});
  EXPECT_EQ(Must(admin().DescribeTopic("app-r-repartition")).partitions.size(), 3U);
  EXPECT_THAT(Written(sim_.engine()),
              ::testing::UnorderedElementsAre("a=w1", "b=x2", "c=y3", "d=z4"));
}

TEST_F(StreamsRefusal, UnlessATypeWithoutASerdeIsGivenOne) {
  struct Word {
    std::string text;
  };
  const auto marked = [](char mark) {
    return MakeSerde<Word>(
        [mark](const Word& word) { return mark + word.text; },
        [](std::string_view bytes) { return Word{std::string(bytes.substr(1))}; });
  };
  const auto words = [&] {
    return topology_.ReadStream(kIn).Map([](const std::string& key, const std::string& value) {
      return std::pair(Word{key}, Word{value});
    });
  };
  words().WithValueSerde(marked('v')).Repartition("r");
  ExpectRefusal("no serde for its keys");
  words().WithKeySerde(marked('k')).Repartition("r");
  ExpectRefusal("no serde for its values");

  words()
      .WithKeySerde(marked('k'))
      .WithValueSerde(marked('v'))
      .Repartition("r")
      .To(TypedTopic<Word, Word>("out", marked('K'), marked('V')));
  Feed(sim_.engine(), "in", {"a=1"});
  RunToEnd(sim_.engine(), topology_);
  EXPECT_THAT(Written(sim_.engine()), ElementsAre("Ka=V1"));
}

TEST_F(StreamsRefusal, MistakesWithStores) {
  topology_.ReadStream(kIn).ProcessValues<std::string>(Ignore, {"typo"});
  ExpectRefusal("unknown store \"typo\"");
  topology_.ReadStream(kIn).GroupByKey().Count({"twice"});
  topology_.AddStore<std::string, std::string>({"twice"});
  ExpectRefusal("two stores are named \"twice\"");
  topology_.ReadStream(kIn).GroupByKey().Count({"../up"});
  ExpectRefusal("../up", {.id = "app"}, Reason::kInvalidTopicName);
  topology_.ReadStream(kIn).MapValues([](const std::string&) { return Opaque(); }).ToTable({"t"});
  ExpectRefusal("\"t\" has no serde for its values");

  const auto in = topology_.ReadStream(kIn);
  in.GroupByKey().WindowedBy(streams::TimeWindows{absl::Seconds(1)}).Count({"w"});
  in.ProcessValues<std::string>(Ignore, {"w"});
  ExpectRefusal("which has windows");
}

TEST_F(StreamsRefusal, MistakesWithTopics) {
  ExpectRefusal("reads no topic");
  topology_.ReadStream(kIn).To(TextTopic("absent"));
  ExpectRefusal("absent", {.id = "app"}, Reason::kUnknownTopic);
  topology_.ReadStream(kIn).Merge(topology_.ReadStream(kIn));
  ExpectRefusal("read twice");
  topology_.ReadStream(kIn).Merge(Topology().ReadStream(three_));
  ExpectRefusal("two topologies");
  topology_.ReadStream(kIn).Repartition("r", 0);
  ExpectRefusal("at least 1 partition");
  topology_.ReadStream(kIn);
  ExpectRefusal("reads its dead-letter topic", {.id = "app", .dead_letter_topic = "in"});
}

TEST_F(StreamsRefusal, BadWindowsAndOptions) {
  topology_.ReadStream(kIn).GroupByKey().WindowedBy(streams::TimeWindows{}).Count();
  ExpectRefusal("size is 0");
  topology_.ReadStream(kIn)
      .GroupByKey()
      .WindowedBy(streams::TimeWindows{absl::Seconds(1), absl::Seconds(2)})
      .Count();
  ExpectRefusal("advance is greater");
  ExpectRefusal("id must be", {.id = "a/b"});
  ExpectRefusal("threads is 0", {.id = "app", .threads = 0});
  ExpectRefusal("commit_interval", {.id = "app", .commit_interval = absl::Hours(1)});
}

TEST_F(StreamsRefusal, AnInputThatHasGrownSinceItsStateWasMade) {
  RunToEnd(sim_.engine(), Counting());
  const std::unique_ptr<Application> application = Start(sim_.engine(), Counting());
  Must(admin().AddPartitions("in", 4));
  EXPECT_THAT(application->WaitUntilCaughtUp(kAWhile),
              FailsWith(Reason::kInvalidArgument, "grown past 2"));
  EXPECT_THAT(Application::Start(sim_.engine(), Counting(), {.id = "app"}),
              FailsWith(Reason::kInvalidArgument, "has 2 partitions and the topology now needs 4"));
}

}  // namespace
}  // namespace inlog::test
