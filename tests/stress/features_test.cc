// Transactions, listeners, share groups, a topology, cleaning and a read-only engine, all at once
// on real threads.
//
// The threads share only relaxed atomics. Anything stronger would order them, and so hide races
// from ThreadSanitizer.
#include <gtest/gtest.h>

#include <atomic>
#include <semaphore>
#include <thread>

#include "core/open.h"
#include "inlog/inlog.h"
#include "inlog/streams.h"
#include "stress/journal_disk.h"
#include "support/must.h"
#include "support/temp_directory.h"

namespace inlog::test {
namespace {

constexpr int64_t kCommittedRecords = 240;
constexpr absl::Duration kPatience = absl::Minutes(5);

// The parameter is the number of brokers.
class Features : public ::testing::TestWithParam<int32_t> {
 protected:
  void SetUp() override {
    const std::shared_ptr<Scheduler> scheduler = internal::NewPosixScheduler();
    const EngineOptions options{
        .directory = data_.path(), .sync_interval = absl::Milliseconds(10), .brokers = GetParam()};
    owner_ =
        Must(internal::OpenEngine(options, {.scheduler = scheduler,
                                            .disk = std::make_shared<JournalDisk>(scheduler),
                                            .changes = std::make_shared<internal::Changes>()}));
    Create("orders", {});
    Create("copies", {{"durability", "process-crash"}});
    Create("table", {{"cleanup.policy", "compact"}, {"segment.bytes", "512"}});
    Create("dead", {});
    Create("recent", {{"retention.bytes", "1024"}, {"segment.bytes", "512"}});
    const auto disk = std::make_shared<JournalDisk>(scheduler, /*read_only=*/true);
    reader_ = Must(internal::OpenEngine({.directory = data_.path(), .read_only = true},
                                        {.scheduler = scheduler, .disk = disk}));
  }

  void Create(const std::string& topic, const Settings& settings) const {
    Must(owner_->admin().CreateTopic(
        {.name = topic, .partitions = 2, .replication_factor = GetParam(), .settings = settings}));
  }

  // Every fourth transaction is aborted.
  void WriteOrders() const {
    const auto producer = Must(owner_->NewProducer({.transactional_id = "orders"}));
    for (int64_t round = 0, committed = 0; committed < kCommittedRecords; ++round) {
      const bool aborts = round % 4 == 3;
      Must(producer->BeginTransaction());
      for (const char* key : {"a", "b", "c", "d"})
        Must(producer->Send({.topic = "orders", .key = key, .value = aborts ? "aborted" : "ok"}));
      Must(aborts ? producer->AbortTransaction() : producer->CommitTransaction());
      committed += aborts ? 0 : 4;
    }
  }

  void CopyOrders() const {
    const auto producer = Must(owner_->NewProducer({.transactional_id = "copies"}));
    const auto consumer = Must(owner_->NewConsumer({.group = "copies", .max_poll_records = 8}));
    Must(consumer->Subscribe({"orders"}));
    const auto copy = [](const RecordView& record, Producer& out) {
      return out.Send({.topic = "copies", .key = record.key, .value = record.value});
    };
    for (int64_t copied = 0; copied < kCommittedRecords;)
      copied += Must(ConsumeTransformProduce(*consumer, *producer, copy, absl::Milliseconds(20)));
  }

  void Listen() const {
    std::atomic<int64_t> heard = 0;
    std::binary_semaphore heard_all(0);
    const auto on_record = [&](const RecordView& record) {
      EXPECT_TRUE(record.value == "ok");
      if (heard.fetch_add(1, std::memory_order_relaxed) + 1 == kCommittedRecords)
        heard_all.release();
      return absl::OkStatus();
    };
    const auto listener = Must(Listener::Start(
        *owner_,
        {.group = "heard", .topics = {"copies"}, .concurrency = 2, .on_record = on_record}));
    EXPECT_TRUE(heard_all.try_acquire_for(absl::ToChronoSeconds(kPatience)));
    Must(listener->Stop(kPatience));
    EXPECT_EQ(heard, kCommittedRecords);
  }

