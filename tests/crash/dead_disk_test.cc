// A real filesystem that fails under a running engine. A SIGBUS would end the test's own process.
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "cli/process.h"
#include "crash/child.h"
#include "crash/small_disk.h"
#include "support/engine_fixture.h"

namespace inlog::test {
namespace {

// From now on ext4 fails every read and write there, and what it has not written is lost.
void ShutDown(const SmallDisk& disk) {
  constexpr unsigned long kExt4Shutdown = _IOR('X', 125, uint32_t);
  uint32_t without_flushing = 2;
  const Descriptor root(open((disk / ".").c_str(), O_RDONLY | O_CLOEXEC));
  struct stat own = {};
  struct stat parent = {};
  ASSERT_EQ(fstat(root.number(), &own) | stat((disk / "..").c_str(), &parent), 0);
  ASSERT_NE(own.st_dev, parent.st_dev) << "it is not a filesystem of this test's own";
  ASSERT_EQ(ioctl(root.number(), kExt4Shutdown, &without_flushing), 0);
}

TEST(DeadDisk, TakesOneBrokerOfflineWhileTheProcessLivesAndServes) {
  if (RanInOwnProcess()) return;
  const absl::StatusOr<std::unique_ptr<SmallDisk>> disk = SmallDisk::Mount(Filesystem::kExt4);
  if (!disk.ok()) GTEST_SKIP() << disk.status();
  const TempDirectory root;
  auto engine = Must(Engine::Open({.directory = root / "engine",
                                   .broker_directories = {**disk / "a", root / "b", root / "c"}}));
  const Strings topics = {"fast", "safe"};
  for (const std::string& topic : topics) {
    Must(engine->admin().CreateTopic(
        {.name = topic,
         .durability = topic == "fast" ? Durability::kProcessCrash : Durability::kPowerLoss,
         .replica_assignment = {{1, 2, 3}}}));
  }
  const auto producer = Must(engine->NewProducer());
  const auto read = [&](const std::string& topic) {
    return Must(Must(engine->NewConsumer())->Read({topic, 0}, {0, INT64_MAX}));
  };
  const auto send = [&](int from, int to) {
    for (const std::string& value : Numbers(from, to)) {
      for (const std::string& topic : topics)
        Must(producer->Send({.topic = topic, .value = value}));
    }
  };
  send(0, 1000);
  Must(producer->Flush());
  const Records held = read("fast");
  send(1000, 2000);
  ASSERT_NO_FATAL_FAILURE(ShutDown(**disk));
  send(2000, 3000);

  EXPECT_OK(producer->Flush());
  EXPECT_EQ(Values(held), Numbers(0, 1000));
  for (const std::string& topic : topics) EXPECT_EQ(Values(read(topic)), Numbers(0, 3000));
  EXPECT_THAT(engine->Health(), FailsWith(Reason::kIoError, "/disk/a/"));
  EXPECT_FALSE(engine->DescribeBrokers().front().status.ok());
  EXPECT_OK(engine->admin().CreateTopic({.name = "later", .replication_factor = 2}));

  Must(engine->RebuildBroker(1, root / "replacement"));
  Must(engine->AwaitInSync(absl::Minutes(1)));
  for (const BrokerId broker : {2, 3}) Must(engine->StopBroker(broker));
  for (const std::string& topic : topics) EXPECT_EQ(Values(read(topic)), Numbers(0, 3000));
  EXPECT_OK(engine->Close());
}

}  // namespace
}  // namespace inlog::test
