// The forms of writing and reading that cannot leave a view dangling, and the limits on input.
#include "support/engine_fixture.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;
using ::testing::ElementsAreArray;

INLOG_TEST_IN_BOTH_WORLDS(SafeForms);

// Too long to be stored inside a std::string, so a view of a destroyed one points to freed memory.
std::string Long(const std::string& text, size_t size = 100) {
  return text + std::string(size, '.');
}

TEST_P(SafeForms, ABatchOwnsEveryPartOfItsRecords) {
  Create("t");
  RecordBatch filled;
  const auto value = [](int i) { return Long(std::to_string(i), i % 50 == 0 ? 100'000 : 100); };
  for (int i = 0; i < 200; ++i) {
    filled.Add({.topic = std::string("t"),
                .key = Long("key"),
                .value = value(i),
                .headers = {{Long("name"), Long("text")}},
                .timestamp_ms = i});
  }
  const RecordBatch batch = std::move(filled);
  ASSERT_OK(NewProducer()->AppendBatch(batch));
  const Records records = Must(NewConsumer()->Read(kT0, {0, INT64_MAX}));
  ASSERT_EQ(records.size(), 200U);
  for (const RecordView& record : records) {
    EXPECT_EQ(record.key, Long("key"));
    EXPECT_EQ(record.value, value(static_cast<int>(record.offset)));
    EXPECT_THAT(record.headers, ElementsAre(Header{Long("name"), Long("text")}));
    EXPECT_EQ(record.timestamp_ms, record.offset);
  }
}

TEST_P(SafeForms, ABatchKeepsNullApartFromEmptyAndCanBeUsedAgain) {
  Create("t", 2);
  const auto producer = NewProducer();
  RecordBatch batch;
  batch.Add({.topic = "t", .value = "cleared"});
  batch.Clear();
  EXPECT_TRUE(batch.empty());
  EXPECT_EQ(ReasonOf(producer->AppendBatch(batch).status()), Reason::kInvalidArgument);
  batch.Add({.topic = "t", .partition = 1, .value = ""});
  batch.Add({.topic = "t", .partition = 1});
  EXPECT_EQ(batch.size(), 2U);
  EXPECT_EQ(ReasonOf(producer->AppendBatch(batch, {.expected_end = 5}).status()),
            Reason::kUnexpectedEnd);
  EXPECT_OK(producer->AppendBatch(batch, {.expected_end = 0}));
  EXPECT_THAT(ReadAll(kT1), ElementsAre("", "<null>"));
}

TEST_P(SafeForms, ALoopOverATemporaryResultKeepsItsRecords) {
  static_assert(std::is_same_v<decltype(std::declval<Consumer&>().Poll({}).value()), Records>);
  static_assert(std::is_same_v<decltype(*std::declval<Consumer&>().Read({}, {})), Records>);
  // With compression, the views point into buffers that only the Records owns.
  Create("t", 1, {{"compression.type", "zstd"}});
  const Strings written = {Long("a"), Long("b")};
  Append(kT0, written);
  auto consumer = Assigned({kT0});
  Strings values;
  for (const RecordView& record : consumer->Poll(absl::Minutes(1)).value()) {
    consumer.reset();
    values.emplace_back(*record.value);
  }
  EXPECT_THAT(values, ElementsAreArray(written));
}

TEST_P(SafeForms, PollEachGoesBackToTheRecordOnWhichItsFunctionThrew) {
  Create("t", 2);
  Append(kT0, {"a", "b", "c"});
  Append(kT1, {"d", "e"});
  const auto consumer = Assigned({kT0, kT1}, {.group = "g"});
  Strings handled;
  const auto handle_one = [&](const RecordView& record) {
    if (!handled.empty()) throw std::runtime_error("no");
    handled.emplace_back(*record.value);
  };
  EXPECT_THROW(consumer->PollEach(absl::Minutes(1), handle_one).IgnoreError(), std::runtime_error);
  Must(consumer->Commit());
  for (const std::string& value : Drain(*Assigned({kT0, kT1}, {.group = "g"})))
    handled.push_back(value);
  EXPECT_THAT(handled, ::testing::UnorderedElementsAre("a", "b", "c", "d", "e"));
}

TEST_P(SafeForms, PollEachVisitsOnePollOrReturnsItsError) {
  Create("t");
  Append(kT0, {"a", "b", "c"});
  const auto consumer = Assigned({kT0}, {.group = "g", .max_poll_records = 2});
  Strings values;
  const auto keep = [&](const RecordView& record) {
    values.emplace_back(*record.value);
    EXPECT_OK(consumer->Commit({{kT0, record.offset + 1}}));
  };
  EXPECT_OK(consumer->PollEach(absl::Minutes(1), keep));
  EXPECT_THAT(values, ElementsAre("a", "b"));
  Must(consumer->Close());
  EXPECT_EQ(ReasonOf(consumer->PollEach(absl::Minutes(1), keep)), Reason::kClosed);
  EXPECT_EQ(values.size(), 2U);
}

TEST(AViewThatTheApplicationMade, HasANextPosition) {
  const RecordView view{.topic = "t", .leader_epoch = 3, .offset = 7};
  EXPECT_EQ(view.next_position(), (Position{TopicId(), 8, 3}));
}

TEST_P(SafeForms, ATypedRecordMayHaveAPartitionHeadersAndATimestamp) {
  Create("t", 2);
  const TypedTopic<std::string, int64_t> topic("t");
  const auto producer = NewProducer();
  Must(topic.Append(
      *producer,
      {.partition = 1, .key = "k", .value = 0, .headers = {{"v", "2"}}, .timestamp_ms = 10}));
  Must(topic.Append(
      *producer,
      {.partition = 1, .key = "k", .value = 1, .headers = {{"v", "2"}}, .timestamp_ms = 11},
      {.expected_end = 1}));
  Must(topic.Send(
      *producer,
      {.partition = 1, .key = "k", .value = 2, .headers = {{"v", "2"}}, .timestamp_ms = 12}));
  Must(topic.Send(
      *producer,
      {.partition = 1, .key = "k", .value = 3, .headers = {{"v", "2"}}, .timestamp_ms = 13},
      [](const absl::StatusOr<Receipt>& sent) { EXPECT_EQ(Must(sent).offset, 3); }));
  RecordBatch batch;
  Must(topic.AddTo(
      batch,
      {.partition = 1, .key = "k", .value = 4, .headers = {{"v", "2"}}, .timestamp_ms = 14}));
  Must(producer->AppendBatch(batch));

  const Records records = Must(NewConsumer()->Read(kT1, {0, INT64_MAX}));
  ASSERT_EQ(records.size(), 5U);
  for (const RecordView& record : records) {
    EXPECT_EQ(Must(topic.Decode(record)).key, "k");
    EXPECT_EQ(Must(topic.Decode(record)).value, record.offset);
    EXPECT_THAT(record.headers, ElementsAre(Header{"v", "2"}));
    EXPECT_EQ(record.timestamp_ms, 10 + record.offset);
  }
}

TEST_P(SafeForms, ATypedRecordThatCannotBeEncodedIsNotWritten) {
  Create("t");
  Serde<std::string> refusing = StringSerde();
  refusing.encode = [](const std::string&) -> absl::StatusOr<Encoded> {
    return absl::InternalError("no");
  };
  const TypedTopic<std::string, std::string> topic("t", StringSerde(), refusing);
  const auto producer = NewProducer();
  RecordBatch batch;
  for (const absl::Status& status : {topic.Append(*producer, {.key = "k", .value = "v"}).status(),
                                     topic.Send(*producer, {.key = "k", .value = "v"}),
                                     topic.AddTo(batch, {.key = "k", .value = "v"})})
    EXPECT_THAT(status, FailsWith(Reason::kInvalidArgument, "value"));
  EXPECT_TRUE(batch.empty());
  EXPECT_OK(producer->Flush());
  EXPECT_TRUE(ReadAll(kT0).empty());
}

INLOG_TEST_IN_BOTH_WORLDS(InputLimits);

TEST_P(InputLimits, EmptyHeadersCountTowardsTheSizeOfARecord) {
  Create("t", 1, {{"max.message.bytes", "1024"}});
  const auto producer = NewProducer();
  Record record{.topic = "t", .headers = std::vector<Header>(1025)};
  EXPECT_EQ(ReasonOf(producer->Append(record).status()), Reason::kRecordTooLarge);
  EXPECT_EQ(ReasonOf(producer->Send(record)), Reason::kRecordTooLarge);
  record.headers.pop_back();
  EXPECT_EQ(Must(producer->Append(record)).offset, 0);
}

TEST_P(InputLimits, APatternIsRefusedOrMatchedInLinearTime) {
  const std::string name(200, 'a');
  Create(name);
  const auto consumer = NewConsumer({.group = "g"});
  for (const char* refused : {"((?=(?=(?=(a*)*)a*)a*)a)*b", "(a*)\\1", "((a{999}){999}){999}"})
    EXPECT_EQ(ReasonOf(consumer->SubscribePattern(refused)), Reason::kInvalidArgument) << refused;
  // A matcher that backtracks would never finish these.
  for (const auto& [pattern, matches] :
       {std::pair{"((a*)*)*b", 0U}, {"(a|aa)*b|(a?){200}a{200}", 1U}}) {
    Must(consumer->SubscribePattern(pattern));
    Must(consumer->Poll(absl::ZeroDuration()));
    EXPECT_EQ(consumer->assignment().size(), matches) << pattern;
  }
}

}  // namespace
}  // namespace inlog::test
