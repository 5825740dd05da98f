// Who owns, and who can read, what inlog writes.
#include <grp.h>
#include <sys/stat.h>
#include <unistd.h>

#include "absl/strings/str_replace.h"
#include "cli/fixture.h"
#include "crash/child.h"
#include "support/directory_fixture.h"

namespace inlog::test {
namespace {

namespace fs = std::filesystem;
using ::testing::IsEmpty;

constexpr uid_t kService = 4001;
constexpr uid_t kOperator = 4002;
constexpr gid_t kTeam = 4100;

struct stat InfoOf(const std::string& path) {
  struct stat info{};
  Require(lstat(path.c_str(), &info) == 0, "cannot stat %s", path);
  return info;
}

// What is below `top` and fails `is_right`.
Strings Offenders(const std::string& top, const std::function<bool(const struct stat&)>& is_right) {
  Strings paths;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(top)) {
    if (!is_right(InfoOf(entry.path()))) paths.push_back(entry.path());
  }
  return paths;
}

bool IsPrivate(const struct stat& info) { return (info.st_mode & 077) == 0; }

// Makes each kind of file: segments, checkpoints, tables and an application's store.
void UseDirectory(const std::string& directory, const std::string& topic) {
  const auto engine = Must(Engine::Open({.directory = directory, .brokers = 3}));
  Must(engine->admin().CreateTopicIfAbsent(
      {.name = topic, .replication_factor = 3, .settings = {{"segment.bytes", "100"}}}));
  AppendEach(*engine, {topic, 0}, {"a", "b"});
  Must(Must(engine->runtime().OpenStore("s"))->Write({{{"k", "v"}}}));
  Must(engine->Health());
  Must(engine->Close());
}

class Permissions : public CliTest {
 protected:
  Permissions() { fs::permissions(temp_.path(), fs::perms{0005}, fs::perm_options::add); }
  ~Permissions() override { umask(umask_); }

  void MakeDirectory(uid_t user, gid_t group, mode_t mode) const {
    fs::create_directory(directory_);
    Require(chown(directory_.c_str(), user, group) == 0 && chmod(directory_.c_str(), mode) == 0,
            "cannot give %s away", directory_);
  }

  // For a test that has its own process. The user's own group has the user's number.
  static void As(uid_t user, const std::function<void()>& work) {
    Require(setgroups(1, &kTeam) == 0 && setegid(user) == 0 && seteuid(user) == 0, "cannot switch");
    work();
    Require(seteuid(0) == 0 && setegid(0) == 0, "cannot switch back");
  }

