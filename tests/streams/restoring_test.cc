// Local state is reused when it is valid, and rebuilt when it is not.
#include "env/store_rows.h"
#include "streams/fixture.h"

namespace inlog::test {
namespace {

constexpr const char* kChangelog = "app-counts-changelog";

class StreamsRestoring : public EngineFixture {
 protected:
  void SetUp() override {
    EngineFixture::SetUp();
    Create("in");
    Create("out");
  }

  void Count(const Strings& records) {
    Feed(engine(), "in", records);
    RunToEnd(engine(), Counting());
  }

  internal::StoreRows Local() {
    return Must(internal::ReadAllRows(*Must(runtime().OpenStore(name_))));
  }
  // With a row that no changelog has, and that so shows whether the store was kept.
  void PutBack(internal::StoreRows rows) {
    rows["kmark"] = std::string(15, '\0') + '\1';
    Must(Must(runtime().OpenEmptyStore(name_))->Write(internal::Difference({}, rows)));
  }

  void ExpectCounts(int64_t a, int64_t b, bool reused) {
    const auto application = Start(engine(), Counting());
    ASSERT_OK(application->WaitUntilCaughtUp(kAWhile));
    EXPECT_EQ(CountOf(*application, "a"), a);
    EXPECT_EQ(CountOf(*application, "b"), b);
    EXPECT_EQ(CountOf(*application, "mark"), reused ? 1 : 0);
  }

  const std::string name_ = "app-counts-0";
};
INSTANTIATE_TEST_SUITE_P(, StreamsRestoring, ::testing::Values(World::kReal, World::kSimulated));

TEST_P(StreamsRestoring, AValidStoreIsReused) {
  Count({"a=", "a=", "b="});
  PutBack(Local());
  Reopen();
  ExpectCounts(2, 1, /*reused=*/true);
}

TEST_P(StreamsRestoring, AStaleOneCatchesUp) {
  Count({"a=", "b="});
  const internal::StoreRows old = Local();
  Count({"a=", "a="});
  PutBack(old);
  ExpectCounts(3, 1, /*reused=*/true);
  ExpectCounts(3, 1, /*reused=*/true);
}

TEST_P(StreamsRestoring, UnlessCompactionHasPassedIt) {
  Count({"a=", "b="});
  const internal::StoreRows old = Local();
  Must(admin().AlterTopic(kChangelog,
                          {{"segment.bytes", "64"}, {"min.cleanable.dirty.ratio", "0"}}));
  Count({"a="});
  Count({"a="});
  Must(engine().Clean(kChangelog));
  PutBack(old);
  ExpectCounts(3, 1, /*reused=*/false);
}

TEST_P(StreamsRestoring, AMissingOrHalfBuiltOneIsRebuilt) {
  Count({"a=", "a=", "b="});
  Must(runtime().OpenEmptyStore(name_));
  ExpectCounts(2, 1, /*reused=*/false);
  PutBack({});
  ExpectCounts(2, 1, /*reused=*/false);
}

TEST_P(StreamsRestoring, ADamagedOneIsRebuilt) {
  Count({"a=", "a=", "b="});
  PutBack(Local());
  const std::string directory = "stores/" + name_;
  for (const std::string& file : FileNames(directory)) WriteFile(directory + "/" + file, "junk\n");
  ExpectCounts(2, 1, /*reused=*/false);
}

TEST_P(StreamsRestoring, OneThatIsAheadOfTheLogOrOfAnotherHistoryIsRebuilt) {
  Count({"a=", "a="});
  const internal::StoreRows old = Local();
  Must(admin().DeleteTopic(kChangelog));
  Must(admin().CreateTopic({.name = kChangelog, .settings = {{"cleanup.policy", "compact"}}}));
  PutBack(old);
  ExpectCounts(0, 0, /*reused=*/false);

  // The new log grows past the old checkpoint, and has a stamp at the same offset.
  Count({"b="});
  Count({"b="});
  PutBack(old);
  ExpectCounts(0, 2, /*reused=*/false);
}

TEST_P(StreamsRestoring, AStoreInMemoryIsReadBackAndTouchesNoFile) {
  for (const char* record : {"a=", "a="}) {
    Feed(engine(), "in", {record});
    RunToEnd(engine(), Counting(streams::Storage::kMemory));
  }
  EXPECT_THAT(Written(engine()), ::testing::ElementsAre("a=1", "a=2"));
  EXPECT_THAT(Local(), ::testing::IsEmpty());
}

}  // namespace
}  // namespace inlog::test
