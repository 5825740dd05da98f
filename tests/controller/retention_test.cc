// Retention, deleting records, and the disk budget.
#include "controller/cluster_fixture.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

INLOG_TEST_CLUSTER_IN_BOTH_WORLDS(Retention);
INLOG_TEST_IN_BOTH_WORLDS(Budget);

// Two one-digit records.
const std::string kTwoBatches = "138";

TEST_P(Retention, BySizeKeepsAtLeastThatMuchAndTellsAConsumerOnceWhatItMissed) {
  CreateOn({1, 2}, {{"segment.bytes", kTwoBatches}});
  Append(kT0, Numbers(0, 9));
  const auto consumer = Assigned({kT0}, {.max_poll_records = 1});
  const Records held = Must(consumer->Poll(absl::ZeroDuration()));
  Must(admin().AlterTopic("t", {{"retention.bytes", "200"}}));
  Must(engine().Clean("t"));
  EXPECT_EQ(First().offsets, (OffsetRange{6, 9}));
  EXPECT_THAT(FileNames("broker-2/t-0", ".log"),
              ElementsAre("00000000000000000006.log", "00000000000000000008.log"));
  const absl::Status missed = consumer->Poll(absl::ZeroDuration()).status();
  EXPECT_THAT(missed, FailsWith(Reason::kOffsetOutOfRange, "offsets 1 to 5"));
  EXPECT_EQ(UnreadableRange(missed), (OffsetRange{1, 6}));
  EXPECT_EQ(Drain(*consumer), Numbers(6, 9));
  EXPECT_EQ(held[0].value, "0");
  Reopen();
  EXPECT_EQ(ReadAll(kT0), Numbers(6, 9));
  EXPECT_OK(engine().Scrub());
}

TEST(RetentionOverTime, AQuietPartitionExpiresAndRemembersItsNextOffset) {
  testing::Simulation sim;
  Must(sim.engine().admin().CreateTopic({.name = "t", .settings = {{"retention.ms", "60000"}}}));
  const auto append = [&] {
    return Must(Must(sim.engine().NewProducer())->Append({.topic = "t"})).offset;
  };
  const auto offsets = [&] {
    return Must(sim.engine().admin().DescribeTopic("t")).partitions[0].offsets;
  };
  append();
  sim.RunFor(absl::Seconds(55));
  EXPECT_EQ(offsets(), (OffsetRange{0, 1}));
  sim.RunFor(absl::Seconds(20));
  EXPECT_EQ(offsets(), (OffsetRange{1, 1}));
  EXPECT_THAT(sim.disk().Files("broker-1/t-0", ".log"), ElementsAre(::testing::EndsWith("01.log")));
  sim.PowerCut();
  sim.Reopen();
  EXPECT_EQ(append(), 1);
  // Nor does a trickle keep the oldest for ever.
  for (int i = 0; i < 10; ++i, append()) sim.RunFor(absl::Seconds(30));
  EXPECT_GE(offsets().start, 5);
}

TEST_P(Retention, RecordsWithoutTimestampsAreNotOldButGoWithLaterOnes) {
  CreateOn({1}, {{"segment.bytes", kTwoBatches}, {"retention.ms", "60000"}});
  const auto producer = NewProducer();
  const auto append_two = [&](int64_t timestamp_ms) {
    for (int i = 0; i < 2; ++i)
      Must(producer->Append({.topic = "t", .value = "v", .timestamp_ms = timestamp_ms}));
    Must(engine().Clean("t"));
  };
  append_two(-1);
  EXPECT_EQ(First().offsets, (OffsetRange{0, 2}));
  append_two(0);
  EXPECT_EQ(First().offsets, (OffsetRange{4, 4}));
  append_two(-1);
  append_two(runtime().WallTimeMs());
  EXPECT_EQ(First().offsets, (OffsetRange{4, 8}));
}

TEST_P(Retention, RecordsWithoutTimestampsAreAsOldAsTheirFile) {
  CreateOn({1}, {{"retention.ms", "1"}});
  Must(NewProducer()->Append({.topic = "t", .value = "v", .timestamp_ms = -1}));
  const Instant deadline = runtime().Now() + absl::Seconds(30);
  while (First().offsets.start == 0 && runtime().Now() < deadline) Must(engine().Clean("t"));
  EXPECT_EQ(First().offsets, (OffsetRange{1, 1}));
}