  // Each order fails once, and the orders with one of the keys never succeed.
  void ShareOrders(Sharing sharing) const {
    const std::string group = sharing == Sharing::kUnordered ? "unordered" : "ordered";
    const auto on_record = [](const RecordView& record) {
      const bool fails = HandlerContext::Current().attempt() == 1 || record.key == "d";
      return fails ? absl::UnavailableError("again") : absl::OkStatus();
    };
    const auto listener = Must(Listener::Start(
        *owner_, {.group = group,
                  .topics = {"orders"},
                  .concurrency = 3,
                  .sharing = sharing,
                  .on_record = on_record,
                  .retry = {.max_attempts = 2, .initial_backoff = absl::Milliseconds(1)},
                  .dead_letter_topic = "dead",
                  .commit_interval = absl::Milliseconds(2),
                  .lock_duration = kPatience}));
    const auto letters = Must(owner_->NewConsumer());
    Must(letters->Assign({{"dead", 0}, {"dead", 1}}));
    for (int64_t dead = 0;
         dead + static_cast<int64_t>(listener->Metrics().records_handled) < kCommittedRecords;) {
      for (const RecordView& letter : Must(letters->Poll(absl::Milliseconds(20))))
        dead += letter.headers.Find(kDeadLetterGroup)->value == group ? 1 : 0;
      reader_->admin().ListShareRecords(group, {}, 10).IgnoreError();
    }
    Must(listener->Stop(kPatience));
    EXPECT_EQ(listener->Metrics().records_handled, kCommittedRecords / 4 * 3);
    EXPECT_EQ(listener->Metrics().dead_letters, kCommittedRecords / 4);
  }

  void CountOrders() const {
    streams::Topology topology;
    topology.ReadStream(TypedTopic<std::string, std::string>("orders")).GroupByKey().Count({"n"});
    const auto app = Must(streams::Application::Start(
        *owner_, topology,
        {.id = "count", .threads = 2, .commit_interval = absl::Milliseconds(5)}));
    for (int64_t total = 0; total != kCommittedRecords;) {
      Must(app->WaitUntilCaughtUp(kPatience));
      const auto counts = app->QueryStore<std::string, int64_t>("n");
      total = 0;
      for (const char* key : {"a", "b", "c", "d"})
        total += counts->Get(key).value_or(std::nullopt).value_or(0);
      ASSERT_LE(total, kCommittedRecords);
    }
    Must(app->Stop(kPatience));
  }

  void ReadFromOutside() const {
    const auto consumer = Must(reader_->NewConsumer());
    Must(consumer->Assign({{"orders", 0}, {"orders", 1}}));
    for (int64_t read = 0; read < kCommittedRecords;) {
      for (const RecordView& record : Must(consumer->Poll(absl::Milliseconds(20)))) {
        EXPECT_TRUE(record.value == "ok");
        ++read;
      }
      Must(reader_->admin().ListTransactions());
      for (const std::string& group : Must(reader_->admin().ListGroups()))
        reader_->admin().DescribeGroup(group).IgnoreError();
      EXPECT_TRUE(reader_->Metrics().healthy);
    }
  }

  void WriteAndClean() const {
    const auto producer = Must(owner_->NewProducer());
    const auto consumer = Must(owner_->NewConsumer());
    for (int round = 0; round < 6; ++round) {
      for (int i = 0; i < 20; ++i) {
        for (const char* topic : {"table", "recent"})
          Must(producer->Append({.topic = topic, .partition = 0, .key = "k", .value = "v"}));
      }
      const std::jthread cleaning([&] { EXPECT_EQ(owner_->Clean(""), absl::OkStatus()); });
      EXPECT_FALSE(Must(consumer->Read({"table", 0}, {0, INT64_MAX})).empty());
      EXPECT_TRUE(owner_->Metrics().healthy);
    }
    EXPECT_LT(Must(consumer->Read({"table", 0}, {0, INT64_MAX})).size(), 20U);
    EXPECT_GT(Must(consumer->Offsets({"recent", 0})).start, 0);
  }

  TempDirectory data_;
  std::unique_ptr<Engine> owner_;
  std::unique_ptr<Engine> reader_;
};

INSTANTIATE_TEST_SUITE_P(Brokers, Features, ::testing::Values(1, 3));

TEST_P(Features, EachSeesEveryCommittedRecordOnce) {
  const std::vector<std::function<void()>> roles = {[&] { WriteOrders(); },
                                                    [&] { CopyOrders(); },
                                                    [&] { Listen(); },
                                                    [&] { CountOrders(); },
                                                    [&] { ReadFromOutside(); },
                                                    [&] { WriteAndClean(); },
                                                    [&] { ShareOrders(Sharing::kUnordered); },
                                                    [&] { ShareOrders(Sharing::kOrderedByKey); }};
  std::vector<std::jthread> threads;
  for (const std::function<void()>& role : roles) threads.emplace_back(role);
  threads.clear();
  EXPECT_EQ(owner_->Close(), absl::OkStatus());
}

}  // namespace
}  // namespace inlog::test
