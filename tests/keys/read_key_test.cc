#include "core/open.h"
#include "keys/helpers.h"
#include "keys/key_entry.h"
#include "support/directory_fixture.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

INLOG_TEST_IN_BOTH_WORLDS(ReadKey);

TEST_P(ReadKey, ReturnsOneKeyFromAnOffsetInEitherDirection) {
  Create("t", 1, kKeyIndex);
  const auto producer = NewProducer();
  for (const char* key : {"a", "b", "a", "", "a", "ab"}) Put(*producer, key);
  Must(producer->Append({.topic = "t", .value = "no key"}));
  constexpr Direction kBack = Direction::kBackward;

  EXPECT_THAT(OffsetsOf(engine(), {.key = "a"}), ElementsAre(0, 2, 4));
  EXPECT_THAT(OffsetsOf(engine(), {.key = "a", .from = 1}), ElementsAre(2, 4));
  EXPECT_THAT(OffsetsOf(engine(), {.key = "a", .from = 2, .limit = 1}), ElementsAre(2));
  EXPECT_THAT(OffsetsOf(engine(), {.key = "a", .direction = kBack}), ElementsAre(4, 2, 0));
  EXPECT_THAT(OffsetsOf(engine(), {.key = "a", .from = 2, .direction = kBack}), ElementsAre(2, 0));
  EXPECT_THAT(OffsetsOf(engine(), {.key = "a", .from = INT64_MAX, .direction = kBack, .limit = 2}),
              ElementsAre(4, 2));
  EXPECT_THAT(OffsetsOf(engine(), {.key = "a", .from = -1, .direction = kBack}), IsEmpty());
  EXPECT_THAT(OffsetsOf(engine(), {.key = "a", .from = 100}), IsEmpty());
  EXPECT_THAT(OffsetsOf(engine(), {.key = "a", .limit = 0}), IsEmpty());
  EXPECT_THAT(OffsetsOf(engine(), {.key = ""}), ElementsAre(3));
  EXPECT_THAT(Must(engine().ReadLatest("t", "c")), IsEmpty());
}

TEST_P(ReadKey, RecordsAreWholeAndOutliveTheEngine) {
  Create("t", 3, kKeyIndex);
  const std::string large(5000, 'x');
  const std::vector<Record> batch{
      {.topic = "t", .key = "k", .value = large, .timestamp_ms = 7},
      {.topic = "t", .key = "k", .headers = {{"h", "1"}}, .timestamp_ms = 9}};
  for (const Compression codec : {Compression::kNone, Compression::kZstd})
    Must(NewProducer({.compression = codec})->AppendBatch(batch));
  const TopicId id = Must(admin().DescribeTopic("t")).id;
  const Records records = Must(engine().ReadKey({.topic = "t", .key = "k"}));
  Close();

  ASSERT_EQ(records.size(), 4U);
  for (size_t i = 0; i < 4; i += 2) {
    EXPECT_EQ(records[i].topic_partition(), (TopicPartition{"t", PartitionForKey("k", 3)}));
    EXPECT_EQ(records[i].next_position(), (Position{id, static_cast<Offset>(i) + 1, 0}));
    EXPECT_EQ(records[i].value, large);
    EXPECT_EQ(records[i].timestamp_ms, 7);
    EXPECT_EQ(records[i + 1].value, std::nullopt);
    EXPECT_EQ(records[i + 1].timestamp_ms, 9);
    EXPECT_THAT(records[i + 1].headers.ToVector(), ElementsAre(Header{"h", "1"}));
  }
}

TEST_P(ReadKey, NamesWhatIsWrongWithACall) {
  Create("plain");
  Create("t", 2, kKeyIndex);
  EXPECT_THAT(engine().ReadLatest("plain", "k"), FailsWith(Reason::kMisuse, "key.index=true"));
  EXPECT_THAT(engine().ReadLatest("other", "k"), FailsWith(Reason::kUnknownTopic, "other"));
  EXPECT_THAT(engine().ReadKey({.topic = "t", .partition = 2}),
              FailsWith(Reason::kUnknownPartition, "2"));
  EXPECT_THAT(admin().AddPartitions("t", 3), FailsWith(Reason::kMisuse, "keys would move"));
  Must(engine().Close());
  EXPECT_THAT(engine().ReadLatest("t", "k"), FailsWith(Reason::kClosed, "closed"));
}

TEST_P(ReadKey, IsRefusedToATopicWhoseKeysHaveMoved) {
  Create("t");
  Must(admin().AddPartitions("t", 2));
  Must(admin().AlterTopic("t", {{"segment.ms", "1h"}}));
  Reopen();
  EXPECT_THAT(admin().AlterTopic("t", kKeyIndex), FailsWith(Reason::kMisuse, "fewer partitions"));
  EXPECT_THAT(engine().ReadLatest("t", "k"), FailsWith(Reason::kMisuse, "key.index=true"));
}

TEST_P(ReadKey, SkipsAbortedAndOpenRecordsButSeesLaterWrites) {
  Create("t", 1, kKeyIndex);
  const auto transacting = Transacting(engine());
  Committed(*transacting, kT0, {"a"});
  Aborted(*transacting, kT0, {"a", "b"});
  Must(transacting->BeginTransaction());
  const Offset open = Put(*transacting, "a");
  // A consumer would have to wait for the transaction before it saw this one.
  const Offset own = Put(*NewProducer(), "c");

  EXPECT_THAT(OffsetsOf(engine(), {.key = "a"}), ElementsAre(0));
  EXPECT_EQ(Must(engine().ReadLatest("t", "a")).front().offset, 0);
  EXPECT_THAT(OffsetsOf(engine(), {.key = "b"}), IsEmpty());
  EXPECT_THAT(OffsetsOf(engine(), {.key = "c"}), ElementsAre(own));
  Must(transacting->CommitTransaction());
  EXPECT_THAT(OffsetsOf(engine(), {.key = "a"}), ElementsAre(0, open));
  Reopen();
  ExpectIndexEqualsScan(engine(), {"b"});
}

