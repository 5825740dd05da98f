// The pages about topics, producers and consumers.
#include <sys/eventfd.h>
#include <unistd.h>

#include "absl/strings/ascii.h"
#include "inlog/testing/read_topic.h"
#include "manual/fixture.h"

namespace manual {
namespace {

TEST_F(Manual, Topics) {
#include "topics/opening-an-engine.inc"
  ASSERT_OK(opened);
  engine = opened->get();
#include "topics/managing-topics.inc"
  EXPECT_OK(s);
  EXPECT_EQ(Must(admin.DescribeTopic("orders")).partitions.size(), 8);
  EXPECT_EQ(Must(clicks).durability, inlog::Durability::kProcessCrash);
  EXPECT_EQ(clicks->settings.at("max.message.bytes"), "1024");
  EXPECT_FALSE(clicks->settings.contains("segment.bytes"));
  EXPECT_THAT(Must(names), ElementsAre("clicks", "orders"));
  EXPECT_THAT(Must(admin.ListTopics()), ElementsAre("orders"));
}

TEST_F(Manual, Producing) {
  Simulate({"orders"});
  const std::string json = "{}";
#include "producing/producing.inc"
  EXPECT_EQ(Must(receipt).offset, 0);

  const std::vector<Order> orders = {{"ann", "tea"}, {"bob", "jam"}};
  const auto ToJson = [](const Order& order) { return order.item; };
#include "producing/batches.inc"
  EXPECT_EQ(Must(receipt).offset, 1);
#include "producing/sending.inc"
  EXPECT_OK(s);

  const inlog::Record event{.topic = "orders", .value = "event"};
  const inlog::Offset version = 4;
  for (const auto reason : {inlog::Reason::kNone, inlog::Reason::kUnexpectedEnd}) {
#include "producing/conditional-append.inc"
    EXPECT_EQ(inlog::ReasonOf(receipt.status()), reason);
  }
  EXPECT_THAT(Read("orders"), ElementsAre("o-1={}", "tea", "jam", "{}", "event"));
}

bool running = true;
Strings handled_values;

void Handle(int32_t, inlog::Offset, inlog::NullableBytes, inlog::NullableBytes value) {
  handled_values.emplace_back(*value);
  running = value != "last";
}

TEST_F(Manual, ConsumingLoop) {
  Simulate({"orders"});
  Append("orders", {"first", "last"});
  running = true;
  handled_values.clear();
  Must([&] {
#include "consuming/consuming.inc"
  }());
  EXPECT_THAT(handled_values, ElementsAre("first", "last"));
  EXPECT_EQ(Committed("billing"), 2);
}

TEST_F(Manual, ConsumingInAnEventLoop) {
  Open({"orders"});
#include "consuming/event-loops.inc"
  Must(consumer->Subscribe({"orders"}));
  ASSERT_THAT(Must(consumer->Poll(absl::ZeroDuration())), IsEmpty());
  Append("orders", {"paid"});
  eventfd_t count = 0;
  Until([&] { return eventfd_read(wake, &count) == 0; });

  handled_values.clear();
  Must([&] {
#include "consuming/consuming-2.inc"
    return absl::OkStatus();
  }());
  EXPECT_THAT(handled_values, ElementsAre("paid"));
  consumer.reset();
  close(wake);
}

TEST_F(Manual, ConsumingPastDamage) {
  Open({"orders"});
  Append("orders", {"a", "b", "c"});
  Close();
  Damage(1);
  Open();
  const auto consumer = Must(engine->NewConsumer());
  absl::Status s = consumer->Assign({{"orders", 0}});
  EXPECT_THAT(Must(consumer->Poll(absl::Minutes(1))), ValuesAre("a"));
  const auto polled = consumer->Poll(absl::Minutes(1));
  EXPECT_EQ(inlog::ReasonOf(polled.status()), inlog::Reason::kCorruption);
#include "consuming/damage.inc"
  EXPECT_THAT(Must(consumer->Poll(absl::Minutes(1))), ValuesAre("c"));
}

TEST_F(Manual, Groups) {
  Simulate({"orders", "refunds"});
  Append("orders", {"a"});
  Append("refunds", {"b"});
  Consume("billing", "orders");
  Consume("audit", "refunds");
  inlog::Admin& admin = engine->admin();
#include "groups/administration.inc"
  EXPECT_OK(s);
  EXPECT_THAT(Must(names), ElementsAre("audit", "billing"));
  EXPECT_EQ(Must(group).partitions.at(0).committed, 1);
  EXPECT_EQ(Must(moved).at(0).offset, 0);
  EXPECT_EQ(Committed("billing"), -1);
  EXPECT_EQ(Committed("audit"), -1);
}

TEST_F(Manual, TransactionsFromTopicToTopic) {
  Simulate({"lines", "loud"});
  Put("lines", "1", "hello");
  inlog::Consumer* shouting = nullptr;
  const auto task = sim->Spawn([&] {
    // The snippet does not return before its consumer is woken.
    struct Spy {
      auto NewProducer(const inlog::ProducerOptions& options) const {
        return cluster.NewProducer(options);
      }
      auto NewConsumer(const inlog::ConsumerOptions& options) const {
        auto made = cluster.NewConsumer(options);
        consumer = made.value().get();
        return made;
      }
      inlog::Cluster& cluster;
      inlog::Consumer*& consumer;
    };
    const std::optional<Spy> engine = Spy{sim->engine(), shouting};
#include "transactions/from-topic-to-topic.inc"
    EXPECT_EQ(handled.value_or(-1), 1);
  });
  sim->RunFor(absl::Seconds(5));
  shouting->Wake();
  task->Join();
  EXPECT_THAT(Read("loud"), ElementsAre("1=HELLO"));
  EXPECT_EQ(Committed("shouting"), 1);
}

TEST_F(Manual, TransactionsByHand) {
  Simulate({"transfers", "debits", "credits"});
  Append("transfers", {"ann pays bob"});
  producer = Must(engine->NewProducer({.transactional_id = "bank"}));
  const auto consumer = Must(engine->NewConsumer({.group = "bank"}));
  Must(consumer->Subscribe({"transfers"}));
  ASSERT_EQ(Must(consumer->Poll(absl::Minutes(1))).size(), 1);
  Must([&](std::string_view from, std::string_view to, std::string_view amount) {
#include "transactions/by-hand.inc"
  }("ann", "bob", "5"));
  EXPECT_THAT(Read("debits"), ElementsAre("ann=5"));
  EXPECT_THAT(Read("credits"), ElementsAre("bob=5"));
  EXPECT_EQ(Committed("bank"), 1);
}

TEST_F(Manual, Keys) {
  Simulate();
#include "keys/reading-and-appending-by-key.inc"
  ASSERT_OK(s);
  Put("orders", "o-17", "placed");
  Put("orders", "o-18", "other");
  Put("orders", "o-17", "paid");
#include "keys/reading.inc"
  EXPECT_THAT(history.value(), ValuesAre("placed", "paid"));
  EXPECT_THAT(newest.value(), ValuesAre("paid", "placed"));
  EXPECT_THAT(latest.value(), ValuesAre("paid"));

  for (const std::string_view event : {"sent", "cancelled"}) {
#include "keys/appending-on-a-condition.inc"
    EXPECT_EQ(receipt.ok(), event == "sent");
  }
  EXPECT_THAT(Must(engine->ReadLatest("orders", "o-17")), ValuesAre("sent"));

  Must(engine->admin().CreateTopic({.name = "payments", .settings = {{"key.index", "true"}}}));
  const std::string request_id = "r-1";
  for (const std::string_view payment : {"once", "again"}) {
    absl::StatusOr<inlog::Receipt> receipt;
#include "keys/writes-that-are-safe-to-repeat.inc"
    EXPECT_TRUE(is_stored);
  }
  EXPECT_THAT(Read("payments"), ElementsAre("r-1=once"));
}

TEST_F(Manual, KeysAggregates) {
  Simulate();
  Must(engine->admin().CreateTopic({.name = "ledger", .settings = {{"key.index", "true"}}}));
  Must(inlog::TypedTopic<std::string, int64_t>("ledger").Append(*producer, "alice", 500));
  // The second withdrawal finds insufficient funds.
  for (int withdrawal = 0; withdrawal < 2; ++withdrawal) {
#include "keys/aggregates.inc"
    EXPECT_EQ(Must(account).state, 200);
  }
}

TEST_F(Manual, TypedRecords) {
  Simulate({"order-events", "earlier"});
  Append("earlier", {R"({"user":"bob","item":"jam"})", "no JSON"});
  const auto polled = inlog::testing::ReadTopic(*engine, "earlier");
  const Order order{"ann", "tea"};
  Strings seen;
  const auto Handle = [&](std::optional<int32_t>, const Order& got) { seen.push_back(got.item); };
  const auto Report = [&](const absl::Status& status) {
    seen.emplace_back(inlog::ReasonName(inlog::ReasonOf(status)));
  };
#include "typed-records/typed-records.inc"
  EXPECT_THAT(seen, ElementsAre("jam", inlog::ReasonName(inlog::Reason::kUndecodable)));

  const int64_t paid_at_ms = 1234;
#include "typed-records/typed-records-2.inc"
  const inlog::Records written = Must(inlog::testing::ReadTopic(*engine, "order-events"));
  ASSERT_EQ(written.size(), 4);
  EXPECT_EQ(Must(orders.Decode(written[0])).key, 7);
  EXPECT_EQ(written[1].key, std::nullopt);
  EXPECT_THAT(written[2], inlog::testing::HasHeader("v", "2"));
  EXPECT_EQ(written[3].timestamp_ms, paid_at_ms);
}

struct Point {
  std::string SerializeAsString() const { return name; }
  std::string name;
};

Point ParsePoint(std::string_view bytes) { return {std::string(bytes)}; }

TEST_F(Manual, TypedRecordsOwnSerde) {
#include "typed-records/your-own.inc"
  EXPECT_EQ(Must(points.encode({"origin"})), "origin");
  EXPECT_EQ(Must(points.decode("origin")).name, "origin");
}

}  // namespace
}  // namespace manual
