// The pages about streams.
#include "inlog/streams.h"

#include "manual/fixture.h"

namespace manual {
namespace {

namespace streams = inlog::streams;
using std::string;
using TextTopic = inlog::TypedTopic<string, string>;

class ManualStreams : public Manual {
 protected:
  std::unique_ptr<streams::Application> CatchUp(const streams::Topology& topology) {
    auto app = Must(streams::Application::Start(*engine, topology, {.id = "stats"}));
    Must(app->WaitUntilCaughtUp(absl::Minutes(1)));
    return app;
  }

  // Leaves the application `stats`, with the store `views`, in the directory.
  void RunStats() {
    streams::Topology topology;
    topology.ReadStream(TextTopic("visits")).GroupByKey().Count({"views"});
    Put("visits", "ann", "/home");
    CatchUp(topology);
  }
};

TEST_F(ManualStreams, FirstTopology) {
  Simulate({"visits", "views-by-page"});
  Put("visits", "ann", "/home");
  Put("visits", "bob", "/home");
#include "streams/streams.inc"
  EXPECT_OK(s);
  EXPECT_EQ(Must(home), 2);
  EXPECT_EQ(Read("views-by-page").size(), 2);
}

#include "streams/processors.inc"

TEST_F(ManualStreams, Operators) {
  Simulate({"visits", "users", "orders", "titles", "activity", "located", "deliveries", "titled",
            "digest"});
  Put("users", "ann", "Peru", 1);
  Put("titles", "/home", "Home", 1);
  Put("orders", "o-1", R"({"user":"ann","item":"tea"})", 2);
  Put("visits", "ann", "/shop/tea", 1000);
  Put("visits", "ann", "/home", 2000);
  const int64_t now_ms = 330'000;  // The end of the first window's grace.
  Put("visits", "bob", "/cart", now_ms);

  streams::Topology topology;
  auto visits = topology.ReadStream(TextTopic("visits"));
  visits.GroupBy([](const string&, const string& page) { return page; }).Count({"views"});
#include "streams/aggregates-and-windows.inc"
  // Makes `users`.
#include "streams/joins.inc"
  // These use it.
#include "streams/aggregates-and-windows-2.inc"
#include "streams/foreign-keys.inc"
#include "streams/global-tables.inc"
#include "streams/processors-2.inc"
  const auto app = CatchUp(topology);
  sim->RunFor(absl::Seconds(61));
  EXPECT_THAT(Read("activity"), ElementsAre("ann=0 2"));
  EXPECT_THAT(Read("located"), ElementsAre("ann=/shop/tea from Peru", "ann=/home from Peru",
                                           "bob=/cart from nowhere"));
  EXPECT_EQ(Must(Must(app->QueryStore<string, int64_t>("users-by-country")).Get("Peru")), 1);
  EXPECT_THAT(Read("deliveries"), ElementsAre("o-1=tea to Peru"));
  EXPECT_THAT(Read("titled"), ElementsAre("ann=Home"));
  EXPECT_THAT(Read("digest"), ElementsAre("ann=/home", "bob=/cart"));
  {
#include "streams-operations/queries.inc"
    EXPECT_THAT(Must(shop_pages), ElementsAre(::testing::Pair("/shop/tea", 1)));
    // Ann's window has closed, and has no retention.
    ASSERT_EQ(Must(last_hour).size(), 1);
    EXPECT_EQ(last_hour->front().first.key, "bob");
  }
}

string WithPrice(const string& order, const string& price) { return order + " at " + price; }

TEST_F(ManualStreams, LookupsInEventTime) {
  Simulate({"orders", "prices", "priced"});
  Put("prices", "tea", "3", 1000);
  Put("prices", "tea", "4", 20'000);
  Put("orders", "tea", "new", 30'000);
  Put("orders", "tea", "old", 10'000);
  streams::Topology topology;
  auto orders = topology.ReadStream(TextTopic("orders"));
  auto prices = topology.ReadTable(TextTopic("prices"));
#include "event-time/lookups.inc"
  priced.To(TextTopic("priced"));
  CatchUp(topology);
  EXPECT_THAT(Read("priced"), ElementsAre("tea=new at 4", "tea=old at 3"));
}

TEST_F(ManualStreams, Administration) {
  Open({"visits"});
  RunStats();
  inlog::Cluster& cluster = *engine;
#include "streams-operations/listing-and-describing.inc"
  EXPECT_THAT(Must(ids), ElementsAre("stats"));
  EXPECT_EQ(Must(stats).stores.at(0).name, "views");
  EXPECT_THAT(RunBlock("streams-operations/listing-and-describing.sh"),
              AllOf(::testing::StartsWith("stats\n"), HasSubstr("stats-views-changelog")));
#include "streams-operations/resetting.inc"
  EXPECT_THAT(Must(deleted).topics, ::testing::Contains("stats-views-changelog"));

  for (const char* block : {
           "streams-operations/resetting.sh",
           "cli/streams.sh",
       }) {
    RunStats();
    RunBlock(block);
    EXPECT_THAT(Must(engine->admin().ListTopics()), ElementsAre("visits"));
  }
}

}  // namespace
}  // namespace manual
