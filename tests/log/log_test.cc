// Segments, indexes and look-ups, seen through an engine.
#include "support/engine_fixture.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;

INLOG_TEST_IN_BOTH_WORLDS(Log);

TEST_P(Log, AClosedDirectoryHasKafkasFilesTrimmed) {
  for (const std::string durability : {"power-loss", "process-crash"}) {
    Create(durability, 1, {{"durability", durability}});
    Must(NewProducer()->Append({.topic = durability, .key = "k", .value = "v", .timestamp_ms = 5}));
    const std::string id = Must(admin().DescribeTopic(durability)).id.ToString();
    Reopen();
    const std::string directory = "broker-1/" + durability + "-0";
    EXPECT_THAT(FileNames(directory),
                ElementsAre("00000000000000000000.index", "00000000000000000000.log",
                            "00000000000000000000.timeindex", "leader-epoch-checkpoint",
                            "partition.metadata"));
    EXPECT_EQ(ReadFile(directory + "/00000000000000000000.log").size(), 70);
    EXPECT_EQ(ReadFile(directory + "/00000000000000000000.timeindex"),
              std::string("\0\0\0\0\0\0\0\5\0\0\0\0", 12));
    EXPECT_EQ(ReadFile(directory + "/leader-epoch-checkpoint"), "0\n1\n0 0\n");
    EXPECT_EQ(ReadFile(directory + "/partition.metadata"), "version: 0\ntopic_id: " + id);
  }
}

TEST_P(Log, RollsBySizeAndGivesALargeBatchItsOwnSegment) {
  Create("t", 1, {{"segment.bytes", "150"}});
  const Strings values{"a", "b", "c", std::string(1000, 'd'), "e"};
  Append(kT0, values);
  EXPECT_THAT(FileNames("broker-1/t-0", ".log"),
              ElementsAre("00000000000000000000.log", "00000000000000000002.log",
                          "00000000000000000003.log", "00000000000000000004.log"));
  EXPECT_EQ(ReadAll(kT0), values);
  Reopen();
  EXPECT_EQ(ReadAll(kT0), values);
}

TEST_P(Log, RollsByAgeAlsoAcrossAReopen) {
  Create("t", 1, {{"segment.ms", "100"}});
  for (const int64_t time : {1000, 1100, 1101, 900, 1202}) {
    Must(NewProducer()->Append({.topic = "t", .timestamp_ms = time}));
    Reopen();
  }
  EXPECT_THAT(FileNames("broker-1/t-0", ".log"),
              ElementsAre("00000000000000000000.log", "00000000000000000002.log",
                          "00000000000000000004.log"));
}

TEST_P(Log, LargeRecordsCrossReservationsAndMappings) {
  Create("t", 1, {{"durability", "process-crash"}});
  Strings values;
  for (size_t i = 0; i < 14; ++i)
    values.emplace_back((size_t{700} << i) + i, static_cast<char>('a' + i));
  const auto consumer = Assigned({kT0});
  for (const std::string& value : values) {
    Append(kT0, {value});
    EXPECT_TRUE(Drain(*consumer) == Strings{value});
  }
  Reopen();
  EXPECT_TRUE(ReadAll(kT0) == values);
}

TEST_P(Log, LookUpsMatchAScanWhateverIsDoneToTheIndexes) {
  Create("t", 1,
         {{"segment.bytes", "1500"},
          {"index.interval.bytes", "150"},
          {"durability", "process-crash"}});
  std::vector<int64_t> times;
  uint64_t state = 7;
  const auto random = [&](uint64_t bound) {
    return ((state = (state * 6364136223846793005U) + 1) >> 33) % bound;
  };
  {
    const auto producer = NewProducer();
    while (times.size() < 150) {
      std::vector<Record> batch(1 + random(3), Record{.topic = "t", .value = "v"});
      for (Record& record : batch)
        record.timestamp_ms = times.emplace_back(times.size() + random(30));
      Must(producer->AppendBatch(batch));
    }
  }
  const auto check = [&] {
    const auto consumer = NewConsumer();
    for (int64_t time = -1; time < 185; time += 3) {
      const auto first =
          std::find_if(times.begin(), times.end(), [&](int64_t t) { return t >= time; });
      const auto expected =
          first == times.end() ? std::nullopt : std::optional<Offset>(first - times.begin());
      ASSERT_EQ(Must(consumer->OffsetForTime(kT0, absl::FromUnixMillis(time))), expected) << time;
    }
    for (Offset offset = 0; offset < std::ssize(times); offset += 2) {
      const Records records = Must(consumer->Read(kT0, {offset, offset + 1}));
      ASSERT_EQ(records.size(), 1);
      ASSERT_EQ(records[0].offset, offset);
      ASSERT_EQ(records[0].timestamp_ms, times[offset]);
    }
  };
  check();
  Reopen();
  check();
  EXPECT_EQ(CountEvents(Event::Kind::kRebuilt), 0);

  int rebuilt = 0;
  const Strings indexes = FileNames("broker-1/t-0", "index");
  for (int round = 0; round < 12; ++round) {
    Close();
    for (const std::string& name : indexes) {
      const std::string path = "broker-1/t-0/" + name;
      std::string bytes = ReadFile(path);
      if (bytes.empty()) continue;
      if (round % 4 == 0) bytes[random(bytes.size())] ^= static_cast<char>(1 << random(8));
      if (round % 4 == 1) bytes.resize(random(bytes.size()));
      if (round % 4 == 2) bytes.append(24, '\0');
      round % 4 == 3 ? RemoveFile(path) : WriteFile(path, bytes);
    }
    Reopen();
    check();
    rebuilt += CountEvents(Event::Kind::kRebuilt);
    EXPECT_OK(engine().Health());
  }
  EXPECT_GT(rebuilt, 0);
}

TEST_P(Log, AnEmptyTimeIndexIsRebuiltOnlyIfItsSegmentHasATimestamp) {
  Must(admin().CreateTopic(
      {.name = "t", .settings = {{"segment.bytes", "400"}, {"index.interval.bytes", "100"}}}));
  const auto producer = Must(engine().NewProducer());
  for (int i = 0; i < 30; ++i)
    Must(producer->Append({.topic = "t", .value = "v", .timestamp_ms = i == 12 ? 5 : -1}));
  Reopen();
  EXPECT_EQ(CountEvents(Event::Kind::kRebuilt), 0);

  Close();
  for (const std::string& name : FileNames("broker-1/t-0", "timeindex"))
    WriteFile("broker-1/t-0/" + name, "");
  Reopen();
  EXPECT_EQ(CountEvents(Event::Kind::kRebuilt), 1);
}

TEST_P(Log, AppendTimeReplacesTheRecordsOwn) {
  Create("t", 1, {{"message.timestamp.type", "LogAppendTime"}});
  const int64_t before = runtime().WallTimeMs();
  const auto producer = NewProducer();
  const Receipt appended = Must(producer->Append({.topic = "t", .timestamp_ms = 5}));
  Receipt sent;
  Must(producer->Send({.topic = "t", .timestamp_ms = 5},
                      [&](const auto& result) { sent = *result; }));
  Must(producer->Flush());
  const Records records = Must(NewConsumer()->Read(kT0, {0, 2}));
  EXPECT_GE(appended.timestamp_ms, before);
  EXPECT_GE(sent.timestamp_ms, before);
  EXPECT_EQ(records[0].timestamp_ms, appended.timestamp_ms);
  EXPECT_EQ(records[1].timestamp_ms, sent.timestamp_ms);
}

}  // namespace
}  // namespace inlog::test
