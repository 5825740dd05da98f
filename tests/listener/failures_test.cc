#include "absl/strings/str_cat.h"
#include "listener/fixture.h"

namespace inlog::test {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

INLOG_LISTENER_SUITE(ListenerFailures);

std::string Joined(std::span<const RecordView> records) {
  std::string joined;
  for (const RecordView& record : records) joined += *record.value;
  return joined;
}

TEST_P(ListenerFailures, DeletedRecordsAreReportedOnceAndPauseNothing) {
  Append(kT0, {"a", "b", "c"});
  Must(admin().ResetOffsets("g", {.topic = "t"}));
  Must(admin().DeleteRecords(kT0, 2));
  const auto listener = Start({.retry = {.max_attempts = 1}});
  sim_.RunFor(kLong);
  EXPECT_THAT(calls_, ElementsAre("c"));
  EXPECT_THAT(failures_, ElementsAre(HasSubstr("offsets 0 to 1 were deleted")));
}

TEST_P(ListenerFailures, RetriesBackOffWithoutHoldingUpOtherPartitions) {
  std::vector<int64_t> seconds;
  const Instant start = sim_.Now();
  const auto listener = Start({.on_record =
                                   [&](const RecordView& record) {
                                     seconds.push_back((sim_.Now() - start) / absl::Seconds(1));
                                     return Handle(record);
                                   },
                               .retry = {5, absl::Seconds(2), 3, absl::Seconds(10)}});
  Append(kT0, {"fail", "a"});
  sim_.RunFor(absl::Seconds(3));
  Append(kT0, {"b"});
  Append(kT1, {"c"});
  sim_.RunFor(absl::Seconds(20));
  EXPECT_EQ(Committed(kT0), 0);
  EXPECT_EQ(Committed(kT1), 1);
  EXPECT_OK(listener->Health());
  broken_ = false;
  sim_.RunFor(kLong);
  EXPECT_THAT(calls_, ElementsAre("fail", "fail", "c", "fail", "fail", "fail", "a", "b"));
  EXPECT_THAT(seconds, ElementsAre(0, 2, 3, 8, 18, 28, 28, 28));
  EXPECT_EQ(Committed(kT0), 3);
  EXPECT_EQ(failures_, Strings(4,
                               "handling offset 0 of t-0 failed, and it will be tried again: "
                               "UNAVAILABLE: no luck"));
}

TEST_P(ListenerFailures, ADeadLetterCarriesItsOriginAndTheError) {
  Append(kT1, {"a"});
  Must(Must(sim_.engine().NewProducer())
           ->Append({"t", 1, "key", "throw", {{"trace", std::nullopt}}, /*timestamp_ms=*/42}));
  Append(kT1, {"b"});
  const auto listener = Start({.retry = {2}, .dead_letter_topic = "dead"});
  sim_.RunFor(kLong);
  EXPECT_THAT(calls_, ElementsAre("a", "throw", "throw", "b"));
  EXPECT_EQ(Committed(kT1), 3);
  EXPECT_THAT(failures_, ElementsAre(HasSubstr("tried again"), HasSubstr("now a dead letter")));
  const Records letters = DeadLetters();
  ASSERT_THAT(Values(letters), ElementsAre("throw"));
  EXPECT_EQ(letters[0].key, "key");
  EXPECT_EQ(letters[0].headers.ToVector(),
            (std::vector<Header>{{"trace", std::nullopt},
                                 {kDeadLetterTopic, "t"},
                                 {kDeadLetterPartition, "1"},
                                 {kDeadLetterOffset, "1"},
                                 {kDeadLetterTimestamp, "42"},
                                 {kDeadLetterGroup, "g"},
                                 {kDeadLetterError, "UNKNOWN: the handler threw: no luck"}}));
}

TEST_P(ListenerFailures, APermanentErrorIsNotRetriedAndALongOneIsCutBetweenCharacters) {
  std::string message;
  for (int i = 0; i < 1000; ++i) message += "茶";
  Append(kT0, {"a"});
  const auto listener =
      Start({.on_record = [&](auto&) { return Permanent(absl::InternalError("xy" + message)); },
             .dead_letter_topic = "dead"});
  sim_.RunFor(kLong);
  EXPECT_EQ(failures_.size(), 1);
  const Records letters = DeadLetters();
  ASSERT_EQ(letters.size(), 1);
  EXPECT_EQ(letters[0].headers.Find(kDeadLetterError)->value,
            "INTERNAL: xy" + message.substr(0, 1011));
}

TEST_P(ListenerFailures, WithNoDeadLetterTopicThePartitionPausesUntilResumedOrSkipped) {
  Append(kT0, {"a", "fail", "b"});
  const auto listener = Start({.retry = {2}});
  sim_.RunFor(absl::Hours(1));
  Append(kT1, {"c"});
  sim_.RunFor(kLong);
  EXPECT_THAT(calls_, ElementsAre("a", "fail", "fail", "c"));
  EXPECT_EQ(Committed(kT0), 1);
  EXPECT_THAT(failures_.back(), HasSubstr("offset 1 of t-0 failed, and the partition is paused"));
  EXPECT_THAT(listener->Health(), FailsWith(Reason::kOther, "offset 1 of t-0"));
  EXPECT_THAT(listener->Skip(kT1), FailsWith(Reason::kMisuse, "t-1"));

  calls_.clear();
  listener->Resume(kT0);
  sim_.RunFor(kLong);
  EXPECT_OK(listener->Skip(kT0));
  EXPECT_THAT(listener->Skip(kT0), FailsWith(Reason::kMisuse, "t-0"));
  sim_.RunFor(kLong);
  EXPECT_THAT(calls_, ElementsAre("fail", "fail", "b"));
  EXPECT_EQ(Committed(kT0), 3);
  EXPECT_OK(listener->Health());
}

TEST_P(ListenerFailures, OnFailureMaySkipAndThrow) {
  std::unique_ptr<Listener> listener;
  listener = Start({.retry = {1}, .on_failure = [&](const ListenerFailure& failure) {
                      EXPECT_OK(listener->Skip(*failure.partition));
                      throw std::runtime_error("ignored");
                    }});
  Append(kT0, {"fail", "a", "throw"});
  sim_.RunFor(kLong);
  EXPECT_THAT(calls_, ElementsAre("fail", "a", "throw"));
  EXPECT_EQ(Committed(kT0), 3);
}

TEST_P(ListenerFailures, APartitionThatIsBackingOffMovesAtOnceWithItsRecord) {
  Append(kT1, {"a", "fail", "b"});
  const auto listener = Start({.retry = {9, kLong, 1, kLong}, .commit_interval = absl::Hours(1)});
  sim_.RunFor(absl::Seconds(1));
  const auto other = Must(sim_.engine().NewConsumer({.group = "g"}));
  Must(other->Subscribe({"t"}));
  EXPECT_THAT(Values(Must(other->Poll(absl::Seconds(1)))), ElementsAre("fail", "b"));
  Must(other->Commit());
  Must(other->Close());
  sim_.RunFor(absl::Hours(2));
  EXPECT_OK(listener->Stop(kLong));
  EXPECT_THAT(calls_, ElementsAre("a", "fail"));
  EXPECT_EQ(Committed(kT1), 3);
}

TEST_P(ListenerFailures, ABatchGoesOnFromTheRecordThatItBlames) {
  Append(kT0, {"a", "b", "X", "c"});
  const auto listener = Start({.on_batch =
                                   [&](std::span<const RecordView> records) {
                                     const size_t at =
                                         calls_.emplace_back(Joined(records)).find('X');
                                     if (at == std::string::npos) return absl::OkStatus();
                                     return FailedAt(at, absl::InternalError("X"));
                                   },
                               .retry = {2, kLong, 1, kLong},
                               .dead_letter_topic = "dead"});
  sim_.RunFor(absl::Seconds(1));
  EXPECT_EQ(Committed(kT0), 2);
  sim_.RunFor(kLong);
  EXPECT_THAT(calls_, ElementsAre("abXc", "Xc", "c"));
  EXPECT_THAT(Values(DeadLetters()), ElementsAre("X"));
  EXPECT_EQ(Committed(kT0), 4);
}

TEST_P(ListenerFailures, ABatchThatBlamesNoRecordOfItsOwnIsTakenApart) {
  Append(kT0, {"a", "X", "b"});
  const auto listener =
      Start({.on_batch =
                 [&](std::span<const RecordView> records) {
                   if (calls_.emplace_back(Joined(records)).find('X') == std::string::npos) {
                     return absl::OkStatus();
                   }
                   if (calls_.size() == 1) throw 7;
                   return FailedAt(records.size(), absl::InternalError("X"));
                 },
             .retry = {2},
             .dead_letter_topic = "dead"});
  sim_.RunFor(kLong);
  Append(kT0, {"c", "d"});
  sim_.RunFor(kLong);
  EXPECT_THAT(calls_, ElementsAre("aXb", "aXb", "a", "X", "X", "b", "cd"));
  EXPECT_THAT(Values(DeadLetters()), ElementsAre("X"));
}

TEST_P(ListenerFailures, ADeadLetterThatCannotBeWrittenHoldsItsRecord) {
  const auto listener = Start({.retry = {1}, .dead_letter_topic = "dead"});
  Must(admin().DeleteTopic("dead"));
  Append(kT0, {"fail", "a"});
  sim_.RunFor(kLong);
  Append(kT1, {"b"});
  sim_.RunFor(kLong);
  EXPECT_EQ(Committed(kT0), 0);
  EXPECT_THAT(failures_, Each(HasSubstr("dead-lettering offset 0 of t-0 failed")));
  EXPECT_THAT(listener->Health(), FailsWith(Reason::kUnknownTopic, "dead-lettering"));

  Must(admin().CreateTopic({.name = "dead"}));
  sim_.RunFor(kLong);
  EXPECT_THAT(calls_, ElementsAre("fail", "b", "a"));
  EXPECT_THAT(Values(DeadLetters()), ElementsAre("fail"));
  EXPECT_OK(listener->Health());
}

TEST_P(ListenerFailures, ADeadLetterIsNeverSentRoundAgain) {
  Append(kT0, {"fail"});
  const auto listener = Start({.topic_pattern = ".*", .retry = {1}, .dead_letter_topic = "dead"});
  sim_.RunFor(kLong);
  EXPECT_EQ(DeadLetters().size(), 1);
  EXPECT_THAT(listener->Health(), FailsWith(Reason::kOther, "offset 0 of dead-0"));
}

TEST_P(ListenerFailures, DamagePausesItsPartitionUntilItIsSkipped) {
  for (const char* value : {"a", "rotten", "b"}) Append(kT0, {value});
  Append(kT1, {"c"});
  sim_.Stop();
  const std::string log = "broker-1/t-0/00000000000000000000.log";
  Must(sim_.disk().FlipBit(log, 8 * Must(sim_.disk().Read(log)).find("rotten")));
  sim_.Reopen();
  const auto listener = Start({.retry = {2}, .dead_letter_topic = "dead"});
  sim_.RunFor(kLong);
  EXPECT_THAT(calls_, ::testing::UnorderedElementsAre("a", "c"));
  EXPECT_THAT(failures_, ElementsAre(HasSubstr("tried again"), HasSubstr("paused")));
  EXPECT_THAT(listener->Health(), FailsWith(Reason::kCorruption, "reading offset 1 of t-0"));
  EXPECT_EQ(Committed(kT0), 1);
  EXPECT_OK(listener->Skip(kT0));
  sim_.RunFor(kLong);
  EXPECT_EQ(calls_.back(), "b");
  EXPECT_EQ(Committed(kT0), 3);
}

TEST_P(ListenerFailures, AReadThatKeepsFailingBacksOffAndHoldsUpNoOtherPartition) {
  Must(admin().ResetOffsets("g", {.topic = "t", .partitions = {1}}));
  const auto listener = Start({.start_from = StartFrom::kNowhere});
  sim_.RunFor(kLong);
  Append(kT1, {"a"});
  sim_.RunFor(absl::Milliseconds(10));
  EXPECT_THAT(calls_, ElementsAre("a"));
  EXPECT_THAT(failures_, AllOf(Contains(HasSubstr("no committed offset")),
                               ::testing::SizeIs(::testing::Lt(30))));
  EXPECT_OK(listener->Stop(absl::Milliseconds(100)));
}

TEST_P(ListenerFailures, CommitsThatFailAreReportedOnceAndTriedAgain) {
  const auto listener = Start();
  sim_.RunFor(kLong);
  sim_.disk().Fill("broker-1/metadata");
  Append(kT0, {"a"});
  sim_.RunFor(absl::Seconds(5));
  EXPECT_THAT(failures_, ElementsAre(HasSubstr("committing failed")));
  EXPECT_FALSE(listener->Health().ok());
  sim_.disk().Heal();
  sim_.RunFor(absl::Seconds(5));
  EXPECT_EQ(Committed(kT0), 1);
  EXPECT_OK(listener->Health());

  sim_.disk().Fail({.path = "broker-1/metadata", .op = testing::DiskOp::kSync});
  Append(kT0, {"b"});
  sim_.RunFor(absl::Milliseconds(10));
  EXPECT_EQ(ReasonOf(listener->Stop(kLong)), Reason::kIoError);
}

TEST_P(ListenerFailures, AReadThatFailsPastItsAttemptsShowsInHealth) {
  Append(kT0, {"a"});
  const auto listener = Start({.start_from = StartFrom::kNowhere});
  sim_.RunFor(absl::Seconds(1));
  EXPECT_OK(listener->Health());
  sim_.RunFor(kLong);
  EXPECT_THAT(listener->Health(), FailsWith(Reason::kNoCommittedOffset, "reading t-0"));
  EXPECT_EQ(ReasonOf(listener->Skip(kT0)), Reason::kMisuse);
  Must(admin().DeleteTopic("t"));
  sim_.RunFor(kLong);
  EXPECT_OK(listener->Health());
}

TEST_P(ListenerFailures, ACommitThatFailsAtARebalanceIsLeftToTheNextOwner) {
  const Assignor to_last{"last", [](const AssignorInput& input) {
                           Assignment assignment(input.members.size());
                           assignment.back() = {kT0, kT1};
                           return assignment;
                         }};
  Append(kT0, {"a"});
  sim_.RunFor(kLong);
  sim_.disk().Fill();
  const auto listener = Start({.assignor = to_last});
  sim_.RunFor(absl::Seconds(1));
  EXPECT_FALSE(listener->Health().ok());
  const auto heir = Must(sim_.engine().NewConsumer({.group = "g", .assignor = to_last}));
  Must(heir->Subscribe({"t"}));
  EXPECT_THAT(Values(Must(heir->Poll(kLong))), ElementsAre("a"));
  sim_.RunFor(absl::Seconds(1));
  EXPECT_THAT(failures_, ElementsAre(HasSubstr("committing failed")));
  EXPECT_OK(listener->Health());
  sim_.disk().Heal();
  EXPECT_OK(listener->Stop(kLong));
}

TEST_P(ListenerFailures, ARecordThatDoesNotDecodeIsADeadLetterAtOnce) {
  using Number = TypedRecord<std::optional<int32_t>, int16_t>;
  const TypedTopic<std::optional<int32_t>, int16_t> topic("t");
  const auto note = [&](const Number& record) {
    calls_.push_back(absl::StrCat(record.value, "@", record.raw.offset));
    return absl::OkStatus();
  };
  const auto note_all = [&](std::span<const Number> records) {
    calls_.push_back("batch");
    for (const Number& record : records) Must(note(record));
    return absl::OkStatus();
  };
  for (ListenerOptions options : {ListenerOptions{.on_record = Decoding(topic, note)},
                                  ListenerOptions{.on_batch = DecodingBatches(topic, note_all)}}) {
    Append(kT0, {"odd", "\1\1", "\1\2", "odd", "\1\3"});
    options.dead_letter_topic = "dead";
    const auto listener = Start(options);
    sim_.RunFor(kLong);
  }
  EXPECT_THAT(calls_,
              ElementsAre("257@1", "258@2", "259@4", "batch", "257@6", "258@7", "batch", "259@9"));
  EXPECT_EQ(Values(DeadLetters()), Strings(4, "odd"));
  EXPECT_THAT(failures_, AllOf(::testing::SizeIs(4), Each(HasSubstr("cannot decode the value"))));
}

}  // namespace
}  // namespace inlog::test
