// Real directories with a quota, a small budget, on overlayfs or on a network filesystem.
#include <dlfcn.h>
#include <linux/magic.h>
#include <sys/mount.h>
#include <sys/vfs.h>

#include <atomic>

#include "crash/child.h"
#include "crash/small_disk.h"
#include "support/directory_fixture.h"

namespace inlog::test {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

using Filesystems = DirectoryTest;

// The two functions at the end of this file act on these.
constexpr std::string_view kNetworkDirectory = "/as-if-on-nfs";
std::atomic<bool> is_over_quota{false};

TEST_F(Filesystems, ANetworkFilesystemIsRefusedUnlessTheApplicationInsists) {
  const std::string remote = temp_.path() + std::string(kNetworkDirectory);
  EXPECT_THAT(Engine::Open({.directory = remote}), FailsWith(Reason::kUnsupported, "is on NFS"));
  EXPECT_THAT(Engine::Open({.directory = directory_, .broker_directories = {remote}}),
              FailsWith(Reason::kUnsupported, "is on NFS"));
  Must(Open({.directory = remote, .allow_network_filesystem = true})
           ->admin()
           .CreateTopic({.name = "t"}));
  EXPECT_THAT(Repair({.directory = remote}), FailsWith(Reason::kUnsupported, "is on NFS"));
  EXPECT_OK(Repair({.directory = remote, .allow_network_filesystem = true}));
  // Nobody writes to a backup after it is made, or through a read-only engine.
  EXPECT_OK(Open({.directory = remote, .read_only = true})->Backup(remote + "-backup"));
}

TEST_F(Filesystems, AQuotaIsAFullDiskToTheStores) {
  const auto engine = Open();
  Must(engine->admin().CreateTopic({.name = "t"}));
  const auto store = Must(engine->runtime().OpenStore("s"));
  const auto consumer = Must(engine->NewConsumer({.group = "g"}));
  is_over_quota = true;
  const absl::Status committed = consumer->Commit({{t0_, 0}});
  const absl::Status written = store->Write({{{"k", "v"}}});
  is_over_quota = false;
  EXPECT_THAT(committed, FailsWith(Reason::kDiskFull, "quota"));
  EXPECT_THAT(written, FailsWith(Reason::kDiskFull, "quota"));
  EXPECT_OK(consumer->Commit({{t0_, 0}}));
  EXPECT_OK(store->Write({{{"k", "v"}}}));
}

TEST_F(Filesystems, TheLeastBudgetWorksAndALowerOneIsRefused) {
  for (const int32_t brokers : {1, 3, 6}) {
    fs::remove_all(directory_);
    const int64_t least = std::max(1 << 20, brokers * (512 << 10));
    EXPECT_THAT(
        Engine::Open({.directory = directory_, .disk_budget_bytes = least - 1, .brokers = brokers}),
        FailsWith(Reason::kInvalidArgument, brokers == 1 ? "1 MiB" : std::to_string(least)));
    // An engine without a budget leaves larger reserves behind.
    Open({.brokers = brokers});
    const auto engine = Open({.disk_budget_bytes = least});
    Must(engine->admin().CreateTopic({.name = "t",
                                      .replication_factor = brokers,
                                      .settings = {{"disk.budget.policy", "drop-oldest"}}}));
    const auto consumer = Must(engine->NewConsumer({.group = "g"}));
    for (Offset offset = 0; offset < 400; ++offset) {
      AppendEach(*engine, t0_, {std::string(4000, 'v')});
      Must(consumer->Commit({{t0_, offset, std::string(4000, 'm')}}));
    }
    EXPECT_GT(Must(consumer->Offsets(t0_)).start, 0);
  }
}

TEST_F(Filesystems, RepairWorksOnDataInALowerLayerOfOverlayfs) {
  if (RanInOwnProcess()) return;
  const absl::StatusOr<std::unique_ptr<SmallDisk>> mounted = SmallDisk::Mount(Filesystem::kTmpfs);
  if (!mounted.ok()) GTEST_SKIP() << mounted.status();
  const SmallDisk& disk = **mounted;
  {
    const auto engine = Open({.directory = disk / "lower/data"});
    Must(engine->admin().CreateTopic({.name = "t"}));
    AppendEach(*engine, t0_, {"a"});
  }
  fs::remove(disk / "lower/data/broker-1/metadata/CURRENT");
  for (const char* name : {"upper", "work", "merged"}) fs::create_directory(disk / name);
  const std::string layers = absl::StrFormat("lowerdir=%s,upperdir=%s,workdir=%s,redirect_dir=off",
                                             disk / "lower", disk / "upper", disk / "work");
  if (mount("overlay", (disk / "merged").c_str(), "overlay", 0, layers.c_str()) != 0)
    GTEST_SKIP() << "cannot mount overlayfs";
  directory_ = disk / "merged/data";
  EXPECT_THAT(Must(Repair({.directory = directory_})).remaining, IsEmpty());
  EXPECT_THAT(ValuesIn(*Open(), t0_), ElementsAre("a"));
}

}  // namespace
}  // namespace inlog::test

// The program's own definitions come before the C library's. No test machine need then have a
// quota or a file server.
// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" {
int statfs(const char* path, struct statfs* info) noexcept {
  const int result = reinterpret_cast<int (*)(const char*, struct statfs*)>(
      dlsym(RTLD_NEXT, "statfs"))(path, info);
  if (std::string_view(path).find(inlog::test::kNetworkDirectory) != std::string_view::npos)
    info->f_type = NFS_SUPER_MAGIC;
  return result;
}
ssize_t pwrite(int file, const void* bytes, size_t size, off_t position) {
  static const auto kReal = reinterpret_cast<decltype(&pwrite)>(dlsym(RTLD_NEXT, "pwrite"));
  if (!inlog::test::is_over_quota.load(std::memory_order_relaxed))
    return kReal(file, bytes, size, position);
  errno = EDQUOT;
  return -1;
}
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
