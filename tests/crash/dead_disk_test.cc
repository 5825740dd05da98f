// A real filesystem that fails under a running engine. A SIGBUS would end the test's own process.
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/process.h"
#include "crash/child.h"
#include "crash/small_disk.h"
#include "env/env.h"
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

TEST(DeadDisk, APageThatTheOnlyBrokerCannotReadIsAnError) {
  if (RanInOwnProcess()) return;
  const absl::StatusOr<std::unique_ptr<SmallDisk>> disk = SmallDisk::Mount(Filesystem::kExt4);
  if (!disk.ok()) GTEST_SKIP() << disk.status();
  const auto engine = Must(Engine::Open({.directory = **disk / "data"}));
  Must(engine->admin().CreateTopic({.name = "t"}));
  const auto producer = Must(engine->NewProducer());
  for (int i = 0; i < 20; ++i)
    Must(producer->Append({.topic = "t", .value = std::string(45'000, '.')}));
  const Descriptor segment(
      open((**disk / "data/broker-1/t-0/00000000000000000000.log").c_str(), O_RDONLY | O_CLOEXEC));
  ASSERT_EQ(posix_fadvise(segment.number(), 0, 0, POSIX_FADV_DONTNEED), 0);
  (*disk)->BreakDevice();
  EXPECT_THAT(Must(engine->NewConsumer())->Read(kT0, {0, 20}), FailsWith(Reason::kIoError, ".log"));
}

TEST(DeadDisk, ASyncReportsAFailedWritebackAlthoughThePoolHasClosedTheDescriptor) {
  if (RanInOwnProcess()) return;
  // The image is sparse, so writing to its new blocks fails while the tmpfs under it is full.
  const absl::StatusOr<std::unique_ptr<SmallDisk>> under = SmallDisk::Mount(Filesystem::kTmpfs);
  if (!under.ok()) GTEST_SKIP() << under.status();
  const auto disk = SmallDisk::Mount(Filesystem::kExt4, **under / "image");
  if (!disk.ok()) GTEST_SKIP() << disk.status();
  rlimit limit{};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &limit), 0);
  limit.rlim_cur = 64;
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &limit), 0);
  const auto files = internal::NewPosixDisk(internal::NewPosixScheduler());
  const auto file = Must(files->Open(**disk / "file", internal::OpenMode::kReplace));
  Must(file->Reserve(0, 1 << 20));
  Must(file->Sync());

  (*under)->Fill();
  Must(file->Write(0, std::string(1 << 20, 'x')));
  std::vector<std::unique_ptr<internal::File>> others;
  while (others.size() < limit.rlim_cur)
    others.push_back(Must(files->Open(**under / "ballast", internal::OpenMode::kExisting)));
  // Another program sees the error first, so the kernel does not show it to later descriptors.
  const Descriptor stranger(open((**disk / "file").c_str(), O_RDONLY | O_CLOEXEC));
  ASSERT_NE(
      sync_file_range(stranger.number(), 0, 0, SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER),
      0);
  others.clear();
  (*under)->Free();

  EXPECT_FALSE(file->Sync().ok());
  // The filesystem itself still works, so the error was that of the lost bytes.
  Must(file->Write(0, "again"));
  EXPECT_OK(file->Sync());
}

}  // namespace
}  // namespace inlog::test
