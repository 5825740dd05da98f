// What an engine takes from its process while it is idle, and once it is closed.
#include <sys/resource.h>

#include <filesystem>
#include <fstream>
#include <thread>

#include "absl/time/clock.h"
#include "crash/child.h"
#include "support/engine_fixture.h"

namespace inlog::test {
namespace {

namespace fs = std::filesystem;
using ::testing::IsEmpty;

// An engine that has had every kind of work, with its handles still held.
struct UsedEngine {
  explicit UsedEngine(const TempDirectory& directory)
      : engine(Must(Engine::Open(
            {.directory = directory.path(), .sync_interval = absl::Milliseconds(5)}))) {
    Must(engine->admin().CreateTopic({.name = "safe"}));
    Must(engine->admin().CreateTopic({.name = "fast", .durability = Durability::kProcessCrash}));
    Must(producer->Send({.topic = "safe", .value = "v"}));
    const std::string value(1 << 20, 'v');
    for (int i = 0; i < 24; ++i) Must(producer->Append({.topic = "fast", .value = value}));
    Must(producer->Flush());
    Must(consumer->Subscribe({"safe", "fast"}));
    EXPECT_EQ(Drain(*consumer).size(), 25U);
    Must(consumer->Commit());
  }

  std::unique_ptr<Engine> engine;
  std::unique_ptr<Producer> producer = Must(engine->NewProducer());
  std::unique_ptr<Consumer> consumer = Must(engine->NewConsumer({.group = "g"}));
};

// Whether the other threads neither woke nor ran while this one slept.
bool OthersRestFor(absl::Duration duration) {
  const auto usage = [] {
    rusage all{};
    rusage mine{};
    getrusage(RUSAGE_SELF, &all);
    getrusage(RUSAGE_THREAD, &mine);
    return std::pair(all.ru_nvcsw - mine.ru_nvcsw, std::clock());
  };
  const auto before = usage();
  absl::SleepFor(duration);
  const auto after = usage();
  return after.first == before.first && after.second - before.second < CLOCKS_PER_SEC / 100;
}

// The descriptors and mappings of files under `directory`, and the engine's threads.
Strings Held(const TempDirectory& directory) {
  const std::string root = fs::canonical(directory.path());
  Strings held;
  std::error_code gone;
  for (const auto& entry : fs::directory_iterator("/proc/self/fd")) {
    const std::string target = fs::read_symlink(entry, gone);
    if (target.starts_with(root)) held.push_back("descriptor " + target);
  }
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.find(root) != std::string::npos) held.push_back("mapping " + line);
  }
  for (const auto& entry : fs::directory_iterator("/proc/self/task")) {
    std::string name;
    std::ifstream(entry.path() / "comm") >> name;
    if (name.starts_with("inlog-")) held.push_back("thread " + name);
  }
  return held;
}

// A thread stays listed for a moment after it has been joined.
Strings HeldForGood(const TempDirectory& directory) {
  const absl::Time deadline = absl::Now() + absl::Seconds(5);
  while (!Held(directory).empty() && absl::Now() < deadline) std::this_thread::yield();
  return Held(directory);
}

TEST(Resources, AnIdleEngineWakesNoThread) {
  if (RanInOwnProcess()) return;
  const TempDirectory directory;
  UsedEngine used(directory);
  const std::jthread poller([&] { EXPECT_OK(used.consumer->Poll(absl::InfiniteDuration())); });
  // The last writes are synced first, and RocksDB's timer ticks every ten seconds.
  bool rested = false;
  const absl::Time deadline = absl::Now() + absl::Seconds(30);
  while (!rested && absl::Now() < deadline) {
    rested = OthersRestFor(absl::Milliseconds(100)) && OthersRestFor(absl::Milliseconds(1200));
  }
  EXPECT_TRUE(rested);
  used.consumer->Wake();
}

TEST(Resources, ClosingReleasesAllThoughHandlesLive) {
  if (RanInOwnProcess()) return;
  const TempDirectory directory;
  UsedEngine used(directory);
  for (const char* kind : {"descriptor ", "mapping ", "thread "}) {
    EXPECT_THAT(Held(directory), ::testing::Contains(::testing::StartsWith(kind)));
  }
  Must(used.engine->Close());
  EXPECT_THAT(HeldForGood(directory), IsEmpty());
}

TEST(Resources, RecordsHoldOnlyTheirOwnMapping) {
  if (RanInOwnProcess()) return;
  const TempDirectory directory;
  Records records = Must(UsedEngine(directory).consumer->Read({"safe", 0}, {0, 1}));
  EXPECT_THAT(Held(directory), ::testing::Contains(::testing::HasSubstr("mapping ")).Times(1));
  records = {};
  EXPECT_THAT(HeldForGood(directory), IsEmpty());
}

}  // namespace
}  // namespace inlog::test
