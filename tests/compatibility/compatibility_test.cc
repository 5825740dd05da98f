// Directories that a release wrote keep opening, with all that generate.cc put into them.
#include <cstdlib>

#include "inlog/streams.h"
#include "support/directory_fixture.h"

namespace inlog::test {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Pair;

constexpr int64_t kFirstOrderMs = 1'700'000'000'000;
constexpr int32_t kWidePartitions = 4;
constexpr const char* kFutureLimit = "message.timestamp.after.max.ms";
const TypedTopic<std::string, int64_t> kViewCounts("view-counts");

// The set, how the last process ended, and the number of brokers.
using Archive = std::tuple<int, std::string, int32_t>;

void Unpack(const Archive& archive, const TempDirectory& into) {
  const auto& [format, ending, brokers] = archive;
  const std::string command = absl::StrFormat(
      "tar --extract --gzip --no-same-owner --directory '%s' --file '%s/format-%d/%s-%d.tar.gz'",
      into.path(), INLOG_ARCHIVES_DIR, format, ending, brokers);
  Require(std::system(command.c_str()) == 0, "%s failed", command);
}

Records WholePartition(Engine& engine, const TopicPartition& partition,
                       Isolation isolation = Isolation::kReadCommitted) {
  return Must(Must(engine.NewConsumer({.isolation = isolation}))->Read(partition, {0, INT64_MAX}));
}

// "<offset> <key>=<value>" for each record.
Strings Listing(Engine& engine, const TopicPartition& partition) {
  Strings lines;
  for (const RecordView& record : WholePartition(engine, partition)) {
    lines.push_back(absl::StrFormat("%d %s=%s", record.offset, record.key.value_or(""),
                                    record.value.value_or("null")));
  }
  return lines;
}

Strings ViewCounts(Engine& engine) {
  Strings lines;
  for (const RecordView& record : WholePartition(engine, {"view-counts", 0})) {
    const auto count = Must(kViewCounts.Decode(record));
    lines.push_back(absl::StrFormat("%s=%d", count.key, count.value));
  }
  return lines;
}

std::map<std::string, std::string> RowsOfStore(Engine& engine, std::string_view name) {
  std::map<std::string, std::string> rows;
  Must(Must(engine.runtime().OpenStore(name))
           ->Scan("", [&](std::string_view key, std::string_view value) {
             return rows.emplace(key, value).second;
           }));
  return rows;
}

class Compatibility : public DirectoryTest, public ::testing::WithParamInterface<Archive> {
 protected:
  void SetUp() override { Unpack(GetParam(), temp_); }

  void ExpectAllOfIt(Engine& engine) const {
    ExpectTopics(engine.admin());
    ExpectOrders(engine);
    ExpectOtherRecords(engine);
    ExpectGroups(engine.admin());
    EXPECT_THAT(Must(engine.Verify({.decode = true})).findings, IsEmpty());
    EXPECT_OK(engine.Health());
  }

  void ExpectTopics(Admin& admin) const {
    std::map<std::string, Settings> expected = {
        {"events",
         {{"durability", "process-crash"}, {"segment.bytes", "64"}, {"retention.bytes", "200"}}},
        {"ledger", {}},
        {"orders",
         {{"segment.bytes", "400"},
          {"index.interval.bytes", "100"},
          {"max.message.bytes", "6000"}}},
        {"prices", {{"cleanup.policy", "compact"}, {"delete.retention.ms", "9000000000000"}}},
        {"stats-views-changelog",
         {{"cleanup.policy", "compact"},
          {"durability", "process-crash"},
          {"segment.bytes", "52428800"}}},
        {"trimmed", {}},
        {"view-counts", {}},
        {"visits", {}},
        {"wide", {}}};
    // Format 1 had no such limit, and its topics keep that behaviour.
    for (auto& [name, settings] : expected) settings[kFutureLimit] = std::to_string(INT64_MAX);
    std::map<std::string, Settings> found;
    for (const std::string& name : Must(admin.ListTopics())) {
      const TopicDescription topic = Must(admin.DescribeTopic(name));
      found[name] = topic.settings;
      EXPECT_EQ(topic.replication_factor, std::get<2>(GetParam())) << name;
      EXPECT_EQ(topic.partitions.size(), name == "wide" ? kWidePartitions : 1) << name;
    }
    EXPECT_EQ(found, expected);
  }

  static void ExpectOrders(Engine& engine) {
    const Records orders = WholePartition(engine, {"orders", 0});
    ASSERT_EQ(orders.size(), 10);
    for (int number = 0; const RecordView& order : orders) {
      const std::string key = absl::StrCat("order-", number);
      EXPECT_EQ(order.offset, number);
      EXPECT_EQ(order.key, key);
      EXPECT_EQ(order.value, std::string(100, static_cast<char>('a' + number)));
      EXPECT_EQ(order.timestamp_ms, kFirstOrderMs + number++);
      const std::vector<Header> headers = order.headers.ToVector();
      ASSERT_EQ(headers.size(), 1);
      EXPECT_EQ(headers[0].key, "source");
      EXPECT_EQ(headers[0].value, key);
    }
    const absl::Time time = absl::FromUnixMillis(kFirstOrderMs + 7);
    EXPECT_EQ(Must(Must(engine.NewConsumer())->OffsetForTime({"orders", 0}, time)), 7);
  }