TEST_P(Retention, Hazard34NeverPassesTheHighWatermark) {
  CreateOn({1, 2, 3}, {{"segment.bytes", kTwoBatches}, {"retention.ms", "1"}});
  Must(engine().StopBroker(2));
  Must(engine().StopBroker(3));
  const auto producer = NewProducer({.acks = Acks::kLeader});
  for (int i = 0; i < 6; ++i)
    Must(producer->Append({.topic = "t", .value = "v", .timestamp_ms = 0}));
  Must(engine().Clean("t"));
  EXPECT_EQ(First().offsets, (OffsetRange{0, 0}));
  Must(engine().StartBroker(2));
  Settle();
  Must(engine().Clean("t"));
  EXPECT_EQ(First().offsets, (OffsetRange{6, 6}));
}

TEST_P(Retention, DeletedRecordsStayDeletedUnderAReplicaThatMissedIt) {
  CreateOn({1, 2, 3}, {{"segment.bytes", kTwoBatches}});
  Append(kT0, {"0"});
  Must(engine().StopBroker(3));
  Append(kT0, Numbers(1, 9));
  EXPECT_THAT(admin().DeleteRecords(kT0, 10), FailsWith(Reason::kOffsetOutOfRange, "ends at 9"));
  Must(admin().DeleteRecords(kT0, 5));
  Must(admin().DeleteRecords(kT0, 2));
  Must(engine().StartBroker(3));
  Settle();
  Must(admin().ElectLeader(kT0, 3));
  Reopen();
  EXPECT_EQ(ReadAll(kT0), Numbers(5, 9));
  EXPECT_EQ(Must(NewConsumer()->OffsetForTime(kT0, absl::UnixEpoch())), 5);
  EXPECT_THAT(Assigned({kT0})->Seek(kT0, 4), FailsWith(Reason::kOffsetOutOfRange, "starts at 5"));
  EXPECT_OK(engine().Scrub());
  EXPECT_THAT(engine().RecentEvents(), IsEmpty());
}

TEST_P(Retention, AQueueDropsWhatEveryNamedGroupHasCommitted) {
  for (const char* groups : {"", " ", "a,,b"}) {
    EXPECT_THAT(admin().CreateTopic({.name = "t", .settings = {{"retention.groups", groups}}}),
                FailsWith(Reason::kInvalidSetting, "one or more groups"));
  }
  CreateOn({1}, {{"retention.groups", "a, b"}});
  Append(kT0, Numbers(0, 5));
  const auto commit_and_clean = [&](const char* group, Offset offset) {
    Must(Assigned({kT0}, {.group = group})->Commit({{kT0, offset}}));
    Must(engine().Clean(""));
    return First().offsets.start;
  };
  EXPECT_EQ(commit_and_clean("a", 5), 0);
  EXPECT_EQ(commit_and_clean("other", 5), 0);
  EXPECT_EQ(commit_and_clean("b", 3), 3);
  EXPECT_EQ(commit_and_clean("b", 5), 5);
  EXPECT_THAT(LogOn(1), IsEmpty());
}

