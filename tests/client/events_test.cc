// The events that an engine reports, and how they are printed.
#include <set>
#include <sstream>

#include "client/latch.h"
#include "support/engine_fixture.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using Kind = Event::Kind;
using Severity = absl::LogSeverity;

Strings Lines(const Engine& engine, Kind kind) {
  Strings lines;
  for (const Event& event : engine.RecentEvents(Severity::kInfo)) {
    if (event.kind == kind) lines.push_back(event.ToString());
  }
  return lines;
}

TEST(AnEvent, HasANameOfItsOwnAndTheSeverityOfItsKind) {
  std::set<std::string_view> names;
  for (auto number = 0; number <= static_cast<int>(Kind::kCleaned); ++number) {
    const Event event{.kind = static_cast<Kind>(number)};
    EXPECT_TRUE(names.insert(Event::KindName(event.kind)).second) << event;
    EXPECT_EQ(event.severity == Severity::kInfo, event.kind >= Kind::kOpened) << event;
  }
  EXPECT_EQ(Event::KindName(Kind::kTailCut), "TailCut");
  EXPECT_EQ(Event::SeverityOf(Kind::kTailCut), Severity::kWarning);
  EXPECT_EQ(Event::SeverityOf(Kind::kDamage), Severity::kError);
}

TEST(AnEvent, IsPrintedOnOneLine) {
  std::ostringstream out;
  out << Event{.kind = Kind::kDamage, .message = "/a\nb\x1b is damaged"};
  EXPECT_EQ(out.str(), "Damage: /a\\x0ab\\x1b is damaged");
}

INLOG_TEST_IN_BOTH_WORLDS(Events);

TEST_P(Events, OpeningIsRoutineAndHasATime) {
  Create("t");
  const Reply<Event> heard;
  options().on_event = [heard](const Event& event) {
    if (event.kind == Kind::kOpened) heard(event);
  };
  const absl::Time before = runtime().WallTime();
  Reopen();
  const Event opened = heard.Await(runtime());
  EXPECT_THAT(opened.ToString(),
              ::testing::MatchesRegex("Opened: /.* is open .brokers: 1, topics: 1."));
  EXPECT_EQ(opened.severity, Severity::kInfo);
  EXPECT_GE(opened.time, before);
  EXPECT_LE(opened.time, runtime().WallTime());
  EXPECT_THAT(engine().RecentEvents(), IsEmpty());
}

TEST_P(Events, EachRebalanceIsReported) {
  Create("t", 3);
  const auto first = Subscribed({.group = "g"});
  Subscribed({.group = "g"}).reset();
  EXPECT_THAT(Lines(engine(), Kind::kRebalanced),
              ElementsAre(HasSubstr("\"g\" was rebalanced (partitions: 3, members: 1)"),
                          HasSubstr("members: 2"), HasSubstr("members: 1")));
}

TEST_P(Events, CleaningIsReportedOnlyIfItChangedALog) {
  Create("t", 1, {{"segment.bytes", "512"}, {"retention.bytes", "1024"}});
  Create("table", 1, {{"cleanup.policy", "compact"}});
  Must(engine().Clean(""));
  EXPECT_THAT(Lines(engine(), Kind::kCleaned), IsEmpty());
  Append(kT0, Strings(10, std::string(300, 'x')));
  for (const char* value : {"old", "new"})
    Must(NewProducer()->Append({.topic = "table", .key = "k", .value = value}));
  Must(engine().Clean(""));
  const Strings lines = Lines(engine(), Kind::kCleaned);
  EXPECT_THAT(lines, ::testing::Contains(HasSubstr("t-0 on broker 1 had its segments before")));
  EXPECT_THAT(lines, ::testing::Contains(HasSubstr("table-0 on broker 1 was compacted")));
  Must(engine().Clean(""));
  EXPECT_EQ(Lines(engine(), Kind::kCleaned), lines);
}

TEST(EventsOfAFault, RecoveryIsAWarningAfterACrashOnly) {
  testing::Simulation sim;
  Must(sim.engine().admin().CreateTopic({.name = "t"}));
  Must(Must(sim.engine().NewProducer())->Append({.topic = "t"}));
  sim.KillProcess();
  sim.Reopen();
  EXPECT_THAT(Lines(sim.engine(), Kind::kRecovered),
              ElementsAre(HasSubstr("broker 1 was not stopped cleanly")));
  EXPECT_EQ(sim.engine().RecentEvents().at(0).severity, Severity::kWarning);
  sim.Reopen();
  EXPECT_THAT(Lines(sim.engine(), Kind::kRecovered), IsEmpty());
}

TEST(EventsOfAFault, OneEventNamesTheNewLeadersOfAFailover) {
  testing::Simulation sim({.brokers = 3});
  Admin& admin = sim.engine().admin();
  Must(admin.CreateTopic({.name = "t", .replica_assignment = {{1, 2}}}));
  Must(admin.CreateTopic({.name = "lone", .replica_assignment = {{3}}}));
  Must(admin.CreateTopic({.name = "wide", .replica_assignment = {12, {2, 1}}}));
  EXPECT_THAT(Lines(sim.engine(), Kind::kLeaderChanged), IsEmpty());
  Must(admin.ElectLeader(kT0, 2));
  EXPECT_EQ(sim.engine().RecentEvents(Severity::kInfo).back().partition, kT0);
  Must(sim.engine().StopBroker(3));
  Must(sim.engine().StopBroker(2));
  EXPECT_THAT(
      Lines(sim.engine(), Kind::kLeaderChanged),
      ElementsAre("LeaderChanged: t-0 is led by broker 2", "LeaderChanged: lone-0 has no leader",
                  HasSubstr("is led by broker 1, and 3 more changed")));
}

TEST(ASlowOnEvent, IsToldHowManyEventsItMissed) {
  constexpr int kThrown = 10'500;
  const Latch released;
  int heard = 0;
  Strings drops;
  testing::Simulation sim;
  sim.engine_options().on_event = [&](const Event& event) {
    if (event.kind == Kind::kEventsDropped) drops.push_back(event.message);
    if (event.kind == Kind::kCallbackFailed && heard++ == 0) released.Await(sim.engine().runtime());
  };
  sim.Reopen();
  Must(sim.engine().admin().CreateTopic({.name = "t"}));
  const auto producer = Must(sim.engine().NewProducer());
  for (int i = 0; i < kThrown; ++i)
    Must(producer->Send({.topic = "t"}, [](const auto&) { throw std::runtime_error("no"); }));
  Must(producer->Flush());
  released.Open();
  Must(sim.RunUntilIdle());
  EXPECT_EQ(heard, 10'000);
  EXPECT_THAT(drops, ElementsAre(HasSubstr("500 events were dropped")));
  EXPECT_EQ(sim.engine().RecentEvents().size(), 256U);
}

}  // namespace
}  // namespace inlog::test
