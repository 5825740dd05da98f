#include "connect/fixture.h"
#include "connect/numbers.h"
#include "connect/sink_feeder.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Pair;

class ConnectFramework : public ConnectTest {
 protected:
  void TearDown() override { connector_ = nullptr; }

  absl::Status StartNumbers(NumberSource::Hook hook = nullptr) {
    return Start(std::make_unique<NumberSource>("t", end_, std::move(hook)));
  }
  absl::Status StartMemory(MemorySink::Hook hook = nullptr) {
    return Start(std::make_unique<MemorySink>(store_, std::move(hook)));
  }
  static absl::Status RefuseBad(const RecordView& record) {
    return record.value == "bad" ? Permanent(absl::InternalError("it is bad")) : absl::OkStatus();
  }

  std::atomic<int64_t> end_ = 10;
  SinkStore store_;
};

TEST_F(ConnectFramework, ASourceThatFailsBetweenPositionsRepeatsNothing) {
  int throws = 2;
  ASSERT_OK(StartNumbers([&](int64_t number, connect::SourceBatch& /*batch*/) {
    if (number == 4 && throws-- > 0) throw std::runtime_error("a hiccup");
    return absl::OkStatus();
  }));
  EXPECT_EQ(Read(), Numbers(0, 10));
  EXPECT_EQ(connector_->Metrics().records_handled, 10U);
  EXPECT_EQ(connector_->Metrics().handler_failures, 2U);
  EXPECT_THAT(Must(connect::DescribeSource(engine(), "in")), ElementsAre(Pair("next", "10")));
}

TEST_F(ConnectFramework, ASourcePausesAfterItsLastAttemptAndKeepsWhatCameBefore) {
  bool mended = false;
  source_options_.retry.max_attempts = 3;
  EXPECT_THAT(StartNumbers([&](int64_t number, connect::SourceBatch& /*batch*/) {
                return number == 6 && !mended ? absl::UnavailableError("it is away")
                                              : absl::OkStatus();
              }),
              FailsSaying("it is away"));
  sim_.RunFor(absl::Minutes(1));
  EXPECT_EQ(failures_.size(), 3U);
  EXPECT_EQ(Read(), Numbers(0, 6));
  EXPECT_FALSE(connector_->Metrics().healthy);

  mended = true;
  connector_->Resume();
  ASSERT_OK(CatchUp());
  EXPECT_EQ(Read(), Numbers(0, 10));
}

TEST_F(ConnectFramework, APausedSourceWritesNothing) {
  ASSERT_OK(StartNumbers());
  connector_->Pause();
  end_ = 20;
  EXPECT_THAT(connector_->WaitUntilCaughtUp(absl::Seconds(5)),
              FailsWith(Reason::kTimedOut, "'in'"));
  EXPECT_EQ(Read(), Numbers(0, 10));
  connector_->Resume();
  sim_.RunFor(absl::Seconds(1));
  EXPECT_EQ(Read(), Numbers(0, 20));
}

TEST_F(ConnectFramework, ASecondSourceFencesTheFirst) {
  ASSERT_OK(StartNumbers());
  const auto first = std::move(connector_);
  ASSERT_OK(StartNumbers());
  end_ = 20;
  EXPECT_EQ(ReasonOf(first->WaitUntilCaughtUp(kPatience)), Reason::kFenced);
  ASSERT_OK(CatchUp());
  EXPECT_EQ(Read(), Numbers(0, 20));
}

TEST_F(ConnectFramework, AConnectorCannotWaitForItself) {
  ASSERT_OK(StartNumbers([&](int64_t number, connect::SourceBatch& /*batch*/) {
    if (number == 10) EXPECT_EQ(ReasonOf(connector_->Stop(absl::Seconds(1))), Reason::kMisuse);
    return absl::OkStatus();
  }));
  end_ = 11;
  EXPECT_EQ(ReasonOf(CatchUp()), Reason::kClosed);
  ASSERT_OK(connector_->Stop(kPatience));
  EXPECT_EQ(Read(), Numbers(0, 11));
}

