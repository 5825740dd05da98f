#include <gmock/gmock.h>

#include "absl/strings/str_format.h"
#include "inlog/testing/gtest.h"
#include "support/status.h"
#include "testing/machine.h"

namespace inlog::test {
namespace {

using testing::DiskOp;
using testing::FailsWith;
using Writes = std::vector<StoreWrite>;

absl::StatusOr<std::unique_ptr<Store>> Open(Machine& machine) {
  return machine.mount->OpenStore("/store", internal::OpenMode::kCreateIfMissing);
}

// Sets two keys, over several sectors, to the same number.
absl::Status SetBoth(Store& store, int number) {
  const std::string value = absl::StrFormat("%700d", number);
  return store.Write(Writes{{"a", value}, {"b", value}});
}

int GetBoth(Store& store) {
  EXPECT_EQ(store.Get("a").value(), store.Get("b").value());
  return std::stoi(store.Get("a").value().value_or("0"));
}

TEST(JournalStore, CrashesLoseNoWriteThatReturnedAndSplitNone) {
  testing::ForEachSeed({.count = 200}, [](uint64_t seed) {
    Machine machine(seed);
    internal::Rng rng(seed);
    int known = 0;
    for (int life = 0; life < 8; ++life) {
      const auto crash = rng.OneIn(2) ? internal::DiskFault::kKill : internal::DiskFault::kPowerCut;
      machine.disk->CrashAt(crash, {.op = DiskOp::kChange, .skip = rng.Between(0, 12)});
      if (rng.OneIn(3)) machine.disk->Fail({.op = DiskOp::kSync, .skip = rng.Between(0, 5)}, 1);
      if (const auto store = Open(machine); store.ok()) {
        const int found = GetBoth(**store);
        ASSERT_THAT(found, ::testing::AnyOf(known, known + 1));
        for (known = found; SetBoth(**store, known + 1).ok();) ++known;
      } else {
        ASSERT_NE(ReasonOf(store.status()), Reason::kCorruption) << store.status();
      }
      machine.disk->Fence();
      machine.disk->Heal("");
      machine.Boot();
    }
  });
}

TEST(JournalStore, AFullDiskAppliesNothingAndIsNotFinal) {
  Machine machine;
  ASSERT_OK_AND_ASSIGN(auto store, Open(machine));
  machine.disk->Fill("", 1000);
  EXPECT_THAT(SetBoth(*store, 1), FailsWith(Reason::kDiskFull));
  EXPECT_EQ(GetBoth(*store), 0);
  machine.disk->Heal("");
  ASSERT_OK(SetBoth(*store, 2));
  machine.PowerCut();
  EXPECT_EQ(GetBoth(*Open(machine).value()), 2);
}

TEST(JournalStore, AFailedSyncIsFinal) {
  Machine machine;
  ASSERT_OK_AND_ASSIGN(const auto store, Open(machine));
  machine.disk->Fail({.op = DiskOp::kSync}, 1);
  EXPECT_TRUE(MayBeWritten(SetBoth(*store, 1)));
  EXPECT_THAT(SetBoth(*store, 2), FailsWith(Reason::kIoError));
}

}  // namespace
}  // namespace inlog::test
