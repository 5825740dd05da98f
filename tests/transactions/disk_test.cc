// Transactions in the files, and under retention and compaction.
#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "controller/cluster_fixture.h"
#include "support/samples.h"
#include "transactions/helpers.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

const std::string kFirst = "broker-1/t-0/00000000000000000000";

INLOG_TEST_IN_BOTH_WORLDS(TransactionFiles);

std::string Contents(const std::filesystem::path& path) {
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  return contents.str();
}

TEST_P(TransactionFiles, KafkasPartitionReadsAtBothLevelsAndGetsTheSameIndex) {
  const std::optional<std::filesystem::path> samples = SamplesDirectory();
  if (!samples) GTEST_SKIP() << "the samples are not beside the checkout";
  const std::filesystem::path sample = *samples / "kafka-partitions/transactions";
  Create("t");
  Close();
  WriteFile(kFirst + ".log", Contents(sample / "00000000000000000000.log"));
  Reopen();

  std::map<Isolation, std::vector<Offset>> expected;
  std::ifstream lines(sample / "expected.jsonl");
  for (std::string line; std::getline(lines, line);) {
    const nlohmann::json record = nlohmann::json::parse(line);
    if (record["control"]) continue;
    expected[Isolation::kReadUncommitted].push_back(record["offset"]);
    if (!record["aborted"] && !record["open"])
      expected[Isolation::kReadCommitted].push_back(record["offset"]);
  }
  for (const auto& [isolation, offsets] : expected) {
    std::vector<Offset> read;
    for (const RecordView& record : Must(NewConsumer({.isolation = isolation})->Read(kT0, {0, 99})))
      read.push_back(record.offset);
    EXPECT_EQ(read, offsets);
  }
  EXPECT_EQ(CountEvents(Event::Kind::kTransactionAborted), 1);
  Close();
  const std::string kafkas = Contents(sample / "00000000000000000000.txnindex");
  EXPECT_EQ(ReadFile(kFirst + ".txnindex").substr(0, kafkas.size()), kafkas);
}

TEST_P(TransactionFiles, ADamagedOrMissingIndexIsRebuilt) {
  Create("t", 1, {{"segment.bytes", "400"}});
  for (int i = 0; i < 6; ++i)
    (i % 2 == 0 ? Aborted : Committed)(*Transacting(engine()), kT0, Numbers(i, i + 1));
  Close();
  const std::string index = ReadFile(kFirst + ".txnindex");
  for (size_t at = 0; at <= index.size(); at += 3) {
    std::string damaged = index;
    at < index.size() ? void(damaged[at] ^= 1) : damaged.clear();
    WriteFile(kFirst + ".txnindex", damaged);
    Reopen();
    EXPECT_THAT(ReadAll(kT0), ElementsAre("1", "3", "5"));
    EXPECT_EQ(CountEvents(Event::Kind::kRebuilt), 1);
    Close();
    ASSERT_EQ(ReadFile(kFirst + ".txnindex"), index);
  }
  RemoveFile(kFirst + ".txnindex");
  RemoveFile("broker-1/t-0/transaction-checkpoint");
  Reopen();
  EXPECT_THAT(ReadAll(kT0), ElementsAre("1", "3", "5"));
}

TEST_P(TransactionFiles, RetentionKeepsAnOpenTransactionWhole) {
  Create("t", 1, {{"segment.bytes", "100"}, {"retention.bytes", "1"}});
  const auto producer = Transacting(engine());
  Aborted(*producer, kT0, {"x"});
  ASSERT_OK(producer->BeginTransaction());
  Write(*producer, kT0, Numbers(0, 5));
  ASSERT_OK(engine().Clean("t"));
  EXPECT_EQ(Must(NewConsumer()->Offsets(kT0)).start, 2);
  EXPECT_THAT(FileNames("broker-1/t-0", ".txnindex"), IsEmpty());
  ASSERT_OK(admin().AlterTopic("t", {}, {"retention.bytes"}));
  ASSERT_OK(producer->CommitTransaction());
  Reopen();
  EXPECT_EQ(ReadAll(kT0), Numbers(0, 5));
  EXPECT_THAT(engine().RecentEvents(), IsEmpty());
}

