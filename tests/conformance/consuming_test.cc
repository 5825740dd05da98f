#include "conformance/fixture.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::UnorderedElementsAre;

TEST_F(Conformance, APollNeedsSomethingToRead) {
  EXPECT_THAT(NewConsumer()->Poll(absl::ZeroDuration()),
              FailsWith(Reason::kMisuse, "Subscribe or Assign"));
}

TEST_F(Conformance, AssigningWhatIsNotThereFails) {
  Create();
  EXPECT_EQ(ReasonOf(NewConsumer()->Assign({At(1)})), Reason::kUnknownPartition);
  EXPECT_EQ(ReasonOf(NewConsumer()->Assign({{Name("none"), 0}})), Reason::kUnknownTopic);
}

TEST_F(Conformance, AConsumerStartsAtTheEarliestAndKeepsToItsPollLimit) {
  Create();
  Append(At(0), Numbers(0, 10));
  const auto consumer = Assigned({At(0)}, {.max_poll_records = 1});
  for (const std::string& value : Numbers(0, 10))
    EXPECT_THAT(Take(*consumer, 1), ElementsAre(value));
  EXPECT_THAT(Must(consumer->Poll(absl::ZeroDuration())), IsEmpty());
}

TEST_F(Conformance, LatestIsTheEndAsOfTheAssignment) {
  Create();
  Append(At(0), {"old"});
  const auto consumer = Assigned({At(0)}, {.start_from = StartFrom::kLatest});
  Append(At(0), {"new"});
  EXPECT_THAT(Take(*consumer, 1), ElementsAre("new"));
}

TEST_F(Conformance, NowhereFailsUntilASeek) {
  Create();
  Append(At(0), Numbers(0, 3));
  const auto consumer = Assigned({At(0)}, {.start_from = StartFrom::kNowhere});
  EXPECT_THAT(consumer->Poll(kPatience), FailsWith(Reason::kNoCommittedOffset, "seek"));
  ASSERT_OK(consumer->Seek(At(0), 2));
  EXPECT_THAT(Take(*consumer, 1), ElementsAre("2"));
}

TEST_F(Conformance, PositionAndLagFollowWhatWasReturned) {
  Create();
  Append(At(0), Numbers(0, 5));
  const auto consumer = Assigned({At(0)}, {.max_poll_records = 1});
  EXPECT_EQ(Must(consumer->GetPosition(At(0))).offset, 0);
  Take(*consumer, 2);
  EXPECT_EQ(Must(consumer->GetPosition(At(0))).offset, 2);
  EXPECT_EQ(Must(consumer->Lag(At(0))), 3);
}

TEST_F(Conformance, SeeksGoBackAndForward) {
  Create();
  Append(At(0), Numbers(0, 10));
  const auto consumer = Assigned({At(0)}, {.max_poll_records = 1});
  for (const Offset offset : {7, 2, 9, 0}) {
    ASSERT_OK(consumer->Seek(At(0), offset));
    EXPECT_THAT(Take(*consumer, 1), ElementsAre(std::to_string(offset)));
  }
}

TEST_F(Conformance, SeeksToTheEndAndTheBeginning) {
  Create();
  Append(At(0), {"a"});
  const auto consumer = Assigned({At(0)});
  ASSERT_OK(consumer->SeekToEnd(At(0)));
  Append(At(0), {"b"});
  EXPECT_THAT(Take(*consumer, 1), ElementsAre("b"));
  ASSERT_OK(consumer->SeekToBeginning(At(0)));
  EXPECT_THAT(Take(*consumer, 2), ElementsAre("a", "b"));
}

TEST_F(Conformance, ASeekOutsideTheLogOrTheAssignmentIsRefused) {
  Create(2);
  const auto consumer = Assigned({At(0)});
  EXPECT_THAT(consumer->Seek(At(0), 1), FailsWith(Reason::kOffsetOutOfRange, "ends at 0"));
  EXPECT_THAT(consumer->Seek(At(1), 0), FailsWith(Reason::kNotAssigned, "does not hold"));
}

