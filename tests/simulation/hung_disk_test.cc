// The disk of one of three brokers stops answering, and gives no error.
#include "absl/strings/str_format.h"
#include "simulation/replica_script.h"

namespace inlog::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::UnorderedElementsAre;

constexpr absl::Duration kLagMax = absl::Seconds(30);
// Far less than kLagMax, and more than the brief waits.
constexpr absl::Duration kPromptly = absl::Milliseconds(500);

// t-0 is on all three brokers, and broker 1 leads it.
class HungDiskScript : public ReplicaScript {
 public:
  explicit HungDiskScript(Settings settings = {}, uint64_t seed = 1)
      : ReplicaScript({1, 2, 3}, std::move(settings), seed) {
    EXPECT_OK(Append("before"));
  }

  static std::string Directory(BrokerId broker) { return absl::StrFormat("broker-%d", broker); }
  absl::Status StatusOf(BrokerId broker) {
    return engine().DescribeBrokers().at(static_cast<size_t>(broker - 1)).status;
  }
  // The disk answers. The broker must then rejoin without being asked to.
  void Thaw(BrokerId broker) {
    disk().Heal();
    RunFor(absl::Seconds(1));
    EXPECT_OK(StatusOf(broker));
    EXPECT_OK(engine().AwaitInSync(absl::Minutes(1)));
    EXPECT_THAT(State().in_sync, UnorderedElementsAre(1, 2, 3));
    EXPECT_OK(RunUntilIdle());
    EXPECT_EQ(scenario::FindDisagreement(disk(), "t", State()).value_or(""), "");
  }
};

void HangUnderLoad(BrokerId hung, DiskOp op, const char* durability, uint64_t seed) {
  HungDiskScript script({{"durability", durability}}, seed);
  ASSERT_OK(script.admin().CreateTopic(
      {.name = "other", .replica_assignment = {{hung == 1 ? 2 : 1, 3}}}));
  const auto producer = script.engine().NewProducer().value();
  const auto consumer = script.engine().NewConsumer({.group = "g"}).value();
  ASSERT_OK(consumer->Assign({kT0, {"other", 0}}));

  script.disk().Hang(script.Directory(hung), op);
  const Instant start = script.Now();
  const auto stalled = script.engine().NewProducer().value();
  ASSERT_OK(stalled->Send({.topic = "t", .value = "sent"}));
  script.RunFor(absl::Milliseconds(10));
  absl::Status appended = absl::UnknownError("it has not returned");
  script.Spawn([&] { appended = script.Append("appended").status(); });
  script.RunFor(absl::Milliseconds(10));

  ASSERT_OK(producer->Send({.topic = "other", .value = "x"}));
  ASSERT_OK(producer->Flush());
  ASSERT_OK(producer->Append({.topic = "other", .value = "y"}));
  std::vector<std::string> polled;
  while (std::ranges::count(polled, "y") == 0 && script.Now() - start < kPromptly) {
    const absl::StatusOr<Records> records = consumer->Poll(kPromptly);
    ASSERT_OK(records);
    for (const RecordView& record : *records) polled.emplace_back(*record.value);
  }
  EXPECT_THAT(polled, ::testing::IsSupersetOf({"before", "x", "y"}));
  ASSERT_OK(consumer->Commit());
  ASSERT_OK(script.admin().CreateTopic({.name = "new", .replica_assignment = {{3}}}));
  EXPECT_LT(script.Now() - start, kPromptly);
  EXPECT_OK(script.engine().Health());

  script.RunFor(kLagMax + kPromptly);
  EXPECT_OK(appended);
  EXPECT_OK(stalled->Flush());
  EXPECT_THAT(script.engine().Health(), FailsWith(Reason::kIoError));
  EXPECT_THAT(script.StatusOf(hung).ToString(), HasSubstr("has not answered for 30s"));
  EXPECT_THAT(script.State().in_sync, UnorderedElementsAre(hung == 1 ? 2 : 1, 3));
  EXPECT_THAT(script.engine().StartBroker(hung), FailsWith(Reason::kIoError));
  ASSERT_OK(script.Append("meanwhile"));

  script.Thaw(hung);
  ASSERT_OK(script.admin().ElectLeader(kT0, hung));
  EXPECT_THAT(script.Read(),
              IsOkAndHolds(UnorderedElementsAre(HasValue("before"), HasValue("sent"),
                                                HasValue("appended"), HasValue("meanwhile"))));
}

TEST(HungDisk, OtherWorkGoesOnAndTheBrokerLeavesAndRejoins) {
  uint64_t seed = 0;
  for (const BrokerId hung : {1, 2}) {
    for (const DiskOp op : {DiskOp::kAny, DiskOp::kChange, DiskOp::kSync}) {
      for (const char* durability : {"power-loss", "process-crash"}) {
        SCOPED_TRACE(
            absl::StrFormat("broker %d, op %d, %s", hung, static_cast<int>(op), durability));
        HangUnderLoad(hung, op, durability, ++seed);
      }
    }
  }
}

TEST(HungDisk, OnlyTheAppendThatIsInTheKernelWaitsForTheDiskOfAProcessCrashLeader) {
  HungDiskScript script(Settings{{"durability", "process-crash"}});
  script.disk().Hang("broker-1");
  std::vector<absl::Status> returned;
  for (const char* value : {"caught", "next"}) {
    script.Spawn([&, value] { returned.push_back(script.Append(value).status()); });
    script.RunFor(absl::Milliseconds(10));
  }
  script.RunFor(kLagMax + kPromptly);
  EXPECT_THAT(returned, ::testing::ElementsAre(absl::OkStatus()));
  script.Thaw(1);
  EXPECT_THAT(returned, ::testing::ElementsAre(absl::OkStatus(), absl::OkStatus()));
  EXPECT_THAT(script.Read(), IsOkAndHolds(ValuesAre("before", "next", "caught")));
}

