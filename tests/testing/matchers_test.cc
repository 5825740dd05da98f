#include <gtest/gtest-spi.h>

#include "inlog/testing/gtest.h"

namespace inlog::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

constexpr std::string_view kOneHeader = "\x02h\x02v";
const RecordView kRecord{
    .topic = "t", .partition = 2, .offset = 7, .value = "a\nb", .headers = {kOneHeader, 1}};

TEST(Matchers, Statuses) {
  const absl::StatusOr<int> failed = MakeError(Reason::kDiskFull, "no room");
  const absl::StatusOr<int> three = 3;
  EXPECT_THAT(three, ::testing::AllOf(IsOk(), IsOkAndHolds(3), Not(IsOkAndHolds(4))));
  EXPECT_THAT(failed, ::testing::AllOf(Not(IsOk()), Not(IsOkAndHolds(3))));
  EXPECT_THAT(failed.status(), FailsWith(Reason::kDiskFull));
  EXPECT_THAT(failed, Not(FailsWith(Reason::kIoError)));
  EXPECT_NONFATAL_FAILURE(EXPECT_THAT(failed, IsOk()), "failed with DiskFull: no room");
  EXPECT_NONFATAL_FAILURE(EXPECT_THAT(three, IsOkAndHolds(4)), "which holds 3");
}

TEST(Matchers, Records) {
  EXPECT_THAT(kRecord, HasKey(std::nullopt));
  EXPECT_THAT(kRecord, Not(HasKey("")));
  EXPECT_THAT(kRecord, HasValue(StartsWith("a")));
  EXPECT_THAT(kRecord, Not(HasValue(std::nullopt)));
  EXPECT_THAT(kRecord, HasHeader("h", "v"));
  EXPECT_THAT(kRecord, Not(HasHeader("g", "v")));
  EXPECT_THAT(kRecord, ::testing::AllOf(IsAt(2, 7), Not(IsAt(2, 8))));
  const Records records({kRecord, kRecord}, {});
  EXPECT_THAT(records, ValuesAre("a\nb", HasSubstr("b")));
  EXPECT_NONFATAL_FAILURE(EXPECT_THAT(records, ValuesAre("x")),
                          R"(t-2@7 null => "a\nb" { "h": "v" })");
}

TEST(Seeds, TheFirstFailureStopsTheRunAndNamesItsSeed) {
  std::vector<uint64_t> seen;
  const absl::Status status = RunSeeds({.first = 5, .count = 10}, [&](uint64_t seed) {
    seen.push_back(seed);
    if (seed == 7) throw std::runtime_error("boom");
    return absl::OkStatus();
  });
  EXPECT_THAT(seen, ::testing::ElementsAre(5, 6, 7));
  EXPECT_THAT(status.ToString(), ::testing::AllOf(HasSubstr("INLOG_SEED=7"), HasSubstr("boom")));
}

// In a child process, since a failure that GoogleTest intercepts is not counted.
TEST(SeedsDeathTest, ForEachSeedStopsAtAFailedAssertion) {
  const auto run = [] {
    uint64_t last = 0;
    ForEachSeed({}, [&](uint64_t seed) { EXPECT_LT(last = seed, 3U); });
    const auto& result = *::testing::UnitTest::GetInstance()->current_test_info()->result();
    std::cerr << result.GetTestPartResult(1).message();
    std::_Exit(static_cast<int>(last));
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(run(), ::testing::ExitedWithCode(3), "seed 3 failed .*INLOG_SEED=3");
}

}  // namespace
}  // namespace inlog::testing