TEST_F(ConnectFramework, ASinkContinuesAtItsOwnPositionWhereverItsGroupIs) {
  WriteValues(Numbers(0, 5));
  ASSERT_OK(StartMemory());
  const SinkStore backup = store_;
  WriteValues(Numbers(5, 10));
  ASSERT_OK(CatchUp());
  connector_ = nullptr;

  Must(engine().admin().DeleteGroup("connect-out"));
  ASSERT_OK(StartMemory());
  EXPECT_EQ(store_.values, Numbers(0, 10));
  connector_ = nullptr;
  for (const SinkStore& restored : {backup, SinkStore()}) {
    store_ = restored;
    ASSERT_OK(StartMemory());
    EXPECT_EQ(store_.values, Numbers(0, 10));
    connector_ = nullptr;
  }
}

TEST_F(ConnectFramework, ASinkReportsDeletedRecordsButNoDeletedMarkers) {
  WriteValues({"first"});
  ASSERT_OK(StartMemory());
  const SinkStore backup = store_;
  const auto producer = Must(engine().NewProducer({.transactional_id = "writer"}));
  Must(producer->BeginTransaction());
  Must(producer->Append({.topic = "t", .value = "second"}));
  Must(producer->CommitTransaction());
  sim_.RunFor(absl::Seconds(1));
  Must(engine().admin().DeleteRecords({"t", 0}, 3));

  // The first start finds the commit of a sink that stopped, and the second that of one that died.
  ASSERT_OK(StartMemory());
  Must(producer->BeginTransaction());
  Must(producer->Append({.topic = "t", .value = "third"}));
  Must(producer->CommitTransaction());
  sim_.RunFor(absl::Seconds(1));
  Must(engine().admin().DeleteRecords({"t", 0}, 5));
  EXPECT_THAT(failures_, IsEmpty());
  sim_.KillProcess();
  connector_ = nullptr;
  Must(sim_.TryReopen());
  failures_.clear();
  ASSERT_OK(StartMemory());
  EXPECT_THAT(store_.values, ElementsAre("first", "second", "third"));
  EXPECT_THAT(failures_, IsEmpty());

  connector_ = nullptr;
  store_ = backup;
  ASSERT_OK(StartMemory());
  EXPECT_THAT(failures_, ElementsAre("the sink lacks offsets 1 to 4, which were deleted"));
}

TEST_F(ConnectFramework, ASinkWithoutPositionsContinuesAtItsGroup) {
  struct PlainSink : connect::Sink {
    explicit PlainSink(Strings& values) : values(values) {}
    absl::Status Put(std::span<const RecordView> records) override {
      for (const RecordView& record : records) values.emplace_back(*record.value);
      return absl::OkStatus();
    }
    Strings& values;
  };
  for (const int first : {0, 3}) {
    WriteValues(Numbers(first, first + 3));
    ASSERT_OK(Start(std::make_unique<PlainSink>(store_.values)));
  }
  EXPECT_EQ(store_.values, Numbers(0, 6));
}

TEST_F(ConnectFramework, ASinkGetsTheRecordsThatReuseItsOffsets) {
  const auto create = [&] {
    Must(engine().admin().DeleteTopic("t"));
    Must(engine().admin().CreateTopic({.name = "t", .durability = Durability::kProcessCrash}));
  };
  sim_.engine_options().sync_interval = absl::Hours(1);
  sim_.Reopen();
  WriteValues({"a", "b", "c"});
  ASSERT_OK(StartMemory());
  connector_ = nullptr;
  create();
  WriteValues({"d", "e"});
  ASSERT_OK(StartMemory());
  sim_.PowerCut(testing::Unsynced::kLost);
  connector_ = nullptr;
  sim_.Reopen();
  ASSERT_THAT(Read(), IsEmpty());
  WriteValues({"f"});
  EXPECT_THAT(failures_, IsEmpty());
  ASSERT_OK(StartMemory());
  EXPECT_THAT(failures_,
              ElementsAre(::testing::HasSubstr("offsets 0 to 1 that the log no longer has")));
  EXPECT_THAT(store_.values, ElementsAre("a", "b", "c", "d", "e", "f"));
}

TEST_F(ConnectFramework, APositionThatTheLogNeverReachedIsAnError) {
  WriteValues({"a"});
  ASSERT_OK(StartMemory());
  store_.positions[kT0].offset = 7;
  EXPECT_THAT(StartMemory(), FailsWith(Reason::kStalePosition, "reset the connector"));
}

