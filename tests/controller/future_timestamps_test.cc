// Timestamps in the future: a topic refuses them, and where it does not, cleaning still goes on.
#include "inlog/testing/read_topic.h"
#include "streams/fixture.h"
#include "support/directory_fixture.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr const char* kAfterMax = "message.timestamp.after.max.ms";
constexpr int64_t kHourMs = 3'600'000;
// The present in microseconds.
constexpr int64_t kMistakeMs = 1'704'067'200'000'000;

class FutureTimestamps : public ::testing::Test {
 protected:
  Engine& engine() { return sim_.engine(); }
  int64_t NowMs() { return engine().runtime().WallTimeMs(); }
  void Create(const std::string& topic, const Settings& settings = {}) {
    Must(engine().admin().CreateTopic({.name = topic, .settings = settings}));
  }
  void CreateUnlimited(const std::string& topic, Settings settings = {}) {
    settings[kAfterMax] = std::to_string(INT64_MAX);
    Create(topic, settings);
  }
  absl::Status Write(int64_t timestamp_ms, const std::string& key = "k",
                     const std::string& topic = "t") {
    return Must(engine().NewProducer())
        ->Append({.topic = topic, .key = key, .value = key, .timestamp_ms = timestamp_ms})
        .status();
  }
  Offset FirstOffset() { return Must(Must(engine().NewConsumer())->Offsets(kT0)).start; }
  size_t Segments() { return sim_.disk().Files("broker-1/t-0", ".log").size(); }

  testing::Simulation sim_;
};

TEST_F(FutureTimestamps, ANewTopicRefusesOneThatIsMoreThanAnHourAhead) {
  Create("t");
  const auto refused = FailsWith(Reason::kInvalidArgument, "after.max.ms of topic t is 3600000");
  for (const Compression codec : {Compression::kNone, Compression::kLz4}) {
    const auto producer = Must(engine().NewProducer({.compression = codec}));
    const Record late{.topic = "t", .value = "late", .timestamp_ms = NowMs() + kHourMs + 1000};
    EXPECT_THAT(producer->Append(late), refused);
    EXPECT_THAT(producer->Send(late), refused);
    EXPECT_THAT(producer->AppendBatch({{{.topic = "t", .value = "sound"}, late}}), refused);
    sim_.RunFor(absl::Seconds(1));
    EXPECT_OK(producer->Append(late));
  }
  EXPECT_THAT(ValuesIn(engine(), kT0), ElementsAre("late", "late"));
  sim_.Reopen();
  EXPECT_THAT(Write(kMistakeMs), refused);
}

TEST_F(FutureTimestamps, TheLimitIsASettingAndLogAppendTimeIgnoresIt) {
  Create("t", {{kAfterMax, "0"}});
  EXPECT_OK(Write(NowMs()));
  EXPECT_THAT(Write(NowMs() + 1000), FailsWith(Reason::kInvalidArgument, kAfterMax));
  Must(engine().admin().AlterTopic("t", {}, {kAfterMax}));
  EXPECT_OK(Write(NowMs() + 1000));
  Must(engine().admin().AlterTopic("t", {{"message.timestamp.type", "LogAppendTime"}}));
  EXPECT_OK(Write(kMistakeMs));
}

TEST_F(FutureTimestamps, AMirrorCopiesThemUnlessTheTargetHasALimitOfItsOwn) {
  CreateUnlimited("t");
  Must(Write(kMistakeMs));
  Create("existing");
  Create("strict", {{kAfterMax, "5"}});
  Strings problems;
  const auto mirror = [&](const std::string& target) {
    const auto note = [&](const absl::Status& problem) {
      problems.emplace_back(problem.message());
    };
    MirrorOptions options{.topic = "t", .target_topic = target};
    options.once = true;
    options.on_problem = note;
    return Mirror(engine(), engine(), options).Run();
  };
  for (const char* target : {"new", "existing"}) {
    ASSERT_OK(mirror(target));
    EXPECT_EQ(Must(testing::ReadTopic(engine(), target)).front().timestamp_ms, kMistakeMs);
  }
  EXPECT_THAT(problems, ElementsAre(HasSubstr("removed the default")));
  EXPECT_THAT(mirror("strict"), FailsWith(Reason::kInvalidArgument, kAfterMax));
}

