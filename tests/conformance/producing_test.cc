#include "conformance/fixture.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

TEST_F(Conformance, OffsetsCountFromZeroInEachPartition) {
  Create(2);
  const auto producer = NewProducer();
  for (const auto& [partition, offset] : {std::pair{0, 0}, {1, 0}, {0, 1}}) {
    const Receipt receipt = Must(producer->Append({.topic = topic_, .partition = partition}));
    EXPECT_EQ(receipt.partition, partition);
    EXPECT_EQ(receipt.offset, offset);
  }
}

TEST_F(Conformance, KeysGoWhereTheJavaClientPutsThem) {
  Create(3);
  const auto producer = NewProducer();
  std::vector<int32_t> partitions;
  for (int i = 0; i < 10; ++i)
    partitions.push_back(
        Must(producer->Append({.topic = topic_, .key = "key_" + std::to_string(i)})).partition);
  EXPECT_THAT(partitions, ElementsAre(2, 1, 0, 1, 0, 0, 2, 2, 2, 2));
}

TEST_F(Conformance, AnExplicitPartitionBeatsThePartitionerWhichBeatsTheKey) {
  Create(3);
  const auto producer = NewProducer(
      {.partitioner = [](const Record& /*record*/, int32_t count) { return count - 2; }});
  EXPECT_EQ(Must(producer->Append({.topic = topic_, .key = "key_0"})).partition, 1);
  EXPECT_EQ(Must(producer->Append({.topic = topic_, .partition = 0, .key = "key_0"})).partition, 0);
}

TEST_F(Conformance, NullKeysSpreadOverAllPartitions) {
  Create(3);
  const auto producer = NewProducer();
  const std::string value(1000, 'x');
  for (int i = 0; i < 100; ++i) ASSERT_OK(producer->Send({.topic = topic_, .value = value}));
  ASSERT_OK(producer->Flush());
  for (const PartitionDescription& partition : Must(admin().DescribeTopic(topic_)).partitions)
    EXPECT_GT(partition.offsets.end, 20);
}

TEST_F(Conformance, NullAndEmptyDiffer) {
  Create();
  const auto producer = NewProducer();
  ASSERT_OK(producer->Append({.topic = topic_, .key = std::string_view()}));
  ASSERT_OK(producer->Append({.topic = topic_, .value = ""}));
  const Records records = ReadAll(At(0));
  ASSERT_EQ(records.size(), 2);
  EXPECT_EQ(records[0].key, "");
  EXPECT_EQ(records[0].value, std::nullopt);
  EXPECT_EQ(records[1].key, std::nullopt);
  EXPECT_EQ(records[1].value, "");
}

TEST_F(Conformance, HeadersKeepTheirOrderRepeatsAndNulls) {
  Create();
  const std::vector<Header> headers = {
      {"a", "1"}, {"b", std::nullopt}, {"a", ""}, {"", std::string_view("\0\xff", 2)}};
  ASSERT_OK(NewProducer()->Append({.topic = topic_, .headers = headers}));
  EXPECT_EQ(ReadAll(At(0)).front().headers.ToVector(), headers);
}

TEST_F(Conformance, TimestampsFromLongAgoAndFarAheadAreKept) {
  Create(1, {{"message.timestamp.after.max.ms", std::to_string(INT64_MAX)}});
  const auto producer = NewProducer();
  for (const int64_t time : {int64_t{-1}, int64_t{5}, int64_t{9'000'000'000'000}}) {
    EXPECT_EQ(Must(producer->Append({.topic = topic_, .timestamp_ms = time})).timestamp_ms, time);
    EXPECT_EQ(ReadAll(At(0)).back().timestamp_ms, time);
  }
  EXPECT_THAT(producer->Append({.topic = topic_, .timestamp_ms = -5}),
              FailsWith(Reason::kInvalidArgument, "negative"));
}

TEST_F(Conformance, LogAppendTimeReplacesTheRecordsOwn) {
  Create(1, {{"message.timestamp.type", "LogAppendTime"}});
  const int64_t before = cluster().runtime().WallTimeMs();
  const Receipt receipt = Must(NewProducer()->Append({.topic = topic_, .timestamp_ms = 5}));
  EXPECT_GE(receipt.timestamp_ms, before);
  EXPECT_EQ(ReadAll(At(0)).front().timestamp_ms, receipt.timestamp_ms);
}