TEST(HungDisk, AShortHangTakesNoBrokerOut) {
  HungDiskScript script;
  script.disk().Hang("broker-1");
  const auto producer = script.engine().NewProducer().value();
  for (const char* value : {"a", "b", "c"}) {
    ASSERT_OK(producer->Send({.topic = "t", .value = value}));
    script.RunFor(absl::Seconds(1));
  }
  script.disk().Heal();
  const Instant healed = script.Now();
  ASSERT_OK(producer->Flush());
  EXPECT_LT(script.Now() - healed, absl::Milliseconds(100));
  EXPECT_OK(script.engine().Health());
  EXPECT_EQ(script.State().leader, 1);
  EXPECT_THAT(script.Read(), IsOkAndHolds(ValuesAre("before", "a", "b", "c")));
}

TEST(HungDisk, ALateRefusalDoesNotGiveTheBatchsOffsetsToAnother) {
  HungDiskScript script;
  script.disk().Hang("broker-1", DiskOp::kWrite);
  absl::Status large = absl::UnknownError("it has not returned");
  script.Spawn([&] { large = script.Append(std::string(100'000, '.')).status(); });
  script.RunFor(absl::Seconds(1));
  // This one fits into the blocks that are already reserved.
  absl::Status small = large;
  script.Spawn([&] { small = script.Append("small").status(); });
  script.RunFor(absl::Seconds(1));
  script.disk().Heal();
  script.disk().Fill("broker-1/t-0");
  script.RunFor(absl::Seconds(1));
  EXPECT_THAT(large, FailsWith(Reason::kDiskFull));
  EXPECT_OK(small);
  EXPECT_THAT(script.Read(), IsOkAndHolds(ValuesAre("before", "small")));
}

TEST(HungDisk, ACopyOfTheMetadataThatHangsIsNoticedToo) {
  HungDiskScript script;
  script.disk().Hang("broker-3/metadata");
  ASSERT_OK(script.admin().AlterTopic("t", {{"retention.bytes", "1000000"}}));
  script.RunFor(kLagMax + kPromptly);
  EXPECT_THAT(script.StatusOf(3).ToString(), HasSubstr("broker-3/metadata"));
  script.Thaw(3);
  // Its copy counts again.
  ASSERT_OK(script.LoseBrokerDisk(2));
  EXPECT_OK(script.admin().CreateTopic({.name = "later"}));
}

TEST(HungDisk, ABrokerThatIsStoppedOnItStaysStopped) {
  HungDiskScript script;
  script.disk().Hang("broker-1");
  EXPECT_THAT(script.engine().StopBroker(1), FailsWith(Reason::kIoError));
  ASSERT_OK(script.Append("meanwhile"));
  script.disk().Heal();
  script.RunFor(absl::Seconds(1));
  EXPECT_THAT(script.StatusOf(1), FailsWith(Reason::kClosed));
  script.Settle();
  EXPECT_THAT(script.Read(), IsOkAndHolds(ValuesAre("before", "meanwhile")));
}

TEST(HungDisk, AllBrokersComeBackAfterAllDisksHaveHung) {
  ForEachSeed({.count = 5}, [](uint64_t seed) {
    HungDiskScript script({}, seed);
    script.disk().Hang();
    EXPECT_FALSE(script.admin().CreateTopic({.name = "lost"}).ok());
    for (const BrokerId broker : {1, 2, 3}) {
      script.RunFor(absl::Seconds(1));
      EXPECT_FALSE(script.StatusOf(broker).ok());
    }
    script.Thaw(1);
    ASSERT_OK(script.Append("after"));
    EXPECT_THAT(script.Read(), IsOkAndHolds(ValuesAre("before", "after")));
  });
}

TEST(HungDisk, CompactionThatMeetsItIsReleased) {
  HungDiskScript script;
  ASSERT_OK(script.admin().CreateTopic({.name = "keys",
                                        .settings = {{"cleanup.policy", "compact"}},
                                        .replica_assignment = {{1, 2, 3}}}));
  const auto producer = script.engine().NewProducer().value();
  for (const char* value : {"old", "new"})
    ASSERT_OK(producer->Append({.topic = "keys", .key = "k", .value = value}));
  script.disk().Hang("broker-2/keys-0", DiskOp::kWrite);
  EXPECT_OK(script.engine().Clean("keys"));
  EXPECT_THAT(ReadTopic(script.engine(), "keys"), IsOkAndHolds(ValuesAre("new")));
  script.Thaw(2);
}

TEST(HungDisk, VerifyDoesNotTakeAHalfInstalledSegmentForDamage) {
  ReplicaScript script({1}, {{"cleanup.policy", "compact"}});
  const auto producer = script.engine().NewProducer().value();
  for (const char* value : {"old", "new"})
    ASSERT_OK(producer->Append({.topic = "t", .key = "k", .value = value}));
  ASSERT_OK(script.RunUntilIdle(absl::Seconds(5)));
  // Compaction stops between its rename of the .log file and its change to the list of segments.
  script.disk().Hang("broker-1/t-0/00000000000000000000.index", DiskOp::kWrite);
  const std::string before = script.disk().Read(script.Log(1)).value();
  script.Spawn([&] { EXPECT_OK(script.engine().Clean("t")); });
  script.RunFor(absl::Seconds(1));
  ASSERT_FALSE(before.starts_with(script.disk().Read(script.Log(1)).value()));
  script.Spawn([&] {
    script.RunFor(absl::Seconds(5));
    script.disk().Heal();
  });
  EXPECT_THAT(script.engine().Verify().value().findings, ::testing::IsEmpty());
}

}  // namespace
}  // namespace inlog::testing