TEST_F(FutureTimestamps, AStreamCarriesThemAndFailsOnlyTheRecordThatAnOutputRefuses) {
  CreateUnlimited("in");
  Create("out");
  Create("dead");
  Must(Write(kMistakeMs, "late", "in"));
  Must(Write(NowMs(), "sound", "in"));
  Topology topology;
  topology.ReadStream(kIn).Repartition().To(kOut);
  RunToEnd(engine(), topology, {.dead_letter_topic = "dead"});
  EXPECT_THAT(Written(engine()), ElementsAre("sound=sound"));
  const Records letters = Must(testing::ReadTopic(engine(), "dead"));
  ASSERT_EQ(letters.size(), 1);
  EXPECT_THAT(
      letters.front().headers.ToVector(),
      ::testing::Contains(::testing::Field(
          &Header::value, ::testing::Optional(HasSubstr("after.max.ms of the topic \"out\"")))));
}

TEST_F(FutureTimestamps, RetentionGoesByWhenTheSegmentWasWritten) {
  CreateUnlimited("t", {{"retention.ms", "60000"}});
  Must(Write(kMistakeMs));
  sim_.RunFor(absl::Seconds(55));
  EXPECT_EQ(FirstOffset(), 0);
  // Neither a trickle of records nor restarts keep the segment.
  for (int i = 0; i < 5; ++i) {
    Must(Write(NowMs()));
    sim_.Reopen();
    sim_.RunFor(absl::Seconds(20));
  }
  EXPECT_GT(FirstOffset(), 0);
  EXPECT_LE(FirstOffset(), 3);
}

TEST_F(FutureTimestamps, CompactionDoesNotMakeTheSegmentYoungAgain) {
  CreateUnlimited("t", {{"retention.ms", "60000"}, {"cleanup.policy", "compact,delete"}});
  Must(Write(kMistakeMs, "never replaced"));
  for (int i = 0; i < 4; ++i) {
    EXPECT_EQ(FirstOffset(), 0);
    Must(Write(NowMs()));
    Must(engine().Clean("t"));
    sim_.RunFor(absl::Seconds(19));
  }
  EXPECT_GT(FirstOffset(), 0);
}

TEST_F(FutureTimestamps, TheLagsOfCompactionGoByWhenTheSegmentWasWritten) {
  CreateUnlimited("t", {{"cleanup.policy", "compact"},
                        {"min.compaction.lag.ms", "60000"},
                        {"max.compaction.lag.ms", "60000"}});
  Must(Write(kMistakeMs));
  Must(Write(NowMs()));
  sim_.RunFor(absl::Seconds(55));
  EXPECT_THAT(ValuesIn(engine(), kT0), ElementsAre("k", "k"));
  sim_.RunFor(absl::Seconds(90));
  EXPECT_THAT(ValuesIn(engine(), kT0), ElementsAre("k"));
}

TEST_F(FutureTimestamps, ASegmentRollsByTheClock) {
  CreateUnlimited("t", {{"segment.ms", "60000"}});
  for (int64_t i = 0; i < 3; ++i) Must(Write(kMistakeMs + (i * kHourMs)));
  EXPECT_EQ(Segments(), 1);
  sim_.RunFor(absl::Seconds(61));
  Must(Write(NowMs()));
  EXPECT_EQ(Segments(), 2);
}

using FutureTimestampsOnDisk = DirectoryTest;

TEST_F(FutureTimestampsOnDisk, TheFilesTimeCountsOnlyForThemAndOutlastsCompaction) {
  namespace fs = std::filesystem;
  const auto engine = Open({.cleaning_interval = absl::Hours(1)});
  Must(engine->admin().CreateTopic(
      {.name = "t",
       .settings = {{kAfterMax, std::to_string(INT64_MAX)}, {"segment.bytes", "64"}}}));
  const auto producer = Must(engine->NewProducer());
  Must(
      producer->Append({.topic = "t", .key = "a", .value = "late", .timestamp_ms = INT64_MAX - 1}));
  for (const char* key : {"b", "c"})
    Must(producer->Append({.topic = "t", .key = key, .value = key}));
  for (const Offset base : {0, 1})
    fs::last_write_time(SegmentFile(base),
                        fs::file_time_type::clock::now() - std::chrono::hours(2));
  Must(engine->admin().AlterTopic("t", {{"cleanup.policy", "compact"}}));
  Must(engine->Clean("t"));
  fs::last_write_time(SegmentFile(1), fs::file_time_type::clock::now() - std::chrono::hours(2));
  Must(engine->admin().AlterTopic("t", {{"retention.ms", std::to_string(kHourMs)}},
                                  {"cleanup.policy"}));
  Must(engine->Clean("t"));
  EXPECT_THAT(ValuesIn(*engine, t0_), ElementsAre("b", "c"));
}

}  // namespace
}  // namespace inlog::test