constexpr int64_t kDiskBytes = 8 << 20;
const std::string kValue(20'000, 'v');

TEST_P(Budget, AFullOneRefusesWritesAndStillAllowsCommitsAndDeletion) {
  options().disk_budget_bytes = kDiskBytes;
  Reopen();
  Create("t");
  Create("u");
  const auto producer = NewProducer();
  absl::Status refused;
  size_t count = 0;
  while ((refused = producer->Append({.topic = "t", .value = kValue}).status()).ok())
    ASSERT_LT(++count, 420);
  EXPECT_THAT(refused, FailsWith(Reason::kDiskFull, "budget"));
  EXPECT_FALSE(MayBeWritten(refused));
  EXPECT_GT(count, 200);

  const auto consumer = Subscribed({.group = "g"});
  std::optional<Records> held = Must(consumer->Poll(absl::ZeroDuration()));
  EXPECT_EQ(held->size(), count);
  Must(consumer->Commit());
  Must(admin().DeleteTopic("t"));
  // A mapped file keeps its blocks. The simulator's reads are copies.
  if (GetParam() == World::kReal) {
    EXPECT_THAT(producer->Append({.topic = "u", .value = std::string(400'000, 'v')}),
                FailsWith(Reason::kDiskFull, "readers still hold"));
  }
  held.reset();
  EXPECT_OK(producer->Append({.topic = "u", .value = std::string(400'000, 'v')}));
}

TEST_P(Budget, ReservationsLeaveMostOfItToAFastWriter) {
  options().disk_budget_bytes = 100'000'000;
  Reopen();
  Create("t", 1, {{"durability", "process-crash"}});
  const auto producer = NewProducer();
  const std::string value(100'000, 'v');
  for (int i = 0; i < 600; ++i) ASSERT_OK(producer->Append({.topic = "t", .value = value})) << i;
}

TEST(BudgetOverTime, NothingIsDroppedBeforeItIsTight) {
  testing::Simulation sim({.engine = {.disk_budget_bytes = 10'000'000}});
  Admin& admin = sim.engine().admin();
  Must(admin.CreateTopic({.name = "kept"}));
  Must(admin.CreateTopic({.name = "t", .settings = {{"disk.budget.policy", "drop-oldest"}}}));
  const auto producer = Must(sim.engine().NewProducer());
  Must(producer->Append({.topic = "t"}));
  const std::string value(10'000, 'v');
  for (int i = 0; i < 760; ++i) Must(producer->Append({.topic = "kept", .value = value}));
  sim.RunFor(absl::Minutes(1));
  EXPECT_EQ(Must(admin.DescribeTopic("t")).partitions[0].offsets, (OffsetRange{0, 1}));
}

TEST(BudgetOverTime, CompactionMakesRoomBelowItsDirtyRatio) {
  testing::Simulation sim({.engine = {.disk_budget_bytes = 10'000'000}});
  Must(
      sim.engine().admin().CreateTopic({.name = "t", .settings = {{"cleanup.policy", "compact"}}}));
  const auto producer = Must(sim.engine().NewProducer());
  const std::string value(10'000, 'v');
  for (const std::string& key : Numbers(0, 520))
    Must(producer->Append({.topic = "t", .key = key, .value = value}));
  Must(sim.engine().Clean("t"));
  for (int i = 0; i < 600; ++i) {
    ASSERT_OK(producer->Append({.topic = "t", .key = "0", .value = value})) << i;
    sim.RunFor(absl::Seconds(1));
  }
}

TEST(RetentionOverTime, CompactionDoesNotRenewOldRecords) {
  testing::Simulation sim;
  Must(sim.engine().admin().CreateTopic({.name = "t",
                                         .settings = {{"cleanup.policy", "compact,delete"},
                                                      {"retention.ms", "60000"},
                                                      {"segment.ms", "20000"}}}));
  const auto producer = Must(sim.engine().NewProducer());
  for (int i = 0; i < 130; ++i) {
    Must(producer->Append({.topic = "t", .key = i == 0 ? "once" : "often", .value = "v"}));
    sim.RunFor(absl::Seconds(1));
  }
  EXPECT_GT(Must(sim.engine().admin().DescribeTopic("t")).partitions[0].offsets.start, 0);
}

TEST_P(Budget, ATopicThatMayDropItsOldestNeverFailsAndStaysWithinIt) {
  options().disk_budget_bytes = kDiskBytes;
  Reopen();
  Create("kept");
  Append({"kept", 0}, {"first"});
  Create("t", 2, {{"disk.budget.policy", "drop-oldest"}, {"durability", "process-crash"}});
  const auto idle = Subscribed({.group = "g"});
  Append(kT0, {"read"});
  Drain(*idle);
  const auto producer = NewProducer();
  for (int i = 0; i < 1200; ++i) {
    const Record record{.topic = "t", .partition = i % 2, .value = kValue};
    Must(i < 600 ? producer->Append(record).status() : producer->Send(record));
  }
  Must(producer->Flush());
  EXPECT_THAT(producer->Append({.topic = "t", .value = std::string(kDiskBytes, 'v')}),
              FailsWith(Reason::kDiskFull, "budget"));
  Reopen();
  int64_t stored = 0;
  for (const PartitionDescription& partition : Must(admin().DescribeTopic("t")).partitions) {
    EXPECT_GE(partition.offsets.end, 600);
    stored += static_cast<int64_t>(partition.size_bytes);
  }
  EXPECT_LT(stored, kDiskBytes);
  EXPECT_GT(stored, kDiskBytes / 4);
  EXPECT_THAT(ReadAll({"kept", 0}), ElementsAre("first"));
}

}  // namespace
}  // namespace inlog::test
