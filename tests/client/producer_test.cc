#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "support/engine_fixture.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

INLOG_TEST_IN_BOTH_WORLDS(Producing);

TEST_P(Producing, NullEmptyHeadersAndTimestampsRoundTrip) {
  Create("t", 1, {{"message.timestamp.after.max.ms", std::to_string(INT64_MAX)}});
  const std::vector<Record> records{
      {.topic = "t", .key = "", .value = std::nullopt, .timestamp_ms = int64_t{1} << 50},
      {.topic = "t",
       .value = "",
       .headers = {{"a", "1"}, {"", std::nullopt}, {"a", ""}},
       .timestamp_ms = 0},
      {.topic = "t", .key = std::string_view("\0\xff", 2), .value = "値", .timestamp_ms = 7}};
  const auto producer = NewProducer();
  EXPECT_EQ(Must(producer->AppendBatch(records)).offset, 0);
  for (const Record& record : records) Must(producer->Send(record));
  Must(producer->Flush());
  Reopen();
  const Records read = Must(NewConsumer()->Read(kT0, {0, 100}));
  ASSERT_EQ(read.size(), 6);
  for (const RecordView& view : read) {
    const Record& record = records[view.offset % 3];
    EXPECT_EQ(view.key, record.key);
    EXPECT_EQ(view.value, record.value);
    EXPECT_EQ(view.headers.ToVector(), record.headers);
    EXPECT_EQ(view.timestamp_ms, record.timestamp_ms);
  }
  EXPECT_EQ(read[1].headers.Find("a"), (Header{"a", ""}));
}

TEST_P(Producing, ChoosesPartitionsByNumberKeyOrFunction) {
  Create("t", 3);
  const auto producer = NewProducer();
  std::vector<int32_t> chosen;
  for (const std::string& number : Numbers(0, 10)) {
    chosen.push_back(Must(producer->Append({.topic = "t", .key = "key_" + number})).partition);
  }
  EXPECT_THAT(chosen, ElementsAre(2, 1, 0, 1, 0, 0, 2, 2, 2, 2));
  EXPECT_EQ(Must(producer->Append({.topic = "t", .partition = 1, .key = "key_0"})).partition, 1);
  EXPECT_THAT(producer->Append({.topic = "t", .partition = 3}),
              FailsWith(Reason::kUnknownPartition, "3"));
  EXPECT_THAT(producer->Send({.topic = "t", .partition = -1}),
              FailsWith(Reason::kUnknownPartition, "-1"));

  const auto by_size = NewProducer({.partitioner = [](const Record& record, int32_t) {
    return static_cast<int32_t>(record.value->size());
  }});
  EXPECT_EQ(Must(by_size->Append({.topic = "t", .value = "xx"})).partition, 2);
  EXPECT_THAT(by_size->Append({.topic = "t", .value = "xxx"}),
              FailsWith(Reason::kUnknownPartition, "3"));
}

TEST_P(Producing, SpreadsNullKeysEvenly) {
  Create("t", 4);
  const auto producer = NewProducer();
  const std::string value(1000, 'v');
  for (int i = 0; i < 400; ++i) Must(producer->Send({.topic = "t", .value = value}));
  Must(producer->Flush());
  for (const PartitionDescription& partition : Must(admin().DescribeTopic("t")).partitions) {
    EXPECT_NEAR(partition.offsets.end, 100, 17);
  }
}

TEST_P(Producing, ABadBatchWritesNothing) {
  Create("t", 3);
  Create("u");
  const auto producer = NewProducer();
  const std::string large((16 << 20) + 1, 'x');
  const auto append = [&](Record second) {
    absl::Status status =
        producer->AppendBatch({{Record{.topic = "t", .key = "key_2"}, std::move(second)}}).status();
    EXPECT_FALSE(MayBeWritten(status));
    return status;
  };
  EXPECT_THAT(append({.topic = "t", .key = "key_1"}),
              FailsWith(Reason::kInvalidArgument, "one partition"));
  EXPECT_THAT(append({.topic = "t", .partition = 1}),
              FailsWith(Reason::kInvalidArgument, "one partition"));
  EXPECT_THAT(append({.topic = "u"}), FailsWith(Reason::kInvalidArgument, "one topic"));
  EXPECT_THAT(append({.topic = "t", .value = large}),
              FailsWith(Reason::kRecordTooLarge, "16777216"));
  EXPECT_THAT(append({.topic = "t", .timestamp_ms = -5}),
              FailsWith(Reason::kInvalidArgument, "negative"));
  EXPECT_THAT(append({.topic = "t", .timestamp_ms = INT64_MAX}),
              FailsWith(Reason::kInvalidArgument, "so great"));
  EXPECT_THAT(producer->AppendBatch({}), FailsWith(Reason::kInvalidArgument, "at least one"));
  EXPECT_THAT(ReadAll(kT0), IsEmpty());
  EXPECT_OK(append({.topic = "t", .value = "follows the key"}));
  EXPECT_EQ(ReadAll(kT0).size(), 2);
}

