// The drop-in on real files, and in real processes.
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <future>

#include "inlog/testing/test_cluster.h"
#include "rdkafka/fixture.h"
#include "support/temp_directory.h"

namespace inlog::test {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr int kPatienceMs = 60'000;

class RdkafkaDirectory : public ::testing::Test {
 protected:
  RdkafkaDirectory() { GTEST_FLAG_SET(death_test_style, "fast"); }

  Properties With(Properties more = {}) const {
    more.insert(
        {{"bootstrap.servers", "inlog://" + directory_}, {"auto.offset.reset", "earliest"}});
    return more;
  }
  Strings Consume(size_t count) const {
    Handle consumer(RD_KAFKA_CONSUMER, With({{"group.id", "g"}}));
    consumer.Subscribe({"t"});
    return consumer.Drain(count, kPatienceMs);
  }

  TempDirectory temp_;
  const std::string directory_ = temp_ / "data";
};

TEST_F(RdkafkaDirectory, AnyOtherAddressIsDownAndTheLogSaysWhy) {
  for (const std::string& address : Strings{"broker.invalid:9092", "inlog://relative",
                                            "inlog://" + directory_ + ",broker.invalid",
                                            "inlog://" + directory_ + "?num.partitions=none"}) {
    Handle producer(
        RD_KAFKA_PRODUCER,
        {{"bootstrap.servers", address}, {"message.timeout.ms", "1"}, {"log.queue", "true"}});
    rd_kafka_set_log_queue(producer, nullptr);
    producer.Produce("t", "a");
    EXPECT_EQ(rd_kafka_flush(producer, kPatienceMs), 0);
    while (producer.errors.empty()) ASSERT_GT(rd_kafka_poll(producer, kPatienceMs), 0);
    EXPECT_THAT(producer.reports, ElementsAre("a!_MSG_TIMED_OUT"));
    EXPECT_THAT(producer.errors, ElementsAre("_ALL_BROKERS_DOWN"));
    EXPECT_THAT(
        producer.log,
        Contains(HasSubstr(address.ends_with("none") ? "num.partitions must be" : address)));
    EXPECT_TRUE(std::filesystem::is_empty(temp_ / ""));
  }
}

TEST_F(RdkafkaDirectory, ReportedMessagesSurviveAnExitOrAKillWithLiveHandles) {
  const auto produce = [this](const char* value) {
    static Handle* const producer = new Handle(RD_KAFKA_PRODUCER, With());
    producer->Produce("t", value);
    rd_kafka_flush(*producer, kPatienceMs);
  };
  EXPECT_EXIT((produce("a"), std::exit(7)), ::testing::ExitedWithCode(7), "");
  EXPECT_EXIT((produce("b"), raise(SIGKILL)), ::testing::KilledBySignal(SIGKILL), "");
  EXPECT_THAT(Consume(2), ElementsAre("a", "b"));
  EXPECT_EQ(rd_kafka_thread_cnt(), 0);
  EXPECT_EQ(Engine::HolderOf(directory_), std::nullopt);
}

TEST_F(RdkafkaDirectory, AMemberAttachesToAHolderAndOutlivesIt) {
  std::unique_ptr<Engine> holder =
      Must(Engine::Open({.directory = directory_, .allow_attaching = true}));
  Handle producer(RD_KAFKA_PRODUCER, With());
  producer.Produce("t", "a");
  EXPECT_EQ(rd_kafka_flush(producer, kPatienceMs), 0);
  Handle consumer(RD_KAFKA_CONSUMER, With({{"group.id", "g"}}));
  consumer.Subscribe({"t"});
  EXPECT_THAT(consumer.Drain(1, kPatienceMs), ElementsAre("a"));
  holder.reset();
  producer.Produce("t", "b");
  EXPECT_THAT(consumer.Drain(1, kPatienceMs), ElementsAre("b"));
  EXPECT_EQ(rd_kafka_commit(consumer, nullptr, 0), 0);
  EXPECT_THAT(consumer.rebalances, ElementsAre("+0"));
}

TEST(RdkafkaTestCluster, AThreadOfTheProgramSeesTheClockAdvance) {
  testing::TestCluster cluster;
  const testing::KafkaAddress address(cluster);
  Handle producer(RD_KAFKA_PRODUCER,
                  {{"bootstrap.servers", address.text()}, {"linger.ms", "240000"}});
  producer.Produce("t", "a");
  auto served = std::async(std::launch::async, [&] { return rd_kafka_poll(producer, -1); });
  cluster.AdvanceClock(absl::Minutes(4));
  EXPECT_EQ(served.wait_for(std::chrono::minutes(1)), std::future_status::ready);
  EXPECT_EQ(served.get(), 1);
  EXPECT_THAT(producer.reports, ElementsAre("a@0"));
}

}  // namespace
}  // namespace inlog::test
