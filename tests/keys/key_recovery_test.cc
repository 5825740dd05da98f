// The key index after the log has lost records, and on a disk that is short of space.
#include "keys/helpers.h"

namespace inlog::test {
namespace {

const Settings kSmallFiles{{"key.index", "true"}, {"segment.bytes", "300"}};

void Settle(testing::Simulation& sim) { sim.RunFor(absl::Seconds(3)); }

size_t IndexBytes(testing::Simulation& sim, const std::string& directory = "") {
  size_t bytes = 0;
  for (const std::string& path : sim.disk().Files(directory, ".keyindex"))
    bytes += Must(sim.disk().Read(path)).size();
  return bytes;
}

void PutOthers(Cluster& cluster, int count) {
  const auto producer = Must(cluster.NewProducer());
  for (int i = 0; i < count; ++i) Put(*producer, "other");
}

TEST(KeyRecovery, AFileThatOutlivesItsRecordsHidesNoNewOnes) {
  testing::Simulation sim({.engine = {.sync_interval = absl::Hours(1)}});
  Must(sim.engine().admin().CreateTopic({.name = "t", .durability = Durability::kProcessCrash}));
  PutMany(sim.engine(), 10, 3);
  sim.Reopen();
  PutMany(sim.engine(), 1100, 3);
  Must(sim.engine().admin().AlterTopic("t", kKeyIndex));
  Settle(sim);
  const Strings files = sim.disk().Files({}, ".keyindex");
  ASSERT_EQ(files.size(), 1U);

  sim.PowerCut(testing::Unsynced::kLost);
  sim.Reopen();
  ASSERT_EQ(Visible(sim.engine(), kT0).size(), 10U);
  PutOthers(sim.engine(), 20);
  for (int open = 0; open < 2; ++open, sim.Reopen()) {
    ExpectIndexEqualsScan(sim.engine());
    EXPECT_EQ(ActualKeyOffset(PutIf(*Must(sim.engine().NewProducer()), "other", 0).status()), 29);
  }
}

TEST(KeyRecovery, FollowersHaveAnIndexThatSurvivesTheirTruncation) {
  testing::Simulation sim({.brokers = 2});
  Engine& engine = sim.engine();
  Must(engine.admin().CreateTopic(
      {.name = "t", .settings = kSmallFiles, .replica_assignment = {{1, 2}}}));
  PutMany(engine, 100, 3);
  Settle(sim);
  EXPECT_GT(IndexBytes(sim, "broker-2"), 100U * 32);
  Must(engine.StopBroker(2));
  PutMany(engine, 100, 3);
  Settle(sim);
  EXPECT_GT(IndexBytes(sim, "broker-1"), 200U * 32);
  ExpectIndexEqualsScan(engine);

  Must(engine.StopBroker(1));
  EXPECT_THAT(engine.ReadLatest("t", "k0"), FailsWith(Reason::kPartitionOffline, "t-0"));
  Must(engine.StartBroker(2));
  Must(engine.admin().ElectUncleanLeader(kT0));
  PutOthers(engine, 120);
  Must(engine.StartBroker(1));
  Must(engine.AwaitInSync(absl::Minutes(1)));
  Must(engine.admin().ElectLeader(kT0, 1));
  EXPECT_EQ(OffsetsOf(engine, {.key = "other"}).size(), 120U);
  ExpectIndexEqualsScan(engine);
}

TEST(KeyRecovery, DamageInTheLogFailsOnlyTheReadsThatItCouldAffect) {
  testing::Simulation sim;
  Must(sim.engine().admin().CreateTopic({.name = "t", .settings = {{"segment.bytes", "64"}}}));
  PutMany(sim.engine(), 30, 3, /*batch_size=*/10);
  sim.Stop();
  Must(sim.disk().FlipBit(sim.disk().Files("broker-1/t-0", ".log").at(1), 8 * 80));
  sim.Reopen();
  Engine& engine = sim.engine();
  Must(engine.admin().AlterTopic("t", kKeyIndex));

  for (const bool is_built : {false, true}) {
    const absl::Status failed = engine.ReadKey({.topic = "t", .key = "k0"}).status();
    EXPECT_EQ(UnreadableRange(failed), (OffsetRange{10, 20})) << is_built << failed;
    EXPECT_EQ(OffsetsOf(engine, {.key = "k0", .limit = 4}), (Offsets{0, 3, 6, 9}));
    EXPECT_EQ(OffsetsOf(engine, {.key = "k0", .from = 20}), (Offsets{21, 24, 27}));
    EXPECT_EQ(Must(engine.ReadLatest("t", "k0")).front().offset, 27);
    EXPECT_THAT(PutIf(*Must(engine.NewProducer()), "new", kNoRecord),
                FailsWith(Reason::kCorruption, "offsets 10 to 19"));
    Settle(sim);
  }
  EXPECT_EQ(Must(engine.admin().DescribeTopic("t")).partitions[0].key_index_lag, 10);
}

TEST(KeyRecovery, AFullDiskOnlyDelaysTheFiles) {
  testing::Simulation sim;
  Must(sim.engine().admin().CreateTopic({.name = "t", .settings = kSmallFiles}));
  Settle(sim);
  PutMany(sim.engine(), 100, 3, /*batch_size=*/100);
  sim.disk().Fill();
  Settle(sim);
  EXPECT_EQ(IndexBytes(sim), 0U);
  ExpectIndexEqualsScan(sim.engine());
  sim.disk().Heal();
  sim.RunFor(absl::Seconds(10));
  EXPECT_GT(IndexBytes(sim), 0U);
  EXPECT_THAT(sim.disk().Files({}, ".staged"), ::testing::IsEmpty());
  EXPECT_OK(sim.RunUntilIdle());
}

// How many records a topic keeps once it has filled a small budget.
int64_t RecordsInBudget(const std::string& indexed) {
  constexpr size_t kBudgetBytes = size_t{1} << 20;
  testing::Simulation sim({.engine = {.disk_budget_bytes = kBudgetBytes}});
  Admin& admin = sim.engine().admin();
  Must(admin.CreateTopic(
      {.name = "t", .settings = {{"key.index", indexed}, {"disk.budget.policy", "drop-oldest"}}}));
  for (int round = 0; round < 30; ++round) {
    PutMany(sim.engine(), 1500, 3, /*batch_size=*/500);
    sim.RunFor(absl::Seconds(2));
    size_t bytes = 0;
    for (const std::string& path : sim.disk().Files()) bytes += Must(sim.disk().Read(path)).size();
    EXPECT_LE(bytes, kBudgetBytes);
  }
  if (indexed == "true") ExpectIndexEqualsScan(sim.engine());
  const OffsetRange kept = Must(admin.DescribeTopic("t")).partitions[0].offsets;
  return kept.end - kept.start;
}

TEST(KeyRecovery, TheFilesCountAgainstTheDiskBudget) {
  // The index of such small records is twice as large as they are.
  const int64_t plain = RecordsInBudget("false");
  const int64_t indexed = RecordsInBudget("true");
  EXPECT_LT(indexed, plain / 2);
  EXPECT_GT(indexed, plain / 5);
}

}  // namespace
}  // namespace inlog::test
