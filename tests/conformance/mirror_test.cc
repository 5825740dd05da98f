// A mirror from an engine into any Cluster.
#include "conformance/fixture.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class ConformanceOfMirroring : public Conformance {
 protected:
  void SetUp() override {
    Conformance::SetUp();
    Must(source_->admin().CreateTopic({.name = topic_, .partitions = 3}));
  }

  void Write(int32_t partition, const Strings& values) {
    const auto producer = Must(source_->NewProducer());
    for (const std::string& value : values)
      Must(producer->Append({.topic = topic_, .partition = partition, .value = value}));
  }

  // Returns how many records were copied.
  int64_t RunOnce(MirrorOptions options = {}) {
    options.topic = topic_;
    options.once = true;
    options.on_problem = [&](const absl::Status& problem) { problems_ += problem.ToString(); };
    Mirror mirror(*source_, cluster(), options);
    Must(mirror.Run());
    return mirror.records_copied();
  }

  // What Kafka does after a week.
  void ForgetProgressGroup() {
    const std::string group =
        "mirror-" + Must(source_->admin().DescribeTopic(topic_)).id.ToString();
    // Kafka answers this only once the last transaction's offsets are stored.
    Must(NewConsumer({.group = group})->Committed(At(0)));
    Must(admin().DeleteGroup(group));
  }

  const TempDirectory source_directory_;
  const std::unique_ptr<Engine> source_ =
      Must(Engine::Open({.directory = source_directory_ / "data"}));
  std::string problems_;
};

TEST_F(ConformanceOfMirroring, AGroupGetsOffsetsInEmptyAndDrainedPartitions) {
  Write(0, {"read", "unread"});
  Write(1, {"deleted"});
  Must(Must(source_->NewConsumer({.group = group_}))->Commit({{At(0), 1}, {At(1), 1}}));
  Must(source_->admin().DeleteRecords(At(1), 1));
  RunOnce({.groups = {group_, Name("stranger")}});
  Append(At(1), {"new"});
  Append(At(2), {"new"});
  const auto consumer =
      Assigned({At(0), At(1), At(2)}, {.group = group_, .start_from = StartFrom::kLatest});
  for (const auto& [partition, offset] : {std::pair{0, 1}, {1, 0}, {2, 0}})
    EXPECT_EQ(Must(consumer->GetPosition(At(partition))).offset, offset);
  EXPECT_THAT(admin().DescribeGroup(Name("stranger")),
              FailsWith(Reason::kUnknownGroup, "stranger"));
}

TEST_F(ConformanceOfMirroring, ATargetWithShorterRetentionIsReported) {
  Create(3, {{"retention.ms", "604800000"}});
  RunOnce();
  EXPECT_THAT(problems_, HasSubstr("retention.ms=604800000"));
}

TEST_F(ConformanceOfMirroring, ExactlyOnceOutlastsTheExpiryOfOffsets) {
  if (!on_kafka()) GTEST_SKIP() << "the engine's offsets do not expire";
  Write(0, {"a", "b"});
  Write(1, {"c"});
  EXPECT_EQ(RunOnce({.exactly_once = true}), 3);
  ForgetProgressGroup();
  Write(0, {"d"});
  EXPECT_EQ(RunOnce({.exactly_once = true}), 1);
  EXPECT_THAT(Take(*Assigned({At(0)}), 3), ElementsAre("a", "b", "d"));
}

TEST_F(ConformanceOfMirroring, ProgressIntoAnEarlierTopicOfThatNameSkipsNothing) {
  Write(0, {"a", "b"});
  Write(1, {"c"});
  EXPECT_EQ(RunOnce({.exactly_once = true}), 3);
  Must(admin().DeleteTopic(topic_));
  // Kafka drops a deleted topic's offsets a moment later.
  const std::string group = "mirror-" + Must(source_->admin().DescribeTopic(topic_)).id.ToString();
  Eventually(
      [&] { return ReasonOf(admin().DescribeGroup(group).status()) == Reason::kUnknownGroup; });
  Create(3);
  const auto producer = NewProducer();
  for (int i = 0; i < 5; ++i)
    Must(producer->Append({.topic = topic_, .partition = 0, .timestamp_ms = 5}));
  EXPECT_EQ(RunOnce({.exactly_once = true}), 3);
}

}  // namespace
}  // namespace inlog::test
