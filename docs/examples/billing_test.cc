// The worked example of docs/testing.md: a consumer that commits too early, and its fix.
#include <inlog/testing/gtest.h>
#include <inlog/testing/simulation.h>

#include <set>
#include <string>

namespace {

// The payment provider: outside the process, and safe to call twice for one order.
using Charged = std::set<std::string>;

absl::Status Charge(inlog::Runtime& runtime, const inlog::Records& orders, Charged& charged) {
  for (const inlog::RecordView& order : orders) {
    if (absl::Status s = runtime.Sleep(absl::Milliseconds(20)); !s.ok()) return s;
    charged.emplace(*order.value);
  }
  return absl::OkStatus();
}

using Step = absl::Status (*)(inlog::Consumer&, inlog::Runtime&, Charged&);

absl::Status CommitThenCharge(inlog::Consumer& consumer, inlog::Runtime& runtime,
                              Charged& charged) {
  const inlog::Result<inlog::Records> orders = consumer.Poll(absl::Seconds(1));
  if (!orders.ok() || orders->empty()) return orders.status();
  if (absl::Status s = consumer.Commit(); !s.ok()) return s;  // The bug.
  return Charge(runtime, *orders, charged);
}

absl::Status ChargeThenCommit(inlog::Consumer& consumer, inlog::Runtime& runtime,
                              Charged& charged) {
  const inlog::Result<inlog::Records> orders = consumer.Poll(absl::Seconds(1));
  if (!orders.ok() || orders->empty()) return orders.status();
  if (absl::Status s = Charge(runtime, *orders, charged); !s.ok()) return s;
  return consumer.Commit();
}

// In production, `cluster` is an inlog::Engine on a real directory.
void RunBilling(inlog::Cluster& cluster, Step step, Charged& charged) {
  auto consumer = cluster.NewConsumer({.group = "billing"});
  if (!consumer.ok()) return;
  absl::Status status = (*consumer)->Subscribe({"orders"});
  while (status.ok()) status = step(**consumer, cluster.runtime(), charged);
}

// Returns how many of ten orders are charged when the power fails at a moment drawn from the seed.
size_t ChargedAfterAPowerCut(uint64_t seed, Step step) {
  Charged charged;
  inlog::testing::Simulation sim({.seed = seed});
  EXPECT_THAT(sim.engine().admin().CreateTopic({.name = "orders"}), inlog::testing::IsOk());
  sim.Spawn("billing", [&] { RunBilling(sim.engine(), step, charged); });

  const uint64_t unlucky = sim.Random(10);
  for (uint64_t order = 0; order < 10; ++order) {
    const std::string id = std::to_string(order);
    EXPECT_THAT(sim.engine().NewProducer().value()->Append({.topic = "orders", .value = id}),
                inlog::testing::IsOk());
    sim.RunFor(absl::Milliseconds(sim.Random(200)));
    if (order != unlucky) continue;
    sim.PowerCut();
    sim.Reopen();
    sim.Spawn("billing", [&] { RunBilling(sim.engine(), step, charged); });
  }
  EXPECT_THAT(sim.RunUntilIdle(), inlog::testing::IsOk());
  return charged.size();
}

TEST(Billing, ChargesEveryOrder) {
  inlog::testing::ForEachSeed({.count = 100}, [](uint64_t seed) {
    EXPECT_EQ(ChargedAfterAPowerCut(seed, ChargeThenCommit), 10U);
  });
}

TEST(Billing, TheSeedsFindTheEarlyCommit) {
  const absl::Status found = inlog::testing::RunSeeds({.count = 100}, [](uint64_t seed) {
    const bool all = ChargedAfterAPowerCut(seed, CommitThenCharge) == 10;
    return all ? absl::OkStatus() : absl::DataLossError("an order was never charged");
  });
  EXPECT_THAT(found.ToString(), testing::HasSubstr("an order was never charged"));
}

}  // namespace