TEST_F(Conformance, ARecordsNextPositionResumesAfterIt) {
  Create();
  Append(At(0), Numbers(0, 3));
  const auto consumer = Assigned({At(0)});
  ASSERT_OK(consumer->Seek(At(0), ReadAll(At(0))[1].next_position()));
  EXPECT_THAT(Take(*consumer, 1), ElementsAre("2"));
}

TEST_F(Conformance, ATimeFindsTheFirstRecordAtOrAfterIt) {
  Create();
  const auto producer = NewProducer();
  for (const int64_t time : {100, 300, 200, 400})
    ASSERT_OK(producer->Append({.topic = topic_, .timestamp_ms = time}));
  const auto consumer = Assigned({At(0)});
  const auto find = [&](int64_t time) {
    return Must(consumer->OffsetForTime(At(0), absl::FromUnixMillis(time)));
  };
  EXPECT_EQ(find(0), 0);
  EXPECT_EQ(find(200), 1);
  EXPECT_EQ(find(301), 3);
  EXPECT_EQ(find(401), std::nullopt);
  ASSERT_OK(consumer->SeekToTime(At(0), absl::FromUnixMillis(401)));
  EXPECT_EQ(Must(consumer->GetPosition(At(0))).offset, 4);
}

TEST_F(Conformance, APausedPartitionWaitsAndLosesNothing) {
  Create(2);
  Append(At(0), Numbers(0, 4));
  const auto consumer = Assigned({At(0), At(1)}, {.max_poll_records = 1});
  EXPECT_THAT(Take(*consumer, 1), ElementsAre("0"));
  ASSERT_OK(consumer->Pause(At(0)));
  Append(At(1), {"other"});
  EXPECT_THAT(Take(*consumer, 1), ElementsAre("other"));
  ASSERT_OK(consumer->Resume(At(0)));
  EXPECT_EQ(Take(*consumer, 3), Numbers(1, 4));
}

TEST_F(Conformance, AssigningAgainKeepsThePositionsOfThoseThatStay) {
  Create(2);
  Append(At(0), {"a"});
  Append(At(1), {"b"});
  const auto consumer = Assigned({At(0)});
  Take(*consumer, 1);
  ASSERT_OK(consumer->Assign({At(1), At(0)}));
  Append(At(0), {"c"});
  EXPECT_THAT(Take(*consumer, 2), UnorderedElementsAre("b", "c"));
  EXPECT_THAT(consumer->assignment(), ElementsAre(At(0), At(1)));
}

TEST_F(Conformance, ARangeIsReadWithoutMovingAnything) {
  Create();
  Append(At(0), Numbers(0, 10));
  const auto consumer = Assigned({At(0)});
  EXPECT_EQ(Values(Must(consumer->Read(At(0), {3, 6}))), Numbers(3, 6));
  EXPECT_THAT(Must(consumer->Read(At(0), {10, 20})), IsEmpty());
  EXPECT_EQ(Must(consumer->GetPosition(At(0))).offset, 0);
}

TEST_F(Conformance, WakeEndsAPoll) {
  Create();
  const auto consumer = Assigned({At(0)});
  const auto waking = Must(cluster().runtime().Spawn("waker", [&] { consumer->Wake(); }));
  EXPECT_THAT(Must(consumer->Poll(absl::InfiniteDuration())), IsEmpty());
}

TEST_F(Conformance, OnReadyTellsAnEventLoopWhenToPoll) {
  Create();
  Signal ready("on_ready");
  const auto consumer = Assigned({At(0)}, {.on_ready = [&] { ready.Notify(); }});
  Signal::Ticket ticket = ready.ticket();
  EXPECT_THAT(Must(consumer->Poll(absl::ZeroDuration())), IsEmpty());
  Append(At(0), {"a"});
  do {
    ASSERT_OK(cluster().runtime().Wait(ready, ticket, cluster().runtime().Now() + kPatience));
    ticket = ready.ticket();
  } while (Must(consumer->Poll(absl::ZeroDuration())).empty());
}