TEST_P(Producing, ConditionalAppendsSerializeRacingWriters) {
  Create("t");
  const auto producer = NewProducer();
  std::vector<std::shared_ptr<Task>> tasks;
  for (int i = 0; i < 4; ++i) {
    tasks.push_back(Spawn([&] {
      const auto reader = NewConsumer();
      for (int wins = 0; wins < 10;) {
        const Offset end = Must(reader->Offsets(kT0)).end;
        const auto result =
            producer->Append({.topic = "t", .value = std::to_string(end)}, {.expected_end = end});
        if (result.ok()) ++wins;
        if (!result.ok()) EXPECT_THAT(result, FailsWith(Reason::kUnexpectedEnd, "as expected"));
        EXPECT_GT(Must(reader->Offsets(kT0)).end, end);
      }
    }));
  }
  tasks.clear();
  EXPECT_EQ(ReadAll(kT0), Numbers(0, 40));
  EXPECT_THAT(producer->Append({.topic = "t"}, {.expected_end = 39}),
              FailsWith(Reason::kUnexpectedEnd, "40"));
}

TEST_P(Producing, EachThreadKeepsItsOrderAcrossSendAndAppend) {
  for (const std::string durability : {"power-loss", "process-crash"}) {
    Create(durability, 1, {{"durability", durability}, {"segment.bytes", "9000"}});
    const auto producer = NewProducer({.buffer_bytes = 4000, .batch_bytes = 300});
    std::vector<Offset> acknowledged;
    std::vector<std::shared_ptr<Task>> tasks;
    for (int thread = 0; thread < 4; ++thread) {
      tasks.push_back(Spawn([&, thread] {
        for (int i = 0; i < 300; ++i) {
          const std::string value = absl::StrCat(thread, " ", i);
          const Record record{.topic = durability, .value = value};
          EXPECT_OK(i % 30 == 29 ? producer->Append(record).status()
                                 : producer->Send(record, [&](const auto& result) {
                                     acknowledged.push_back(result->offset);
                                   }));
        }
      }));
    }
    tasks.clear();
    Must(producer->Flush());
    EXPECT_EQ(acknowledged.size(), 4 * 290);
    EXPECT_EQ(std::adjacent_find(acknowledged.begin(), acknowledged.end(), std::greater_equal()),
              acknowledged.end());
    std::map<std::string, Strings> by_thread;
    for (const std::string& value : ReadAll({durability, 0}))
      by_thread[value.substr(0, 1)].push_back(value.substr(2));
    EXPECT_EQ(by_thread.size(), 4);
    for (const auto& [thread, values] : by_thread) EXPECT_EQ(values, Numbers(0, 300));
  }
}

// Holds up the callback thread, and with it the release of the buffer.
class Gate {
 public:
  explicit Gate(Runtime& runtime) : runtime_(runtime) {}
  SendCallback Callback() {
    return [this](const auto&) {
      Must(runtime_.Await(signal_, Instant::Never(), [&] { return open_.load(); }));
    };
  }
  void Open() {
    open_ = true;
    signal_.Notify();
  }

 private:
  Runtime& runtime_;
  Signal signal_{"the gate"};
  std::atomic<bool> open_{false};
};

TEST_P(Producing, AFullBufferFailsOrBlocksAsChosen) {
  Create("t");
  const std::string value(100, 'v');
  size_t accepted = 0;
  for (const WhenFull when_full : {WhenFull::kFail, WhenFull::kBlock}) {
    Gate gate(runtime());
    const auto producer = NewProducer(
        {.buffer_bytes = 2000, .when_full = when_full, .max_block = absl::Milliseconds(20)});
    absl::Status sent;
    const size_t before = accepted;
    const Instant start = runtime().Now();
    while ((sent = producer->Send({.topic = "t", .value = value}, gate.Callback())).ok())
      ++accepted;
    EXPECT_THAT(sent, FailsWith(Reason::kBufferFull, "2000 bytes"));
    EXPECT_LE(accepted - before, 40);
    if (when_full == WhenFull::kBlock) EXPECT_GE(runtime().Now() - start, absl::Milliseconds(20));
    const absl::Status flushed = producer->Flush(absl::Milliseconds(1));
    EXPECT_THAT(flushed, FailsWith(Reason::kTimedOut, "unacknowledged"));
    EXPECT_TRUE(MayBeWritten(flushed));
    gate.Open();
    EXPECT_OK(producer->Flush());
  }
  EXPECT_EQ(ReadAll(kT0).size(), accepted);
}

