// The supervisor of a soak. It starts the checker and the workers, and kills workers at random. It
// opens no engine and has one thread, so it can fork.
#include <array>
#include <filesystem>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "absl/strings/match.h"
#include "soak/actor.h"
#include "soak/worker.h"
#include "support/fork.h"

ABSL_FLAG(absl::Duration, time, absl::Minutes(30), "For how long to kill processes, such as 90s");
ABSL_FLAG(uint64_t, seed, 1, "Picks the kills and the work. The kernel picks the rest");

namespace inlog::soak {
namespace {

constexpr int64_t kDiskBytesMax = int64_t{128} << 20;
constexpr absl::Duration kProgressEvery = absl::Seconds(10);

int64_t BytesUnder(const std::string& directory) {
  int64_t bytes = 0;
  // Files and folders come and go during the walk.
  std::error_code error;
  for (std::filesystem::directory_iterator entry(directory, error), end; entry != end;
       entry.increment(error)) {
    if (entry->is_directory(error)) {
      bytes += BytesUnder(entry->path());
    } else if (const uintmax_t size = entry->file_size(error); !error) {
      bytes += static_cast<int64_t>(size);
    }
  }
  return bytes;
}

void Await(pid_t pid, std::string_view who, bool killed = false) {
  int status = 0;
  Require(waitpid(pid, &status, 0) == pid, "cannot wait for %s", who);
  if (status == 0 || (killed && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)) return;
  throw std::runtime_error(absl::StrFormat("%s %s", who, test::HowItEnded(status)));
}

// Makes the standard output of this process, and of its later children, lead to the checker.
pid_t StartChecker(const std::string& root) {
  std::array<int, 2> ends{};
  Require(pipe(ends.data()) == 0, "cannot make a pipe");
  const pid_t pid = test::Fork([&] {
    dup2(ends[0], STDIN_FILENO);
    for (const int end : ends) close(end);
    execl(INLOG_CHECKER, INLOG_CHECKER, (root + "/journal").c_str(), nullptr);
    throw std::runtime_error("cannot run " INLOG_CHECKER);
  });
  dup2(ends[1], STDOUT_FILENO);
  for (const int end : ends) close(end);
  return pid;
}

class Supervisor {
 public:
  explicit Supervisor(std::string root) : root_(std::move(root)) {}

  void Run() {
    const pid_t checker = StartChecker(root_);
    CreateConnectorFiles(root_);
    Await(test::Fork([&] { RunFirstProcess(root_); }), "the first process");
    const absl::Time deadline = absl::Now() + absl::GetFlag(FLAGS_time);
    absl::Time reported = absl::Now();
    int64_t round = 0;
    do {
      StartMissingWorkers();
      FeedConnectors(root_, round++);
      // Some kills strike a recovery, and some processes get time to catch up.
      Sleep(rng_.OneIn(4) ? 300 : 3000);
      const int64_t bytes = BytesUnder(root_ + "/data");
      Tell("disk", bytes, kDiskBytesMax);
      // On a slow machine the kills can keep the readers behind, and retention waits for them.
      if (bytes > kDiskBytesMax / 2) Sleep(20'000);
      Strike();
      if (absl::Now() - reported < kProgressEvery) continue;
      reported = absl::Now();
      Tell("progress");
    } while (absl::Now() < deadline);
    KillAll();
    Await(test::Fork([&] { RunLastProcess(root_, ++lives_); }), "the last process");
    TellWhatSinksWrote(root_);
    Tell("end");
    Await(checker, "the checker");
  }

 private:
  void Sleep(int64_t most_ms) { absl::SleepFor(absl::Milliseconds(rng_.Between(0, most_ms))); }

  void StartMissingWorkers() {
    for (size_t slot = 0; slot < workers_.size(); ++slot) {
      if (workers_[slot] != 0) continue;
      const uint64_t seed = rng_.Next();
      ++lives_;
      // The worker inherits the mask, so SIGTERM cannot end it before it is ready to close.
      sigset_t signals{};
      sigaddset(&signals, SIGTERM);
      sigprocmask(SIG_BLOCK, &signals, nullptr);
      workers_[slot] =
          test::Fork([&] { RunWorker(root_, static_cast<int64_t>(slot), lives_, seed); });
      sigprocmask(SIG_UNBLOCK, &signals, nullptr);
      Tell("note", "processes", "slot", slot, "life", lives_, "pid", workers_[slot]);
    }
  }

  void Strike() {
    if (rng_.OneIn(20)) return KillAll();
    const std::string holder = Engine::HolderOf(root_ + "/data").value_or("");
    const auto holds = [&](pid_t pid) {
      return absl::StartsWith(holder, absl::StrCat("process ", pid, " "));
    };
    pid_t* victim = std::ranges::find_if(workers_, holds);
    if (victim == workers_.end() || !rng_.OneIn(3)) victim = &workers_.at(rng_.Below(kSlots));
    const bool closes = rng_.OneIn(3);
    const bool killed = !closes || rng_.OneIn(3);
    Tell("note", absl::StrCat(holds(*victim) ? "holder-" : "guest-", killed ? "kills" : "closes"),
         *victim);
    if (closes) kill(*victim, SIGTERM);
    if (closes && killed) Sleep(400);
    if (killed) kill(*victim, SIGKILL);
    Await(std::exchange(*victim, 0), "a worker", killed);
  }

  void KillAll() {
    Tell("note", "kills-of-all");
    for (const pid_t pid : workers_) {
      if (pid != 0) kill(pid, SIGKILL);
    }
    for (pid_t& pid : workers_) {
      if (pid != 0) Await(std::exchange(pid, 0), "a worker", /*killed=*/true);
    }
  }

  const std::string root_;
  internal::Rng rng_{absl::GetFlag(FLAGS_seed)};
  // 0 for a slot whose process has ended.
  std::array<pid_t, kSlots> workers_{};
  int64_t lives_ = 0;
};

}  // namespace
}  // namespace inlog::soak

int main(int argc, char** argv) {
  absl::SetProgramUsageMessage("runs all features together, and kills their processes.");
  if (absl::ParseCommandLine(argc, argv).size() > 1) {
    absl::FPrintF(stderr, "inlog_soak takes only flags: see --help\n");
    return 2;
  }
  // A checker that has found a fault exits, and Tell then throws.
  std::signal(SIGPIPE, SIG_IGN);
  std::string root = std::filesystem::temp_directory_path() / "inlog-soak-XXXXXX";
  try {
    inlog::test::Require(mkdtemp(root.data()) != nullptr, "cannot create the directory");
    inlog::soak::Supervisor(root).Run();
  } catch (const std::exception& error) {
    absl::FPrintF(stderr, "The soak failed: %s. Its files are in %s\n", error.what(), root);
    return 1;
  }
  std::filesystem::remove_all(root);
  return 0;
}
