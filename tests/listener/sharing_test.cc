#include "listener/fixture.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

INLOG_LISTENER_SUITE(SharingListener);

TEST_P(SharingListener, EightWorkersShareOnePartition) {
  Append(kT0, Strings(16, "slow"));
  const auto listener = Start({.concurrency = 8, .sharing = Sharing::kUnordered});
  sim_.RunFor(kLong);
  EXPECT_EQ(listener->Metrics().busy_members, 8);
  // Each call takes 120 lock durations, and none is repeated.
  sim_.RunFor(absl::Hours(2));
  EXPECT_EQ(calls_.size(), 16);
  EXPECT_EQ(listener->Metrics().records_handled, 16);
  EXPECT_EQ(Must(admin().DescribeShareGroup("g")).partitions.at(0).lag, 0);
}

TEST_P(SharingListener, NeitherASlowNorAFailingRecordHoldsUpTheOthers) {
  Strings values = Numbers(0, 300);
  values[100] = "slow";
  values[150] = "fail";
  Append(kT0, values);
  const auto listener =
      Start({.concurrency = 2, .sharing = Sharing::kUnordered, .dead_letter_topic = "dead"});
  sim_.RunFor(absl::Milliseconds(500));
  EXPECT_EQ(listener->Metrics().records_handled, 298);
  sim_.RunFor(kLong);
  EXPECT_EQ(std::ranges::count(calls_, "fail"), 10);
  EXPECT_THAT(Values(DeadLetters()), ElementsAre("fail"));
  EXPECT_THAT(failures_.back(), HasSubstr("now a dead letter"));
  EXPECT_THAT(listener->Metrics().ToPrometheus(),
              HasSubstr("inlog_listener_dead_letters_total{group=\"g\"} 1\n"));

  // The lock is still renewed while the listener stops.
  EXPECT_OK(listener->Stop(absl::Hours(2)));
  EXPECT_EQ(calls_.size(), 309);
  EXPECT_EQ(Must(admin().DescribeShareGroup("g")).partitions.at(0).lag, 0);
}

TEST_P(SharingListener, EachKeyKeepsItsOrderWhileKeysRunSideBySide) {
  const auto producer = Must(sim_.engine().NewProducer());
  for (int i = 0; i < 120; ++i)
    Must(producer->Send({"t", 0, std::to_string(i % 6), std::to_string(i / 6)}));
  Must(producer->Flush());
  std::map<std::string, Strings> by_key;
  int32_t most_busy = 0;
  std::unique_ptr<Listener> listener;
  const auto handle = [&](const RecordView& record) {
    Must(runtime().Sleep(absl::Milliseconds(1 + sim_.Random(20))));
    if (listener != nullptr) most_busy = std::max(most_busy, listener->Metrics().busy_members);
    if (sim_.Random(5) == 0) return absl::UnavailableError("again");
    by_key[std::string(*record.key)].emplace_back(*record.value);
    return absl::OkStatus();
  };
  listener = Start({.concurrency = 8, .sharing = Sharing::kOrderedByKey, .on_record = handle});
  sim_.RunFor(kLong);
  EXPECT_THAT(by_key, ::testing::AllOf(::testing::SizeIs(6), ::testing::Each(::testing::Pair(
                                                                 ::testing::_, Numbers(0, 20)))));
  EXPECT_EQ(most_busy, 6);
}

TEST_P(SharingListener, OnlyTheRecordToBlameInABatchIsParked) {
  Append(kT0, {"a", "fail", "b", "throw", "c"});
  Strings done;
  const auto handle = [&](std::span<const RecordView> records) {
    for (size_t i = 0; i < records.size(); ++i) {
      if (const absl::Status status = Handle(records[i]); !status.ok()) return FailedAt(i, status);
      done.emplace_back(*records[i].value);
    }
    return absl::OkStatus();
  };
  const auto listener =
      Start({.sharing = Sharing::kUnordered, .on_batch = handle, .retry = {.max_attempts = 2}});
  sim_.RunFor(kLong);
  EXPECT_THAT(done, ::testing::IsSupersetOf({"a", "b", "c"}));
  std::vector<Offset> parked;
  for (const auto& record : Must(admin().ListShareRecords("g", {}, 9)))
    parked.push_back(record.offset);
  EXPECT_THAT(parked, ElementsAre(1, 3));
  EXPECT_EQ(listener->Metrics().paused_or_parked, 2);
}

TEST_P(SharingListener, AWholeBatchWaitsForTheDelayThatItsHandlerAsksFor) {
  Append(kT0, Numbers(0, 50));
  int refusals = 0;
  const absl::Time open = sim_.WallTime() + absl::Seconds(80);
  const auto handle = [&](std::span<const RecordView> /*records*/) {
    if (sim_.WallTime() >= open) return absl::OkStatus();
    ++refusals;
    return RetryAfter(absl::Seconds(30), absl::UnavailableError("too many requests"));
  };
  const auto listener = Start({.sharing = Sharing::kUnordered, .on_batch = handle});
  sim_.RunFor(absl::Minutes(2));
  EXPECT_EQ(refusals, 3);
  EXPECT_EQ(listener->Metrics().records_handled, 50);
}

TEST_P(SharingListener, PausesTheWholeOrOnePartition) {
  const auto listener = Start({.concurrency = 2, .sharing = Sharing::kUnordered});
  listener->Pause();
  Append(kT0, {"a"});
  Append(kT1, {"b"});
  sim_.RunFor(kLong);
  EXPECT_THAT(calls_, IsEmpty());
  listener->Resume();
  listener->Pause(kT0);
  sim_.RunFor(kLong);
  EXPECT_THAT(calls_, ElementsAre("b"));
  listener->Resume(kT0);
  sim_.RunFor(kLong);
  EXPECT_THAT(calls_, ElementsAre("b", "a"));
}

}  // namespace
}  // namespace inlog::test
