#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "controller/cluster_fixture.h"
#include "format/batch_filter.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

class Compaction : public ClusterFixture {
 protected:
  void CreateCompacted(const Brokers& brokers, Settings settings = {}) {
    settings.insert({{"cleanup.policy", "compact"}, {"delete.retention.ms", "0"}});
    CreateOn(brokers, std::move(settings));
  }

  // One batch of "key=value", or "key" for a tombstone.
  void Put(const Strings& entries) {
    std::vector<Record> records;
    for (const std::string_view entry : entries) {
      const size_t equals = entry.find('=');
      records.push_back({.topic = "t",
                         .key = entry.substr(0, equals),
                         .timestamp_ms = 1000 + std::ssize(records)});
      if (equals != std::string_view::npos) records.back().value = entry.substr(equals + 1);
    }
    Must(NewProducer()->AppendBatch(records));
  }

  Strings Contents(OffsetRange range = {0, INT64_MAX}) {
    Strings entries;
    for (const RecordView& record : Must(NewConsumer()->Read(kT0, range))) {
      entries.push_back(absl::StrFormat("%d:%s%s%s", record.offset, *record.key,
                                        record.value ? "=" : "", record.value.value_or("")));
    }
    return entries;
  }
};
INSTANTIATE_TEST_SUITE_P(, Compaction, ::testing::Values(World::kReal, World::kSimulated));

TEST_P(Compaction, KeepsEachKeysLastRecordWithItsOffsetAndTimestampInEveryCodec) {
  for (const char* codec : {"uncompressed", "gzip", "snappy", "lz4", "zstd"}) {
    CreateCompacted({1}, {{"compression.type", codec}, {"delete.retention.ms", "3600000"}});
    EXPECT_THAT(NewProducer()->Append({.topic = "t"}),
                FailsWith(Reason::kInvalidArgument, "needs a key"));
    Put({"a=1", "b=1", "c=1", "d=1"});
    Put({"a=2"});
    Put({"a=3", "c", "a=4"});
    const Records held = Must(NewConsumer()->Read(kT0, {0, 1}));
    Must(engine().Clean("t"));
    EXPECT_THAT(Contents(), ElementsAre("1:b=1", "3:d=1", "6:c", "7:a=4"));
    EXPECT_THAT(Contents({2, 3}), IsEmpty());
    EXPECT_THAT(Contents({0, 6}), ElementsAre("1:b=1", "3:d=1"));
    EXPECT_EQ(Must(NewConsumer()->Read(kT0, {6, 8})).back().timestamp_ms, 1002);
    EXPECT_EQ(held[0].value, "1");
    Must(admin().DeleteTopic("t"));
  }
}

TEST_P(Compaction, Hazard10ACleanedSegmentEndsAtItsLastBatch) {
  CreateCompacted({1}, {{"segment.bytes", "1000"}, {"durability", "process-crash"}});
  for (int round = 0; round < 2; ++round) {
    for (int i = 0; i < 40; ++i) Put({absl::StrCat("k=", i)});
    Must(engine().Clean("t"));
    EXPECT_THAT(Contents(), ElementsAre(absl::StrCat((40 * round) + 39, ":k=39")));
    Reopen();
    EXPECT_OK(engine().Scrub());
  }
  Must(admin().AlterTopic("t", {{"segment.bytes", "100000"}}));
  Put({"k=x"});
  Must(engine().Clean("t"));
  EXPECT_EQ(ReadFile("broker-1/t-0/00000000000000000000.log").size(), 61 + 70);
}

TEST_P(Compaction, MoreKeysThanFitInMemoryTakeSeveralPasses) {
  options().compaction_memory_bytes = 1024;
  Reopen();
  CreateCompacted({1});
  for (const char* value : {"=old", "=new"}) {
    Strings entries = Numbers(0, 200);
    for (std::string& entry : entries) entry += value;
    Put(entries);
  }
  Must(engine().Clean("t"));
  EXPECT_EQ(ReadAll(kT0), Strings(200, "new"));
}

TEST_P(Compaction, Hazard31ATombstoneWaitsForAnAbsentReplica) {
  CreateCompacted({1, 2, 3});
  Put({"gone=1", "kept=1"});
  Must(engine().StopBroker(3));
  Put({"gone"});
  Must(engine().Clean("t"));
  EXPECT_THAT(Contents(), ElementsAre("1:kept=1", "2:gone"));
  Must(engine().StartBroker(3));
  Settle();
  Must(engine().Clean("t"));
  for (const BrokerId leader : {3, 2, 1}) {
    Must(admin().ElectLeader(kT0, leader));
    EXPECT_THAT(Contents(), ElementsAre("1:kept=1"));
  }
}

TEST_P(Compaction, Hazard33SegmentsThatSpanTooManyOffsetsAreNotMerged) {
  CreateCompacted({1});
  Close();
  constexpr Offset kSpan = 1'500'000'000;
  for (const Offset base : {Offset{0}, kSpan}) {
    WriteFile(absl::StrFormat("broker-1/t-0/%020d.log", base),
              internal::EmptyBatch({base, base + kSpan}, 0));
  }
  Reopen();
  Put({"k=1", "k=2"});
  Must(engine().Clean("t"));
  EXPECT_THAT(Contents(), ElementsAre("3000000001:k=2"));
  EXPECT_THAT(FileNames("broker-1/t-0", ".log"),
              ElementsAre("00000000000000000000.log", "00000000001500000000.log",
                          "00000000003000000002.log"));
}

TEST_P(Compaction, Hazard35TruncationTakesItsProgressBack) {
  CreateCompacted({1, 2}, {{"min.insync.replicas", "1"}});
  Put({"a=1"});
  Must(engine().StopBroker(2));
  Put({"b=1", "b=2", "b=3", "b=4"});
  Must(engine().Clean("t"));
  Must(engine().StopBroker(1));
  Must(engine().StartBroker(2));
  Must(admin().ElectUncleanLeader(kT0));
  Must(engine().StartBroker(1));
  Settle();
  Put({"c=1", "c=2"});
  Must(engine().Clean("t"));
  Must(admin().ElectLeader(kT0, 1));
  EXPECT_THAT(Contents(), ElementsAre("0:a=1", "2:c=2"));
}

TEST(CompactionOverTime, RunsByItselfBetweenItsLagsAndDropsTombstonesLater) {
  testing::Simulation sim;
  Must(sim.engine().admin().CreateTopic({.name = "t",
                                         .settings = {{"cleanup.policy", "delete, compact"},
                                                      {"min.compaction.lag.ms", "60000"},
                                                      {"max.compaction.lag.ms", "120000"},
                                                      {"delete.retention.ms", "120000"},
                                                      {"retention.ms", "600000"}}}));
  const auto producer = Must(sim.engine().NewProducer());
  Must(producer->AppendBatch(
      {{Record{.topic = "t", .key = "a", .value = "1"}, Record{.topic = "t", .key = "a"},
        Record{.topic = "t", .key = "b", .value = "2"}}}));
  const auto after = [&](int seconds) {
    sim.RunFor(absl::Seconds(seconds));
    return Values(Must(Must(sim.engine().NewConsumer())->Read(kT0, {0, 3})));
  };
  EXPECT_THAT(after(110), ElementsAre("1", "<null>", "2"));
  EXPECT_THAT(after(30), ElementsAre("<null>", "2"));
  sim.Reopen();
  EXPECT_THAT(after(90), ElementsAre("<null>", "2"));
  EXPECT_THAT(after(40), ElementsAre("2"));
  EXPECT_THAT(after(360), IsEmpty());
}

}  // namespace
}  // namespace inlog::test
