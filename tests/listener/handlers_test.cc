// What holds for listeners in both kinds of group, and what a consumer group needs for it.
#include "listener/fixture.h"
#include "transactions/helpers.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

// Even seeds use a share group.
class AnyListener : public ListenerFixture {
 protected:
  const Sharing sharing_ = GetParam() % 2 == 0 ? Sharing::kUnordered : Sharing::kNone;
};
INSTANTIATE_TEST_SUITE_P(, AnyListener, ::testing::Range(1, 7));

TEST_P(AnyListener, AHandlerSeesItsAttemptAndChoosesTheDelay) {
  Append(kT0, {"a"});
  const Instant start = sim_.Now();
  Strings attempts;
  const auto handle = [&](const RecordView& /*record*/) {
    attempts.push_back(absl::StrCat(HandlerContext::Current().attempt(), " at ",
                                    absl::ToInt64Minutes(sim_.Now() - start)));
    if (attempts.size() == 1) return RetryAfter(absl::Minutes(10), absl::UnavailableError("busy"));
    return attempts.size() < 4 ? Postponed(absl::Minutes(5)) : absl::OkStatus();
  };
  const auto listener =
      Start({.sharing = sharing_, .on_record = handle, .retry = {.max_attempts = 2}});
  sim_.RunFor(absl::Hours(1));
  EXPECT_THAT(attempts, ElementsAre("1 at 0", "2 at 10", "2 at 15", "2 at 20"));
  EXPECT_EQ(failures_.size(), 1);
  EXPECT_EQ(listener->Metrics().handler_failures, 1);
  EXPECT_EQ(HandlerContext::Current().attempt(), 1);
}

TEST_P(AnyListener, ASleepingHandlerSeesTheStopAndItsRecordComesAgain) {
  Append(kT0, {"a"});
  bool saw_stop = false;
  const auto sleep = [&](const RecordView& /*record*/) {
    const absl::Status slept = HandlerContext::Current().Sleep(absl::Hours(1));
    saw_stop = HandlerContext::Current().should_stop();
    return slept;
  };
  auto listener = Start({.sharing = sharing_,
                         .on_record = sleep,
                         .retry = {.max_attempts = 1},
                         .dead_letter_topic = "dead"});
  sim_.RunFor(kLong);
  EXPECT_OK(listener->Stop(absl::Seconds(1)));
  EXPECT_TRUE(saw_stop);
  listener = Start({.sharing = sharing_});
  sim_.RunFor(kLong);
  EXPECT_THAT(calls_, ElementsAre("a"));
  EXPECT_THAT(DeadLetters(), IsEmpty());
}

TEST_P(AnyListener, ARecordThatKillsTheProcessIsSetAsideAndItsNeighboursAreNot) {
  Strings values = Numbers(0, 40);
  values[20] = "kill";
  Append(kT0, values);
  Append(kT1, Numbers(40, 80));
  std::set<std::string> handled;
  const auto handle = [&](const RecordView& record) {
    if (record.value == "kill") sim_.KillProcess();
    const absl::Status slept = runtime().Sleep(absl::Microseconds(100));
    if (slept.ok()) handled.emplace(*record.value);
    return slept;
  };
  int crashes = 0;
  for (; crashes < 9; ++crashes) {
    const ListenerOptions options{.group = "g",
                                  .topics = {"t"},
                                  .concurrency = 2,
                                  .sharing = sharing_,
                                  .on_record = handle,
                                  .retry = {.max_attempts = 2},
                                  .dead_letter_topic = "dead"};
    const auto listener = Listener::Start(sim_.engine(), options);
    sim_.RunFor(kLong);
    if (sim_.alive()) break;
    sim_.Reopen();
  }
  EXPECT_LE(crashes, sharing_ == Sharing::kNone ? 3 : 4);
  EXPECT_EQ(handled.size(), 79);
  const Records letters = DeadLetters();
  ASSERT_THAT(Values(letters), ElementsAre("kill"));
  EXPECT_THAT(std::string(*letters[0].headers.Find(kDeadLetterError)->value), HasSubstr("died"));
}

TEST_P(AnyListener, TheLagFallsToZeroAfterMarkersAndAbortedRecords) {
  const auto lag = [&] {
    sim_.RunFor(kLong);
    return sim_.engine().Metrics().lags.at(0).records;
  };
  const auto producer = Transacting(sim_.engine());
  const auto listener = Start({.sharing = sharing_});
  test::Committed(*producer, kT0, {"a"});
  EXPECT_EQ(lag(), 0);
  Aborted(*producer, kT0, {"x", "y"});
  EXPECT_EQ(lag(), 0);
  EXPECT_THAT(calls_, ElementsAre("a"));
}

TEST_P(AnyListener, APartitionThatWasAddedWhileItWasStoppedIsReadFromItsStart) {
  Append(kT0, {"old"});
  auto listener = Start({.sharing = sharing_, .start_from = StartFrom::kLatest});
  sim_.RunFor(kLong);
  ASSERT_OK(listener->Stop(kLong));
  ASSERT_OK(admin().AddPartitions("t", 3));
  Append({"t", 2}, {"added"});
  listener = Start({.sharing = sharing_, .start_from = StartFrom::kLatest});
  sim_.RunFor(kLong);
  EXPECT_THAT(calls_, ElementsAre("added"));
}

}  // namespace
}  // namespace inlog::test