  const mode_t umask_ = umask(022);
};

TEST_F(Permissions, ANewDirectoryIsPrivate) {
  UseDirectory(directory_, "t");
  EXPECT_EQ(InfoOf(directory_).st_mode & ALLPERMS, 0700);
  EXPECT_THAT(Offenders(directory_, IsPrivate), IsEmpty());
}

TEST_F(Permissions, FilesFollowTheDirectoryAndItKeepsItsMode) {
  MakeDirectory(geteuid(), getegid(), 0750);
  UseDirectory(directory_, "t");
  EXPECT_EQ(InfoOf(directory_).st_mode & ALLPERMS, 0750);
  const auto follows = [](const struct stat& info) {
    return (info.st_mode & ALLPERMS) == (S_ISDIR(info.st_mode) ? 0750 : 0640);
  };
  EXPECT_THAT(Offenders(directory_, follows), IsEmpty());
}

TEST_F(Permissions, CopiesAreNoMoreOpenThanTheDirectory) {
  MakeDirectory(geteuid(), getegid(), 0755);
  UseDirectory(directory_, "t");
  fs::permissions(directory_, fs::perms::owner_all);
  const std::string out = temp_ / "out";
  fs::create_directories(out);
  WriteBytes(out + "/old.html", "");
  for (const char* command : {"backup --to %s/backup", "export --topic t --to %s/export",
                              "report --output %s/new.html", "report --output %s/old.html"}) {
    ASSERT_THAT(Inlog(absl::StrReplaceAll(command, {{"%s", out}})), Succeeds());
  }
  ASSERT_THAT(Inlog("shell", "topics --list > " + out + "/list\n"), Succeeds());
  EXPECT_EQ(ReadBytes(out + "/list"), "t\n");
  EXPECT_THAT(Offenders(out, IsPrivate), IsEmpty());
}

TEST_F(Permissions, TheServiceStillStartsAfterRootHasWritten) {
  if (geteuid() != 0) GTEST_SKIP() << "it takes root";
  if (RanInOwnProcess()) return;
  // The second is a volume that belongs to root.
  for (const auto& [owner, mode] : {std::pair<uid_t, mode_t>{kService, 0700}, {0, 0777}}) {
    fs::remove_all(directory_);
    fs::remove_all(temp_ / "export");
    MakeDirectory(owner, owner, mode);
    As(kService, [&] { UseDirectory(directory_, "t"); });
    UseDirectory(directory_, "u");
    fs::remove(directory_ + "/stores/s/CURRENT");
    for (const std::string& command : Strings{"export --topic t --to " + temp_ / "export",
                                              "import --topic v " + temp_ / "export", "repair"}) {
      ASSERT_THAT(Inlog(command), Succeeds());
    }
    fs::remove(directory_ + "/inlog.format");
    ASSERT_THAT(Inlog("repair"), Succeeds());
    EXPECT_THAT(Offenders(directory_, [](const auto& info) { return info.st_uid == kService; }),
                IsEmpty());
    As(kService, [&] { UseDirectory(directory_, "u"); });
  }
}

TEST_F(Permissions, RootFindsTheServiceByItsBrokersWhenTheVolumeIsEmpty) {
  if (geteuid() != 0) GTEST_SKIP() << "it takes root";
  if (RanInOwnProcess()) return;
  const std::string disks = temp_ / "disks";
  const Strings brokers = {disks + "/a", disks + "/b", disks + "/c"};
  fs::create_directory(disks);
  fs::permissions(disks, fs::perms::all);
  MakeDirectory(0, 0, 0777);
  As(kService,
     [&] { Must(Engine::Open({.directory = directory_, .broker_directories = brokers})); });
  fs::remove_all(directory_);
  MakeDirectory(0, 0, 0777);
  Must(Repair({.directory = directory_, .broker_directories = brokers}));
  for (const std::string& top : {directory_, disks})
    EXPECT_THAT(Offenders(top, [](const auto& info) { return info.st_uid == kService; }),
                IsEmpty());
  As(kService, [&] { UseDirectory(directory_, "t"); });
}

TEST_F(Permissions, MembersOfAGroupTakeTurnsWhateverTheirUmask) {
  if (geteuid() != 0) GTEST_SKIP() << "it takes root";
  if (RanInOwnProcess()) return;
  MakeDirectory(kService, kTeam, 02770);
  umask(077);
  for (const uid_t user : {kService, kOperator, kService})
    As(user, [&] { UseDirectory(directory_, "t"); });
  const auto is_the_teams = [](const struct stat& info) {
    return info.st_gid == kTeam && (info.st_mode & 067) == 060;
  };
  EXPECT_THAT(Offenders(directory_, is_the_teams), IsEmpty());
}

TEST_F(Permissions, AFileOfAnotherUsersIsNamedAndNoDiskIsBlamed) {
  if (geteuid() != 0) GTEST_SKIP() << "it takes root";
  if (RanInOwnProcess()) return;
  MakeDirectory(kService, kService, 0700);
  As(kService, [&] { UseDirectory(directory_, "t"); });
  for (const char* broker : {"/broker-1", "/broker-2"})
    ASSERT_EQ(chown((directory_ + broker + "/metadata/CURRENT").c_str(), 0, 0), 0);
  As(kService, [&] {
    EXPECT_THAT(Engine::Open({.directory = directory_}),
                FailsWith(Reason::kReadOnly, "metadata/CURRENT: Permission denied"));
  });
}

}  // namespace
}  // namespace inlog::test
