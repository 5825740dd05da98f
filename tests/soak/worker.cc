#include "soak/worker.h"

#include <array>
#include <csignal>
#include <thread>

#include "soak/actor.h"

namespace inlog::soak {
namespace {

// A process that takes longer than this to open, to stop or to finish a role has hung.
constexpr unsigned kHangSeconds = 180;
constexpr int64_t kActorsPerLife = 100;

// Two processes have each role that can be shared, so that groups rebalance and writers race.
const std::array<std::vector<Role>, kSlots> kRolesOfSlots = {{
    {AppendOrders, TransactOrders, Audit, WorkOnJobs, Tally},
    {SendOrders, CountByKey, CopyOrders, Listen, Connect},
    {AppendOrders, CountByKey, Audit, Listen, Tally, RestartBrokers},
    {SendOrders, TransactOrders, CopyOrders, WorkOnJobs, BackUp},
}};

EngineOptions OptionsFor(const std::string& root) {
  return {.directory = root + "/data",
          .sync_interval = absl::Milliseconds(200),
          .cleaning_interval = absl::Milliseconds(300),
          .brokers = kBrokers};
}

void Repeat(Role role, Actor actor) {
  while (!actor.stopping) {
    if (!Ok(role(actor), "a role")) actor.Rest(50);
  }
}

}  // namespace

bool Ok(const absl::Status& status, std::string_view call) {
  switch (const Reason reason = ReasonOf(status)) {
    case Reason::kNone:
      return true;
    case Reason::kDisconnected:
    case Reason::kTransactionAborted:
    case Reason::kNotAssigned:
    case Reason::kLockLost:
    case Reason::kTimedOut:
    // A member that has lost a task may still hold its store.
    case Reason::kDirectoryLocked:
      Tell("note", ReasonName(reason), call, status.message());
      return false;
    default:
      Tell("fault", call, "gave", ReasonName(reason), status.message());
      return false;
  }
}

int64_t IdOf(std::string_view value) {
  return std::stoll(std::string(value.substr(value.find_first_of("0123456789"), 20)));
}

void Actor::Rest(int64_t most_ms) {
  if (!last) absl::SleepFor(absl::Milliseconds(rng.Between(0, most_ms)));
}

void RunFirstProcess(const std::string& root) {
  const auto engine = Must(Engine::Open(OptionsFor(root)));
  CreateTopics(*engine);
  Must(engine->Close());
}

void RunWorker(const std::string& root, int64_t slot, int64_t life, uint64_t seed) {
  internal::Rng rng(seed);
  alarm(kHangSeconds);
  const auto engine = Must(Engine::OpenOrAttach(
      OptionsFor(root), {.hands_over = rng.OneIn(3), .timeout = absl::Seconds(60)}));
  alarm(0);
  std::atomic<bool> stopping = false;
  std::vector<std::thread> threads;
  int64_t id = life * kActorsPerLife;
  for (const Role role : kRolesOfSlots.at(static_cast<size_t>(slot))) {
    threads.emplace_back(
        Repeat, role, Actor{*engine, root, stopping, false, id++, slot, internal::Rng(rng.Next())});
  }
  sigset_t signals{};
  sigaddset(&signals, SIGTERM);
  int signal = 0;
  sigwait(&signals, &signal);
  alarm(kHangSeconds);
  stopping = true;
  for (std::thread& thread : threads) thread.join();
  Ok(engine->Close(), "Close");
}

void RunLastProcess(const std::string& root, int64_t life) {
  alarm(kHangSeconds);
  std::unique_ptr<Engine> engine = Must(Engine::Open(OptionsFor(root)));
  const std::atomic<bool> stopping = false;
  Actor actor{*engine, root, stopping, true, life * kActorsPerLife, 0, internal::Rng(0)};
  for (const Role role : {RestartBrokers, CountByKey, SealOrders, CopyOrders, Listen, WorkOnJobs,
                          Tally, Connect, BackUp, Audit}) {
    alarm(kHangSeconds);
    Must(role(actor));
  }
  Must(engine->AwaitInSync(absl::InfiniteDuration()));
  Must(engine->Close());
  engine = Must(Engine::Open({.directory = root + "/data", .read_only = true}));
  Tell("look", "the-end");
  Inspect(*engine, "the-end");
}

}  // namespace inlog::soak
