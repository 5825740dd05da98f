#include "simulation/scenario.h"

#include <cstdio>

#include "absl/strings/str_format.h"
#include "inlog/testing/gtest.h"
#include "simulation/rare_paths.h"
#include "testing/failure.h"

namespace inlog::scenario {
namespace {

using ::testing::_;

// A seed takes about ten times longer under AddressSanitizer, so that build plays only the first
// seeds. They need not reach every rare path.
#ifdef __SANITIZE_ADDRESS__
constexpr bool kAllSeeds = false;
#else
constexpr bool kAllSeeds = true;
#endif

TEST(Scenario, AFixedSetOfSeedsKeepsEveryPromiseAndReachesEveryRarePath) {
  std::map<std::string, int64_t> rare_paths = DeclaredRarePaths();
  ASSERT_THAT(rare_paths, ::testing::Contains(::testing::Pair("tail cut", _)));
  testing::ForEachSeed({.count = kAllSeeds ? 300 : 60}, [&](uint64_t seed) {
    const Outcome outcome = Play(seed);
    EXPECT_EQ(outcome.failure.value_or(""), "");
    for (const auto& [name, count] : outcome.rare_paths) rare_paths[name] += count;
  });
  if (!kAllSeeds || HasFailure() || internal::SeedToReplay()) return;
  for (const auto& [name, count] : rare_paths) EXPECT_GT(count, 0) << name << " never ran";
}

TEST(Scenario, AnotherProcessGetsTheSameHashes) {
  // NOLINTNEXTLINE(bugprone-command-processor): the command is a constant.
  FILE* const sweep = popen("INLOG_SEED= '" INLOG_SWEEP "' --count=30 --hashes", "r");
  ASSERT_NE(sweep, nullptr);
  std::string theirs;
  for (int byte = 0; (byte = std::fgetc(sweep)) != EOF;) theirs += static_cast<char>(byte);
  EXPECT_EQ(pclose(sweep), 0);

  // In the other order, so that a seed cannot depend on those before it either.
  std::string ours;
  for (uint64_t seed = 30; seed > 0; --seed) {
    ours.insert(0, absl::StrFormat("seed %d hash %016x\n", seed, Play(seed).trace_hash));
  }
  EXPECT_THAT(theirs, ::testing::StartsWith(ours));
}

}  // namespace
}  // namespace inlog::scenario