TEST_F(Conformance, SendsKeepTheirOrderAndCallBackInIt) {
  Create();
  const auto producer = NewProducer({.batch_bytes = 1000});
  std::vector<Offset> offsets;
  for (const std::string& value : Numbers(0, 2000)) {
    ASSERT_OK(producer->Send(
        {.topic = topic_, .value = value},
        [&](const absl::StatusOr<Receipt>& receipt) { offsets.push_back(receipt->offset); }));
  }
  ASSERT_OK(producer->Flush());
  EXPECT_EQ(offsets.size(), 2000);
  EXPECT_TRUE(std::ranges::is_sorted(offsets));
  EXPECT_EQ(Values(ReadAll(At(0))), Numbers(0, 2000));
}

TEST_F(Conformance, OneThreadsOrderHoldsAcrossSendAppendAndAppendBatch) {
  Create();
  const auto producer = NewProducer({.linger = absl::Seconds(30)});
  ASSERT_OK(producer->Send({.topic = topic_, .value = "0"}));
  ASSERT_OK(
      producer->AppendBatch({{{.topic = topic_, .value = "1"}, {.topic = topic_, .value = "2"}}}));
  ASSERT_OK(producer->Send({.topic = topic_, .value = "3"}));
  ASSERT_OK(producer->Append({.topic = topic_, .value = "4"}));
  EXPECT_EQ(Values(ReadAll(At(0))), Numbers(0, 5));
}

TEST_F(Conformance, BatchesOfRivalProducersDoNotInterleave) {
  Create();
  const auto write = [&](const char* value) {
    return Must(cluster().runtime().Spawn("writer", [=, this] {
      const auto producer = NewProducer();
      for (int i = 0; i < 10; ++i)
        EXPECT_EQ(
            Must(producer->AppendBatch(std::vector<Record>(300, {.topic = topic_, .value = value})))
                    .offset %
                300,
            0);
    }));
  };
  for (const auto& task : {write("a"), write("b")}) task->Join();
  const Strings values = Values(ReadAll(At(0)));
  ASSERT_EQ(values.size(), 6000);
  for (size_t i = 0; i < values.size(); ++i) ASSERT_EQ(values[i], values[i / 300 * 300]);
}

TEST_F(Conformance, ABatchWithOneBadRecordStoresNone) {
  Create(1, {{"cleanup.policy", "compact"}});
  const auto status =
      NewProducer()->AppendBatch({{{.topic = topic_, .key = "k"}, {.topic = topic_}}}).status();
  EXPECT_EQ(ReasonOf(status), Reason::kInvalidArgument);
  EXPECT_THAT(ReadAll(At(0)), IsEmpty());
}

TEST_F(Conformance, ABatchCannotSpanPartitions) {
  Create(2);
  EXPECT_THAT(NewProducer()->AppendBatch(
                  {{{.topic = topic_, .partition = 0}, {.topic = topic_, .partition = 1}}}),
              FailsWith(Reason::kInvalidArgument, "one partition"));
}

TEST_F(Conformance, WritingToWhatIsNotThereCreatesNothing) {
  Create();
  const auto producer = NewProducer();
  EXPECT_THAT(producer->Append({.topic = Name("none")}), FailsWith(Reason::kUnknownTopic, "none"));
  EXPECT_THAT(producer->Send({.topic = topic_, .partition = 1}),
              FailsWith(Reason::kUnknownPartition, "1"));
  EXPECT_THAT(admin().DescribeTopic(Name("none")), FailsWith(Reason::kUnknownTopic, "none"));
}

TEST_F(Conformance, ARecordOfSixteenMebibytesFitsByDefault) {
  Create();
  const std::string value(size_t{16} << 20, 'x');
  ASSERT_OK(NewProducer()->Append({.topic = topic_, .value = value}));
  EXPECT_TRUE(ReadAll(At(0)).front().value == value);
}

TEST_F(Conformance, ARecordOverTheLimitIsRefusedAndTheNextIsTaken) {
  Create(1, {{"max.message.bytes", "1000"}});
  const auto producer = NewProducer();
  const absl::Status refused =
      producer->Append({.topic = topic_, .value = std::string(2000, 'x')}).status();
  EXPECT_EQ(ReasonOf(refused), Reason::kRecordTooLarge);
  EXPECT_FALSE(MayBeWritten(refused));
  EXPECT_EQ(Must(producer->Append({.topic = topic_, .value = "small"})).offset, 0);
}