TEST_P(Producing, AFailedSendReachesItsCallbackAndItsOwnThreadsFlush) {
  Create("t");
  const auto producer = NewProducer({.linger = absl::Hours(1)});
  absl::Status told;
  Must(producer->Send({.topic = "t"}, [&](const auto& result) { told = result.status(); }));
  Must(admin().DeleteTopic("t"));
  Spawn([&] {
    EXPECT_THAT(producer->Flush(), FailsWith(Reason::kUnknownTopic, "deleted"));
  })->Join();
  EXPECT_THAT(told, FailsWith(Reason::kUnknownTopic, "deleted"));
  EXPECT_FALSE(MayBeWritten(told));
  EXPECT_THAT(producer->Flush(), FailsWith(Reason::kUnknownTopic, "deleted"));
  EXPECT_OK(producer->Flush());
}

TEST(ProducingToAFullDisk, LeavesNoGapAndNoFailureUntold) {
  testing::Simulation sim;
  Must(sim.engine().admin().CreateTopic({.name = "t"}));
  auto producer = Must(sim.engine().NewProducer());
  const auto lose_one = [&] {
    sim.disk().Fill("broker-1/t-0");
    Must(producer->Send({.topic = "t", .value = std::string(100'000, 'x')}));
    sim.RunFor(absl::Milliseconds(10));
    sim.disk().Heal();
  };
  lose_one();
  EXPECT_THAT(producer->Send({.topic = "t"}), FailsWith(Reason::kDiskFull, "an earlier Send"));
  EXPECT_OK(producer->Send({.topic = "t"}));
  producer = Must(sim.engine().NewProducer());
  EXPECT_EQ(sim.engine().RecentEvents().at(0).kind, Event::Kind::kSendFailed);
  lose_one();
  EXPECT_THAT(sim.engine().Close(), FailsWith(Reason::kDiskFull, "a Send failed"));
  EXPECT_THAT(producer->Flush(), FailsWith(Reason::kDiskFull, "t-0"));
  EXPECT_OK(producer->Flush());
}

TEST_P(Producing, ALoneSendNeedsNoFlushWithOrWithoutALinger) {
  Create("t");
  const auto consumer = Assigned({kT0});
  for (const absl::Duration linger : {absl::ZeroDuration(), absl::Milliseconds(20)}) {
    const auto producer = NewProducer({.linger = linger});
    const Instant start = runtime().Now();
    Must(producer->Send({.topic = "t", .value = "a"}));
    EXPECT_THAT(Values(Must(consumer->Poll(absl::Minutes(1)))), ElementsAre("a"));
    EXPECT_GE(runtime().Now() - start, linger);
  }
}

TEST_P(Producing, CallbacksMaySendAndThrowButNotFlush) {
  Create("t");
  const auto producer = NewProducer();
  Must(producer->Send({.topic = "t", .value = "a"}, [&](const auto&) {
    EXPECT_OK(producer->Send({.topic = "t", .value = "b"}));
    EXPECT_THAT(producer->Flush(), FailsWith(Reason::kMisuse, "FlushAsync"));
    throw std::runtime_error("oops");
  }));
  Must(producer->Flush());
  std::optional<absl::Status> flushed;
  Must(producer->FlushAsync([&](const absl::Status& status) { flushed = status; }));
  EXPECT_EQ(CountEvents(Event::Kind::kCallbackFailed), 1);
  Reopen();
  EXPECT_EQ(flushed, absl::OkStatus());
  EXPECT_THAT(ReadAll(kT0), ElementsAre("a", "b"));
}

TEST_P(Producing, DestroyingTheProducerOrTheEngineFlushes) {
  Create("t");
  Must(NewProducer({.linger = absl::Hours(1)})->Send({.topic = "t", .value = "a"}));
  EXPECT_THAT(ReadAll(kT0), ElementsAre("a"));
  const auto producer = NewProducer({.linger = absl::Hours(1)});
  Must(producer->Send({.topic = "t", .value = "b"}));
  Reopen();
  EXPECT_THAT(ReadAll(kT0), ElementsAre("a", "b"));
  EXPECT_THAT(producer->Append({.topic = "t"}), FailsWith(Reason::kClosed, "closed"));
  EXPECT_THAT(producer->Send({.topic = "t"}), FailsWith(Reason::kClosed, "closed"));
}

}  // namespace
}  // namespace inlog::test
