// RocksDB and its twin judge damage to their write-ahead logs alike.
#include "env/backends.h"
#include "env/files.h"
#include "env/store_rows.h"
#include "support/engine_fixture.h"

namespace inlog::test {
namespace {

using internal::OpenMode;

class StoreDamage : public BackendTest {
 protected:
  static constexpr size_t kValueBytes = 1400;

  // Three writes, each over several sectors.
  void SetUp() override {
    const std::unique_ptr<Store> store = Must(Open());
    for (const char* key : {"1", "2", "3"})
      Must(store->Write({{{key, std::string(kValueBytes, 'v')}}}));
    FindLog();
  }

  void FindLog() {
    for (const internal::DirectoryEntry& entry : Must(disk().List(Path("store")))) {
      if (entry.name == "journal" || entry.name.ends_with(".log"))
        log_ = Path("store/" + entry.name);
    }
    bytes_ = Must(internal::ReadWholeFile(disk(), log_));
  }

  absl::StatusOr<std::unique_ptr<Store>> Open() const {
    return disk().OpenStore(Path("store"), OpenMode::kCreateIfMissing);
  }
  void Replace(const std::string& bytes) const {
    Must(internal::WriteWholeFile(disk(), log_, bytes));
  }
  void ZeroLastSector() const {
    const size_t kept = (bytes_.size() - 1) / 512 * 512;
    Replace(bytes_.substr(0, kept) + std::string(bytes_.size() - kept, '\0'));
  }
  // As a power cut can, and as in format 1.
  void LoseSyncedLengths() const { Must(disk().Remove(Path("store/SYNCED"))); }

  std::string log_;
  std::string bytes_;
};
INLOG_ON_EVERY_BACKEND(StoreDamage);

TEST_P(StoreDamage, ATornLastWriteIsDropped) {
  ZeroLastSector();
  LoseSyncedLengths();
  auto store = Must(Open());
  EXPECT_OK(store->LossAtOpen());
  EXPECT_EQ(Must(internal::ReadAllRows(*store)).size(), 2);
  Must(store->Write({{{"4", ""}}}));
  store.reset();
  EXPECT_EQ(Must(internal::ReadAllRows(*Must(Open()))).size(), 3);
}

TEST_P(StoreDamage, TheLossOfTheLastAcknowledgedWriteIsReportedOnce) {
  ZeroLastSector();
  EXPECT_THAT(Must(disk().OpenStoreToRead(Path("store")))->LossAtOpen(),
              FailsWith(Reason::kCorruption, log_));
  auto store = Must(Open());
  EXPECT_THAT(store->LossAtOpen(), FailsWith(Reason::kCorruption, log_));
  EXPECT_EQ(Must(internal::ReadAllRows(*store)).size(), 2);
  store.reset();
  EXPECT_OK(Must(Open())->LossAtOpen());
}

TEST_P(StoreDamage, WritesAfterTheLossOfALogsOnlyWriteAreKept) {
  Must(Must(disk().OpenStore(Path("store"), OpenMode::kReplace))->Write({{{"lost", "v"}}}));
  FindLog();
  Replace(bytes_.substr(0, bytes_.size() - 3));
  auto store = Must(Open());
  EXPECT_THAT(store->LossAtOpen(), FailsWith(Reason::kCorruption, log_));
  for (const char* key : {"1", "2"}) Must(store->Write({{{key, "v"}}}));
  store.reset();
  ASSERT_OK_AND_ASSIGN(store, Open());
  EXPECT_OK(store->LossAtOpen());
  EXPECT_EQ(Must(internal::ReadAllRows(*store)).size(), 2);
}

TEST_P(StoreDamage, DamageFurtherBackIsRefusedAndLeftAsItIs) {
  for (const bool lengths_are_lost : {false, true}) {
    if (lengths_are_lost) LoseSyncedLengths();
    for (const size_t position : {0U, 4U, 5U, 6U, 700U, 2000U}) {
      std::string damaged = bytes_;
      damaged[position] ^= 0x40;
      Replace(damaged);
      EXPECT_THAT(Open(), FailsWith(Reason::kCorruption, log_)) << position;
      EXPECT_TRUE(Must(internal::ReadWholeFile(disk(), log_)) == damaged);
    }
  }
}

TEST_P(StoreDamage, ALogThatIsShortOrMissingIsRefused) {
  for (const size_t size : {size_t{0}, kValueBytes, 2 * kValueBytes}) {
    Replace(bytes_.substr(0, size));
    EXPECT_THAT(Open(), FailsWith(Reason::kCorruption, "lost its last changes")) << size;
  }
  Must(disk().Remove(log_));
  EXPECT_THAT(Open(), FailsWith(Reason::kCorruption, log_ + " is missing"));
  EXPECT_TRUE(
      Must(internal::ReadAllRows(*Must(disk().OpenStore(Path("store"), OpenMode::kReplace))))
          .empty());
}

}  // namespace
}  // namespace inlog::test