TEST_F(Conformance, EveryCodecComesBackAsItWent) {
  Create();
  for (int codec = 0; codec <= 4; ++codec) {
    ASSERT_OK(NewProducer({.compression = static_cast<Compression>(codec)})
                  ->Append({.topic = topic_,
                            .value = std::string(5000, static_cast<char>('a' + codec))}));
    EXPECT_EQ(ReadAll(At(0)).back().value, std::string(5000, static_cast<char>('a' + codec)));
  }
}

TEST_F(Conformance, AFullBufferFailsAtOnceOrBlocks) {
  Create();
  const std::string value(1500, 'x');
  const auto hasty = NewProducer(
      {.buffer_bytes = 2000, .when_full = WhenFull::kFail, .linger = absl::Seconds(30)});
  ASSERT_OK(hasty->Send({.topic = topic_, .value = value}));
  EXPECT_EQ(ReasonOf(hasty->Send({.topic = topic_, .value = value})), Reason::kBufferFull);
  ASSERT_OK(hasty->Flush());
  const auto patient = NewProducer({.buffer_bytes = 2000});
  for (int i = 0; i < 20; ++i) ASSERT_OK(patient->Send({.topic = topic_, .value = value}));
  ASSERT_OK(patient->Flush());
  EXPECT_EQ(ReadAll(At(0)).size(), 21);
}

TEST_F(Conformance, ADestroyedProducerHasFlushed) {
  Create();
  ASSERT_OK(NewProducer({.linger = absl::Seconds(30)})->Send({.topic = topic_, .value = "a"}));
  EXPECT_THAT(Values(ReadAll(At(0))), ElementsAre("a"));
}

TEST_F(Conformance, ACallbackCanAppendAndFlushAsyncComesAfterIt) {
  Create();
  const auto producer = NewProducer();
  Signal signal("the flush");
  std::atomic<bool> flushed{false};
  ASSERT_OK(producer->Send({.topic = topic_, .value = "a"},
                           [&](const absl::StatusOr<Receipt>& /*receipt*/) {
                             EXPECT_OK(producer->Append({.topic = topic_, .value = "b"}));
                             EXPECT_EQ(ReasonOf(producer->Flush()), Reason::kMisuse);
                           }));
  ASSERT_OK(producer->FlushAsync([&](const absl::Status& status) {
    flushed = status.ok();
    signal.Notify();
  }));
  ASSERT_OK(cluster().runtime().Await(signal, cluster().runtime().Now() + kPatience,
                                      [&] { return flushed.load(); }));
  EXPECT_THAT(Values(ReadAll(At(0))), ElementsAre("a", "b"));
}

TEST_F(Conformance, AConditionalAppendIsHonouredOrRefusedByName) {
  Create();
  EXPECT_THAT(NewProducer()->Append({.topic = topic_}, {.expected_end = 1}),
              FailsWith(on_kafka() ? Reason::kUnsupported : Reason::kUnexpectedEnd,
                        on_kafka() ? "conditional append" : "ends at offset 0"));
  EXPECT_THAT(ReadAll(At(0)), IsEmpty());
}

TEST_F(Conformance, CallsByKeyAreHonouredOrRefusedByName) {
  Create();
  const absl::Status indexed = cluster().admin().AlterTopic(topic_, {{"key.index", "true"}});
  const absl::Status appended =
      NewProducer()
          ->Append({.topic = topic_, .key = "k"}, {.expected_key_offset = kNoRecord})
          .status();
  const Result<Records> latest = cluster().ReadLatest(topic_, "k");
  if (on_kafka()) {
    EXPECT_THAT(indexed, FailsWith(Reason::kUnsupported, "key.index"));
    EXPECT_THAT(appended, FailsWith(Reason::kUnsupported, "expected_key_offset"));
    EXPECT_THAT(latest, FailsWith(Reason::kUnsupported, "ReadKey"));
    return;
  }
  EXPECT_OK(indexed);
  EXPECT_OK(appended);
  ASSERT_OK(latest);
  EXPECT_EQ(latest->size(), 1U);
}

}  // namespace
}  // namespace inlog::test
