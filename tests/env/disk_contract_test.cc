#include <gmock/gmock.h>

#include "env/backends.h"
#include "env/files.h"
#include "inlog/status.h"
#include "support/status.h"

namespace inlog::test {
namespace {

using internal::OpenMode;
using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::HasSubstr;

class DiskContract : public BackendTest {
 protected:
  std::string Contents(std::string_view name) const {
    const absl::StatusOr<std::string> contents = internal::ReadWholeFile(disk(), Path(name));
    return contents.ok() ? *contents : contents.status().ToString();
  }
  absl::StatusOr<std::unique_ptr<internal::File>> Make(std::string_view name,
                                                       std::string_view contents) const {
    return internal::WriteWholeFile(disk(), Path(name), contents);
  }
};
INLOG_ON_EVERY_BACKEND(DiskContract);

TEST_P(DiskContract, OpenModes) {
  const absl::Status missing = disk().Open(Path("a"), OpenMode::kExisting).status();
  EXPECT_EQ(ReasonOf(missing), Reason::kNotFound);
  EXPECT_THAT(missing.ToString(), HasSubstr(Path("a")));
  EXPECT_EQ(ReasonOf(disk().Open(Path("no/a"), OpenMode::kReplace).status()), Reason::kNotFound);

  ASSERT_OK(Make("a", "kept"));
  ASSERT_OK(disk().Open(Path("a"), OpenMode::kCreateIfMissing));
  EXPECT_EQ(Contents("a"), "kept");
  ASSERT_OK(disk().Open(Path("a"), OpenMode::kReplace));
  EXPECT_EQ(Contents("a"), "");
}

TEST_P(DiskContract, GapsAndReservationsReadAsZeros) {
  ASSERT_OK_AND_ASSIGN(const auto file, Make("a", "abcdef"));
  ASSERT_OK(file->Truncate(2));
  ASSERT_OK(file->Write(4, "x"));
  ASSERT_OK(file->Reserve(0, 3));
  ASSERT_OK(file->Reserve(5, 2));
  ASSERT_OK(file->Sync());
  EXPECT_EQ(Contents("a"), std::string("ab\0\0x\0\0", 7));
}

TEST_P(DiskContract, AReadIsShortOnlyAtTheEnd) {
  ASSERT_OK_AND_ASSIGN(const auto file, Make("a", "abcdef"));
  std::string buffer(4, '.');
  EXPECT_EQ(file->Read(4, buffer).value(), 2U);
  EXPECT_EQ(buffer, "ef..");
  EXPECT_EQ(file->Read(6, buffer).value(), 0U);
  EXPECT_EQ(file->Read(600, buffer).value(), 0U);
}

TEST_P(DiskContract, AViewOutlivesItsFile) {
  ASSERT_OK_AND_ASSIGN(auto file, Make("a", "abcdef"));
  internal::ViewCache cache;
  ASSERT_OK_AND_ASSIGN(const internal::Bytes view, file->View(1, 3, 3, cache));
  file->Close();
  EXPECT_EQ(ReasonOf(file->Write(0, "x")), Reason::kClosed);
  EXPECT_EQ(ReasonOf(file->Sync()), Reason::kClosed);
  file.reset();
  ASSERT_OK(disk().Remove(Path("a")));
  EXPECT_EQ(view.data, "bcd");
}

TEST_P(DiskContract, AnAppenderReservesAheadOfItsData) {
  for (const Durability durability : {Durability::kPowerLoss, Durability::kProcessCrash}) {
    ASSERT_OK_AND_ASSIGN(const auto file, Make("a", "ab"));
    auto appender =
        file->NewAppender({.position = 2, .size_max = 1 << 20, .durability = durability});
    const std::string large(100'000, 'x');
    ASSERT_OK(appender->Append(large));
    ASSERT_OK_AND_ASSIGN(char* const claimed, appender->Claim(2));
    std::ranges::copy(std::string_view("yz"), claimed);
    ASSERT_OK(appender->Commit(2));
    EXPECT_GT(file->Size().value(), large.size() + 4);
    appender.reset();
    ASSERT_OK(file->Truncate(large.size() + 4));
    EXPECT_TRUE(Contents("a") == "ab" + large + "yz");
  }
}

TEST_P(DiskContract, Directories) {
  EXPECT_EQ(ReasonOf(disk().CreateDirectory(Path("x/y"))), Reason::kNotFound);
  EXPECT_EQ(ReasonOf(disk().List(Path("x")).status()), Reason::kNotFound);
  EXPECT_EQ(ReasonOf(disk().SyncDirectory(Path("x"))), Reason::kNotFound);
  ASSERT_OK(internal::CreateDirectoriesDurably(disk(), Path("x/y")));
  EXPECT_OK(disk().CreateDirectory(Path("x")));
  ASSERT_OK(Make("x/z", ""));
  ASSERT_OK(Make("x/a", ""));
  EXPECT_THAT(disk().List(Path("x")).value(),
              ElementsAre(FieldsAre("a", false), FieldsAre("y", true), FieldsAre("z", false)));

  EXPECT_EQ(ReasonOf(disk().Remove(Path("x"))), Reason::kIoError);
  EXPECT_OK(disk().Remove(Path("x/missing")));
  ASSERT_OK(internal::RemoveTree(disk(), Path("x")));
  EXPECT_THAT(disk().List(Path()).value(), ElementsAre());
}

TEST_P(DiskContract, RenameReplacesItsTarget) {
  ASSERT_OK(Make("a", "new"));
  ASSERT_OK(Make("b", "old"));
  ASSERT_OK(disk().Rename(Path("a"), Path("b")));
  EXPECT_EQ(Contents("b"), "new");
  EXPECT_EQ(ReasonOf(disk().Rename(Path("a"), Path("b"))), Reason::kNotFound);

  ASSERT_OK(disk().CreateDirectory(Path("x")));
  ASSERT_OK(Make("x/c", "inside"));
  ASSERT_OK(disk().Rename(Path("x"), Path("y")));
  EXPECT_EQ(Contents("y/c"), "inside");
}

TEST_P(DiskContract, ALockHasOneHolder) {
  ASSERT_OK_AND_ASSIGN(auto lock, disk().Lock(Path()));
  EXPECT_EQ(ReasonOf(disk().Lock(Path()).status()), Reason::kDirectoryLocked);
  lock.reset();
  EXPECT_OK(disk().Lock(Path()));
}

TEST_P(DiskContract, AFileOutlivesItsDisk) {
  ASSERT_OK_AND_ASSIGN(const auto file, Make("a", "ab"));
  disk_.reset();
  EXPECT_OK(file->Write(2, "c"));
  EXPECT_OK(file->Sync());
  EXPECT_EQ(file->Size().value(), 3U);
}

TEST_P(DiskContract, AbsolutePathsStayAsTheyAre) {
  EXPECT_EQ(disk().Absolute(Path("a")).value(), Path("a"));
  EXPECT_THAT(disk().Absolute("a").value(), ::testing::MatchesRegex("(/.*)?/a"));
}

}  // namespace
}  // namespace inlog::test