  static void ExpectOtherRecords(Engine& engine) {
    EXPECT_THAT(Listing(engine, {"prices", 0}), ElementsAre("2 tea=3", "3 salt=4", "4 milk=null"));
    EXPECT_THAT(Listing(engine, {"events", 0}), ElementsAre("5 =5", "6 =6", "7 =7"));
    EXPECT_THAT(Listing(engine, {"trimmed", 0}), ElementsAre("1 =kept"));
    EXPECT_THAT(Values(WholePartition(engine, {"ledger", 0})),
                ElementsAre("committed-1", "committed-2", "plain"));
    EXPECT_THAT(
        Values(WholePartition(engine, {"ledger", 0}, Isolation::kReadUncommitted)),
        ElementsAre("committed-1", "aborted-1", "committed-2", "aborted-2", "open", "plain"));
    for (int32_t partition = 0; partition < kWidePartitions; ++partition)
      EXPECT_THAT(Listing(engine, {"wide", partition}), ElementsAre("0 =first", "1 =journaled"));
    EXPECT_THAT(Listing(engine, {"visits", 0}),
                ElementsAre("0 home=", "1 cart=", "2 home=", "3 home=", "4 cart=", "5 home="));
    EXPECT_THAT(ViewCounts(engine),
                ElementsAre("home=1", "cart=1", "home=2", "home=3", "cart=2", "home=4"));
  }

