#include <gmock/gmock.h>

#include "absl/strings/str_format.h"
#include "env/backends.h"
#include "inlog/status.h"
#include "support/status.h"
#include "testing/journal_store.h"

namespace inlog::test {
namespace {

using internal::OpenMode;
using ::testing::ElementsAre;
using Writes = std::vector<StoreWrite>;

std::vector<std::string> Entries(Store& store, std::string_view prefix = {}, size_t most = 1000) {
  std::vector<std::string> entries;
  EXPECT_OK(store.Scan(prefix, [&](std::string_view key, std::string_view value) {
    entries.push_back(absl::StrFormat("%s=%s", key, value));
    return entries.size() < most;
  }));
  return entries;
}

class StoreContract : public BackendTest {
 protected:
  absl::StatusOr<std::unique_ptr<Store>> Open(OpenMode mode = OpenMode::kCreateIfMissing) const {
    return disk().OpenStore(Path("store"), mode);
  }
};
INLOG_ON_EVERY_BACKEND(StoreContract);

TEST_P(StoreContract, WritesApplyInOrderAndSurviveAReopen) {
  EXPECT_EQ(ReasonOf(Open(OpenMode::kExisting).status()), Reason::kNotFound);
  ASSERT_OK_AND_ASSIGN(auto store, Open());
  ASSERT_OK(store->Write(Writes{{"a", "1"}, {"b", "2"}, {"a", "3"}, {"empty", ""}}));
  ASSERT_OK(store->Write(Writes{{"b", std::nullopt}, {"never there", std::nullopt}}));
  ASSERT_OK(store->Write({}));
  store.reset();

  ASSERT_OK_AND_ASSIGN(store, Open(OpenMode::kExisting));
  EXPECT_EQ(store->Get("a").value(), "3");
  EXPECT_EQ(store->Get("b").value(), std::nullopt);
  EXPECT_EQ(store->Get("empty").value(), "");
}

TEST_P(StoreContract, ScansGoBytewiseWithinThePrefix) {
  ASSERT_OK_AND_ASSIGN(const auto store, Open());
  ASSERT_OK(store->Write(
      Writes{{"p\xff", "3"}, {"pa", "2"}, {"p", "1"}, {"o", "0"}, {"q", "4"}, {"", "none"}}));
  EXPECT_THAT(Entries(*store, "p"), ElementsAre("p=1", "pa=2", "p\xff=3"));
  EXPECT_THAT(Entries(*store, "p\xff"), ElementsAre("p\xff=3"));
  EXPECT_THAT(Entries(*store, "", 2), ElementsAre("=none", "o=0"));
}

TEST_P(StoreContract, ARangeHasItsFirstKeyAndNotItsLimit) {
  ASSERT_OK_AND_ASSIGN(const auto store, Open());
  ASSERT_OK(store->Write(Writes{{"a", ""}, {"b", ""}, {"c", ""}, {"d", ""}}));
  const auto keys = [&](const KeyRange& range) {
    std::string all;
    EXPECT_OK(store->ScanRange(range, [&](std::string_view key, std::string_view /*value*/) {
      all += key;
      return true;
    }));
    return all;
  };
  EXPECT_EQ(keys({"b", "d"}), "bc");
  EXPECT_EQ(keys({"bb"}), "cd");
  EXPECT_EQ(keys({"c", "b"}), "");
  EXPECT_EQ(keys({"", ""}), "");
}

TEST_P(StoreContract, ALargeStoreIsEmptiedOnlyWhileNobodyHasIt) {
  const auto open = [&](OpenMode mode) { return disk().OpenLargeStore(Path("store"), mode); };
  ASSERT_OK_AND_ASSIGN(auto store, open(OpenMode::kCreateIfMissing));
  ASSERT_OK(store->Write(Writes{{"a", "1"}}));
  EXPECT_EQ(ReasonOf(open(OpenMode::kReplace).status()), Reason::kDirectoryLocked);
  store.reset();
  EXPECT_THAT(Entries(*open(OpenMode::kCreateIfMissing).value()), ElementsAre("a=1"));
  EXPECT_THAT(Entries(*open(OpenMode::kReplace).value()), ElementsAre());
}

TEST_P(StoreContract, AStoreIsOpenOnceAtATime) {
  ASSERT_OK_AND_ASSIGN(auto store, Open());
  EXPECT_EQ(ReasonOf(Open().status()), Reason::kDirectoryLocked);
  store.reset();
  EXPECT_OK(Open());
}

TEST_P(StoreContract, ConcurrentWritesAreAllKept) {
  ASSERT_OK_AND_ASSIGN(auto store, Open());
  std::vector<std::shared_ptr<Task>> tasks;
  for (int writer = 0; writer < 4; ++writer) {
    ASSERT_OK_AND_ASSIGN(tasks.emplace_back(), scheduler().Spawn("writer", [&, writer] {
      for (int i = 0; i < 5; ++i) EXPECT_OK(store->Write(Writes{{absl::StrCat(writer, i), "v"}}));
    }));
  }
  tasks.clear();
  store.reset();
  ASSERT_OK_AND_ASSIGN(store, Open());
  EXPECT_EQ(Entries(*store).size(), 20U);
}

TEST_P(StoreContract, AStoreOutlivesItsDisk) {
  ASSERT_OK_AND_ASSIGN(const auto store, Open());
  disk_.reset();
  ASSERT_OK(store->Write(Writes{{"a", "1"}}));
  EXPECT_THAT(Entries(*store), ElementsAre("a=1"));
}

TEST_P(StoreContract, TheJournalStoreRunsOnAnyDisk) {
  const auto open = [&] {
    return internal::OpenJournalStore(disk(), scheduler_, Path("store"),
                                      OpenMode::kCreateIfMissing);
  };
  ASSERT_OK(open().value()->Write(Writes{{"a", "1"}}));
  EXPECT_THAT(Entries(*open().value()), ElementsAre("a=1"));
}

}  // namespace
}  // namespace inlog::test
