// Hosts that use signals.
#include <sys/time.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <filesystem>
#include <fstream>

#include "host/program/host.h"

namespace inlog::test {
namespace {

// Requires that no other thread would take the signal.
void RequireBlockedElsewhere(int signal) {
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    if (task.path().filename() == std::to_string(getpid())) continue;
    std::ifstream status(task.path() / "status");
    for (std::string line; std::getline(status, line);) {
      if (!line.starts_with("SigBlk:")) continue;
      const uint64_t blocked = std::stoull(line.substr(7), nullptr, 16);
      Require((blocked >> (signal - 1) & 1) != 0, "%s takes signal %d", task.path(), signal);
    }
  }
}

// The host blocks its signal only after Open, so no thread inherits the mask from the host.
void WaitForSigterm() {
  Service service({.directory = Directory(), .brokers = 3});
  const std::string value(1 << 20, 'v');
  for (int key = 0; key < 40; ++key)  // Enough to make RocksDB flush.
    Must(service.store->Write({{{.key = std::to_string(key), .value = value}}}));

  sigset_t mask;
  pthread_sigmask(SIG_SETMASK, nullptr, &mask);
  Require(sigismember(&mask, SIGTERM) == 0, "inlog has changed the host's mask");
  for (const int signal : {SIGTERM, SIGINT, SIGHUP, SIGCHLD, SIGUSR1, SIGALRM, SIGRTMIN})
    RequireBlockedElsewhere(signal);

  sigemptyset(&mask);
  sigaddset(&mask, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &mask, nullptr);
  kill(getpid(), SIGTERM);
  int taken = 0;
  Require(sigwait(&mask, &taken) == 0, "cannot wait for the signal");
  Must(service.writer.Write());
}

// Without SA_RESTART, each signal makes a system call of this thread fail with EINTR.
void BeInterrupted() {
  static constinit std::atomic<int> interruptions{0};
  struct sigaction action{};
  action.sa_handler = [](int) { ++interruptions; };
  sigaction(SIGALRM, &action, nullptr);
  const itimerval often{.it_interval = {.tv_usec = 200}, .it_value = {.tv_usec = 200}};
  setitimer(ITIMER_REAL, &often, nullptr);

  Service service;
  while (interruptions < 1000) Must(service.writer.Write());
  const Instant deadline = service.engine->runtime().Now() + absl::Milliseconds(20);
  Must(service.engine->runtime().Sleep(absl::Milliseconds(20)));
  Require(service.engine->runtime().Now() >= deadline, "a signal has ended a wait early");
  Must(service.engine->Close());
}

}  // namespace

Scenarios SignalScenarios() {
  return {{"sigwait", WaitForSigterm}, {"interrupted", BeInterrupted}};
}

}  // namespace inlog::test
