#include "crash/workload.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>
#include <latch>
#include <sstream>
#include <thread>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "crash/child.h"
#include "support/must.h"
#include "support/temp_directory.h"

namespace inlog::test {
namespace {

enum Phase : int { kOpening, kWorking, kClosing };

// What the survivor asks of a victim: to die this long after the phase has begun.
struct Sentence {
  std::string directory{};
  uint64_t seed = 0;
  int64_t life = 0;
  int phase = kOpening;
  int64_t delay_us = 0;

  std::string ToString() const {
    return absl::StrFormat("%d %d %d %d %s", seed, life, phase, delay_us, directory);
  }
  static Sentence Parse(const std::string& text) {
    Sentence sentence;
    std::istringstream in(text);
    in >> sentence.seed >> sentence.life >> sentence.phase >> sentence.delay_us >> std::ws;
    std::getline(in, sentence.directory);
    return sentence;
  }
};

std::unique_ptr<Engine> Open(Workload& workload, const std::string& directory,
                             absl::Duration sync_interval) {
  EngineOptions options{.directory = directory, .sync_interval = sync_interval};
  workload.Configure(options);
  std::unique_ptr<Engine> engine = Must(Engine::Open(options));
  // A kill takes nothing from the page cache, so it can tear a write or leave a transaction open,
  // and no more.
  for (const Event& event : engine->RecentEvents()) {
    Require(event.kind == Event::Kind::kTailCut || event.kind == Event::Kind::kRebuilt ||
                event.kind == Event::Kind::kTransactionAborted ||
                event.kind == Event::Kind::kRecovered,
            "%s", event.message);
  }
  return engine;
}

class Victim final : public Life {
 public:
  explicit Victim(Sentence sentence)
      : sentence_(std::move(sentence)), rng_(internal::Mix(sentence_.seed) + sentence_.life) {}

  Engine& engine() override { return *engine_; }
  int64_t number() const override { return sentence_.life; }
  Rng& rng() override { return rng_; }
  void Repeat(std::function<void(Rng&)> step) override { steps_.push_back(std::move(step)); }

  [[noreturn]] void Live(Workload& workload) {
    const absl::Time start = absl::Now();
    Enter(kOpening);
    engine_ = Open(workload, sentence_.directory, absl::Milliseconds(rng_.OneIn(2) ? 2 : 1000));
    Tell("opened", {absl::ToInt64Microseconds(absl::Now() - start)});
    for (const Event& event : engine_->RecentEvents()) {
      if (event.kind == Event::Kind::kTailCut) Tell("cut", {});
    }

    workload.Start(*this);
    std::latch working(std::ssize(steps_));
    for (const auto& step : steps_) {
      std::thread([&, rng = Rng(rng_.Next())] { Work(step, rng, working); }).detach();
    }
    working.wait();
    Enter(kWorking);
    if (sentence_.phase == kClosing) {
      closing_ = true;
      Enter(kClosing);
      Must(engine_->Close());
    }
    while (true) pause();
  }

 private:
  // The kernel sends the signal, so it strikes on time however busy the machine is.
  void Enter(Phase phase) const {
    if (phase != sentence_.phase) return;
    sigevent event{};
    event.sigev_notify = SIGEV_SIGNAL;
    event.sigev_signo = SIGKILL;
    const itimerspec when{.it_value = absl::ToTimespec(absl::Microseconds(sentence_.delay_us + 1))};
    timer_t timer{};
    Require(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0 &&
                timer_settime(timer, 0, &when, nullptr) == 0,
            "cannot set a timer");
  }

  void Work(const std::function<void(Rng&)>& step, Rng rng, std::latch& working) const {
    try {
      for (int64_t left = rng.Between(1, 8); left > 0; --left) step(rng);
      working.count_down();
      while (true) step(rng);
    } catch (const std::exception&) {
      if (!closing_) throw;
    }
  }

  const Sentence sentence_;
  Rng rng_;
  std::unique_ptr<Engine> engine_;
  std::vector<std::function<void(Rng&)>> steps_;
  std::atomic<bool> closing_ = false;
};

struct Tally {
  int kills = 0;
  int kills_in_recovery = 0;
  int tails_cut = 0;
};

class Survivor {
 public:
  Survivor(Workload& workload, uint64_t seed, Tally& tally)
      : workload_(workload), seed_(seed), rng_(seed), tally_(tally) {}

  void Run() {
    Kill(kOpening);
    for (int round = 0; round < 5; ++round) {
      Kill(rng_.OneIn(5) ? kClosing : kWorking);
      if (rng_.OneIn(2)) KillInRecovery();
      if (rng_.OneIn(3)) Check();
    }
    Kill(kWorking);
    KillInRecovery();
    Check();
  }

 private:
  // Returns whether the victim lived to see its engine open.
  bool Kill(Phase phase) {
    const int64_t delay_us = rng_.Between(0, phase == kOpening ? opening_us_ : 20'000);
    const Sentence sentence{directory_ / "data", seed_, lives_++, phase, delay_us};
    const ChildOutcome outcome = RunChild(sentence.ToString());
    Require(outcome.code == 128 + SIGKILL, "life %d ended with %d:\n%s", sentence.life,
            outcome.code, outcome.output);
    ++tally_.kills;

    bool opened = false;
    std::istringstream told(outcome.told);
    for (std::string what; told >> what; told.clear()) {
      std::vector<int64_t> numbers;
      for (int64_t number = 0; told >> number;) numbers.push_back(number);
      if (what == "opened") {
        opened = true;
        opening_us_ = numbers.at(0);
      } else if (what == "cut") {
        ++tally_.tails_cut;
      } else {
        workload_.Hear(what, numbers);
      }
    }
    return opened;
  }

  void KillInRecovery() {
    while (Kill(kOpening)) opening_us_ /= 2;
    ++tally_.kills_in_recovery;
  }

  void Check() {
    const std::unique_ptr<Engine> engine = Open(workload_, directory_ / "data", absl::Seconds(1));
    workload_.Check(*engine);
    Must(engine->Health());
    Must(engine->Close());
  }

  Workload& workload_;
  const uint64_t seed_;
  Rng rng_;
  Tally& tally_;
  const TempDirectory directory_;
  int64_t lives_ = 0;
  int64_t opening_us_ = 20'000;
};

}  // namespace

void Tell(std::string_view what, std::initializer_list<int64_t> numbers) {
  TellParent(absl::StrFormat("%s %s", what, absl::StrJoin(numbers, " ")));
}

uint64_t CrashSeeds(uint64_t usual) {
  const char* wanted = std::getenv("INLOG_CRASH_SEEDS");
  return wanted != nullptr ? std::stoul(wanted) : usual;
}

void KillRepeatedly(const std::function<std::unique_ptr<Workload>()>& make) {
  if (const std::optional<std::string> sentence = ChildArgument()) {
    // Unwinding would pull the engine from under the threads, and hide the message.
    [&]() noexcept { Victim(Sentence::Parse(*sentence)).Live(*make()); }();
  }
  const uint64_t seeds = CrashSeeds(3);
  Tally tally;
  for (uint64_t seed = 1; seed <= seeds; ++seed) {
    ASSERT_NO_THROW(Survivor(*make(), seed, tally).Run()) << "seed " << seed;
  }
  std::cout << absl::StrFormat("%d kills, %d of them in recovery; %d torn writes cut\n",
                               tally.kills, tally.kills_in_recovery, tally.tails_cut);
}

}  // namespace inlog::test
