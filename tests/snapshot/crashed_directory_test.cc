// A read-only engine recovers a crashed directory in memory. It shows nothing that could go away.
#include <sys/stat.h>

#include <csignal>

#include "crash/child.h"
#include "crash/kill_point.h"
#include "env/env.h"
#include "env/overlay_disk.h"
#include "support/directory_fixture.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;

absl::Status ReopenAs(testing::Simulation& sim, bool read_only) {
  sim.engine_options().read_only = read_only;
  return sim.TryReopen();
}

// Leaves records that are not synced, the first of them in an open transaction.
void WriteAndKill(testing::Simulation& sim) {
  Must(sim.engine().admin().CreateTopic({.name = "t", .durability = Durability::kProcessCrash}));
  const auto producer = Must(sim.engine().NewProducer({.transactional_id = "x"}));
  Must(producer->BeginTransaction());
  Must(producer->Append({.topic = "t", .value = "open"}));
  AppendEach(sim.engine(), kT0, {"plain"});
  sim.KillProcess();
}

TEST(CrashedDirectory, AReadersPositionHoldsThoughTheNextOwnerIsKilledWhileItRecovers) {
  bool recovered = false;
  for (int64_t skip = 0; !recovered && !HasFailure(); ++skip) {
    SCOPED_TRACE(skip);
    testing::Simulation sim;
    WriteAndKill(sim);
    Must(ReopenAs(sim, /*read_only=*/true));
    const auto first = ReaderOf(sim.engine(), kT0);
    EXPECT_THAT(Drain(*first), ElementsAre("plain"));
    const Position position = Must(first->GetPosition(kT0));
    sim.Stop();

    sim.KillProcessAt({.op = testing::DiskOp::kChange, .skip = skip});
    recovered = ReopenAs(sim, /*read_only=*/false).ok();
    sim.disk().Heal();
    sim.KillProcess();
    for (const bool read_only : {true, false}) {
      Must(ReopenAs(sim, read_only));
      const auto later = ReaderOf(sim.engine(), kT0);
      EXPECT_OK(later->Seek(kT0, position));
      EXPECT_THAT(Drain(*later), ElementsAre());
    }
  }
}

using KilledOwners = DirectoryTest;

TEST_F(KilledOwners, ALiveReaderGoesOnThroughEveryOne) {
  if (const std::optional<std::string> argument = ChildArgument()) {
    const size_t space = argument->find(' ');
    KillAfterSteps(std::stoi(argument->substr(0, space)));
    const auto owner = Open({.directory = argument->substr(space + 1)});
    KillAfterSteps(INT64_MAX);
    const auto producer = Must(owner->NewProducer({.transactional_id = "x"}));
    Must(producer->BeginTransaction());
    Must(producer->Append({.topic = "t", .value = "open"}));
    AppendEach(*owner, t0_, {"plain"});
    TellParent("wrote");
    std::raise(SIGKILL);
  }
  const auto kill_owner = [&](int steps) {
    const ChildOutcome child = RunChild(absl::StrCat(steps, " ", directory_));
    EXPECT_EQ(child.code, 128 + SIGKILL) << child.output;
    return !child.told.empty();
  };
  Must(Open()->admin().CreateTopic({.name = "t"}));
  const auto viewer = OpenReadOnly();
  const auto consumer = ReaderOf(*viewer, t0_);
  ASSERT_TRUE(kill_owner(INT32_MAX));
  ASSERT_THAT(Take(*consumer, 1), ElementsAre("plain"));
  for (int steps = 0; !kill_owner(steps); steps += 2) {
    Must(viewer->Verify());  // This makes the viewer look at the directory now.
    ASSERT_THAT(Must(consumer->Poll(absl::ZeroDuration())), ::testing::IsEmpty()) << steps;
  }
  EXPECT_THAT(Take(*consumer, 1), ElementsAre("plain"));
}

TEST(CrashedDirectory, AReaderShowsNothingThatItFailedToSync) {
  for (const char* suffix : {".log", "t-0"}) {
    testing::Simulation sim;
    WriteAndKill(sim);
    sim.disk().Fail({.path = "broker-1/t-0", .suffix = suffix, .op = testing::DiskOp::kSync});
    EXPECT_THAT(ReopenAs(sim, /*read_only=*/true), FailsWith(Reason::kIoError, "cannot sync"));
  }
}

TEST(CrashedDirectory, AReaderNeedsNoSyncOnAReadOnlyFilesystem) {
  testing::Simulation sim;
  WriteAndKill(sim);
  sim.disk().Protect();
  ASSERT_OK(ReopenAs(sim, /*read_only=*/true));
  EXPECT_THAT(ValuesIn(sim.engine(), kT0), ElementsAre("plain"));
}

// A FIFO answers a sync with EINVAL, as a file on squashfs does.
TEST(CrashedDirectory, AReaderNeedsNoSyncOnAFilesystemThatHasNone) {
  using namespace internal;
  const TempDirectory directory;
  const std::string path = directory / "fifo";
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  const std::shared_ptr<Disk> real = NewPosixDisk(NewPosixScheduler());
  ASSERT_FALSE(Must(real->Open(path, OpenMode::kExisting))->Sync().ok());
  const std::unique_ptr<File> file = Must(NewOverlayDisk(real)->Open(path, OpenMode::kExisting));
  Must(file->Write(0, "bytes"));
  EXPECT_OK(file->Sync());
}

}  // namespace
}  // namespace inlog::test
