// Records point into real mappings. Nothing that the engine does may pull one from under them.
#include <filesystem>

#include "crash/child.h"
#include "crash/small_disk.h"
#include "support/engine_fixture.h"

namespace inlog::test {
namespace {

// Each spans pages, so that touching one past the end of its file would be SIGBUS.
Strings LongValues(char fill, int count) {
  Strings values = Numbers(0, count);
  for (std::string& value : values) value.resize(10'000, fill);
  return values;
}

using Mappings = EngineFixture;
INSTANTIATE_TEST_SUITE_P(, Mappings, ::testing::Values(World::kReal));

TEST_P(Mappings, RecordsOutliveTrimmingDeletionAndTheEngine) {
  for (const char* durability : {"power-loss", "process-crash"}) {
    const Settings settings = {{"durability", durability}, {"segment.bytes", "55000"}};
    Create("t", 1, settings);
    Append(kT0, LongValues('a', 3));
    const Records held = Must(NewConsumer()->Read(kT0, {0, 3}));
    const auto halfway = Assigned({kT0}, {.max_poll_records = 1});
    Must(halfway->Poll(absl::ZeroDuration()));

    Append(kT0, LongValues('b', 9));
    EXPECT_TRUE(Values(held) == LongValues('a', 3));
    Must(admin().DeleteTopic("t"));
    EXPECT_THAT(halfway->Poll(absl::ZeroDuration()), FailsWith(Reason::kUnknownTopic, "t"));
    // The same paths, as other files.
    Create("t", 1, settings);
    Append(kT0, LongValues('c', 1));
    const Records later = Must(NewConsumer()->Read(kT0, {0, 1}));
    Reopen();
    Must(admin().DeleteTopic("t"));
    EXPECT_TRUE(Values(held) == LongValues('a', 3));
    EXPECT_TRUE(Values(later) == LongValues('c', 1));
  }
}

TEST_P(Mappings, RecordsOutliveTheRemappingOfAGrowingSegment) {
  Create("t", 1, {{"durability", "process-crash"}});
  const auto consumer = Assigned({kT0});
  std::vector<Records> held;
  for (char fill = 'a'; fill < 'k'; ++fill) {
    Append(kT0, LongValues(fill, 50));
    held.push_back(Must(consumer->Poll(absl::ZeroDuration())));
  }
  Close();
  char fill = 'a';
  for (const Records& records : held) EXPECT_TRUE(Values(records) == LongValues(fill++, 50));
}

TEST_P(Mappings, ASegmentShortenedWhileClosedIsAnErrorAndNotAFault) {
  Create("t", 1, {{"segment.bytes", "55000"}});
  Append(kT0, LongValues('a', 8));
  Close();
  for (const std::string& name : FileNames("broker-1/t-0", ".log")) {
    std::filesystem::resize_file(options().directory + "/broker-1/t-0/" + name, 12'288);
  }
  Reopen();
  for (Offset offset = 0; offset < 8; ++offset) {
    const absl::StatusOr<Records> read = NewConsumer()->Read(kT0, {offset, offset + 1});
    EXPECT_EQ(ReasonOf(read.status()), offset % 5 == 0 ? Reason::kNone : Reason::kCorruption);
  }
}

TEST(MappingPool, RecordsOutliveTheEvictionOfTheirMappings) {
  if (RanInOwnProcess()) return;
  // In memory, where thousands of segments are quick to sync.
  const auto disk = SmallDisk::Mount(Filesystem::kTmpfs);
  if (!disk.ok()) GTEST_SKIP() << disk.status();
  const auto engine = Must(Engine::Open({.directory = **disk / "data"}));
  Must(engine->admin().CreateTopic({.name = "t", .settings = {{"segment.bytes", "64"}}}));
  const Strings values = Numbers(0, 4200);
  const auto producer = Must(engine->NewProducer());
  for (const std::string& value : values) Must(producer->Append({.topic = "t", .value = value}));
  const Records held = Must(Must(engine->NewConsumer())->Read(kT0, {0, INT64_MAX}));
  EXPECT_TRUE(Values(held) == values);
}

}  // namespace
}  // namespace inlog::test
