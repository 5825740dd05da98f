// Finds a bug in the mailer, without changing the mailer. See docs/librdkafka.md.
#include "mailer.h"

#include <set>

#include "inlog/testing/gtest.h"
#include "inlog/testing/kafka_address.h"
#include "inlog/testing/simulation.h"

namespace {

// Orders arrive for 20 seconds, and the power fails once. Returns how many never got their mail.
size_t CountLostMails(uint64_t seed, const std::map<std::string, std::string>& more_settings) {
  inlog::testing::Simulation sim({.seed = seed});
  EXPECT_TRUE(sim.engine().admin().CreateTopic({.name = "orders"}).ok());
  std::set<std::string> mailed;
  const auto start_mailer = [&] {
    inlog::testing::Client& machine = sim.NewClient("mailer");
    machine.Spawn([&] {
      const inlog::testing::KafkaAddress address(sim, machine);
      std::map<std::string, std::string> settings = more_settings;
      settings["bootstrap.servers"] = address.text();
      const auto send = [&](const std::vector<std::string>& orders) {
        if (machine.alive()) mailed.insert(orders.begin(), orders.end());
      };
      RunMailer(settings, send, [&] { return machine.alive(); });
    });
  };

  constexpr uint64_t kOrders = 20;
  const uint64_t power_cut = sim.Random(kOrders);
  start_mailer();
  for (uint64_t order = 0; order < kOrders; ++order) {
    const auto producer = sim.engine().NewProducer().value();
    EXPECT_TRUE(producer->Append({.topic = "orders", .value = std::to_string(order)}).ok());
    sim.RunFor(absl::Seconds(1));
    if (order != power_cut) continue;
    sim.PowerCut();
    sim.Reopen();
    start_mailer();
  }
  sim.RunFor(absl::Minutes(1));
  sim.Stop();
  return kOrders - mailed.size();
}

TEST(Mailer, LosesMailsWithLibrdkafkasDefaults) {
  size_t lost = 0;
  for (uint64_t seed = 1; seed <= 10; ++seed) lost += CountLostMails(seed, {});
  EXPECT_GT(lost, 0U);
}

TEST(Mailer, LosesNoneIfItCommitsOnlyAfterSending) {
  inlog::testing::ForEachSeed({.count = 10}, [](uint64_t seed) {
    EXPECT_EQ(CountLostMails(seed, {{"enable.auto.commit", "false"}}), 0U);
  });
}

}  // namespace