  static void ExpectGroups(Admin& admin) {
    EXPECT_THAT(Must(admin.ListGroups()), ElementsAre("audit", "billing", "stats"));
    EXPECT_EQ(Must(admin.DescribeGroup("audit")).partitions.at(0).committed, 4);
    EXPECT_EQ(Must(admin.DescribeGroup("stats")).partitions.at(0).committed, 6);
    const GroupDescription billing = Must(admin.DescribeGroup("billing"));
    EXPECT_EQ(billing.partitions.at(0).committed, 7);
    EXPECT_EQ(billing.partitions.at(0).metadata, "note");
    ASSERT_EQ(billing.members.size(), 1);
    EXPECT_EQ(billing.members[0].instance_id, "billing-1");
    EXPECT_THAT(billing.members[0].assignment, ElementsAre(TopicPartition{"orders", 0}));
    EXPECT_THAT(Must(admin.ListTransactions()), IsEmpty());
  }
};

INSTANTIATE_TEST_SUITE_P(, Compatibility,
                         ::testing::Combine(::testing::Values(1),
                                            ::testing::Values("closed", "killed"),
                                            ::testing::Values(1, 3)),
                         [](const auto& row) {
                           return absl::StrFormat("Format%d_%s_%d", std::get<0>(row.param),
                                                  std::get<1>(row.param), std::get<2>(row.param));
                         });

TEST_P(Compatibility, AReaderSeesAllOfItAndChangesNothing) {
  const auto before = FilesIn(directory_);
  ExpectAllOfIt(*OpenReadOnly());
  Must(OpenReadOnly()->Backup(temp_ / "copy"));
  EXPECT_TRUE(FilesIn(directory_) == before);

  const auto copy = Open({.directory = temp_ / "copy"});
  ExpectAllOfIt(*copy);
  EXPECT_THAT(RowsOfStore(*copy, "settings"),
              ElementsAre(Pair("changed", "new"), Pair("kept", "1")));
}

TEST_P(Compatibility, AnOwnerSeesAllOfItEachTimeItOpens) {
  for (int opens = 0; opens < 2; ++opens) {
    const auto engine = Open();
    Must(engine->AwaitInSync(absl::Seconds(30)));
    ExpectAllOfIt(*engine);
    EXPECT_THAT(RowsOfStore(*engine, "settings"),
                ElementsAre(Pair("changed", "new"), Pair("kept", "1")));
    for (const Event& event : engine->RecentEvents())
      EXPECT_THAT(event.kind,
                  ::testing::AnyOf(Event::Kind::kTransactionAborted, Event::Kind::kRecovered))
          << event;
    Must(engine->Close());
  }
  const RepairReport report = Must(Repair({.directory = directory_}));
  EXPECT_THAT(report.actions, IsEmpty());
  EXPECT_THAT(report.remaining, IsEmpty());
}

TEST_P(Compatibility, WorkGoesOnWhereItStopped) {
  {
    const auto engine = Open();
    const auto member = Must(engine->NewConsumer({.group = "billing", .instance_id = "billing-1"}));
    Must(member->Subscribe({"orders"}));
    EXPECT_EQ(Take(*member, 3).at(0), std::string(100, 'h'));
    const auto teller = Must(engine->NewProducer({.transactional_id = "teller"}));
    Must(teller->BeginTransaction(*member));
    Must(teller->Append({.topic = "ledger", .value = "later"}));
    Must(teller->Append({.topic = "prices", .key = "tea", .value = "5"}));
    Must(teller->Append({.topic = "visits", .key = "home", .value = ""}));
    Must(teller->CommitTransaction());
    Must(engine->Clean(""));
    Must(Must(engine->runtime().OpenStore("settings"))->Write({{{"added", "4"}}}));

    streams::Topology topology;
    topology.ReadStream(TypedTopic<std::string, std::string>("visits"))
        .GroupByKey()
        .Count({"views"})
        .To(kViewCounts);
    const auto application = Must(streams::Application::Start(*engine, topology, {.id = "stats"}));
    Must(application->WaitUntilCaughtUp(absl::Seconds(30)));
    EXPECT_THAT(Must(Must(application->QueryStore<std::string, int64_t>("views")).Range({}, {})),
                ElementsAre(Pair("cart", 2), Pair("home", 5)));
  }
  const auto engine = Open();
  EXPECT_THAT(ValuesIn(*engine, {"ledger", 0}),
              ElementsAre("committed-1", "committed-2", "plain", "later"));
  EXPECT_THAT(Listing(*engine, {"prices", 0}), ElementsAre("3 salt=4", "4 milk=null", "5 tea=5"));
  EXPECT_THAT(ViewCounts(*engine),
              ElementsAre("home=1", "cart=1", "home=2", "home=3", "cart=2", "home=4", "home=5"));
  EXPECT_EQ(Must(engine->admin().DescribeGroup("billing")).partitions.at(0).committed, 10);
  EXPECT_THAT(RowsOfStore(*engine, "settings"),
              ElementsAre(Pair("added", "4"), Pair("changed", "new"), Pair("kept", "1")));
  EXPECT_THAT(Must(engine->Verify({.decode = true})).findings, IsEmpty());
}

using Format1 = DirectoryTest;

TEST_F(Format1, AStreamsStateIsAdoptedAndThenGuarded) {
  Unpack({1, "closed", 1}, temp_);
  const auto engine = Open();
  const auto start = [&](bool in_windows) {
    streams::Topology topology;
    const auto visits =
        topology.ReadStream(TypedTopic<std::string, std::string>("visits")).GroupByKey();
    if (in_windows) {
      visits.WindowedBy(streams::TimeWindows{absl::Minutes(1)}).Count({"views"});
    } else {
      visits.Count({"views"});
    }
    return streams::Application::Start(*engine, topology, {.id = "stats"});
  };
  EXPECT_THAT(Must(streams::ListApplications(*engine)), IsEmpty());
  EXPECT_THAT(streams::ResetApplication(*engine, "stats"),
              FailsWith(Reason::kUnknownGroup, "after its next start"));
  {
    const auto application = Must(start(/*in_windows=*/false));
    Must(application->WaitUntilCaughtUp(absl::Seconds(30)));
    EXPECT_THAT(Must(Must(application->QueryStore<std::string, int64_t>("views")).Range({}, {})),
                ElementsAre(Pair("cart", 2), Pair("home", 4)));
  }
  EXPECT_THAT(Must(streams::ListApplications(*engine)), ElementsAre("stats"));
  EXPECT_THAT(start(/*in_windows=*/true), FailsWith(Reason::kInvalidArgument, "held count"));
}

TEST_F(Format1, ItsTopicsAcceptFutureTimestampsUntilTheSettingIsRemoved) {
  Unpack({1, "closed", 1}, temp_);
  const auto write = [&](const std::string& topic) {
    const auto engine = Open();
    return Must(engine->NewProducer())->Append({.topic = topic, .timestamp_ms = INT64_MAX - 1});
  };
  Must(Open()->admin().AlterTopic("orders", {{"segment.bytes", "500"}}));
  Must(Open()->admin().AlterTopic("ledger", {}, {kFutureLimit}));
  Must(Open()->admin().CreateTopic({.name = "new"}));
  EXPECT_OK(write("trimmed"));
  EXPECT_OK(write("orders"));
  EXPECT_THAT(write("ledger"), FailsWith(Reason::kInvalidArgument, kFutureLimit));
  EXPECT_THAT(write("new"), FailsWith(Reason::kInvalidArgument, kFutureLimit));
}

// A kill leaves the logs whole, so this takes from them what a power cut would.
TEST_F(Format1, TheJournalRestoresWhatTheLogsLost) {
  constexpr size_t kFirstBatchBytes = 73;
  Unpack({1, "killed", 1}, temp_);
  // These are the partitions whose last batch is in the journal.
  for (const int32_t partition : {1, 2, 3}) {
    fs::resize_file(absl::StrFormat("%s/broker-1/wide-%d/%020d.log", directory_, partition, 0),
                    kFirstBatchBytes);
  }
  const auto engine = Open();
  for (int32_t partition = 0; partition < kWidePartitions; ++partition)
    EXPECT_THAT(ValuesIn(*engine, {"wide", partition}), ElementsAre("first", "journaled"));
}

}  // namespace
}  // namespace inlog::test