TEST_F(Conformance, RecordsOutliveTheirConsumerWhichIsThenClosed) {
  Create();
  Append(At(0), {"a"});
  auto consumer = Assigned({At(0)});
  const Records records = Must(consumer->Poll(kPatience));
  ASSERT_OK(consumer->Close());
  EXPECT_EQ(ReasonOf(consumer->Poll(absl::ZeroDuration()).status()), Reason::kClosed);
  consumer.reset();
  EXPECT_EQ(records.front().topic, topic_);
  EXPECT_EQ(records.front().value, "a");
}

TEST_F(Conformance, AConsumerThatDeletionOvertookHearsOnceWhatItLost) {
  Create();
  Append(At(0), Numbers(0, 5));
  ASSERT_OK(NewConsumer({.group = group_})->Commit({{At(0), 1}}));
  ASSERT_OK(admin().DeleteRecords(At(0), 3));
  const auto consumer = Assigned({At(0)}, {.group = group_});
  const absl::Status lost = consumer->Poll(kPatience).status();
  EXPECT_EQ(ReasonOf(lost), Reason::kOffsetOutOfRange);
  EXPECT_EQ(UnreadableRange(lost), (OffsetRange{1, 3}));
  EXPECT_EQ(Take(*consumer, 2), Numbers(3, 5));
}

class ConformanceOfCompaction : public Conformance {
 protected:
  void SetUp() override {
    Conformance::SetUp();
    Create(1, {{"cleanup.policy", "compact"},
               {"segment.ms", "200"},
               {"min.cleanable.dirty.ratio", "0.01"},
               {"delete.retention.ms", "0"}});
  }
  Strings Entries() {
    Strings entries;
    for (const RecordView& record : ReadAll(At(0), Isolation::kReadUncommitted)) {
      if (record.key != "~")
        entries.push_back(
            absl::StrFormat("%d:%s=%s", record.offset, *record.key, record.value.value_or("null")));
    }
    return entries;
  }
};

TEST_F(ConformanceOfCompaction, EachKeysLastRecordStaysAtItsOffset) {
  const auto producer = NewProducer();
  for (const std::string_view entry : {"a1", "b1", "a2", "c1", "b2"})
    ASSERT_OK(
        producer->Append({.topic = topic_, .key = entry.substr(0, 1), .value = entry.substr(1)}));
  CompactUntil([&] { return Entries().size() <= 3; });
  EXPECT_THAT(Entries(), ElementsAre("2:a=2", "3:c=1", "4:b=2"));
  const auto consumer = Assigned({At(0)}, {.max_poll_records = 1});
  ASSERT_OK(consumer->Seek(At(0), 1));
  EXPECT_EQ(Must(consumer->Poll(kPatience)).front().offset, 2);
}

TEST_F(ConformanceOfCompaction, ATombstoneTakesItsKeyAndThenGoes) {
  const auto producer = NewProducer();
  ASSERT_OK(producer->Append({.topic = topic_, .key = "a", .value = "1"}));
  ASSERT_OK(producer->Append({.topic = topic_, .key = "b", .value = ""}));
  ASSERT_OK(producer->Append({.topic = topic_, .key = "a"}));
  CompactUntil([&] { return Entries().size() <= 1; });
  EXPECT_THAT(Entries(), ElementsAre("1:b="));
}

TEST_F(ConformanceOfCompaction, AnAbortedRecordGoesAndSupersedesNothing) {
  ASSERT_OK(NewProducer()->Append({.topic = topic_, .key = "a", .value = "kept"}));
  const auto producer = NewProducer({.transactional_id = Name("id")});
  ASSERT_OK(producer->BeginTransaction());
  ASSERT_OK(producer->Append({.topic = topic_, .key = "a", .value = "aborted"}));
  ASSERT_OK(producer->AbortTransaction());
  CompactUntil([&] { return Entries().size() <= 1; });
  EXPECT_THAT(Entries(), ElementsAre("0:a=kept"));
}

}  // namespace
}  // namespace inlog::test
