// Plays a range of scenarios, and reports failures, rare paths and speed. Each seed has a process
// of its own, so a seed that crashes or hangs ends nothing else.
#include <sched.h>

#include <algorithm>
#include <sstream>
#include <thread>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "simulation/rare_paths.h"
#include "simulation/scenario.h"
#include "support/fork.h"
#include "testing/failure.h"
#include "testing/rng.h"

ABSL_FLAG(uint64_t, first, 1, "The first seed");
ABSL_FLAG(uint64_t, count, 1000, "How many seeds to play");
ABSL_FLAG(uint32_t, jobs, std::max(1U, std::thread::hardware_concurrency()),
          "How many seeds to play at a time");
ABSL_FLAG(uint32_t, hang_seconds, 120, "A seed that takes longer than this has hung");
ABSL_FLAG(bool, shared, false, "Play only the scenario of several processes on one directory");
ABSL_FLAG(bool, hashes, false, "Print each seed's trace hash");

namespace inlog::scenario {
namespace {

// Fewer seeds than this need not reach every rare path.
constexpr uint64_t kSeedsForEveryPath = 1000;
constexpr absl::Duration kProgressInterval = absl::Seconds(10);

Outcome PlayChosen(uint64_t seed) {
  return absl::GetFlag(FLAGS_shared) ? PlaySharedDirectory(seed) : Play(seed);
}

// A simulation stays on the processor where it starts, so two that start on one would share it.
void MoveToProcessor(uint32_t job) {
  cpu_set_t allowed;
  test::Require(sched_getaffinity(0, sizeof allowed, &allowed) == 0, "cannot list the processors");
  const auto processors = static_cast<uint32_t>(CPU_COUNT(&allowed));
  // With processors to spare, the kernel knows better which are idle.
  if (absl::GetFlag(FLAGS_jobs) < processors) return;
  uint32_t rank = 0;
  for (size_t processor = 0; processor < CPU_SETSIZE; ++processor) {
    if (CPU_ISSET(processor, &allowed) && rank++ != job % processors) CPU_CLR(processor, &allowed);
  }
  test::Require(sched_setaffinity(0, sizeof allowed, &allowed) == 0, "cannot choose a processor");
}

class Sweep {
 public:
  // Returns whether all is well.
  bool PlayAll() {
    const uint64_t count = absl::GetFlag(FLAGS_count);
    absl::Time reported = start_;
    for (uint64_t started = 0; played_ < count;) {
      while (started < count && running_.size() < absl::GetFlag(FLAGS_jobs))
        Start(absl::GetFlag(FLAGS_first) + started++);
      AwaitOne();
      if (absl::Now() - reported < kProgressInterval) continue;
      reported = absl::Now();
      const absl::Duration left = absl::Seconds(static_cast<double>(count - played_) / Rate());
      absl::FPrintF(stderr, "%d of %d seeds, %d failed, %.1f a second, %s left\n", played_, count,
                    failed_.size(), Rate(),
                    absl::FormatDuration(absl::Ceil(left, absl::Seconds(1))));
    }
    return Report();
  }

 private:
  struct Player {
    uint64_t seed = 0;
    // From 0. No two players have the same at a time.
    uint32_t job = 0;
    // An unnamed file with the trace's hash, and then a count and a rare path on each line.
    FILE* outcome = nullptr;
  };

  void Start(uint64_t seed) {
    FILE* const file = std::tmpfile();
    test::Require(file != nullptr, "cannot create a temporary file");
    uint32_t job = 0;
    while (
        std::ranges::any_of(running_, [&](const auto& other) { return other.second.job == job; }))
      ++job;
    const pid_t pid = test::Fork([&] {
      MoveToProcessor(job);
      alarm(absl::GetFlag(FLAGS_hang_seconds));
      const Outcome outcome = PlayChosen(seed);
      test::Require(!outcome.failure, "seed %d: %s", seed, outcome.failure.value_or(""));
      absl::FPrintF(file, "%d\n", outcome.trace_hash);
      for (const auto& [name, count] : outcome.rare_paths)
        absl::FPrintF(file, "%d %s\n", count, name);
      test::Require(std::fflush(file) == 0, "cannot write a temporary file");
    });
    running_[pid] = {seed, job, file};
  }

  void AwaitOne() {
    int status = 0;
    const pid_t pid = wait(&status);
    const Player player = running_.at(pid);
    running_.erase(pid);
    ++played_;
    if (status == 0) {
      ReadOutcome(player);
    } else {
      failed_.push_back(player.seed);
      absl::FPrintF(stderr, "seed %d %s. Replay it with: %s=%d tools/sweep%s\n", player.seed,
                    test::HowItEnded(status), internal::kSeedVariable, player.seed,
                    absl::GetFlag(FLAGS_shared) ? " --shared" : "");
    }
    std::fclose(player.outcome);
  }

  void ReadOutcome(const Player& player) {
    std::string text(static_cast<size_t>(lseek(fileno(player.outcome), 0, SEEK_END)), '\0');
    test::Require(pread(fileno(player.outcome), text.data(), text.size(), 0) == std::ssize(text),
                  "cannot read a temporary file");
    std::istringstream lines(text);
    lines >> hashes_[player.seed];
    int64_t count = 0;
    for (std::string name; std::getline(lines >> count >> std::ws, name);)
      rare_paths_[name] += count;
  }

  bool Report() {
    uint64_t hash_of_all = 0;
    for (const auto& [seed, hash] : hashes_) {
      hash_of_all = internal::Mix(hash_of_all + hash);
      if (absl::GetFlag(FLAGS_hashes)) absl::PrintF("seed %d hash %016x\n", seed, hash);
    }
    bool missed = false;
    if (played_ >= kSeedsForEveryPath && !absl::GetFlag(FLAGS_shared)) {
      for (const auto& [name, count] : rare_paths_) {
        absl::PrintF("%10d  %s\n", count, name);
        missed |= count == 0;
      }
    }
    absl::PrintF("%d seeds from %d, %d failed, %.1f a second, hash of all %016x\n", played_,
                 absl::GetFlag(FLAGS_first), failed_.size(), Rate(), hash_of_all);
    std::ranges::sort(failed_);
    if (!failed_.empty()) absl::PrintF("failed seeds: %s\n", absl::StrJoin(failed_, " "));
    if (missed) absl::PrintF("a rare path never ran\n");
    return failed_.empty() && !missed;
  }

  double Rate() const {
    return static_cast<double>(played_) / absl::ToDoubleSeconds(absl::Now() - start_);
  }

  std::map<std::string, int64_t> rare_paths_ = DeclaredRarePaths();
  const absl::Time start_ = absl::Now();
  std::map<pid_t, Player> running_;
  uint64_t played_ = 0;
  std::map<uint64_t, uint64_t> hashes_;
  std::vector<uint64_t> failed_;
};

// In this process and with no time limit, so that a debugger can follow.
bool Replay(uint64_t seed) {
  const Outcome outcome = PlayChosen(seed);
  absl::PrintF("seed %d: %s\n", seed, outcome.failure.value_or("passed"));
  return !outcome.failure;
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
  if (absl::GetFlag(FLAGS_jobs) == 0) {
    absl::FPrintF(stderr, "--jobs must be at least 1\n");
    return 2;
  }
  const std::optional<uint64_t> seed = inlog::internal::SeedToReplay();
  return (seed ? inlog::scenario::Replay(*seed) : inlog::scenario::Sweep().PlayAll()) ? 0 : 1;
}
