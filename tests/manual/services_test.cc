// The pages about listeners, work queues and connectors, and about inlog inside a program.
#include <sqlite3.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <coroutine>
#include <csignal>
#include <iostream>
#include <sstream>
#include <thread>

#include "inlog/awaitable.h"
#include "inlog/connect/file.h"
#include "inlog/kafka.h"
#include "inlog/mirror.h"
#include "inlog/testing/kafka_address.h"
#include "inlog/testing/read_topic.h"
#include "librdkafka/mailer.h"
#include "manual/fixture.h"

namespace manual {
namespace {

Strings logged;
void Log(const std::string& line) { logged.push_back(line); }

TEST_F(Manual, Listeners) {
  Simulate({"orders", "orders-dead"});
  Append("orders", {"bad", "good"});
  logged.clear();
  Strings charged;
  const auto Charge = [&](std::string_view order) {
    if (order == "bad") return inlog::Permanent(absl::NotFoundError("no such customer"));
    charged.emplace_back(order);
    return absl::OkStatus();
  };
  const auto WaitForShutdown = [&] { sim->RunFor(absl::Seconds(5)); };
  Must([&] {
#include "listeners/listeners.inc"
  }());
  EXPECT_THAT(charged, ElementsAre("good"));
  EXPECT_THAT(Read("orders-dead"), ElementsAre("bad"));
  EXPECT_THAT(logged, ElementsAre(HasSubstr("no such customer")));
  EXPECT_EQ(Committed("billing"), 2);
}

TEST_F(Manual, ListenersInAHandler) {
  Simulate({"orders"});
  Append("orders", {"a"});
  const inlog::Instant start = sim->Now();
  std::optional<absl::Duration> fallback_after;
  const auto UseFallbackServer = [&] { fallback_after = sim->Now() - start; };
  int calls = 0;
  const auto IsRateLimited = [&] { return ++calls == 1; };
  const absl::Status error = absl::UnavailableError("busy");
  const auto handler = [&](const inlog::RecordView&) {
#include "listeners/in-a-handler.inc"
  };
  const auto listener = Must(
      inlog::Listener::Start(*engine, {.group = "g", .topics = {"orders"}, .on_record = handler}));
  Must(sim->RunUntil([&] { return fallback_after.has_value(); }));
  // One call is postponed, and three fail.
  EXPECT_EQ(absl::ToInt64Seconds(fallback_after.value()), (10 + 60) + 3 * (10 + 30));
}

std::map<std::string, int64_t> cents_of_user;

absl::Status Charge(const std::string& user, int64_t cents) {
  cents_of_user[user] = cents;
  return absl::OkStatus();
}

TEST_F(Manual, ListenersTypedHandlers) {
  Simulate({"orders"});
  const inlog::TypedTopic<std::string, int64_t> orders("orders");
  Must(orders.Append(*producer, "ann", 250));
  const inlog::ListenerOptions options = {
      .group = "billing",
      .topics = {"orders"},
#include "listeners/typed-handlers.inc"
  };
  const auto listener = Must(inlog::Listener::Start(*engine, options));
  sim->RunFor(absl::Seconds(5));
  EXPECT_EQ(cents_of_user["ann"], 250);
}

TEST_F(Manual, ListenersFailures) {
  Open();
  Must(engine->admin().CreateTopic({.name = "orders", .partitions = 3}));
  Append("orders", {"poison", "good"}, 2);
  const auto billing = StartBilling();
  AwaitPause(*billing, 1);
  Commands commands("listeners/failures.sh");
  commands.Next();
  AwaitPause(*billing, 2);
  commands.Next();
  Until([&] { return billing->Metrics().records_handled == 1; });
}

TEST_F(Manual, ListenersSendingDeadLettersBack) {
  Open({"orders"});
  MakeDeadLetter("down");
  Commands commands("listeners/sending-dead-letters-back.sh");
  commands.Next();
  EXPECT_THAT(Read("orders"), ElementsAre("down"));
  commands.Next();
  EXPECT_THAT(Read("orders"), ElementsAre("down", "down"));
}

TEST_F(Manual, WorkQueues) {
  Simulate({"mail", "mail-dead"});
  Strings sent;
  const auto Send = [&](std::string_view mail) {
    sent.emplace_back(mail);
    return absl::OkStatus();
  };
#include "work-queues/work-queues.inc"
  sim->RunFor(absl::Seconds(5));
  sim->JumpWallClock(absl::Hours(23));
  sim->RunFor(absl::Minutes(1));
  EXPECT_THAT(sent, ElementsAre("Welcome"));
  sim->JumpWallClock(absl::Hours(1));
  sim->RunFor(absl::Minutes(1));
  EXPECT_THAT(sent, ElementsAre("Welcome", "Reminder"));
}

TEST_F(Manual, WorkQueuesByHand) {
  Open({"mail", "invoices"});
  Append("mail", {"Welcome", "Invoice", "Bounce"});
  const auto Send = [](std::string_view mail) {
    EXPECT_EQ(mail, "Welcome");
    return absl::OkStatus();
  };
  const auto progress = [&] {
    return Must(engine->admin().DescribeShareGroup("mailers")).partitions.at(0);
  };
#include "work-queues/a-share-consumer.inc"
  EXPECT_EQ(progress().start_offset, 1);

  producer = Must(engine->NewProducer({.transactional_id = "invoicing"}));
  const std::string invoice = "9.50";
  for (const inlog::ShareRecord& job : Must(member->Poll(absl::Minutes(1)))) {
#include "work-queues/exactly-once.inc"
  }
  EXPECT_THAT(Read("invoices"), ElementsAre("9.50"));
  EXPECT_EQ(progress().start_offset, 2);

  for (const inlog::ShareRecord& job : Must(member->Poll(absl::Minutes(1))))
    Must(member->Reject(job, absl::NotFoundError("no such address")));
  Must(member->Commit());
  EXPECT_THAT(RunBlock("work-queues/records-that-are-set-aside.sh"), HasSubstr("no such address"));
  EXPECT_THAT(Must(member->Poll(absl::Minutes(1))), ValuesAre("Bounce"));
}

TEST_F(Manual, Connectors) {
  EXPECT_THAT(RunBlock("connectors/connectors.sh"), ::testing::EndsWith("foo\nbar\n"));
}

TEST_F(Manual, ConnectorsOutbox) {
  sqlite3* shop = nullptr;
  sqlite3_open("shop.db", &shop);
  EXPECT_EQ(
      sqlite3_exec(shop,
                   "CREATE TABLE outbox(id INTEGER PRIMARY KEY AUTOINCREMENT, order_id, payload);"
                   "INSERT INTO outbox(order_id, payload) VALUES('o-1', 'paid')",
                   nullptr, nullptr, nullptr),
      SQLITE_OK);
  sqlite3_close(shop);
  WriteFile("outbox.properties", Block("connectors/the-sqlite-source.properties"));
  Bash("inlog connect --dir data --once outbox.properties");
  Open();
  EXPECT_THAT(Read("orders"), ElementsAre("o-1=paid"));
}

TEST_F(Manual, ConnectorsInAProgram) {
  Open({"logs"});
  Bash("mkdir logs && echo started > logs/app.log");
  Must([&] {
#include "connectors/in-a-program.inc"
    return running.value()->WaitUntilCaughtUp(absl::Minutes(1));
  }());
  EXPECT_THAT(Read("logs"), ElementsAre(HasSubstr("started")));
}

struct Ticket {
  std::string id;
  std::string json;
};
std::vector<Ticket> tickets;

std::vector<Ticket> TicketsAfter(const std::string& id) {
  std::vector<Ticket> later = tickets;
  std::erase_if(later, [&](const Ticket& ticket) { return ticket.id <= id; });
  return later;
}

#include "connectors/writing-a-connector.inc"

TEST_F(Manual, ConnectorsOfYourOwn) {
  Simulate({"tickets"});
  tickets.clear();
  for (const Ticket& ticket : {Ticket{"1", "first"}, Ticket{"2", "second"}}) {
    tickets.push_back(ticket);
    const auto source = Must(
        inlog::connect::StartSource(*engine, std::make_unique<TicketSource>(), {.name = "desk"}));
    Must(source->WaitUntilCaughtUp(absl::Minutes(1)));
  }
  EXPECT_THAT(Read("tickets"), ElementsAre("first", "second"));
}

TEST_F(Manual, Attaching) {
#include "attaching/attaching.inc"
  Bash("inlog topics --dir data --create --topic orders");
  {
#include "attaching/attaching-2.inc"
    Must(producer->Append({.topic = "orders", .value = "paid"}));
  }
  this->engine = engine.get();
  EXPECT_THAT(Read("orders"), ElementsAre("paid"));
}

TEST_F(Manual, EmbeddingSignals) {
  Open({"orders"});
  const auto consumer = Must(engine->NewConsumer());
  Must(consumer->Assign({{"orders", 0}}));
  const std::jthread waiter([&] {
    // The signal is already pending when the snippet waits for it.
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    raise(SIGTERM);
#include "embedding/signals.inc"
    EXPECT_EQ(received, SIGTERM);
  });
  EXPECT_THAT(Must(consumer->Poll(absl::InfiniteDuration())), IsEmpty());
}

// A coroutine that starts at once, and that nobody awaits.
struct Detached {
  struct promise_type {  // NOLINT(readability-identifier-naming): the language names it.
    Detached get_return_object() { return {}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }
  };
};

Detached SendOrder(boost::asio::io_context& io, inlog::Producer* producer, std::string_view json,
                   std::optional<absl::Status>& outcome) {
#include "embedding/coroutines.inc"
  outcome = receipt.status();
}

TEST_F(Manual, EmbeddingCoroutines) {
  Open({"orders"});
  boost::asio::io_context io;
  std::optional<absl::Status> outcome;
  SendOrder(io, producer.get(), "{}", outcome);
  Until([&] {
    io.restart();
    io.poll();
    return outcome.has_value();
  });
  EXPECT_OK(outcome.value());
  EXPECT_THAT(Read("orders"), ElementsAre("{}"));
  Close();  // The callback thread may still be inside `io`.
}

TEST_F(Manual, EmbeddingLogging) {
  Open({"a", "b", "c"});
  Close();
  const inlog::EngineOptions options = {
      .directory = "data",
#include "embedding/logging-2.inc"
  };
  const std::ostringstream log;
  std::streambuf* const before = std::clog.rdbuf(log.rdbuf());
  EXPECT_OK(inlog::Engine::Open(options));
  std::clog.rdbuf(before);
  EXPECT_THAT(AsOnThePages(log.str()), HasSubstr(" INFO " + Block("embedding/logging.text")));
}

TEST_F(Manual, Kafka) {
  // As under `inlog run`, every address leads to this directory.
  setenv("INLOG_RUN_DIRECTORY", std::filesystem::absolute("kafka").c_str(), /*replace=*/1);
#include "kafka/real-kafka.inc"
  const std::unique_ptr<inlog::Cluster> kafka = Must(std::move(cluster));
  Open({"orders"});
  Append("orders", {"paid"});
  // The snippet's mirror runs until its source closes.
  const std::jthread closer([&] {
    Until([&] { return Committed("mirror") == 1; });
    Must(engine->Close());
  });
#include "kafka/mirror.inc"
  EXPECT_EQ(inlog::ReasonOf(ran), inlog::Reason::kClosed);
  EXPECT_THAT(Must(inlog::testing::ReadTopic(*kafka, "orders")), ValuesAre("paid"));
}

TEST_F(Manual, KafkaMirrorCommand) {
  Open({"orders"});
  Append("orders", {"paid"});
  inlog::test::Running mirror = Commands("kafka/mirror.sh").Start();
  Until([&] { return Committed("mirror") == 1; });
  EXPECT_EQ(mirror.Stop(SIGINT).code, 128 + SIGINT);
  EXPECT_THAT(Bash("inlog consume --dir kafka --topic orders --last 1"), HasSubstr("paid\n"));
}

TEST_F(Manual, Librdkafka) {
  EXPECT_THAT(RunBlock("librdkafka/existing-kafka-programs.sh"), HasSubstr("hello\n"));
}

TEST_F(Manual, LibrdkafkaInASimulation) {
  Simulate({"orders"});
  const Strings orders(10, "order");
  Append("orders", orders);
  Strings mailed;
  const SendMails send = [&](const Strings& mails) { mailed = mails; };
  inlog::testing::Simulation& sim = *this->sim;
#include "librdkafka/finding-a-bug.inc"
  sim.RunFor(absl::Minutes(1));
  sim.Stop();
  EXPECT_EQ(mailed, orders);
}

// inlog_tests runs the example.
TEST_F(Manual, TestingQuotesItsExample) {
  const std::string example = ReadFile(INLOG_EXAMPLES "/billing_test.cc");
  for (const char* block : {
           "testing/a-worked-example.inc",
           "testing/a-worked-example-2.inc",
           "testing/a-worked-example-3.inc",
       }) {
    EXPECT_THAT(example, HasSubstr(Block(block)));
  }
}

}  // namespace
}  // namespace manual