// Hazard: a user's key equals a marker's (KAFKA-14055).
TEST_P(TransactionFiles, CompactionDropsAbortedRecordsAndMarkersOutliveTheirData) {
  Create("t", 1, {{"cleanup.policy", "compact"}, {"delete.retention.ms", "0"}});
  const Strings marker_keys = {std::string(4, '\0'), std::string("\0\0\0\1", 4)};
  const auto producer = Transacting(engine());
  Committed(*producer, kT0, {"a"});
  for (int i = 0; i < 50; ++i) Committed(*producer, kT0, {"b"});
  Aborted(*producer, kT0, {"a", "x"});
  Committed(*producer, kT0, marker_keys);
  ASSERT_OK(producer->BeginTransaction());
  ASSERT_OK(engine().Clean("t"));
  Write(*producer, kT0, {"b"});
  ASSERT_OK(engine().Clean("t"));
  ASSERT_OK(producer->AbortTransaction());
  for (int i = 0; i < 2; ++i) {
    Committed(*producer, kT0, {"c"});
    ASSERT_OK(engine().Clean("t"));
  }
  const Strings expected = {"a", "b", marker_keys[0], marker_keys[1], "c"};
  EXPECT_EQ(Visible(engine(), kT0, Isolation::kReadUncommitted), expected);
  Reopen();
  EXPECT_THAT(engine().RecentEvents(), IsEmpty());
  EXPECT_LT(Must(admin().DescribeTopic("t")).partitions[0].size_bytes, 1200);
  // With nothing to go by but the batches, each must still find its marker.
  Close();
  RemoveFile("broker-1/synced-marks");
  Reopen();
  EXPECT_EQ(ReadAll(kT0), expected);
}

TEST_P(TransactionFiles, AReaderThatWasLeftInACompactedSegmentSeesNoAbortedRecord) {
  Create("t", 1, {{"cleanup.policy", "compact"}});
  const auto producer = Transacting(engine());
  Must(NewProducer()->Append({.topic = "t", .key = "a", .value = "a"}));
  Aborted(*producer, kT0, {"x"});
  const auto reader = Assigned({kT0}, {.max_poll_records = 1});
  EXPECT_THAT(Values(Must(reader->Poll(absl::ZeroDuration()))), ElementsAre("a"));
  for (int i = 0; i < 3; ++i) {
    Committed(*producer, kT0, {"b"});
    ASSERT_OK(engine().Clean("t"));
  }
  EXPECT_THAT(Drain(*reader), ElementsAre("b"));
}

INLOG_TEST_CLUSTER_IN_BOTH_WORLDS(ReplicatedTransactions);

// Hazard: compaction outruns an absent replica.
TEST_P(ReplicatedTransactions, CompactionDoesNotOutrunAnAbsentReplica) {
  CreateOn({1, 2, 3}, {{"cleanup.policy", "compact"}, {"delete.retention.ms", "0"}});
  const auto aborting = Transacting(engine(), "x");
  const auto committing = Transacting(engine(), "a");
  ASSERT_OK(aborting->BeginTransaction());
  ASSERT_OK(committing->BeginTransaction());
  Write(*aborting, kT0, {"x"});
  Write(*committing, kT0, {"a"});
  Write(*NewProducer(), kT0, {"deleted"});
  ASSERT_OK(engine().StopBroker(3));
  ASSERT_OK(committing->Append({.topic = "t", .key = "deleted"}));
  ASSERT_OK(aborting->AbortTransaction());
  ASSERT_OK(committing->CommitTransaction());
  for (int i = 0; i < 3; ++i) {
    Committed(*aborting, kT0, {"b"});
    ASSERT_OK(engine().Clean("t"));
  }
  ASSERT_OK(engine().StartBroker(3));
  Settle();
  ASSERT_OK(admin().ElectLeader(kT0, 3));
  std::map<std::string, std::string> state;
  for (const RecordView& record : Must(Assigned({kT0})->Read(kT0, {0, INT64_MAX}))) {
    state[std::string(*record.key)] = record.value.value_or("");
    if (!record.value) state.erase(std::string(*record.key));
  }
  EXPECT_THAT(state, ElementsAre(::testing::Pair("a", "a"), ::testing::Pair("b", "b")));
  EXPECT_EQ(First().stable_offset, First().offsets.end);
}

// Hazard: the coordinator forgets a transaction (Redpanda 6018).
TEST_P(ReplicatedTransactions, RecordsAndOffsetsCommitTogetherAcrossAFailover) {
  CreateOn({1, 2, 3});
  Create("in");
  ASSERT_OK(admin().MoveReplicas({"in", 0}, {2}));
  Settle();
  Append({"in", 0}, {"1"});
  const auto consumer = Subscribed({.group = "g"}, {"in"});
  const auto producer = Transacting(engine());
  ASSERT_OK(producer->BeginTransaction());
  Write(*producer, kT0, Drain(*consumer));
  ASSERT_OK(engine().StopBroker(1));
  ASSERT_OK(producer->AddOffsets(*consumer));
  EXPECT_THAT(ReadAll(kT0), IsEmpty());
  ASSERT_OK(producer->CommitTransaction());
  EXPECT_THAT(ReadAll(kT0), ElementsAre("1"));
  EXPECT_EQ(Must(consumer->Committed({"in", 0}))->offset, 1);
}

}  // namespace
}  // namespace inlog::test
