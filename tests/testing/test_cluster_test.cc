#include "inlog/testing/test_cluster.h"

#include <future>
#include <latch>

#include "absl/strings/str_cat.h"
#include "inlog/testing/gtest.h"
#include "inlog/testing/read_topic.h"
#include "support/status.h"

namespace inlog::testing {
namespace {

TEST(TestCluster, APowerCutUnderTheServicesOwnThreadsLosesNothingAcknowledged) {
  constexpr int kThreads = 3;
  TestCluster cluster;
  ASSERT_OK(cluster.engine().admin().CreateTopic({.name = "t"}));
  ASSERT_OK_AND_ASSIGN(const auto producer, cluster.engine().NewProducer());
  std::latch busy(kThreads);
  std::vector<std::future<std::map<Offset, std::string>>> writers;
  for (int writer = 0; writer < kThreads; ++writer) {
    writers.push_back(std::async(std::launch::async, [&, writer] {
      std::map<Offset, std::string> acknowledged;
      for (int i = 0;; ++i) {
        const std::string value = absl::StrCat(writer, "-", i);
        const absl::StatusOr<Receipt> receipt = producer->Append({.topic = "t", .value = value});
        if (i == 20 || (i < 20 && !receipt.ok())) busy.count_down();
        if (!receipt.ok()) return acknowledged;
        acknowledged[receipt->offset] = value;
      }
    }));
  }
  busy.wait();
  cluster.PowerCut();
  cluster.Reopen();

  ASSERT_OK_AND_ASSIGN(const Records records, ReadTopic(cluster.engine(), "t"));
  EXPECT_GT(records.size(), 20U * kThreads);
  for (auto& writer : writers) {
    for (const auto& [offset, value] : writer.get()) {
      ASSERT_LT(static_cast<size_t>(offset), records.size());
      ASSERT_EQ(records[static_cast<size_t>(offset)].value, value);
    }
  }
}

TEST(TestClusterDeathTest, ATaskThatIgnoresItsKillIsNamed) {
  const auto run = [] {
    TestCluster cluster({.patience = absl::Milliseconds(200)});
    std::promise<void> never;
    cluster.Spawn("stubborn", [&] { never.get_future().wait(); });
    cluster.KillProcess();
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(run(), "ignore their kill:.* \"stubborn\"");
}

}  // namespace
}  // namespace inlog::testing
