#include <gmock/gmock.h>

#include "env/files.h"
#include "inlog/testing/gtest.h"
#include "support/status.h"
#include "testing/machine.h"

namespace inlog::test {
namespace {

using internal::DiskFault;
using internal::OpenMode;
using testing::DiskOp;
using ::testing::ElementsAre;
using testing::FailsWith;
using ::testing::IsEmpty;
using testing::Unsynced;

std::string Sectors(std::string_view letters) {
  std::string bytes;
  for (const char letter : letters) bytes.append(512, letter);
  return bytes;
}

// A letter for each sector of "/f": '0' for zeros, '?' for a mixture.
std::string Letters(Machine& machine) {
  const std::string bytes = machine.disk->Read("/f").value();
  std::string letters;
  for (size_t at = 0; at < bytes.size(); at += 512) {
    const bool whole = bytes.substr(at, 512) == std::string(512, bytes[at]);
    letters += !whole ? '?' : bytes[at] == '\0' ? '0' : bytes[at];
  }
  return letters;
}

std::unique_ptr<internal::File> DurableFile(Machine& machine, std::string_view contents) {
  EXPECT_OK(machine.disk->Write("/f", contents));
  return machine.mount->Open("/f", OpenMode::kExisting).value();
}

// All that `run` returns over many seeds.
std::set<std::string> Outcomes(const std::function<std::string(Machine&)>& run) {
  std::set<std::string> outcomes;
  for (uint64_t seed = 0; seed < 400; ++seed) {
    Machine machine(seed);
    outcomes.insert(run(machine));
  }
  return outcomes;
}

TEST(MemoryDisk, APowerCutLeavesEachUnsyncedSectorAndSizeOldOrNew) {
  const auto run = [](Machine& machine) {
    const auto file = DurableFile(machine, Sectors("aa"));
    EXPECT_OK(file->Write(0, Sectors("s")));
    EXPECT_OK(file->Sync());
    EXPECT_OK(file->Write(512, Sectors("bb")));
    machine.PowerCut();
    return Letters(machine);
  };
  EXPECT_THAT(Outcomes(run), ElementsAre("sa", "sa0", "sab", "sb", "sb0", "sbb"));
}

TEST(MemoryDisk, AnUnsyncedTruncationCanBeUndone) {
  const auto run = [](Machine& machine) {
    EXPECT_OK(DurableFile(machine, Sectors("ab"))->Truncate(512));
    machine.PowerCut();
    return Letters(machine);
  };
  EXPECT_THAT(Outcomes(run), ElementsAre("a", "ab"));
}

TEST(MemoryDisk, ATestCanChooseToLoseOrKeepAll) {
  for (const Unsynced unsynced : {Unsynced::kLost, Unsynced::kKept}) {
    const auto run = [&](Machine& machine) {
      const auto file = DurableFile(machine, Sectors("aaa"));
      EXPECT_OK(file->Truncate(512));
      EXPECT_OK(file->Write(1024, Sectors("bb")));
      machine.PowerCut(unsynced);
      return Letters(machine);
    };
    EXPECT_THAT(Outcomes(run), ElementsAre(unsynced == Unsynced::kLost ? "aaa" : "a0bb"));
  }
}

TEST(MemoryDisk, ASyncDoesNotCoverWhatIsWrittenDuringIt) {
  Machine machine;
  const auto file = DurableFile(machine, Sectors("aa"));
  machine.disk->Slow(absl::Seconds(2), "/f");
  ASSERT_OK(file->Write(0, Sectors("b")));
  ASSERT_OK_AND_ASSIGN(const auto late, machine.scheduler->Spawn("late", [&] {
    EXPECT_OK(machine.scheduler->Sleep(absl::Seconds(1)));
    EXPECT_OK(file->Write(0, Sectors("cc")));
  }));
  ASSERT_OK(file->Sync());
  EXPECT_EQ(Letters(machine), "cc");
  machine.PowerCut(Unsynced::kLost);
  EXPECT_EQ(Letters(machine), "ba");
}

TEST(MemoryDisk, AFailedSyncLosesItsSectorsThoughTheyCanStillBeRead) {
  Machine machine;
  const auto file = DurableFile(machine, Sectors("aa"));
  ASSERT_OK(file->Write(0, Sectors("bb")));
  machine.disk->Fail({.op = DiskOp::kSync}, 1);
  EXPECT_THAT(file->Sync(), FailsWith(Reason::kIoError));
  ASSERT_OK(file->Write(512, "b"));  // Makes one whole sector dirty again.
  EXPECT_OK(file->Sync());
  EXPECT_EQ(Letters(machine), "bb");
  machine.PowerCut(Unsynced::kKept);
  EXPECT_EQ(Letters(machine), "ab");
}

TEST(MemoryDisk, EachUnsyncedDirectoryChangeIsDoneOrNotAndARenameIsAtomic) {
  const auto run = [](Machine& machine) {
    EXPECT_OK(machine.disk->Write("/a", "old"));
    EXPECT_OK(machine.disk->Write("/gone", "g"));
    EXPECT_OK(internal::WriteWholeFile(*machine.mount, "/t", "new").value()->Sync());
    EXPECT_OK(machine.mount->Rename("/t", "/a"));
    EXPECT_OK(machine.mount->Remove("/gone"));
    machine.PowerCut();
    std::string state;
    for (const std::string& path : machine.disk->Files("", "")) {
      state += path + "=" + machine.disk->Read(path).value();
    }
    return state;
  };
  EXPECT_THAT(Outcomes(run), ElementsAre("/a=new", "/a=new/gone=g", "/a=old", "/a=old/gone=g",
                                         "/a=old/gone=g/t=new", "/a=old/t=new"));
}

TEST(MemoryDisk, ASyncedFileIsLostWithAnUnsyncedParent) {
  Machine machine;
  ASSERT_OK(machine.mount->CreateDirectory("/d"));
  ASSERT_OK(internal::ReplaceFileDurably(*machine.mount, "/d/f", "x"));
  machine.PowerCut(Unsynced::kLost);
  EXPECT_THAT(machine.disk->Files("", ""), IsEmpty());
}

TEST(MemoryDisk, AKillTearsAnAppendAnywhereAndAnOverwriteBetweenSectors) {
  const auto tear = [](const std::string& old, const std::string& bytes) {
    return [=](Machine& machine) {
      const auto file = DurableFile(machine, old);
      machine.disk->CrashAt(DiskFault::kKill, {.op = DiskOp::kWrite});
      EXPECT_THAT(file->Write(0, bytes), FailsWith(Reason::kKilled));
      return old.empty() ? machine.disk->Read("/f").value() : Letters(machine);
    };
  };
  EXPECT_THAT(Outcomes(tear("", "xyz")), ElementsAre("", "x", "xy", "xyz"));
  EXPECT_THAT(Outcomes(tear(Sectors("aa"), Sectors("bb"))),
              ::testing::AllOf(::testing::IsSupersetOf({"aa", "ba"}),
                               ::testing::IsSubsetOf({"aa", "ba", "bb"})));
}

TEST(MemoryDisk, AKilledProcessReachesNothingAndHoldsNoLock) {
  Machine machine;
  const auto file = DurableFile(machine, "before");
  const std::shared_ptr<internal::Disk> dead = machine.mount;
  ASSERT_OK_AND_ASSIGN(auto dead_lock, dead->Lock("/"));
  machine.disk->Fence();
  machine.Boot();

  EXPECT_THAT(file->Write(0, "after"), FailsWith(Reason::kKilled));
  EXPECT_THAT(file->Truncate(0), FailsWith(Reason::kKilled));
  EXPECT_THAT(file->Sync(), FailsWith(Reason::kKilled));
  EXPECT_THAT(dead->Remove("/f"), FailsWith(Reason::kKilled));
  EXPECT_EQ(machine.disk->Read("/f").value(), "before");
  ASSERT_OK_AND_ASSIGN(const auto lock, machine.mount->Lock("/"));
  dead_lock.reset();
  EXPECT_THAT(machine.mount->Lock("/").status(), FailsWith(Reason::kDirectoryLocked));
}

TEST(MemoryDisk, AFullDiskTakesBackWhatIsFreed) {
  Machine machine;
  const auto file = DurableFile(machine, "abc");
  ASSERT_OK(machine.disk->Write("/other", "1234"));
  machine.disk->Fill("", 2);
  EXPECT_THAT(file->Reserve(3, 3), FailsWith(Reason::kDiskFull));
  EXPECT_THAT(file->Write(3, "def"), FailsWith(Reason::kDiskFull));
  EXPECT_THAT(machine.mount->CreateDirectory("/d"), FailsWith(Reason::kDiskFull));
  EXPECT_OK(file->Write(0, "A"));
  EXPECT_EQ(machine.disk->Read("/f").value(), "Abcde");
  ASSERT_OK(machine.mount->Remove("/other"));
  EXPECT_OK(file->Write(5, "fghi"));
  EXPECT_THAT(file->Write(9, "j"), FailsWith(Reason::kDiskFull));
}

TEST(MemoryDisk, FaultsStayWhereTheyAreAimed) {
  Machine machine;
  const auto write = [&](const std::string& path) {
    return machine.mount->Open(path, OpenMode::kExisting).value()->Write(0, "x");
  };
  for (const char* path : {"/b1/a.log", "/b1/a.index", "/b10/a.log"}) {
    ASSERT_OK(machine.disk->Write(path, ""));
  }
  machine.disk->Fail({.path = "b1/", .suffix = ".log", .op = DiskOp::kChange, .skip = 1}, 100);
  EXPECT_OK(write("/b10/a.log"));
  EXPECT_OK(write("/b1/a.index"));
  EXPECT_OK(write("/b1/a.log"));
  EXPECT_THAT(write("/b1/a.log"), FailsWith(Reason::kIoError));
  machine.disk->Protect("/b10");
  machine.disk->Heal("/b1");
  EXPECT_OK(write("/b1/a.log"));
  EXPECT_THAT(write("/b10/a.log"), FailsWith(Reason::kReadOnly));
}

TEST(MemoryDisk, TheTestsOwnChangesSurviveAPowerCut) {
  Machine machine;
  ASSERT_OK(DurableFile(machine, "a")->Write(1, "b"));
  ASSERT_OK(machine.disk->FlipBit("/f", 1));
  EXPECT_THAT(machine.disk->FlipBit("/f", 16), FailsWith(Reason::kInvalidArgument));
  ASSERT_OK(machine.disk->Write("/d/e/g", "x"));
  ASSERT_OK(machine.disk->Write("/lost/g", "x"));
  ASSERT_OK(machine.disk->Remove("/lost"));
  machine.PowerCut(Unsynced::kLost);
  EXPECT_THAT(machine.disk->Files("", ""), ElementsAre("/d/e/g", "/f"));
  EXPECT_EQ(machine.disk->Read("/f").value(), "c");
}

}  // namespace
}  // namespace inlog::test