TEST_P(ReadKey, WaitsForATransactionThatWouldLeaveAHole) {
  Create("t", 1, kKeyIndex);
  const auto transacting = Transacting(engine());
  Must(transacting->BeginTransaction());
  Put(*transacting, "a");
  Put(*NewProducer(), "a");

  EXPECT_EQ(Must(engine().ReadLatest("t", "a")).front().offset, 1);
  for (const Direction direction : {Direction::kForward, Direction::kBackward}) {
    EXPECT_THAT(
        engine().ReadKey(
            {.topic = "t", .key = "a", .direction = direction, .timeout = absl::Milliseconds(1)}),
        FailsWith(Reason::kTimedOut, "an open transaction"));
  }
  const auto reader =
      Spawn([&] { EXPECT_THAT(OffsetsOf(engine(), {.key = "a"}), ElementsAre(0, 1)); });
  Must(transacting->CommitTransaction());
}

TEST_P(ReadKey, FollowsCompactionAndRetention) {
  Create("t", 1,
         {{"key.index", "true"},
          {"segment.bytes", "2000"},
          {"delete.retention.ms", "0"},
          {"durability", "process-crash"}});
  PutMany(engine(), 600, 7);
  ExpectIndexEqualsScan(engine());
  const auto producer = NewProducer();
  const Offset tombstone = Put(*producer, "k0", std::nullopt);
  EXPECT_EQ(Must(engine().ReadLatest("t", "k0")).front().value, std::nullopt);
  EXPECT_EQ(ActualKeyOffset(PutIf(*producer, "k0", kNoRecord).status()), tombstone);

  // The log must not change between a scan and a read, so compaction is on only for a while.
  for (const char* policy : {"compact", "delete"}) {
    Must(admin().AlterTopic("t", {{"cleanup.policy", policy}}));
    Must(engine().Clean("t"));
  }
  EXPECT_THAT(OffsetsOf(engine(), {.key = "k1"}), ElementsAre(596));
  ExpectIndexEqualsScan(engine(), {"k0"});
  Must(admin().DeleteRecords(kT0, 597));
  ExpectIndexEqualsScan(engine(), {"k0", "k1"});
  EXPECT_OK(PutIf(*producer, "k1", kNoRecord));
}

// Real threads, but a test can choose the random numbers for a while.
class FixedRandomScheduler final : public Scheduler {
 public:
  int64_t WallTimeMs() override { return real_->WallTimeMs(); }
  Instant Now() override { return real_->Now(); }
  uint64_t Random() override { return always_one ? 1 : real_->Random(); }
  absl::StatusOr<std::shared_ptr<Task>> Spawn(std::string name,
                                              std::function<void()> body) override {
    return real_->Spawn(std::move(name), std::move(body));
  }
  absl::Status Wait(Signal& signal, Signal::Ticket ticket, Instant deadline) override {
    return real_->Wait(signal, ticket, deadline);
  }
  absl::Status Yield(std::string_view step) override { return real_->Yield(step); }
  absl::Status status() override { return real_->status(); }

  std::atomic<bool> always_one{false};

 private:
  const std::shared_ptr<Scheduler> real_ = internal::NewPosixScheduler();
};

TEST(ReadKeyCollision, KeysWithTheSameHashAreNotConfused) {
  const TempDirectory directory;
  const auto scheduler = std::make_shared<FixedRandomScheduler>();
  const auto engine = Must(
      internal::OpenEngine({.directory = directory.path(), .sync_interval = absl::Milliseconds(5)},
                           {.scheduler = scheduler, .disk = internal::NewPosixDisk(scheduler)}));
  scheduler->always_one = true;
  Must(engine->admin().CreateTopic({.name = "t", .settings = kKeyIndex}));
  scheduler->always_one = false;
  // Found by hashing "k0", "k1", ... with this topic's id.
  const std::string a = "k401423";
  const std::string b = "k810453";
  const TopicId id = Must(engine->admin().DescribeTopic("t")).id;
  ASSERT_EQ(internal::HashKey(id, a), internal::HashKey(id, b));

  const auto producer = Must(engine->NewProducer());
  Must(PutIf(*producer, a, kNoRecord));
  EXPECT_EQ(ActualKeyOffset(PutIf(*producer, b, 0).status()), kNoRecord);
  Must(PutIf(*producer, b, kNoRecord));
  Must(PutIf(*producer, a, 0));
  for (const bool is_in_a_file : {false, true}) {
    EXPECT_THAT(OffsetsOf(*engine, {.key = a}), ElementsAre(0, 2)) << is_in_a_file;
    EXPECT_THAT(OffsetsOf(*engine, {.key = b, .limit = 1}), ElementsAre(1));
    EXPECT_EQ(Must(engine->ReadLatest("t", b)).front().offset, 1);
    PutMany(*engine, 1100, 1, /*batch_size=*/1100);
    ASSERT_TRUE(Eventually([&] {
      return std::ranges::any_of(
          std::filesystem::directory_iterator(directory / "broker-1/t-0"),
          [](const auto& file) { return file.path().extension() == ".keyindex"; });
    }));
  }
}

}  // namespace
}  // namespace inlog::test
