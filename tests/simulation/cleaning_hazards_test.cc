// Crashes and disk faults in the middle of retention and compaction.
#include "inlog/testing/gtest.h"
#include "inlog/testing/read_topic.h"
#include "inlog/testing/simulation.h"
#include "support/status.h"

namespace inlog::testing {
namespace {

using ::testing::IsEmpty;
using ::testing::SizeIs;

const Settings kCompacted = {{"cleanup.policy", "compact"}, {"segment.bytes", "1000"}};

// A simulation with the topic "t", which is cleaned only on request.
class CleaningScript : public Simulation {
 public:
  CleaningScript(uint64_t seed, Settings settings)
      : Simulation({.seed = seed, .engine = {.cleaning_interval = absl::Hours(1000)}}) {
    EXPECT_OK(engine().admin().CreateTopic({.name = "t", .settings = std::move(settings)}));
    EXPECT_OK(RunUntilIdle());
  }

  void Append(std::string_view key, std::string_view value) {
    EXPECT_OK(engine().NewProducer().value()->Append({.topic = "t", .key = key, .value = value}));
  }
  // Leaves a small segment for each key, which the next pass merges.
  void AppendSegments(std::initializer_list<std::string_view> keys) {
    EXPECT_OK(
        engine().admin().AlterTopic("t", {{"cleanup.policy", "delete"}, {"segment.bytes", "100"}}));
    for (const std::string_view key : keys) Append(key, key);
    Settings settings = kCompacted;
    settings["min.compaction.lag.ms"] = "60000";
    EXPECT_OK(engine().admin().AlterTopic("t", settings));
    RunFor(absl::Minutes(2));
  }
  absl::StatusOr<Records> Read() { return ReadTopic(engine(), "t"); }
};

TEST(CleaningHazard, RecoveryDropsNoSegmentOnTheWordOfAnUnsyncedMark) {
  ForEachSeed({.count = 20}, [](uint64_t seed) {
    CleaningScript script(seed, {});
    script.Append("k", "deleted");
    script.RunFor(absl::Minutes(1));
    script.KillProcessAt({.suffix = "synced-marks", .op = DiskOp::kSync});
    script.engine().admin().DeleteRecords({"t", 0}, 1).IgnoreError();
    ASSERT_FALSE(script.alive());
    script.PowerCutAt({.suffix = "synced-marks", .op = DiskOp::kSync});
    ASSERT_FALSE(script.TryReopen().ok());
    script.Reopen();
    EXPECT_OK(script.engine().Health());
    EXPECT_THAT(script.Read(), IsOkAndHolds(IsEmpty()));
  });
}

TEST(CleaningHazard, APowerCutAnywhereInAMergeLosesNothing) {
  ForEachSeed({.count = 12}, [](uint64_t seed) {
    bool struck = true;
    for (int64_t skip = 0; struck; ++skip) {
      CleaningScript script(seed, {});
      script.AppendSegments({"a", "b", "c", "d"});
      script.PowerCutAt({.path = "broker-1/t-0", .op = DiskOp::kSync, .skip = skip});
      script.engine().Clean("t").IgnoreError();
      struck = !script.alive();
      script.disk().Heal();
      script.Reopen();
      ASSERT_THAT(script.Read(), IsOkAndHolds(ValuesAre("a", "b", "c", "d"))) << skip;
      // A read from the start never leaves the merged segment.
      ASSERT_OK_AND_ASSIGN(const auto consumer, script.engine().NewConsumer());
      for (Offset offset = 1; offset < 4; ++offset)
        ASSERT_THAT(consumer->Read({"t", 0}, {offset, offset + 1}), IsOkAndHolds(SizeIs(1)))
            << skip;
      if (!struck) {
        EXPECT_EQ(script.disk().Files("broker-1/t-0", ".log").size(), 2);
      }
    }
  });
}

TEST(CleaningHazard, SegmentsThatCouldNotBeReplacedGiveTheDisksErrorUntilReopened) {
  CleaningScript script(1, {});
  script.AppendSegments({"a", "b"});
  script.disk().Fail({.suffix = "00000000000000000000.log", .op = DiskOp::kWrite}, 1);
  EXPECT_THAT(script.engine().Clean("t"), FailsWith(Reason::kIoError));
  EXPECT_THAT(script.Read(), FailsWith(Reason::kIoError));
  script.Reopen();
  EXPECT_THAT(script.Read(), IsOkAndHolds(ValuesAre("a", "b")));
}

TEST(CleaningHazard, NoSegmentIsReplacedOnceTheDiskHasFailed) {
  CleaningScript script(1, {});
  ASSERT_OK(script.engine().admin().CreateTopic({.name = "other"}));
  script.AppendSegments({"a", "b"});
  script.disk().Slow(absl::Seconds(1), "broker-1/t-0");
  absl::Status cleaned;
  script.Spawn([&] { cleaned = script.engine().Clean("t"); });
  ASSERT_OK(script.RunUntil([&] { return !script.disk().Files({}, ".staged").empty(); }));
  script.disk().Fail({.path = "broker-1/t-0", .op = DiskOp::kWrite});
  script.disk().Fail({.path = "broker-1/other-0", .op = DiskOp::kSync});
  EXPECT_FALSE(script.engine().NewProducer().value()->Append({.topic = "other"}).ok());
  script.RunFor(absl::Minutes(1));
  EXPECT_THAT(cleaned, FailsWith(Reason::kIoError));
  EXPECT_THAT(script.Read(), IsOkAndHolds(ValuesAre("a", "b")));
}

}  // namespace
}  // namespace inlog::testing