TEST_F(ConnectFramework, ASkipAndADeadLetterAreNotRepeatedAfterARestart) {
  WriteValues({"a", "bad"});
  EXPECT_THAT(StartMemory(RefuseBad), FailsSaying("offset 1 of t-0"));
  ASSERT_OK(connector_->Skip(kT0));
  ASSERT_OK(CatchUp());
  ASSERT_OK(StartMemory(RefuseBad));

  sink_options_.dead_letter_topic = "dead";
  connector_ = nullptr;
  WriteValues({"b", "bad"});
  ASSERT_OK(StartMemory(RefuseBad));
  sim_.KillProcess();
  connector_ = nullptr;
  sim_.Reopen();
  ASSERT_OK(StartMemory(RefuseBad));
  EXPECT_THAT(store_.values, ElementsAre("a", "b"));
  EXPECT_THAT(Read("dead"), ElementsAre("bad"));
}

TEST_F(ConnectFramework, AnOutageOfASinksStoreMakesNoDeadLetter) {
  bool is_down = true;
  sink_options_.dead_letter_topic = "dead";
  WriteValues({"a", "b", "bad", "c"});
  EXPECT_THAT(StartMemory([&](const RecordView& record) {
                return is_down && record.value != "a" ? absl::UnavailableError("it is down")
                                                      : RefuseBad(record);
              }),
              FailsSaying("it is down"));
  sim_.RunFor(absl::Hours(1));
  EXPECT_THAT(connector_->Health(), FailsSaying("offset 1 of t-0 failed, and it will be tried"));
  EXPECT_THAT(Read("dead"), IsEmpty());

  is_down = false;
  sim_.RunFor(absl::Minutes(1));
  EXPECT_OK(connector_->Health());
  EXPECT_THAT(store_.values, ElementsAre("a", "b", "c"));
  EXPECT_THAT(Read("dead"), ElementsAre("bad"));
}

// As on Kafka, these records have neither a topic id nor an epoch.
TEST_F(ConnectFramework, ARunningSinkTellsRecordsThatComeAgainFromThoseOfANewLog) {
  connect::SinkFeeder feeder(engine().runtime(), std::make_unique<MemorySink>(store_, RefuseBad),
                             "out");
  const TopicId no_id;
  const auto put = [&](Offset offset, int64_t timestamp_ms, std::string_view value) {
    RecordView record;
    record.topic = "t";
    record.topic_id = &no_id;
    record.offset = offset;
    record.timestamp_ms = timestamp_ms;
    record.value = value;
    feeder.Put({&record, 1}).IgnoreError();
  };
  for (int deliveries = 0; deliveries < 2; ++deliveries) {
    put(4, 30, deliveries == 0 ? "bad" : "set aside before");
    put(5, 20, "a");
    put(6, 10, "b");
  }
  put(0, 1, "at a lower offset");
  put(1, 2, "c");
  put(0, 3, "with a later time");
  put(1, 3, "d");
  EXPECT_THAT(store_.values,
              ElementsAre("a", "b", "at a lower offset", "c", "with a later time", "d"));
}

TEST_F(ConnectFramework, APatternLeavesOutThePositionsOfSources) {
  ASSERT_OK(StartNumbers());
  sink_options_.topics = {};
  sink_options_.topic_pattern = ".*";
  ASSERT_OK(StartMemory());
  sim_.RunFor(absl::Seconds(1));
  EXPECT_EQ(store_.values, Numbers(0, 10));
  EXPECT_EQ(connector_->Metrics().records_handled, 10U);
  sink_options_.dead_letter_topic = "dead";
  EXPECT_THAT(StartMemory(), FailsSaying("its own dead-letter topic"));
}

TEST_F(ConnectFramework, BadOptionsAreRefused) {
  source_options_.name = "a/b";
  EXPECT_THAT(StartNumbers(), FailsWith(Reason::kInvalidArgument, "'a/b'"));
  sink_options_.topics = {"missing"};
  EXPECT_THAT(StartMemory(), FailsWith(Reason::kUnknownTopic, "missing"));
}

}  // namespace
}  // namespace inlog::test
