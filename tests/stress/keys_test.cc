// Conditional appends, reads by key, the indexer, compaction and a read-only engine, all at once on
// real threads.
#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "core/open.h"
#include "inlog/inlog.h"
#include "stress/journal_disk.h"
#include "support/must.h"
#include "support/temp_directory.h"

namespace inlog::test {
namespace {

// The parameter is the number of brokers.
using KeyIndexThreads = ::testing::TestWithParam<int32_t>;
INSTANTIATE_TEST_SUITE_P(Brokers, KeyIndexThreads, ::testing::Values(1, 3));

TEST_P(KeyIndexThreads, NoIncrementIsLostBesideAFloodOfOtherRecords) {
  constexpr int kWriters = 4;
  constexpr int kIncrements = 100;
  const TempDirectory data;
  const std::shared_ptr<Scheduler> scheduler = internal::NewPosixScheduler();
  const auto owner = Must(internal::OpenEngine(
      {.directory = data.path(), .sync_interval = absl::Milliseconds(5), .brokers = GetParam()},
      {.scheduler = scheduler,
       .disk = std::make_shared<JournalDisk>(scheduler),
       .changes = std::make_shared<internal::Changes>()}));
  Must(owner->admin().CreateTopic(
      {.name = "t",
       .replication_factor = GetParam(),
       .durability = Durability::kProcessCrash,
       .settings = {
           {"key.index", "true"}, {"cleanup.policy", "compact"}, {"segment.bytes", "16k"}}}));
  const auto reader = Must(internal::OpenEngine(
      {.directory = data.path(), .read_only = true},
      {.scheduler = scheduler, .disk = std::make_shared<JournalDisk>(scheduler, true)}));

  const auto count_in = [](const Records& last) {
    return last.empty() ? 0 : std::stoi(std::string(*last[0].value));
  };
  std::atomic<int> writing = kWriters;
  const auto increment = [&](const std::string& key) {
    const auto producer = Must(owner->NewProducer());
    for (int done = 0; done < kIncrements;) {
      const Records last = Must(owner->ReadLatest("t", key));
      const absl::Status appended =
          producer
              ->Append({.topic = "t", .key = key, .value = std::to_string(count_in(last) + 1)},
                       {.expected_key_offset = last.empty() ? kNoRecord : last[0].offset})
              .status();
      if (ReasonOf(appended) != Reason::kUnexpectedKeyOffset) Must(appended);
      done += appended.ok() ? 1 : 0;
    }
    writing.fetch_sub(1, std::memory_order_relaxed);
  };
  const auto meanwhile = [&](auto step) {
    return std::jthread([&writing, step] {
      while (writing.load(std::memory_order_relaxed) > 0) step();
    });
  };

  const auto flood = Must(owner->NewProducer());
  int seen = 0;
  std::vector<std::jthread> threads;
  for (int writer = 0; writer < kWriters; ++writer)
    threads.emplace_back(increment, writer % 2 == 0 ? "even" : "odd");
  threads.push_back(
      meanwhile([&] { Must(flood->Append({.topic = "t", .key = "x", .value = ""})); }));
  threads.push_back(meanwhile([&] { Must(owner->Clean("t")); }));
  threads.push_back(meanwhile([&] {
    const int count = count_in(Must(reader->ReadLatest("t", "even")));
    EXPECT_GE(count, std::exchange(seen, count));
  }));
  threads.clear();
  for (const char* key : {"even", "odd"})
    EXPECT_EQ(count_in(Must(owner->ReadLatest("t", key))), kIncrements * kWriters / 2);
  EXPECT_EQ(owner->Close(), absl::OkStatus());
}

TEST_P(KeyIndexThreads, AReadNeverEndsInsideATransaction) {
  const TempDirectory data;
  const std::shared_ptr<Scheduler> scheduler = internal::NewPosixScheduler();
  const auto engine = Must(internal::OpenEngine(
      {.directory = data.path(), .brokers = GetParam()},
      {.scheduler = scheduler, .disk = std::make_shared<JournalDisk>(scheduler)}));
  Must(engine->admin().CreateTopic(
      {.name = "t", .replication_factor = GetParam(), .settings = {{"key.index", "true"}}}));

  std::atomic<bool> writing = true;
  const std::jthread reader([&] {
    for (Offset from = 0; writing.load();) {
      const Records latest = Must(engine->ReadLatest("t", "k"));
      const Records rest = Must(engine->ReadKey({.topic = "t", .key = "k", .from = from}));
      if (latest.empty() || rest.empty()) continue;
      ASSERT_EQ(latest[0].value, "last");
      ASSERT_EQ(rest[rest.size() - 1].value, "last");
      from = latest[0].offset;
    }
  });
  const auto producer = Must(engine->NewProducer({.transactional_id = "writer"}));
  for (int round = 0; round < 100; ++round) {
    Must(producer->BeginTransaction());
    for (int left = 20; left > 0; --left)
      Must(producer->Append({.topic = "t", .key = "k", .value = left == 1 ? "last" : "middle"}));
    Must(producer->CommitTransaction());
  }
  writing = false;
}

}  // namespace
}  // namespace inlog::test
