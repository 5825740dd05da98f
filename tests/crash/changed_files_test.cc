// Another program deletes or shortens a segment while the engine uses it. A SIGBUS would end the
// test's own process.
#include <filesystem>

#include "crash/child.h"
#include "support/directory_fixture.h"

namespace inlog::test {
namespace {

using ChangedFiles = DirectoryTest;

Strings PageSizedValues(int count) {
  Strings values = Numbers(0, count);
  for (std::string& value : values) value.resize(4000, '.');
  return values;
}

TEST_F(ChangedFiles, TheNextCheckpointNoticesThatTheActiveSegmentIsGone) {
  for (const Durability durability : {Durability::kPowerLoss, Durability::kProcessCrash}) {
    for (const bool replaced : {false, true}) {
      std::filesystem::remove_all(directory_);
      const auto engine = Open({.sync_interval = absl::Milliseconds(10)});
      Must(engine->admin().CreateTopic({.name = "t", .durability = durability}));
      const auto producer = Must(engine->NewProducer());
      Must(producer->Append({.topic = "t", .value = "a"}));
      const std::string copy = ReadBytes(SegmentFile(0));
      std::filesystem::remove(SegmentFile(0));
      if (replaced) WriteBytes(SegmentFile(0), copy);

      absl::Status appended;
      ASSERT_TRUE(Eventually([&] {
        appended = producer->Append({.topic = "t", .value = "b"}).status();
        return !appended.ok();
      }));
      EXPECT_THAT(appended, FailsWith(Reason::kIoError, SegmentFile(0)));
      EXPECT_THAT(engine->Health(), FailsWith(Reason::kIoError, "while it was in use"));
      EXPECT_THAT(engine->Close(), FailsWith(Reason::kIoError, "while it was in use"));
    }
  }
}

TEST_F(ChangedFiles, CloseNoticesThatTheActiveSegmentIsGoneOrShort) {
  for (const bool deleted : {false, true}) {
    std::filesystem::remove_all(directory_);
    const auto engine = Open({.sync_interval = absl::Hours(1)});
    Must(engine->admin().CreateTopic({.name = "t"}));
    AppendEach(*engine, t0_, {"a", "b"});
    std::filesystem::resize_file(SegmentFile(0), kBatchBytes);
    if (deleted) std::filesystem::remove(SegmentFile(0));
    EXPECT_THAT(engine->Close(), FailsWith(Reason::kIoError, deleted ? "deleted" : "shortened"));
  }
}

TEST_F(ChangedFiles, ReadingAShortenedSegmentIsAnError) {
  if (RanInOwnProcess()) return;
  const auto engine = Open({.sync_interval = absl::Hours(1)});
  Must(engine->admin().CreateTopic({.name = "t"}));
  const Strings values = PageSizedValues(20);
  AppendEach(*engine, t0_, values);
  // This consumer has the mapped bytes of its next record in hand.
  const auto halfway = Must(engine->NewConsumer({.max_poll_records = 1}));
  Must(halfway->Assign({t0_}));
  for (int polls = 0; polls < 10; ++polls) Must(halfway->Poll(absl::ZeroDuration()));

  std::filesystem::resize_file(SegmentFile(0), 10'000);
  const auto consumer = Must(engine->NewConsumer());
  EXPECT_TRUE(Values(Must(consumer->Read(t0_, {0, 2}))) == Strings({values[0], values[1]}));
  const absl::Status read = consumer->Read(t0_, {0, 20}).status();
  EXPECT_THAT(read, FailsWith(Reason::kCorruption, SegmentFile(0)));
  EXPECT_EQ(UnreadableRange(read), OffsetRange({2, 20}));
  EXPECT_THAT(halfway->Poll(absl::ZeroDuration()), FailsWith(Reason::kCorruption, "10 to 19"));
}

}  // namespace
}  // namespace inlog::test
