// Plays a range of scenarios, and reports failures, rare paths and speed.
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "inlog/testing/seeds.h"
#include "simulation/rare_paths.h"
#include "simulation/scenario.h"
#include "testing/rng.h"

ABSL_FLAG(uint64_t, first, 1, "The first seed");
ABSL_FLAG(uint64_t, count, 1000, "How many seeds to play");
ABSL_FLAG(bool, keep_going, false, "Go on after a seed has failed");
ABSL_FLAG(bool, shared, false, "Play only the scenario of several processes on one directory");
ABSL_FLAG(bool, hashes, false, "Print each seed's trace hash");

namespace inlog::scenario {
namespace {

// Fewer seeds than this need not reach every rare path.
constexpr uint64_t kSeedsForEveryPath = 1000;

// What to say if the process dies, made ready beforehand.
std::array<char, 64> last_words{};

void SayLastWords(int signal) {
  const std::string_view text = last_words.data();
  std::ignore = write(STDERR_FILENO, text.data(), text.size());
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

int Sweep() {
  for (const int signal : {SIGABRT, SIGSEGV}) std::signal(signal, SayLastWords);
  std::map<std::string, int64_t> rare_paths = DeclaredRarePaths();
  uint64_t played = 0;
  uint64_t failed = 0;
  uint64_t hash = 0;
  const absl::Time start = absl::Now();
  const testing::Seeds seeds{absl::GetFlag(FLAGS_first), absl::GetFlag(FLAGS_count)};
  const absl::Status status = testing::RunSeeds(seeds, [&](uint64_t seed) {
    absl::SNPrintF(last_words.data(), last_words.size(), "seed %d crashed\n", seed);
    const Outcome outcome = absl::GetFlag(FLAGS_shared) ? PlaySharedDirectory(seed) : Play(seed);
    ++played;
    hash = internal::Mix(hash + outcome.trace_hash);
    for (const auto& [name, count] : outcome.rare_paths) rare_paths[name] += count;
    if (absl::GetFlag(FLAGS_hashes)) absl::PrintF("seed %d hash %016x\n", seed, outcome.trace_hash);
    if (!outcome.failure) return absl::OkStatus();
    ++failed;
    if (!absl::GetFlag(FLAGS_keep_going)) return absl::InternalError(*outcome.failure);
    absl::FPrintF(stderr, "seed %d failed: %s\n", seed, *outcome.failure);
    return absl::OkStatus();
  });
  const double seconds = absl::ToDoubleSeconds(absl::Now() - start);
  if (!status.ok()) {
    absl::FPrintF(stderr, "%s\n", status.message());
    return 1;
  }

  bool missed = false;
  for (const auto& [name, count] : rare_paths) {
    absl::PrintF("%10d  %s\n", count, name);
    missed |= count == 0 && played >= kSeedsForEveryPath && !absl::GetFlag(FLAGS_shared);
  }
  absl::PrintF("%d seeds, %d failed, %.0f a second, hash of all %016x\n", played, failed,
               static_cast<double>(played) / seconds, hash);
  if (missed) absl::FPrintF(stderr, "a rare path never ran\n");
  return failed > 0 || missed ? 1 : 0;
}

}  // namespace
}  // namespace inlog::scenario

int main(int argc, char** argv) {
  absl::SetProgramUsageMessage(
      "plays simulated crash scenarios. INLOG_SEED=N replays one with its trace.");
  if (absl::ParseCommandLine(argc, argv).size() > 1) {
    absl::FPrintF(stderr, "inlog_sweep takes only flags: see --help\n");
    return 2;
  }
  return inlog::scenario::Sweep();
}
